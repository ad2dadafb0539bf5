"""The trace writers, checked by other programs: Python's json, zstandard and the real clp-s."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import zstandard

import native_format
from command_line import metadata, record
from session_host import only, read_json_lines

SUFFIXES = {"ndjson": ".ndjson", "zstd": ".ndjson.zst", "text": ".log", "native": ".cutrace"}
WITH_CLP = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


@pytest.fixture
def run(tools):
    def run(*args, status=0, env=WITH_CLP, **options):
        command = [tools / "write_trace", *map(str, args)]
        done = subprocess.run(command, capture_output=True, env=os.environ | env, **options)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def write(run, tmp_path):
    """Returns the bytes of a random trace. The same seed gives the same records in each format."""

    def write(form, seed=1, batches=30, limit=0, **options):
        path = tmp_path / f"random{SUFFIXES[form]}"
        write.last = run("random", form, path, seed, batches, limit, **options)
        return path.read_bytes()

    return write


def parsed(ndjson):
    assert ndjson.endswith(b"\n")
    return [json.loads(line) for line in ndjson.splitlines()]


def frames_of(data):
    while data:
        decompressor = zstandard.ZstdDecompressor().decompressobj()
        yield decompressor.decompress(data)
        assert decompressor.eof
        data = decompressor.unused_data


def restricted(whole, part):
    """`whole` without the keys that `part` lacks."""
    if not isinstance(part, dict):
        return whole
    return {key: restricted(whole[key], part[key]) for key in part}


def assert_same_lines(from_native, from_ndjson):
    for got, wanted in zip(from_native, from_ndjson, strict=True):
        if "tma_transfer_info" in got:
            info = restricted(wanted["tma_transfer_info"], got["tma_transfer_info"])
            wanted = wanted | {"tma_transfer_info": info}
        assert got == wanted


@pytest.mark.parametrize("seed", range(4))
def test_ndjson_is_compact_with_keys_in_byte_order(write, seed):
    ndjson = write("ndjson", seed)
    style = {"sort_keys": True, "separators": (",", ":"), "ensure_ascii": False}
    assert "".join(json.dumps(line, **style) + "\n" for line in parsed(ndjson)).encode() == ndjson


def test_zstd_frames_hold_whole_lines(write):
    frames = list(frames_of(write("zstd")))
    assert len(frames) == 31
    assert all(frame.endswith(b"\n") for frame in frames)
    assert b"".join(frames) == write("ndjson")


def register_rows(record):
    for row, lanes in enumerate(record["regs"]):
        yield "  * " + "".join(f"Reg{row}_T{at:02}: 0x{v:08x} " for at, v in enumerate(lanes))
    if "uregs" in record:
        yield "  * UR: " + "".join(f"UR{at}: 0x{v:08x} " for at, v in enumerate(record["uregs"]))


def memory_rows(record):
    lanes = [lane for lane in range(32) if int(record["active_mask"], 16) >> lane & 1]
    yield "  Memory Addresses:"
    yield "  * " + "".join(
        f"T{lane:02}: 0x{record['addrs'][lane]:016x} " + "\n    " * (count % 4 == 0 and lane < 31)
        for count, lane in enumerate(lanes, 1)
    )
    if "values" in record:
        access = "load" if record["is_load"] else "store"
        details = "size {access_size} - space {mem_space} - ipoint {ipoint}".format(**record)
        yield f"  * Access: {access} - {details}"
        for row, words in enumerate(zip(*record["values"], strict=True)):
            yield "  * " + "".join(f"Val{row}_T{at:02}: 0x{words[at]:08x} " for at in lanes)


def tma_rows(record):
    yield f"  * Descriptor: 0x{int(record['desc_addr'], 16):016x}"
    yield "  * Raw: " + "".join(f"{word} " for word in record["desc_raw"])
    yield "  * Transfer: " + json.dumps(record["tma_transfer_info"], separators=(",", ":"))


def time_rows(record):
    clocks = "SM {sm} - {gpu_ns} ns - {gpu_cycles} cycles - probe {probe_cycles}".format(**record)
    yield f"  * Time: {clocks} - guard 0x{int(record['guard_mask'], 16):08x}"


def text_block(record, instructions):
    where = "CTA {},{},{} - warp {}".format(*record["cta"], record["warp"])
    if "regs" not in record:
        launch, pc = record["grid_launch_id"], int(record["pc"], 16)
        where = f"kernel_launch_id {launch} - {where} - PC {pc}"
    header = f"CTX {record['ctx']} - {where} - {instructions[str(record['opcode_id'])]['sass']}"
    if record["type"] == "opcode_only":
        return header + "\n\n"
    rows_by_type = {"tma_trace": tma_rows, "gpu_time": time_rows}
    rows = rows_by_type.get(record["type"], register_rows if "regs" in record else memory_rows)
    return "\n".join([header + ":", *rows(record)]) + "\n\n"


def test_text_says_what_the_ndjson_says(write):
    metadata, *records = parsed(write("ndjson"))
    assert len({record["type"] for record in records}) == 11
    blocks = [text_block(record, metadata["instructions"]) for record in records]
    assert write("text").decode().split("\n") == "".join(blocks).split("\n")


def test_gpu_times_survive_every_conversion(write, cli):
    def times(name):
        records = cli.records(name, "--filter", "type=gpu_time")
        fields = ["warp", "sm", "gpu_ns", "gpu_cycles", "probe_cycles", "guard_mask"]
        return [[line[field] for field in fields] for line in records]

    write("native")
    wanted = times("random.cutrace")
    assert wanted
    for name in ["copy.ndjson", "copy.log"]:
        cli.run("convert", "random.cutrace", "-o", name)
        assert times(name) == wanted


def test_gpu_times_are_validated_but_not_compared(cli):
    def trace(name, **fields):
        line = record(type="gpu_time", guard_mask="0x1", **fields)
        return cli.write(name, [metadata("EXIT ;"), line])

    first = trace("first.ndjson", gpu_ns=5, gpu_cycles=7, sm=1)
    cli.run("validate", first)
    cli.run("compare", first, trace("second.ndjson", gpu_ns=50, gpu_cycles=70, sm=2))
    lacking = cli.run("validate", trace("lacking.ndjson", gpu_ns=5, sm=1), status=1)
    assert "gpu_cycles" in lacking.stdout + lacking.stderr


@pytest.mark.parametrize("seed", range(6))
def test_a_reader_written_from_the_docs_gets_the_same_records(write, seed):
    lines, incomplete = native_format.read_trace(write("native", seed))
    assert incomplete is None
    assert_same_lines(lines, parsed(write("ndjson", seed)))


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("version1.cutrace", "version1.ndjson"),
        ("version1_lines.cutrace", "reference_records.ndjson"),
    ],
)
def test_the_docs_describe_the_version_1_samples(data, name, wanted):
    content = (data / "formats" / name).read_bytes()
    lines, _ = native_format.read_trace(content)
    assert_same_lines(lines, parsed((data / "formats" / wanted).read_bytes()))

    *chunks, index, end = native_format.read_chunks(content)
    kinds = (native_format.EVENTS, native_format.LINES)
    entries = [(chunk.offset, chunk.span) for chunk in chunks if chunk.kind in kinds]
    assert native_format.read_index(index.content) == entries
    assert end.argument == index.offset
    assert end.span.record_count == sum(span.record_count for _, span in entries)


def test_lines_go_into_each_format_unchanged(write, run, tmp_path):
    ndjson = write("ndjson", batches=500)
    for form in ("ndjson", "zstd", "native"):
        run("lines", form, tmp_path / form, input=ndjson.rstrip())
    assert (tmp_path / "ndjson").read_bytes() == ndjson
    frames = list(frames_of((tmp_path / "zstd").read_bytes()))
    assert b"".join(frames) == ndjson
    assert len(frames) > 3
    assert native_format.read_trace((tmp_path / "native").read_bytes()) == (parsed(ndjson), None)


def assert_valid_start(write, form, content):
    """`content` holds exactly the records that its writer counted. Returns any stored reason."""
    count = int(write.last.stdout.split()[0])
    assert count > 0
    if form == "text":
        assert write("text", batches=100).startswith(content)
        assert content.endswith(b"\n\n")
        assert content.count(b"CTX ") == count
        return None
    wanted = parsed(write("ndjson", batches=100))[: 1 + count]
    if form == "native":
        lines, reason = native_format.read_trace(content)
        assert_same_lines(lines, wanted)
        return reason
    assert parsed(b"".join(frames_of(content)) if form == "zstd" else content) == wanted
    return None


@pytest.mark.parametrize("form", SUFFIXES)
def test_a_file_stops_within_the_size_limit(write, form):
    content = write(form, batches=100, limit=60_000, status=1)
    assert b"reached the size limit of 60000 bytes" in write.last.stderr
    assert 35_000 < len(content) <= 60_000
    reason = assert_valid_start(write, form, content)
    assert form != "native" or "size limit" in reason


def disk_of(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("form", SUFFIXES)
def test_a_full_disk_leaves_whole_records_and_raises_no_signal(write, form):
    content = write(form, batches=100, preexec_fn=disk_of(60_000), status=1)
    assert b"File too large" in write.last.stderr
    reason = assert_valid_start(write, form, content)
    assert form != "native" or "File too large" in reason


def test_a_native_file_with_no_room_for_its_trailer_is_incomplete(write):
    *_, index, _ = native_format.read_chunks(write("native"))
    *_, later_index, _ = native_format.read_chunks(write("native", batches=31))
    for size in range(index.offset, min(index.offset + 400, later_index.offset), 50):
        content = write("native", batches=31, preexec_fn=disk_of(size), status=1)
        assert assert_valid_start(write, "native", content) is not None


@pytest.mark.parametrize(
    ("path", "cause"),
    [("/dev/full", b"/dev/full: No space left"), ("missing/trace", b"missing/trace: No such file")],
)
def test_a_file_that_cannot_be_written_is_named(run, tmp_path, path, cause):
    assert cause in run("random", "native", path, 1, 1, 0, cwd=tmp_path, status=1).stderr


def test_a_closed_pipe_raises_no_signal(tools):
    script = 'exec "$0" random ndjson /dev/fd/3 1 100 0 3>&1 >/dev/null'
    with subprocess.Popen(
        ["sh", "-c", script, tools / "write_trace"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as writer:
        writer.stdout.read(100)
        writer.stdout.close()
        assert b"Broken pipe" in writer.stderr.read()
    assert writer.returncode == 1


def test_clp_keeps_every_line_in_order_and_replaces_an_earlier_archive(write, run, tmp_path):
    folder = tmp_path / "-a b;$(c)"
    folder.mkdir()
    archive = f"{folder.name}/trace.clp"
    run("random", "clp", archive, 1, 3, 0, cwd=tmp_path)
    done = run("random", "clp", archive, 2, 30, 0, cwd=tmp_path)
    assert done.stderr == b""
    assert os.listdir(folder) == ["trace.clp"]
    unpacked = run("unpack", archive, cwd=tmp_path, env=WITH_CLP | {"TMPDIR": str(folder)})
    assert parsed(unpacked.stdout) == parsed(write("ndjson", 2))
    assert os.listdir(folder) == ["trace.clp"]


def test_lines_go_into_clp_without_harm_to_their_source(write, run, tmp_path):
    ndjson = write("ndjson")
    run("lines", "clp", tmp_path / "random.clp", input=ndjson)
    assert (tmp_path / "random.ndjson").read_bytes() == ndjson
    assert parsed(run("unpack", tmp_path / "random.clp").stdout) == parsed(ndjson)


def test_a_trace_split_over_archives_is_read_in_order(write, run, tmp_path):
    ndjson = write("ndjson")
    command = ["clp-s", "c", "--single-file-archive", "--target-encoded-size", "32000"]
    subprocess.run([*command, "split.clp", "random.ndjson"], cwd=tmp_path, env=WITH_CLP, check=True)
    assert len(os.listdir(tmp_path / "split.clp")) > 4
    assert parsed(run("unpack", tmp_path / "split.clp").stdout) == parsed(ndjson)


def test_clp_leaves_a_folder_of_other_files_alone(run, tmp_path):
    (tmp_path / "trace.clp").mkdir()
    (tmp_path / "trace.clp/notes.txt").write_text("mine")
    done = run("random", "clp", tmp_path / "trace.clp", 1, 1, 0, status=1)
    assert b"not a CLP archive" in done.stderr
    assert sorted(os.listdir(tmp_path)) == ["trace.clp", "trace.ndjson"]
    assert os.listdir(tmp_path / "trace.clp") == ["notes.txt"]


def test_a_damaged_archive_is_named(run, tmp_path):
    run("random", "clp", tmp_path / "trace.clp", 1, 1, 0)
    os.truncate(next((tmp_path / "trace.clp").iterdir()), 100)
    assert b"trace.clp: " in run("unpack", tmp_path / "trace.clp", status=1).stderr


def test_when_clp_fails_the_ndjson_stays(write, run, tmp_path):
    stand_in = tmp_path / "clp-s"
    stand_in.write_text('#!/bin/sh\necho "broken [$CUDA_INJECTION64_PATH]" >&2\nexit 3\n')
    stand_in.chmod(0o755)
    env = {"PATH": str(tmp_path), "CUDA_INJECTION64_PATH": "cutracer.so"}
    done = run("random", "clp", tmp_path / "trace.clp", 1, 30, 0, env=env, status=1)
    assert b"broken []" in done.stderr
    assert sorted(os.listdir(tmp_path)) == ["clp-s", "trace.ndjson"]
    assert (tmp_path / "trace.ndjson").read_bytes() == write("ndjson")


def test_clp_works_in_a_program_that_ignores_its_children(run, tmp_path):
    options = {"preexec_fn": lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)}
    run("random", "clp", tmp_path / "trace.clp", 1, 1, 0, **options)
    assert os.listdir(tmp_path) == ["trace.clp"]
    assert b"kernel_metadata" in run("unpack", tmp_path / "trace.clp", **options).stdout


def test_without_clp_the_ndjson_stays_and_the_error_says_how_to_get_it(write, tools, tmp_path):
    # Away from the checkout, the program cannot find the clp-s that the tests install.
    (tmp_path / "bin").mkdir()
    program = shutil.copy(tools / "write_trace", tmp_path / "bin")
    command = [program, "random", "clp", tmp_path / "trace.clp", "1", "30", "0"]
    done = subprocess.run(command, env={}, capture_output=True)
    assert done.returncode == 1
    assert b"pip install yscope-clp-core" in done.stderr
    assert b"trace.ndjson" in done.stderr
    assert (tmp_path / "trace.ndjson").read_bytes() == write("ndjson")


def test_the_manifest_still_has_what_version_1_had(traced, data):
    traced.run("launch(function(start()))")
    written = read_json_lines(only(traced.folder, "cutracer_manifest_*.jsonl"))
    sample = read_json_lines(data / "formats/version1_manifest.jsonl")
    written = [line for line in written if line["type"] not in ("origin", "end")]
    assert written[0]["version"] == sample[0]["version"]
    for line, old in zip(written, sample, strict=True):
        assert {key: type(line[key]) for key in old} == {key: type(old[key]) for key in old}
