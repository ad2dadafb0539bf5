"""The reader under every command: formats, files as people save them, and damaged files."""

import json
import os
import resource
import subprocess

import pytest
import zstandard

import native_format
from command_line import metadata, parse_lines, record, with_sass

BYTE_ORDER_MARK = "\ufeff"


@pytest.fixture
def clean(data):
    return (data / "traces/registers.ndjson").read_text()


@pytest.fixture
def clean_text(data):
    return (data / "traces/registers.log").read_text()


def stored_lines(path):
    with zstandard.open(path, "rt") if path.suffix == ".zst" else path.open() as file:
        return parse_lines(file.read())


def test_reads_the_reference_run(cli, shared):
    traces = sorted(shared.glob("data/reference-run/*/*.ndjson*"))
    assert len(traces) == 18
    for trace in traces:
        lines = stored_lines(trace)
        assert cli.records(trace) == list(with_sass(lines))
        assert cli.json("validate", trace, "--json")["record_count"] == len(lines) - 1

    texts = sorted(shared.glob("data/reference-run/text/*.log"))
    assert len(texts) == 4
    for text in texts:
        assert cli("convert", text, "--format", "text") == text.read_text()
        partner = text.parent.parent / "reg_trace" / text.with_suffix(".ndjson").name
        assert cli.json("compare", text, partner, "--json")["consistent"]


def test_reads_cutracers_samples(cli, shared):
    samples = shared / "data/cutracer-samples"
    for name in ["reg_trace_sample.ndjson", "reg_trace_sample.ndjson.zst"]:
        assert cli.records(samples / name) == stored_lines(samples / name)
        assert cli.json("validate", samples / name, "--json")["valid"]

    text = samples / "reg_trace_sample.log"
    assert cli("convert", text, "-f", "text").rstrip() == text.read_text().rstrip()
    assert cli.json("validate", text, "--json")["record_count"] == text.read_text().count("CTX ")

    events = samples / "kernel_events_sample.ndjson"
    callers = {e["callstack_id"]: e["frames"][-1] for e in stored_lines(events) if "frames" in e}
    launches = [e for e in stored_lines(events) if e["type"] == "kernel_launch"]
    assert cli.records(events) == [e | {"caller": callers[e["callstack_id"]]} for e in launches]
    assert cli.json("validate", events, "--json")["valid"]

    assert "Line 2: JSON decode" in cli("validate", samples / "invalid_syntax.ndjson", status=1)
    assert "Line 2: Unknown message" in cli("validate", samples / "invalid_schema.ndjson", status=1)


@pytest.mark.parametrize("suffix", [".ndjson", ".ndjson.zst", ".cutrace", ".clp"])
def test_conversion_keeps_every_field(cli, data, suffix):
    source = data / "traces/values.ndjson"
    done = cli.run("convert", source, "-o", f"new/folder/copy{suffix}")
    assert done.stderr == f"4 records written to new/folder/copy{suffix}\n"
    assert parse_lines(cli("convert", f"new/folder/copy{suffix}")) == stored_lines(source)
    assert cli.json("validate", f"new/folder/copy{suffix}", "--json")["record_count"] == 4


def test_native_events_expand_as_the_tracer_would_write_them(cli, data):
    native, ndjson = data / "formats/version1.cutrace", data / "formats/version1.ndjson"
    assert cli("convert", native) == ndjson.read_text()
    assert cli("convert", "-", input=native.read_bytes()) == ndjson.read_text()
    assert cli.json("validate", native, "--json")["errors"] == []
    for field in ["warp", "opcode_id", "trace_index", "pc", "cta", "type", "sass", "ctx"]:
        count = ["-g", field, "--count"]
        assert cli("query", native, *count) == cli("query", ndjson, *count)


def test_text_shows_only_what_it_holds_and_converts_to_valid_ndjson(cli, data):
    text = data / "traces/registers.log"
    assert set(cli.records(text)[0]) == {
        "type",
        "ctx",
        "cta",
        "warp",
        "trace_index",
        "regs",
        "sass",
    }
    assert "written as 0" in cli.run("convert", text, "-o", "from_text.ndjson").stderr
    assert cli.json("validate", "from_text.ndjson", "--json")["valid"]
    assert cli("convert", "from_text.ndjson", "-f", "text") == text.read_text()


def test_convert_refuses_what_would_lose_data(cli, clean):
    trace = cli.write("t.ndjson", clean)
    assert "both the input and the output" in cli.error("convert", trace, "-o", trace, status=2)
    assert "implies no format" in cli.error("convert", trace, "-o", "t.txt", status=2)
    assert "needs --output" in cli.error("convert", trace, "-f", "native", status=2)
    assert "line 2" in cli.error("convert", cli.write("bad.ndjson", "{}\noops\n"), "-o", trace)
    assert (cli.folder / trace).read_text() == clean
    assert len(list(cli.folder.iterdir())) == 2


def test_a_failed_conversion_leaves_the_earlier_archive(cli, clean):
    trace = cli.write("t.ndjson", clean)
    cli.run("convert", trace, "-o", "t.clp")
    cli.error(
        "convert", cli.write("bad.ndjson", clean[: clean.index("\n")] + "\nx\n"), "-o", "t.clp"
    )
    assert cli.records("t.clp") == cli.records(trace)
    assert sorted(os.listdir(cli.folder)) == ["bad.ndjson", "t.clp", "t.ndjson"]


def test_an_archive_may_be_named_with_a_slash(cli, clean):
    trace = cli.write("t.ndjson", clean)
    cli.run("convert", trace, "-o", "t.clp/")
    assert cli.records("t.clp/") == cli.records(trace)


def respaced(text):
    lines = [dict(reversed(line.items())) for line in parse_lines(text)]
    return "".join(f" {json.dumps(line, separators=(' , ', ' :  '))}\t\n" for line in lines)


SAVED_AS = {
    "byte-order mark": lambda text: BYTE_ORDER_MARK + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "blank lines": lambda text: "\n \n" + text.replace("\n", "\n\n\t\r\n"),
    "no last newline": lambda text: text.removesuffix("\n"),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_files_as_people_save_them(cli, clean, clean_text, save):
    for name, text in [("t.ndjson", clean), ("t.log", clean_text)]:
        expected = cli.records(cli.write(name, text))
        assert cli.records(cli.write(name, save(text))) == expected
        assert cli.json("validate", name, "--json")["valid"]


def test_key_order_spacing_and_escapes_do_not_matter(cli, clean):
    untidy = respaced(clean).replace('"warp"', r'"w\u0061rp"').replace("LDG", r"\u004cDG")
    words = ["-f", "cta=[0,0,0];sass*=LDG;warp=0"]
    expected = cli.records(cli.write("a.ndjson", clean), *words)
    assert len(expected) == 3
    assert cli.records(cli.write("b.ndjson", untidy), *words) == expected
    assert cli.json("validate", "b.ndjson", "--json")["valid"]


def test_zstd_is_known_by_its_content_even_on_standard_input(cli, clean):
    frames = b"".join(zstandard.compress(line.encode()) for line in clean.splitlines(True))
    assert cli.records("-", input=frames) == list(with_sass(parse_lines(clean)))


def test_a_cut_off_line_is_dropped_with_a_warning(cli, clean):
    done = cli.run("query", cli.write("t.ndjson", clean[:-9]), "-a", "--format=ndjson")
    assert parse_lines(done.stdout) == list(with_sass(parse_lines(clean)))[:-1]
    assert done.stderr == "Warning: t.ndjson is incomplete: it is cut off in line 20\n"
    assert "Line 20: JSON decode error - the line is cut off" in cli(
        "validate", "t.ndjson", status=1
    )


def test_a_cut_off_frame_is_dropped_with_a_warning(cli, clean):
    frames = b"".join(zstandard.compress(line.encode()) for line in clean.splitlines(True))
    done = cli.run("query", cli.write("t.ndjson.zst", frames[:-5]), "-a", "--format=ndjson")
    assert len(parse_lines(done.stdout)) == 19
    assert "the Zstd data is cut off" in done.stderr
    assert "the Zstd data is cut off" in cli("validate", "t.ndjson.zst", status=1)


def test_cut_off_text_never_passes_for_whole(cli, clean_text):
    whole = cli.records(cli.write("t.log", clean_text))
    last_but_one = clean_text.rindex("CTX", 0, clean_text.rindex("CTX"))
    for size in [*range(last_but_one + 1, len(clean_text), 131), len(clean_text) - 4]:
        done = cli.run("query", cli.write("t.log", clean_text[:size]), "-a", "--format=ndjson")
        shown = parse_lines(done.stdout)
        assert "t.log is incomplete" in done.stderr
        assert len(shown) >= len(whole) - 2
        assert shown[: len(whole) - 2] == whole[:-2]


def test_text_without_its_last_blank_line_is_judged_by_earlier_records(cli, clean_text):
    (block,) = [block for block in clean_text.split("\n\n") if "LDG.E.128" in block]
    assert len(cli.records(cli.write("t.log", f"{block}\n\n{block}\n"))) == 2

    fewer_rows = block.rpartition("\n")[0]
    done = cli.run("query", cli.write("t.log", f"{block}\n\n{fewer_rows}\n"), "--format=ndjson")
    assert len(parse_lines(done.stdout)) == 1
    assert done.stderr == "Warning: t.log is incomplete: the record in line 9 is cut off\n"


def test_a_cut_off_native_trace_gives_its_whole_chunks(cli, data):
    native = (data / "formats/version1.cutrace").read_bytes()
    whole = cli.records(data / "formats/version1.cutrace")
    done = cli.run("query", cli.write("t.cutrace", native[:-600]), "-a", "--format=ndjson")
    shown = parse_lines(done.stdout)
    assert 1 < len(shown) < len(whole)
    assert shown == whole[: len(shown)]
    assert "t.cutrace is incomplete" in done.stderr
    errors = cli.json("validate", "t.cutrace", "--json", status=1)["errors"]
    assert errors == [f"Line {len(shown) + 1}: the last chunk is cut off"]


def test_a_native_trace_that_ends_between_chunks_is_not_valid(cli, data):
    native = (data / "formats/version1.cutrace").read_bytes()
    *_, index, _ = native_format.read_chunks(native)
    done = cli.run("validate", cli.write("t.cutrace", native[: index.offset]), status=1)
    assert "The trace is incomplete: the file was cut short" in done.stdout


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"warp":1', "expected ',' or '}' at column 10"),
        ('{"regs":[[1,,2]]}', "expected a value at column 13"),
        ('{"a":1}{"a":2}', "more text after the object at column 8"),
        ("[1]", "expected a JSON object at column 1"),
        ('{"a":' + "[" * 64 + "]" * 64 + "}", "nested more than 64 deep at column 69"),
        (json.dumps({f"{n:04}": 0 for n in range(1025)}), "more than 1024 fields at column 11266"),
    ],
    ids=["unclosed", "empty item", "two objects", "array", "deep", "wide"],
)
def test_a_bad_line_is_named_with_its_cause(cli, line, cause):
    trace = cli.write("t.ndjson", f'{{"warp":0}}\n\n{line}\n{{"warp":0}}\n')
    assert cli.error("query", trace) == f"t.ndjson: line 3: JSON decode error - {cause}"


def test_nesting_of_64_is_read(cli):
    line = '{"a":' + "[" * 63 + "]" * 63 + "}"
    assert cli.records(cli.write("t.ndjson", line)) == [json.loads(line)]


def test_bad_text_and_bad_zstd_are_named(cli, clean_text):
    trace = cli.write("t.log", clean_text.replace("Reg0_T07: 0x00", "Reg0_T07: 0xzz", 1))
    assert cli.error("query", trace) == "t.log: line 2: malformed register row"
    trace = cli.write("t.log", clean_text.replace("\n", "\r"))
    assert cli.error("query", trace) == "t.log: line 1: malformed record header"
    trace = cli.write("t.zst", zstandard.compress(b'{"warp":1}\n') + b"not a frame at all")
    assert cli.error("query", trace).startswith("t.zst: line 2: damaged Zstd data")


def test_an_endless_line_is_refused_without_waiting_for_its_end(cli):
    with open("/dev/zero", "rb") as endless:
        message = cli.error("query", "-", stdin=endless)
    assert message == "standard input: line 1: the line is longer than 64 MiB"


def test_threads_keep_order_and_line_numbers_in_little_memory(cli, sanitized):
    count = 60_000
    lines = [record(n % 7, trace_index=n, sass="NOP ;" + " " * 500) for n in range(count)]
    trace = cli.write("t.ndjson", lines)

    def limit_memory():
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
        resource.setrlimit(resource.RLIMIT_DATA, (32 << 20, 32 << 20))

    options = {} if sanitized else {"preexec_fn": limit_memory}
    table = cli("query", trace, "-a", "--no-header", **options)
    assert [int(row.split()[7]) for row in table.splitlines()] == list(range(count))
    grouped = cli.records(trace, "-g", "warp", **options)
    assert grouped == [r | {"_group": r["warp"]} for r in sorted(lines, key=lambda r: r["warp"])]

    with (cli.folder / trace).open("a") as file:
        file.write("oops\n")
    assert cli.error("query", trace, "--tail=1").startswith(f"t.ndjson: line {count + 1}: ")
    report = cli.json("validate", trace, "--json", status=1, **options)
    assert (report["record_count"], len(report["errors"])) == (count, 1)


def test_joined_traces_each_use_their_own_instructions(cli):
    trace = cli.write("t.ndjson", [metadata("NOP ;"), record(), metadata("EXIT ;"), record()])
    assert [r["sass"] for r in cli.records(trace, "-f", "warp=0")] == ["NOP ;", "EXIT ;"]
    assert "line 3: a second launch" in cli.error("analyze", "proton-instr-histogram", trace)


def test_head_does_not_wait_for_the_end_of_a_pipe(cutracer):
    reading, writing = os.pipe()
    os.write(writing, b'{"warp":1}\n{"warp":2}\n')
    command = [cutracer, "query", "-", "-n", "2", "--format=csv"]
    assert subprocess.check_output(command, stdin=reading, timeout=60) == b"warp\n1\n2\n"
    os.close(reading)
    os.close(writing)
