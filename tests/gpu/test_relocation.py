"""Probes change no result and lose no record, whatever the kernel's shape."""

import subprocess

import pytest
from tracing import EVERY_MODE, by_warp, lanes_of, run

SETTINGS = {
    "blocks": {"instrument": "opcode_only"},
    "everything": {"instrument": EVERY_MODE},
    "after": {"instrument": "reg_trace", "instrument_ipoint_uniform": "after"},
    "one_warp": {"instrument": EVERY_MODE, "ctas": "0", "warps": "1"},
    "torture": {"torture": 1},
}
CASES = [
    "branches",
    "constant_pointer",
    "runtime_calls",
    "largest_cooperative_grid",
    "register_budget",
    "guarded_stores",
    "parameters",
    "take_turns",
    "values_in_rpc",
]


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("case", CASES)
def test_results_are_unchanged(trace_unchanged, program, case, settings):
    trace_unchanged(program("control"), case, trace_format="none", **SETTINGS[settings])


@pytest.mark.parametrize("settings", ["blocks", "everything", "torture"])
@pytest.mark.parametrize("case", ["branches", "runtime_calls", "one_mma"])
def test_debug_build(trace_unchanged, program, case, settings):
    trace_unchanged(program("control_debug"), case, trace_format="none", **SETTINGS[settings])


@pytest.mark.parametrize("settings", ["blocks", "everything"])
def test_far_branches(trace_unchanged, program, settings):
    command = [program("long_kernel"), "far_branches"]
    traced = trace_unchanged(*command, trace_format="native", **SETTINGS[settings])
    assert len(traced.metadata("long_kernel")["instructions"]) > 200_000


def test_failing_assert(trace, program, tmp_path):
    untraced = run([program("control"), "failing_assert"], tmp_path)
    traced = trace(program("control"), "failing_assert", instrument="opcode_only")
    assert "status=710" in untraced.stdout
    assert traced.process.stdout == untraced.stdout
    assert untraced.stderr in traced.process.stderr
    assert traced.launches[0]["incomplete"]
    assert traced.records("runtime_calls")[-1]["sass"].startswith("CALL.ABS")


def test_nothing_is_lost_with_the_smallest_channel(trace_unchanged, program):
    traced = trace_unchanged(
        program("control"), "count_up", instrument="mem_value_trace", channel_records=1
    )
    command = [traced.cutracer, "query", traced.path("count_up"), "-a", "-f", "warp>=0"]
    command += ["--fields", "warp,values", "--format", "csv", "--no-header"]
    counts = [0] * (traced.metadata("count_up")["grid"][0] * 32)
    for line in subprocess.run(command, capture_output=True, text=True).stdout.splitlines():
        warp, values = line.split(",", 1)
        assert values == '"[' + ",".join([f"[{counts[int(warp)]}]"] * 32) + ']"'
        counts[int(warp)] += 1
    assert counts == [40 + warp % 23 for warp in range(len(counts))]


def test_sibling_paths_keep_their_order(trace, program):
    traced = trace(
        program("control"), "take_turns", "show", instrument="mem_value_trace", channel_records=1
    )
    traced.assert_whole()
    warps = by_warp(traced.records("take_turns", "-f", "sass~STG"))
    assert len(warps) == traced.metadata("take_turns")["grid"][0] * 8
    for warp, records in warps.items():
        logged = [
            (record["active_mask"], record["values"][lane][0])
            for record in records
            if record["addrs"][lane := lanes_of(record)[0]] == traced.printed["log"] + 4 * warp
        ]
        assert logged == [("0xfffffffe" if turn % 2 else "0x1", turn) for turn in range(40)]


@pytest.mark.parametrize("build", ["control", "control_debug"])
def test_every_mma_is_recorded(trace_unchanged, program, build):
    traced = trace_unchanged(
        program(build), "one_mma", instrument="opcode_only", instr_categories="mma"
    )
    assert [record["sass"].split()[0] for record in traced.records("one_mma")] == [
        "HMMA.16816.F32"
    ] * 2


def test_warps_are_numbered_over_the_grid(trace_unchanged, program):
    traced = trace_unchanged(program("control"), "three_dimensions", instrument="opcode_only")
    warps = by_warp(traced.records(traced.launches[0]))
    ctas = [[x, y, z] for z in range(4) for y in range(3) for x in range(2)]
    masks = ["0xffffffff"] * 3 + ["0x1ff"]
    first = [(warps[n][0]["cta"], warps[n][0]["active_mask"]) for n in range(len(warps))]
    assert first == [(cta, mask) for cta in ctas for mask in masks]


def test_selection(trace_unchanged, program):
    command = [program("control"), "three_dimensions"]
    traced = trace_unchanged(
        *command,
        instrument="reg_trace",
        launches="2",
        ctas="5-6",
        warps="2-",
        instr_begin=3,
        instr_end=6,
    )
    (launch,) = traced.launches
    warps = by_warp(traced.records(launch))
    assert launch["launch_id"] == 2
    assert {warp: [r["opcode_id"] for r in records] for warp, records in warps.items()} == {
        warp: [3, 4, 5] for warp in (22, 23, 26, 27)
    }
