"""The commands that sum a trace up: `analyze` and `reduce`."""

from command_line import metadata, record

RULE = "─" * 50


def test_warp_summary_text(cli):
    done = [0, 1, 6, 7, 8, 9]
    lines = [record(warp, sass="NOP ;") for warp in [*done, 2, 3, 10, 11]]
    lines += [record(warp, sass="@!P0 EXIT ;") for warp in [*done, 2]]
    lines += [record(2, sass="BRA `(EXIT) ;")]
    assert cli("analyze", "warp-summary", cli.write("t.ndjson", lines)) == (
        f"\n{RULE}\nWarp Summary\n{RULE}\n"
        "  Total warps observed:   10\n"
        "  Warp ID range:          0 - 11\n\n"
        "  Completed (EXIT):            6  (60.0%)\n    IDs: 0-1, 6-9\n\n"
        "  In-progress:                 4  (40.0%)\n    IDs: 2-3, 10-11\n\n"
        "  Missing (never seen):        2  (16.7%)\n    IDs: 4-5\n"
    )


def test_warp_summary_sees_missing_warps_above_the_highest(cli):
    trace = cli.write(
        "t.ndjson", [metadata("EXIT ;", ctas=100, threads=33), record(130), record(1)]
    )
    assert cli.json("analyze", "warp-summary", trace, "--format=json") == {
        "total_observed": 2,
        "warp_id_range": [1, 130],
        "completed": {"count": 2, "percentage": 100.0, "ranges": [[1, 1], [130, 130]]},
        "in_progress": {"count": 0, "percentage": 0.0, "ranges": []},
        "missing": {"count": 198, "percentage": 99.0, "ranges": [[0, 0], [2, 129], [131, 199]]},
    }
    cli.run("analyze", "warp-summary", trace, "-o", "out/summary.txt")
    assert "IDs: (none)" in (cli.folder / "out/summary.txt").read_text()


def test_warp_summary_needs_warps(cli, data):
    assert "no record has a 'warp'" in cli.error(
        "analyze", "warp-summary", data / "traces/events.ndjson"
    )
    trace = cli.write("t.ndjson", [record(), record(-1)])
    assert cli.error("analyze", "warp-summary", trace).startswith("t.ndjson: line 2: the warp -1")


def test_histogram_is_cutracers_from_any_format(cli, data):
    (trace,) = data.glob("traces/proton/*.ndjson.zst")
    (expected,) = data.glob("traces/proton/*_hist.csv")
    for copy in ["t.cutrace", "t.log"]:
        cli.run("convert", trace, "-o", copy)
    for source in [trace, "t.cutrace", "t.log"]:
        cli.run("analyze", "proton-instr-histogram", source, "-o", "hist.csv")
        rows = (cli.folder / "hist.csv").read_text().splitlines()
        assert sorted(rows) == sorted(expected.read_text().splitlines())


def test_histogram_without_a_region_writes_nothing(cli, data):
    trace = data / "traces/opcodes.ndjson"
    assert "no region" in cli.error("analyze", "proton-instr-histogram", trace, "-o", "hist.csv")
    assert not (cli.folder / "hist.csv").exists()


def access(warp, **fields):
    lanes = {"active_mask": "0xffff", "addrs": [4 * lane for lane in range(16)] + 16 * [0]}
    return record(warp, 0, ipoint="B", type="mem_addr_trace") | lanes | fields


def test_reduce_counts_an_execution_once_however_many_modes_record_it(cli):
    values = {"type": "mem_value_trace", "access_size": 4, "values": 32 * [[0]]}
    launch = [metadata("@P0 LDS R0, [R1] ;", "EXIT ;", threads=64)]
    launch += [record(0), access(0), access(0, **values), record(0, 1), record(1, 1)]
    traces = [cli.write(f"run/{name}.ndjson", launch) for name in "ab"]
    assert cli.json("reduce", "run", "--json") == {
        "totals": {"launches": 2, "records": 10, "executions": 6},
        "launches": 2
        * [{"records": 5, "warps": 2, "grid": [1, 1, 1], "block": [64, 1, 1], "kernel": "k()"}],
        "instruction_mix": [
            {"executions": 4, "percent": 66.7, "instruction": "EXIT"},
            {"executions": 2, "percent": 33.3, "instruction": "LDS"},
        ],
        "hottest_instructions": [
            {"executions": 4, "percent": 66.7, "pc": "0x10", "sass": "EXIT ;", "kernel": "k()"},
            {
                "executions": 2,
                "percent": 33.3,
                "pc": "0x0",
                "sass": "@P0 LDS R0, [R1] ;",
                "kernel": "k()",
            },
        ],
        "memory_traffic": [
            {"requests": 2, "lanes": 32, "sectors": 4, "bytes": 128, "instruction": "LDS"}
        ],
    }
    assert "\nInstruction mix\nEXECUTIONS  PERCENT  INSTRUCTION\n         2     66.7  EXIT\n\n" in (
        cli("reduce", traces[0], "--top", "1")
    )


def test_reduce_gives_text_and_ndjson_the_same_mix(cli, data):
    reports = [
        cli.json("reduce", data / "traces" / name, "--json", "--top=0")
        for name in ["registers.log", "registers.ndjson"]
    ]
    assert reports[0]["totals"] == {"launches": 1, "records": 19, "executions": 19}
    assert reports[0]["instruction_mix"] == reports[1]["instruction_mix"]
