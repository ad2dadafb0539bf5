"""A wait that something outside can end is explained and spared, and any other is ended."""

import json
import signal

import pytest
from gpu_programs import SOURCES

from planted_hangs import lines_with

SETTINGS = {"analysis": "deadlock_detection", "kernel_filters": "await"}
[LINE] = lines_with(SOURCES / "outside.cu", "// waits")
HEALTHY = {
    "the host": ["pinned", "write_combined", "registered", "idle_host"],
    "another process": ["exported", "imported", "exported_mapping"],
    "untraced work": [
        "other_stream",
        "destroyed_stream",
        "per_thread_stream",
        "other_branch",
        "predecessor",
        "host_function",
    ],
}
HOPELESS = [
    "queued",
    "queued_by_event",
    "queued_by_legacy_stream",
    "queued_in_graph",
    "ended_beside",
    "private_mapping",
    "generic_shared",
    "late_load",
]


@pytest.mark.parametrize(("case", "hope"), [(c, hope) for hope in HEALTHY for c in HEALTHY[hope]])
def test_a_healthy_wait_is_explained_and_ends(trace, program, case, hope):
    traced = trace(program("outside"), case, **SETTINGS)
    traced.assert_whole()
    assert traced.process.stdout == "finished\n"
    assert f"its wait may yet be ended by {hope}" in traced.process.stderr
    assert f"outside.cu:{LINE}" in traced.process.stderr
    assert not list(traced.folder.rglob("*_hang.json"))


@pytest.mark.parametrize("case", HOPELESS)
def test_a_wait_that_nothing_can_end_is_ended_at_once(trace, program, case):
    traced = trace(program("outside"), case, **SETTINGS)
    assert traced.process.returncode == -signal.SIGTERM, traced.process.stderr
    assert "Deadlock sustained for 3 checks" in traced.process.stderr


def test_a_wait_is_ended_once_the_untraced_kernel_has(trace, program):
    traced = trace(program("outside"), "ends_in_vain", **SETTINGS)
    assert traced.process.returncode == -signal.SIGTERM, traced.process.stderr
    assert "may yet be ended by untraced work" in traced.process.stderr
    [report] = traced.folder.glob("*_hang.json")
    assert json.loads(report.read_text())["cause"] == "the process was ended for a deadlock"


@pytest.mark.parametrize("settings", [{}, {"analysis": "deadlock_detection"}], ids=str)
def test_the_timeout_names_the_stuck_launch_and_sums_up_the_queue(trace, program, settings):
    traced = trace(program("outside"), "queued", kernel_timeout_s=2, **settings)
    lines = traced.process.stderr.splitlines()
    first = next(line for line in lines if "aunch " in line and "launch_id" not in line)
    assert first == "cutracer: The launch that ran over is launch 2, await_flag."
    [queue] = (line for line in lines if "raise_flag" in line)
    assert "launch 3 (raise_flag) and 49 more had not begun" in queue
    assert queue == lines[-1]
