"""`validate`, and `compare`."""

import pytest
import zstandard

from command_line import metadata, record

LANES = 32 * [0]


def registers(warp=0, opcode_id=0, **fields):
    return record(warp, opcode_id, type="reg_trace", regs=[LANES]) | fields


def addresses(**fields):
    return record(type="mem_addr_trace", addrs=LANES, ipoint="B") | fields


def values(**fields):
    access = {"mem_space": 1, "is_load": True, "access_size": 8, "values": 32 * [[0, 0]]}
    return addresses(type="mem_value_trace", **access) | fields


def test_valid_trace(cli, data):
    trace = data / "traces/registers.ndjson"
    assert cli("validate", trace, "-v") == (
        "✅ Valid trace file\n"
        "   Format:       NDJSON\n"
        "   Records:      19\n"
        "   Message type: reg_trace\n"
        "   File size:    10.7 KB\n"
        "   Compression:  none\n"
    )
    packed = zstandard.compress(trace.read_bytes())
    assert cli.json("validate", cli.write("t.ndjson.zst", packed), "--json") == {
        "valid": True,
        "record_count": 19,
        "file_size": len(packed),
        "compression": "zstd",
        "message_type": "reg_trace",
        "errors": [],
    }
    assert cli("validate", data / "traces/registers.log") == (
        "✅ Valid trace file\n   Format:       Text\n"
        "   Records:      19\n   File size:    28.8 KB\n"
    )


def test_accepts_all_that_tracers_write(cli, data):
    old = record(type="mem_trace", addrs=32 * [2**64 - 1])
    tma = record(type="tma_trace", desc_raw=16 * [7], tma_param_size=0)
    cli.write("mixed.ndjson", [metadata(), record(), registers(), addresses(), values(), old, tma])
    cli.write("idle.ndjson", [metadata()])
    cli.run("convert", data / "formats/version1.cutrace", "-o", "all.log")
    for trace in ["mixed.ndjson", "idle.ndjson", "all.log", data / "traces/events.ndjson"]:
        assert cli.json("validate", trace, "--json")["errors"] == []


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (record(extra=1), "at 'extra': unknown field"),
        (record(type="reg_trace"), "at 'regs': required field is missing"),
        ({"warp": 0}, "at 'type': required field is missing"),
        (record(warp="3"), """at 'warp': "3" is not a whole number of 32 bits"""),
        (record(timestamp=2**64), f"at 'timestamp': {2**64} is not a whole number of 64 bits"),
        (record(pc=16), "at 'pc': 16 is not a hex string of 32 bits"),
        (record(cta=[0, 0]), "at 'cta': has 2 items, not 3"),
        (registers(regs=[LANES, [*LANES, 0]]), "at 'regs.1': has 33 items, not 32"),
        (
            registers(regs=[[*LANES[1:], 2**32]]),
            f"at 'regs.0.31': {2**32} is not a whole number of 32 bits",
        ),
        (registers(regs_indices=[1, 2]), "at 'regs_indices': has 2 items, but 'regs' has 1"),
        (addresses(ipoint="C"), """at 'ipoint': "C" is not one of A, B"""),
        (values(access_size=3), "at 'access_size': 3 is not one of 1, 2, 4, 8, 16"),
        (values(values=[[0], *31 * [[0, 0]]]), "at 'values.0': has 1 items, not 2"),
        (metadata(5), "at 'instructions.0.sass': 5 is not a string"),
    ],
)
def test_schema_errors(cli, line, message):
    report = cli.json("validate", cli.write("t.ndjson", [record(), line]), "--json", status=1)
    assert report["errors"] == [f"Line 2: Schema error {message}"]


def test_errors_are_limited(cli):
    trace = cli.write("t.ndjson", [{"type": "new"}] + 9 * [{"type": "reg_trace"}])
    errors = cli.json("validate", trace, "--json", status=1)["errors"]
    assert errors[0] == "Line 1: Unknown message type 'new'"
    assert [error[5] for error in errors] == list("1222333444")
    assert cli("validate", trace, status=1).startswith("❌ Validation failed\n   Line 1: Unknown")
    assert cli("validate", trace, "-q", status=1) == ""


def test_invalid_text_and_empty_files(cli):
    trace = cli.write("t.log", "  * Reg0_T00: 0x00000000\nhello\nCTX 0x1 - CTA 0\n")
    assert cli.json("validate", trace, "--json", status=1)["errors"] == [
        "Line 1: register row without its header",
        "Line 2: not a record header or a row",
        "Line 3: malformed record header",
    ]
    assert "No trace records" in cli("validate", cli.write("empty.ndjson", "\n"), status=1)


def test_the_content_tells_the_format(cli, data):
    for name, source in [("t.jsonl", "ndjson"), ("t.log", "ndjson"), ("t.ndjson", "log")]:
        cli.write(name, (data / f"traces/registers.{source}").read_bytes())
        assert cli.json("validate", name, "--json")["record_count"] == 19
    assert cli("validate", "t.jsonl", "-qf", "text", status=1) == ""


def test_compare_text_with_ndjson(cli, data):
    text, ndjson = data / "traces/registers.log", data / "traces/registers.ndjson"
    assert cli.json("compare", text, ndjson, "--json") == {
        "consistent": True,
        "record_count_match": True,
        "content_match": True,
        "text_records": 19,
        "json_records": 19,
        "unique_ctas_count": 1,
        "unique_warps_count": 1,
        "unique_sass_count": 19,
        "differences": [],
    }
    assert cli("compare", text, ndjson).endswith(
        "Text records: 19\nJSON records: 19\nUnique CTAs:  1\nUnique warps: 1\nUnique SASS:  19\n"
        "\n✅ Formats are consistent\n"
    )

    short = cli.write("short.ndjson", "".join(ndjson.read_text().splitlines(True)[:-1]))
    assert cli.json("compare", text, short, "--json", status=1)["differences"] == [
        "Record count mismatch: text=19, json=18",
        'Count of type "reg_trace" differs: text=19, json=18',
        'SASS only in text: 1, such as "EXIT ;"',
    ]
    invalid = cli.write("invalid.ndjson", [record(extra=1)])
    assert "❌ Inconsistencies found:\n   Invalid JSON file: Line 1" in cli(
        "compare", text, invalid, status=1
    )


def test_compare_memory_traces_across_formats(cli, data):
    native = data / "formats/version1.cutrace"
    cli.run("convert", native, "-o", "all.log")
    assert cli("compare", "all.log", data / "formats/version1.ndjson", "-q") == ""
    assert cli("compare", native, "all.log").endswith("✅ Traces are consistent\n")


def test_compare_gives_each_warps_first_difference(cli):
    head = metadata("NOP ;", "EXIT ;", "BRA 0x0 ;")
    changed = [[*LANES[:5], 255, *LANES[6:]]]
    left = [registers(warp, step, active_mask="0xff") for warp in range(6) for step in [0, 0, 1]]
    right = [dict(line, timestamp=9, ctx="0x1") for line in left]
    right[1]["regs"] = [[*LANES[:8], 1, *LANES[9:]]]  # a lane that is not active
    right[4]["regs"] = right[5]["regs"] = changed
    right[8] |= {"opcode_id": 2, "pc": "0x20"}
    right[9]["active_mask"] = "0xf"
    del right[14]
    right.sort(key=lambda line: -line["warp"])
    traces = [cli.write("a.ndjson", [head, *left]), cli.write("b.ndjson", [head, *right])]

    differences = [
        "warp 1, record 1: regs[0][5] is 0x0 against 0xff at pc 0x0 'NOP ;'",
        "warp 2, record 2: pc 0x10 'EXIT ;' against pc 0x20 'BRA 0x0 ;'",
        "warp 3, record 0: active_mask is 0xff against 0xf at pc 0x0 'NOP ;'",
        "warp 4, record 2: only the left trace has pc 0x10 'EXIT ;'",
    ]
    assert cli.json("compare", *traces, "--json", status=1) == {
        "consistent": False,
        "left_records": 18,
        "right_records": 17,
        "warps": 6,
        "differing_warps": 4,
        "differences": differences,
    }
    shown = cli("compare", *traces, "--ignore-values", "--top=1", status=1)
    assert shown.endswith(f"\n   {differences[1]}\n   ... and 2 more\n")


@pytest.mark.parametrize(
    ("changed", "finding"),
    [
        (values(addrs=[*LANES[1:], 2**64 - 1]), "addrs[31] is 0x0 against 0xffffffffffffffff"),
        (values(values=32 * [[0, 7]]), "values[0][1] is 0x0 against 0x7"),
        (addresses(), "type is mem_value_trace against mem_addr_trace"),
    ],
)
def test_compare_memory_values(cli, changed, finding):
    traces = [cli.write("a.ndjson", [values()]), cli.write("b.ndjson", [changed])]
    assert finding in cli("compare", *traces, status=1)


def test_kernel_events_are_not_compared(cli, data):
    events = data / "traces/events.ndjson"
    assert cli.error("compare", events, events).endswith("holds kernel events, not a trace")


def test_compare_reports(cli, data):
    for name in ["registers.log", "registers.ndjson", "values.ndjson"]:
        cli.write(f"{name}.json", cli("validate", data / "traces" / name, "--json"))
    assert "✅ Reports" in cli("compare", "registers.log.json", "registers.ndjson.json")
    result = cli.json("compare", "registers.ndjson.json", "values.ndjson.json", "--json", status=1)
    assert result["differences"] == [
        "record_count: 19 against 4",
        'message_type: "reg_trace" against "mem_value_trace"',
    ]
    message = cli.error("compare", data / "traces/values.ndjson", "values.ndjson.json")
    assert message.startswith("values.ndjson.json is a validation report")
