"""CUTracer's Python names, against what the commands print."""

import importlib.util
import json
import logging
import os
import pickle
import re
import shutil
import threading

import pytest
import zstandard

import cutracer
from command_line import metadata, record, with_sass
from cutracer import query, validation
from cutracer.query.reader import TraceReader, build_filter_predicate, parse_filter_expr
from cutracer.query.sass import dump_sass, dump_sass_to_file
from python_package import ordinary_build, run_python

pytestmark = ordinary_build

TRACES = {
    "traces/registers.ndjson": "none",
    "traces/registers.log": "none",
    "traces/events.ndjson": "none",
    "reference/mem_value_trace/widths.ndjson.zst": "zstd",
    "recordings/reduce.cutrace": "zstd",
}


def records_in(path):
    return list(TraceReader(path).iter_records())


def test_a_fresh_interpreter_loads_only_what_is_used(cli):
    script = """
import sys
sys.modules.update(pyarrow=None, pandas=None, dask=None)
import cutracer
print(sorted(name for name in sys.modules if name.startswith("cutracer")))
print("cutracer, version", cutracer.__version__)
for name in cutracer.__all__ + ["query", "validation"]:
    getattr(cutracer, name)
print(hasattr(cutracer, "absent"))
"""
    assert run_python(script) == f"['cutracer', 'cutracer._region']\n{cli('--version')}False\n"


@pytest.mark.parametrize("name", TRACES)
def test_the_reader_gives_what_query_shows(cli, data, name):
    reader = TraceReader(str(data / name))
    assert (reader.file_path, reader.compression) == (data / name, TRACES[name])
    expected = cli.records(data / name)
    assert list(reader.iter_records()) == list(reader.iter_records()) == expected


def test_the_reader_takes_a_pipe_a_byte_order_mark_and_any_name(cli, tmp_path):
    lines = [metadata('NOP "é\u2028" ;'), record(timestamp=2**64 - 1)]
    text = "\ufeff" + "\r\n\r\n".join(json.dumps(line, ensure_ascii=False) for line in lines)
    pipe = tmp_path / os.fsdecode(b"\xff pipe")
    os.mkfifo(pipe)
    writer = threading.Thread(target=pipe.write_text, args=[text, "utf-8"])
    writer.start()
    assert records_in(pipe) == list(with_sass(lines))
    writer.join()


def test_bad_input_is_named_after_the_records_before_it(cli, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        TraceReader(tmp_path / "absent")
    with pytest.raises(cutracer.TraceError, match="is a folder"):
        records_in(tmp_path)

    path = tmp_path / cli.write("bad.ndjson", '{"warp":1}\n\n{"warp":}\n{"warp":3}\n')
    records = TraceReader(path).iter_records()
    assert next(records) == {"warp": 1}
    with pytest.raises(ValueError, match=r"bad.ndjson: line 3: JSON decode error - .* column 9"):
        next(records)


def test_a_cut_off_trace_draws_a_warning(cli, tmp_path):
    path = tmp_path / cli.write("cut.ndjson", '{"warp":1}\n{"war')
    with pytest.warns(cutracer.TraceWarning, match="cut.ndjson is incomplete: .* line 2"):
        assert records_in(path) == [{"warp": 1}]


@pytest.mark.parametrize(
    "expression",
    ["warp=1", "pc=16;warp!=0", "cta=[1, 0, 0]", "sass~^(LDG|STG);warp=0..2", "sass=EXIT"],
)
def test_a_predicate_agrees_with_query(cli, data, expression):
    path = data / "traces/opcodes.ndjson"
    expected = cli.records(path, "-f", expression)
    assert expected
    for predicate in (
        parse_filter_expr(expression),
        pickle.loads(pickle.dumps(build_filter_predicate(expression.split(";")))),
    ):
        assert list(filter(predicate, records_in(path))) == expected


def test_predicates_at_their_edges():
    assert build_filter_predicate([])({})
    assert parse_filter_expr(f"n={2**64 - 1}")({"n": 2**64 - 1})
    assert not parse_filter_expr(f"n={2**64 - 1}")({"n": 2**64 - 2})
    assert parse_filter_expr("naïve=é")({"naïve": "é", "other": object()})
    for bad in ("warp", "=3", "", "sass~("):
        with pytest.raises(ValueError, match="Invalid filter"):
            parse_filter_expr(bad)


def test_selection():
    def select(**limits):
        return query.select_records(iter(range(20)), **limits)

    assert select() == list(range(10))
    assert select(head=2) == [0, 1]
    assert select(head=2, tail=3) == [17, 18, 19]
    assert select(head=0) == select(head=-1) == select(tail=0) == select(tail=-1) == []


def test_groups_agree_with_query(cli, data):
    path = data / "traces/opcodes.ndjson"

    def grouper(field="pc"):
        return query.StreamingGrouper(TraceReader(path).iter_records(), field)

    for groups, words in [
        (grouper().head_per_group(2), ["--head=2"]),
        (grouper().tail_per_group(2), ["--tail=2"]),
        (grouper().all_per_group(), ["--all-lines"]),
        (grouper().count_per_group(), ["--count"]),
    ]:
        expected = cli.json("query", path, "-g", "pc", "--format=json", *words)
        assert {str(key): group for key, group in groups.items()} == expected

    used = grouper("cta")
    assert set(used.count_per_group()) == {None, (0, 0, 0), (1, 0, 0)}
    with pytest.raises(RuntimeError, match="consumed"):
        used.all_per_group()


@pytest.mark.parametrize("layout", ["table", "json", "csv"])
@pytest.mark.parametrize("fields", [None, ["sass", "cta", "warp"]])
def test_layouts_agree_with_query(cli, layout, fields):
    records = [record(sass='=cmd|"é"\x1b'), record(12, sass="EXIT ;", extra=None)]
    words = ["query", cli.write("t.ndjson", records), f"--format={layout}"]
    words += ["--fields", ",".join(fields)] if fields else []
    lay_out = getattr(query, f"format_records_{layout}")
    assert lay_out(records, fields) + "\n" == cli(*words)
    assert lay_out([], fields) + "\n" == cli(*words, "-f", "warp=99")
    if layout != "json":
        assert lay_out(records, fields, show_header=False) + "\n" == cli(*words, "--no-header")


def test_the_warp_summary_agrees_with_the_command(cli):
    last = {0: "EXIT ;", 1: "@P0 EXIT ;", 2: "BRA 0x10 ;", 5: "EXIT ;"}
    records = [record(warp, sass=sass) for warp, final in last.items() for sass in ("NOP", final)]
    summary = query.compute_warp_summary(query.StreamingGrouper(records, "warp").all_per_group())
    assert summary == query.WarpSummary(4, 0, 5, [0, 1, 5], [2], [3, 4])

    words = ["analyze", "warp-summary", cli.write("t.ndjson", records)]
    assert query.format_warp_summary_text(summary) + "\n" == cli(*words)
    assert query.warp_summary_to_dict(summary) == cli.json(*words, "-f", "json")
    assert query.compute_warp_summary({None: records, "LDG": records}) is None
    with pytest.raises(ValueError, match="too many to list"):
        query.compute_warp_summary({2**32 - 1: records})


def test_validation_agrees_with_the_commands(cli, data, tmp_path):
    text, lines = data / "traces/registers.log", data / "traces/registers.ndjson"
    assert cutracer.validate_json_trace(lines) == cli.json("validate", "--json", lines)
    assert cutracer.validate_text_trace(text) == cli.json("validate", "--json", text)
    assert cutracer.compare_trace_formats(text, lines) == cli.json("compare", "--json", text, lines)

    bad = tmp_path / cli.write("bad.ndjson", [record(warp=-1)])
    assert cutracer.validate_json_trace(bad) == cli.json("validate", "--json", bad, status=1)
    with pytest.raises(FileNotFoundError):
        cutracer.validate_text_trace(tmp_path / "absent.log")


def test_lines_come_unpacked(cli, data, tmp_path):
    lines = [f'{{"n": {number}, "text": "é"}}' for number in range(30000)]
    packed = zstandard.compress("\r\n".join(lines).encode())
    path = tmp_path / cli.write("by_content.txt", packed)
    assert validation.detect_compression(path) == "zstd"
    assert list(validation.iter_lines(path)) == lines

    path.write_bytes(packed[:-9])
    with pytest.warns(cutracer.TraceWarning, match="the Zstd data is cut off"):
        assert next(iter(list(validation.iter_lines(path)))) == lines[0]

    native = data / "recordings/add.cutrace"
    with validation.open_trace_file(native) as file:
        assert file.read() == cli("convert", native)


def test_statistics(data):
    path = data / "recordings/add.cutrace"
    records = records_in(path)[1:]
    assert validation.get_trace_statistics(path) == {
        "format": "json",
        "compression": "zstd",
        "file_size": path.stat().st_size,
        "record_count": len(records),
        "message_types": query.StreamingGrouper(records, "type").count_per_group(),
        "unique_ctas": 2,
        "unique_warps": 4,
        "unique_sass": len({each["sass"] for each in records}),
    }


def test_analyses_agree_with_the_commands(cli, data):
    path = data / "recordings/add.cutrace"
    assert cutracer.analyze(path, "warp_summary") == cli.json(
        "analyze", "warp-summary", "-f", "json", path
    )
    rows = cutracer.analyze(data / "recordings/regions.cutrace", "proton_instr_histogram")
    printed = cli("analyze", "proton-instr-histogram", data / "recordings/regions.cutrace")
    assert ['{},{},"{}",{:d}'.format(*row.values()) for row in rows] == printed.splitlines()[1:]

    with pytest.warns(cutracer.TraceWarning, match="ended for a deadlock"):
        hang = cutracer.analyze(next(data.glob("hangs/arrival_short/*.cutrace")), "deadlock")
    assert hang["groups"][0]["polls"][0]["lacks"] == "arrivals"
    with pytest.raises(cutracer.TraceError, match=r"add\.cutrace: this trace lacks .*race_trace"):
        cutracer.analyze(path, "data-race")
    with pytest.raises(cutracer.TraceError, match="no such command: guess"):
        cutracer.analyze(path, "guess")


def test_sass(cli, data, tmp_path, caplog):
    cubin = shutil.copy(data / "reference.cubin", tmp_path / "-k $(x).cubin")
    listing = dump_sass(cubin, include_source_info=False)
    assert listing.raw_text == cli("sass", "--stdout", "-G", cubin)
    assert (listing.cubin_path, listing.flags_used) == (cubin, ["-c"])
    assert (len(listing), listing.line_count) == (
        len(listing.raw_text),
        listing.raw_text.count("\n"),
    )

    assert dump_sass_to_file(cubin) == cubin.with_suffix(".sass")
    assert "//## File" in cubin.with_suffix(".sass").read_text()

    with caplog.at_level(logging.WARNING):
        assert dump_sass(tmp_path / "absent.cubin") is None
        assert dump_sass_to_file(data / "traces/events.ndjson", tmp_path / "new/out.sass") is None
    assert "No such file" in caplog.messages[0]
    assert "nvdisasm failed" in caplog.messages[1]
    assert not (tmp_path / "new").exists()


def test_the_names_of_cutracer_that_are_absent_are_listed(root):
    def rows(page, heading):
        section = (root / "docs/guides" / page).read_text().partition(f"## {heading}\n")[2]
        lines = section.partition("\n## ")[0].splitlines()
        return [re.findall(r"`([\w.]+)", line) for line in lines if line.startswith("| `")]

    modules = {
        name: importlib.import_module(name) for name, *_ in rows("python.md", "CUTracer's names")
    }
    assert len(modules) == 5
    absent = {first for first, *_ in rows("from-cutracer.md", "Absent")}
    for name in "reduce", "runner", "types", "kernel_config", "debugger":
        assert f"cutracer.{name}" in absent
        assert importlib.util.find_spec(f"cutracer.{name}") is None
    for name in "CUTRACER_DEBUG", "validate_json_schema", "SCHEMAS_BY_TYPE", "is_exit_instruction":
        assert name in absent
        assert not any(hasattr(module, name) for module in modules.values())
