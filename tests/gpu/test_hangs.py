"""The planted hangs and faults are blamed on the right lines, and healthy programs are spared."""

import json
import signal
import sys

import pytest
from gpu_programs import HANGS, SOURCES
from test_libraries import GROUPS
from tracing import EVERY_MODE, WORKLOADS, by_warp, run

import planted_hangs
from planted_hangs import EXAMPLES, lines_of, lines_with

DEADLOCK = {"analysis": "deadlock_detection"}
RECORDER = {"analysis": "flight_recorder"}
FAULTING = SOURCES.parent / "faulting.py"


def reports(traced, suffix):
    return [json.loads(path.read_text()) for path in sorted(traced.folder.glob(f"*{suffix}"))]


def waiting_groups(traced):
    assert traced.process.returncode == -signal.SIGTERM, traced.process.stderr
    return planted_hangs.waiting_groups(reports(traced, "_hang.json"))


def assert_not_flagged(traced):
    assert "hang" not in traced.process.stderr
    traced.assert_whole()


@pytest.mark.parametrize("name", HANGS)
def test_planted_hang(trace, program, cutracer, name):
    traced = trace(program(name), **DEADLOCK)
    assert waiting_groups(traced)
    blamed = planted_hangs.check(name, reports(traced, "_hang.json"))
    assert all(f"{name}.cu:{line}" in traced.process.stderr for line in blamed)

    for launch in traced.launches:
        first_heard = traced.records(launch)[0]["timestamp"] / 1e9
        live = traced.path(launch).with_name(traced.path(launch).stem + "_hang.json")
        assert live.stat().st_mtime - first_heard < 10
        command = [cutracer, "analyze", "deadlock", "--format", "json", traced.path(launch)]
        again = json.loads(run(command, traced.folder).stdout)
        assert again["groups"] == json.loads(live.read_text())["groups"]


@pytest.mark.parametrize("name", HANGS)
def test_healthy_twin(trace, program, name):
    traced = trace(program(name), "fixed", **DEADLOCK)
    assert traced.process.stdout == "finished\n"
    assert_not_flagged(traced)


def test_warp_status(trace, program):
    traced = trace(program("missing_syncthreads"), **DEADLOCK)
    assert "state(looping=2, barrier=6, progressing=0)" in traced.process.stderr
    [path] = traced.folder.glob("*_warp_status_summary.ndjson")
    *_, status = map(json.loads, path.read_text().splitlines())
    assert status["warp_statistics"]["warp_id_ranges"]["active"] == ["0-7"]
    looping, blocked = status["active_warps"][:2]
    assert (looping["status"], blocked["status"]) == ("LOOPING", "BARRIER")
    assert len(looping["loop_body"]["instructions"]) == looping["loop"]["period"]
    assert "BAR.SYNC" in blocked["last_instruction"]["mnemonic"]


def test_a_long_loop_with_an_inner_one(trace, program):
    [group] = waiting_groups(trace(program("waits"), "long_loop", **DEADLOCK))
    assert group["loop_length"] > 600
    assert len(group["polls"]) == 4


def test_both_paths_of_a_divergent_warp(trace, program):
    [group] = waiting_groups(trace(program("waits"), "divergent", **DEADLOCK))
    assert len(group["polls"]) == 3


def test_barriers_of_a_cluster(trace, program):
    groups = waiting_groups(trace(program("waits"), "cluster", **DEADLOCK))
    barriers = {group["barrier"]["name"]: group["barrier"] for group in groups[:2]}
    assert (barriers["cluster"]["waiting"], barriers["cluster"]["elsewhere"]) == (["0-1"], ["2-3"])
    assert (barriers[3]["threads"], barriers[3]["waiting"]) == (64, ["3"])
    mbarrier = groups[2]["polls"][0]
    assert (mbarrier["arrived"], mbarrier["needed"], mbarrier["last_arrival"]["warp"]) == (1, 2, 0)


@pytest.mark.parametrize(
    ("case", "fewest_warps", "settings"),
    [
        ("every_multiprocessor", 4000, {}),
        ("every_multiprocessor", 4000, {"instrument": EVERY_MODE}),
        ("long_loop_everywhere", 150, {}),
    ],
    ids=["full", "full in every mode", "long loops"],
)
def test_a_large_hang_leaves_small_files(trace, program, cutracer, case, fewest_warps, settings):
    traced = trace(program("waits"), case, 40, **settings, **DEADLOCK)
    [group] = waiting_groups(traced)
    assert group["warp_count"] > fewest_warps
    assert sum(path.stat().st_size for path in traced.folder.iterdir()) < 50e6

    [launch], [report] = traced.launches, reports(traced, "_hang.json")
    assert [each["file"] for each in report["excerpts"]] == [launch["file"]]
    assert "was cut to the last" in traced.process.stderr
    assert len(by_warp(traced.records(launch, "--fields", "warp"))) == group["warp_count"]
    command = [cutracer, "analyze", "deadlock", "--format", "json", traced.path(launch)]
    assert json.loads(run(command, traced.folder).stdout)["groups"] == report["groups"]


def test_the_timeout_explains_waits_that_count_or_read_the_clock(trace, program):
    traced = trace(program("waits"), "restless", kernel_timeout_s=3, **DEADLOCK)
    timed, counted = waiting_groups(traced)
    source = SOURCES / "waits.cu"
    assert timed["loop_changes"]
    assert lines_with(source, "// reads the clock") <= lines_of(timed, source)
    assert (timed["polls"][0]["arrived"], timed["polls"][0]["never_arrived"]) == (32, ["0"])
    assert (counted["state"], counted["loop_changes"]) == ("polling", True)
    assert lines_of(counted, source) == lines_with(source, "// counts")


def test_a_loop_that_changes_is_spared_with_those_who_wait_for_it(trace, program):
    assert_not_flagged(trace(program("waits"), "counting", 6, trace_format="none", **DEADLOCK))


def test_work_on_the_host_is_spared(trace, program):
    limits = {"kernel_timeout_s": 4, "no_data_timeout_s": 4}
    assert_not_flagged(trace(program("waits"), "host_work", 6, **limits, **DEADLOCK))


def test_an_idle_graph_is_spared(trace, program):
    limits = {"kernel_timeout_s": 4, "no_data_timeout_s": 4}
    assert_not_flagged(trace(program("launches"), "captured_graph", 6, **limits, **DEADLOCK))


@pytest.mark.parametrize("group", GROUPS)
def test_libraries_are_spared(trace, group):
    command = [*WORKLOADS, *GROUPS[group]]
    assert_not_flagged(trace(*command, environment={"N": "1024"}, trace_format="none", **DEADLOCK))


@pytest.mark.parametrize(
    "settings", [{}, {"instrument": "opcode_only", "trace_format": "zstd"}, RECORDER], ids=str
)
def test_kernel_timeout(trace, program, cutracer, settings):
    traced = trace(program("waits"), "counting", kernel_timeout_s=2, **settings)
    assert traced.process.returncode == -signal.SIGTERM
    assert "Kernel timeout: running for 2 seconds" in traced.process.stderr
    [launch] = traced.launches
    assert bool(launch["file"]) == bool(settings)
    if settings:
        verdict = run([cutracer, "validate", traced.path(launch)], traced.folder).stdout
        assert verdict.splitlines()[1].startswith("   The trace is incomplete")


@pytest.mark.parametrize("variant", ["direct", "graph"])
def test_illegal_address(trace, program, variant):
    traced = trace(program("bad_index"), variant, **RECORDER)
    # The driver's words depend on where the wild address lands.
    errors = ("illegal memory access", "global/shared address space")
    assert any(error in traced.process.stdout for error in errors)
    [report] = reports(traced, "_fault.json")
    [suspect] = report["suspects"]
    assert (suspect["kind"], suspect["warps"], suspect["lanes"]) == ("unmapped", ["19"], ["5"])
    source = EXAMPLES / "faults/bad_index.cu"
    assert {suspect["source"][0]["line"]} == lines_with(source, "// faults here")
    assert suspect["addresses"][0] in traced.process.stderr
    assert len(suspect["steps_before"]) == 8


@pytest.mark.parametrize(
    ("case", "kernel", "kind"),
    [
        ("null", "store", "unmapped"),
        ("freed", "store", "unmapped"),
        ("host_pointer", "store", "unmapped"),
        ("misaligned", "store", "misaligned"),
        ("shared", "overrun_shared", "outside_shared"),
        ("trap", "trap", "trap"),
        ("assertion", "assertion", "in_call"),
    ],
)
def test_fault_before_an_abort(trace, program, case, kernel, kind):
    traced = trace(program("faults"), case, **RECORDER)
    assert traced.process.returncode == -signal.SIGABRT
    [report] = reports(traced, "_fault.json")
    [suspect] = report["suspects"]
    assert (suspect["kind"], suspect["warps"], suspect["lanes"]) == (kind, ["5"], ["5"])
    source = SOURCES / "faults.cu"
    assert lines_of(suspect, source) == lines_with(source, f"// faults: {kernel}")
    if "address" in traced.printed:
        assert suspect["addresses"] == [hex(traced.printed["address"])]
    assert ("freed_allocation" in suspect) == (case == "freed")


def bad_access_of(traced):
    """The kernel, its first suspect, and the address that the program expects to be blamed."""
    assert "illegal memory access" in traced.process.stderr
    [report] = (each for each in reports(traced, "_fault.json") if each["is_known"])
    suspect = report["suspects"][0]
    assert suspect["kind"] == "unmapped"
    assert suspect["addresses"][0] in traced.process.stderr
    return report["kernel"], suspect, traced.printed["address"]


def test_an_illegal_address_in_triton(trace):
    kernel, suspect, address = bad_access_of(trace(sys.executable, FAULTING, "triton", **RECORDER))
    assert (kernel, suspect["addresses"]) == ("gather", [hex(address)])
    assert (suspect["warps"], suspect["lanes"]) == (["9"], ["12"])
    assert lines_of(suspect, FAULTING) == lines_with(FAULTING, "# faults here")


def test_an_illegal_address_in_a_graph_of_pytorch(trace):
    kernel, suspect, address = bad_access_of(trace(sys.executable, FAULTING, "torch", **RECORDER))
    assert "elementwise_kernel" in kernel
    assert "LDG" in suspect["sass"]
    assert all(0 <= int(each, 16) - address < 4096 for each in suspect["addresses"])


def test_the_flight_recorder_writes_no_trace_of_a_sound_run(trace, program):
    traced = trace(program("bad_index"), "fixed", **RECORDER)
    traced.assert_whole()
    assert not list(traced.folder.glob("kernel_*_iter*"))
