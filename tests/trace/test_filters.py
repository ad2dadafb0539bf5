"""Filters give the same records in every format, from the command and from Python."""

import re
import shutil
import tarfile
from collections import Counter

import pytest

import cutracer
import native_format
from command_line import metadata, parse_lines, record
from cutracer.query import parse_filter_expr
from python_package import as_row, ordinary_build, rows_of, write_random_trace

pytestmark = ordinary_build


def unpack(archive, folder):
    with tarfile.open(archive) as tar:
        for member in tar:
            (folder / member.name).write_bytes(tar.extractfile(member).read())


@pytest.fixture
def check(cli):
    def check(path, expression, expected):
        assert expected
        assert cli.records(path, "-f", expression) == expected
        assert rows_of(cutracer.read(path, filter=expression)) == as_row(expected)

    return check


def test_each_type_is_found_in_a_native_trace(cli, check, tools, tmp_path):
    path = write_random_trace(tools, tmp_path / "t.cutrace", "native")
    head, *records = cli.records(path)
    assert len(head["instrument_modes"]) == 11
    for mode in head["instrument_modes"]:
        check(path, f"type={mode}", [each for each in records if each["type"] == mode])

    stated = 0
    for chunk in native_format.read_chunks(path.read_bytes()):
        stated |= chunk.span.types
    assert stated == 0b1111_1101_1111


@pytest.mark.parametrize(
    ("archive", "kernel", "mode"),
    [("nans", "softmax_naive", "nan_trace"), ("triton", "tma_matmul", "operand_trace")],
)
def test_types_that_a_chunk_does_not_state_are_found(
    cli, check, data, tmp_path, archive, kernel, mode
):
    unpack(data / f"findings/{archive}.tar.xz", tmp_path)
    [path] = tmp_path.glob(f"*_iter0_{kernel}.cutrace")
    assert not any(chunk.span.types >> 8 for chunk in native_format.read_chunks(path.read_bytes()))
    check(path, f"type={mode}", [each for each in cli.records(path) if each["type"] == mode])


def lanes(*values):
    return [*values, *[0] * (32 - len(values))]


ARRAYS = [
    record(0, type="mem_addr_trace", active_mask="0x3", addrs=lanes(0x7F00, 2**64 - 1)),
    record(1, type="mem_addr_trace", active_mask="0x3", addrs=lanes(0, 16), cta=[1, 0, 2]),
    record(2, type="mem_addr_trace", addrs=lanes(32)),
    record(3, type="reg_trace", active_mask="0x2", regs=[lanes(0, 5), lanes(0, 7)], uregs=[1, 2]),
    record(4, type="mem_value_trace", active_mask="0x1", values=[[3, 4]] + [[0, 0]] * 31),
    record(5, type="tma_trace", desc_raw=["0x00000000000000ff", "0x0000000000000001"]),
]


@pytest.mark.parametrize(
    ("expression", "warps"),
    [
        ("addrs=0x7f00", [0]),
        ("addrs=0xffffffffffffffff", [0]),
        ("addrs=0xfffffffffffffffe", []),
        ("addrs=0x10..0x20", [1, 2]),
        ("addrs=16,0x7f00", [0, 1]),
        ("addrs={16,32}", [1, 2]),
        ("addrs!=16", [0, 2]),
        ("addrs>0x7f00", [0]),
        ("addrs=0", [1, 2]),  # inactive lanes do not count, if the record says which they are
        ("regs=7", [3]),
        ("regs<5", []),
        ("uregs=2", [3]),
        ("uregs=[1,2]", [3]),
        ("uregs=[2,1]", []),
        ("values=4", [4]),
        ("values=[3,4]", [4]),
        ("values=0", []),
        ("desc_raw=255", [5]),
        ("desc_raw~^0x0+1$", [5]),
        ("cta=2", [1]),
        ("cta=0,0,0", [0, 2, 3, 4, 5]),
        ("cta=1,0,0", []),
        ("cta=0x1,0,1..3", [1]),
    ],
)
def test_an_array_matches_by_any_element(cli, expression, warps):
    path = cli.folder / cli.write("t.ndjson", ARRAYS)
    assert [each["warp"] for each in cli.records(path, "-f", expression)] == warps
    assert [row["warp"] for row in rows_of(cutracer.read(path, "warp", expression))] == warps
    assert [each["warp"] for each in filter(parse_filter_expr(expression), ARRAYS)] == warps


@pytest.mark.parametrize("form", ["ndjson", "zstd", "text", "native", "clp"])
def test_a_lanes_address_is_found_in_every_format(cli, check, tools, tmp_path, form):
    path = write_random_trace(tools, tmp_path / ("t.clp" if form == "clp" else "t"), form)
    records = [each for each in cli.records(path) if "addrs" in each]
    address = max(records[-1]["addrs"])
    check(path, f"addrs={address:#x}", [each for each in records if address in each["addrs"]])


@pytest.fixture
def run(cli, data):
    """Two kernels of one source file, with their cubins."""
    return shutil.copytree(data / "hangs/across_streams", cli.folder / "run")


def places_by_nvdisasm(cli, trace):
    cubin = trace.with_name(trace.name.replace("_iter0", "")).with_suffix(".cubin")
    name = trace.stem.partition("_iter0_")[2]
    listing = cli("sass", cubin, "--stdout").partition(f"\n.text.{name}:")[2]
    places, place = {}, None
    for line in listing.partition("//-----")[0].splitlines():
        if found := re.search(r'## File "(.*?)", line (\d+)', line):
            place = {"file": found[1], "line": int(found[2])}
        elif found := re.match(r"\s+/\*(\w{4})\*/", line):
            places[int(found[1], 16)] = place
    return places


@pytest.mark.filterwarnings("ignore:.*is incomplete")
@pytest.mark.parametrize("suffix", [".cutrace", ".ndjson"])
def test_records_have_their_source_line(cli, run, suffix):
    def query(*words):
        return parse_lines(cli.run("query", run, "-a", "--format=ndjson", *words).stdout)

    expected = []
    for trace in sorted(run.glob("*.cutrace")):
        places = places_by_nvdisasm(cli, trace)
        lines = parse_lines(cli.run("convert", trace).stdout)
        expected += [places[int(line["pc"], 16)] for line in lines[1:]]
        if suffix != ".cutrace":
            cli.write(trace.with_suffix(suffix), lines)
            trace.unlink()
    assert query("-f", "line>0", "--fields=file,line") == expected
    rows = rows_of(cutracer.read(run, ["file", "line"]))
    assert sorted(rows, key=str) == sorted(expected, key=str)

    counts = Counter(each["line"] for each in expected if each["file"].endswith("streams.cu"))
    grouped = query("-f", "file=across_streams.cu", "-g", "line", "--count")
    assert len(grouped) > 3
    assert {group["line"]: group["count"] for group in grouped} == counts
    line, count = counts.most_common(1)[0]
    chosen = cutracer.read(run, "warp", f"file=hangs/across_streams.cu;line={line}")
    assert len(rows_of(chosen)) == count
    assert query("-f", "file=streams.cu") == []


def test_a_trace_without_lines_says_why(cli):
    trace = cli.write("t.ndjson", [metadata("EXIT ;"), record(), record()])
    done = cli.run("query", trace, "-f", "line=3")
    assert done.stderr.count("records have no file or line: t.ndjson: its cubin was not saved") == 1
    with pytest.warns(cutracer.TraceWarning, match="its cubin was not saved"):
        assert rows_of(cutracer.read(cli.folder / trace, "line")) == [{}, {}]
