"""What a program has waited for outlasts any ending."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

STATUSES = {"abort": -signal.SIGABRT, "_exit": 0, "term": -signal.SIGTERM, "kill": -signal.SIGKILL}
WAYS_TO_WAIT = [
    *("device", "stream", "event", "stream_query", "event_query"),
    *("default_copy", "copy_2d", "pageable_copy", "free", "reset"),
]
# After so many, waits leave verdicts to the finisher.
MANY = 250


def report_of(traced, kernel, suffix):
    [path] = traced.folder.rglob(f"*{kernel}*_{suffix}.json")
    return json.loads(path.read_text())


def assert_race_is_reported(traced, kernel):
    report = report_of(traced, kernel, "data_race")
    assert (report["incomplete"], report["findings"][0]["kind"]) == (None, "race")
    assert "data_race found" in traced.process.stderr
    assert not [each for each in traced.launches if each["incomplete"] or each["declined"]]


@pytest.mark.parametrize("earlier", [0, MANY])
@pytest.mark.parametrize("ending", STATUSES)
def test_a_race_is_reported(trace, program, ending, earlier):
    traced = trace(program("endings"), "race", earlier, "copy", ending, analysis="data_race")
    assert traced.process.returncode == STATUSES[ending]
    assert_race_is_reported(traced, "racy")
    assert [each["launch_id"] for each in traced.launches] == list(range(earlier + 1))
    assert {record["warp"] for record in traced.records("racy")} == {0, 1, 2, 3}


@pytest.mark.parametrize("way", WAYS_TO_WAIT)
def test_each_way_to_wait(trace, program, way):
    traced = trace(program("endings"), "race", 0, way, "kill", analysis="data_race")
    assert_race_is_reported(traced, "racy")


def test_a_reader_finishes_what_a_killed_container_left(trace, program, cutracer, tmp_path):
    """A process that adopts orphans has no finisher, and a cold cache holds the writers up."""
    adopt = "import ctypes, os, sys; ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)"
    command = [sys.executable, "-c", f"{adopt}; os.execv(sys.argv[1], sys.argv[1:])"]
    command += [program("endings"), "race", MANY, "copy", "kill"]
    traced = trace(*command, environment={"XDG_CACHE_HOME": str(tmp_path)}, analysis="data_race")
    assert len(list(traced.folder.glob("cutracer_journal_*"))) == 1

    gate = [cutracer, "analyze", "data-race", traced.folder, "--error-exitcode", "7"]
    assert subprocess.run(gate, capture_output=True).returncode == 7
    assert [each["incomplete"] for each in traced.launches] == [None] * (MANY + 1)
    assert report_of(traced, "racy", "data_race")["findings"][0]["kind"] == "race"
    assert not list(traced.folder.glob("cutracer_journal_*"))


def test_a_worker_of_a_spawned_pool(trace):
    script = Path(__file__).with_name("spawned_pool.py")
    traced = trace(sys.executable, script, analysis="data_race", kernel_filters="scatter")
    assert traced.process.stdout == "0\n"
    assert_race_is_reported(traced, "scatter")


def counted(traced, kernel):
    profile = report_of(traced, kernel, "profile")
    return profile["launches"], profile["instructions"][0]["threads"], profile["incomplete"]


@pytest.mark.parametrize("earlier", [3, MANY])
def test_a_profile_outlasts_a_kill(trace, program, earlier):
    traced = trace(program("endings"), "race", earlier, "event", "kill", analysis="instr_profile")
    assert counted(traced, "healthy") == (earlier, 32 * earlier, None)
    assert counted(traced, "racy") == (1, 4, None)


@pytest.mark.parametrize("earlier", [3, MANY])
def test_a_profile_outlasts_a_fault(trace, program, earlier):
    traced = trace(program("endings"), "fault", earlier, analysis="instr_profile")
    assert traced.printed == {"status": 700}
    assert counted(traced, "healthy") == (earlier, 32 * earlier, None)
    assert "after a kernel faults" in counted(traced, "racy")[2]


def test_a_wait_is_not_held_up_by_another_streams_kernel(trace, program):
    traced = trace(program("endings"), "beside_a_waiter", instrument="opcode_only")
    assert traced.printed == {"saw_flag": 1}
    assert [each["incomplete"] for each in traced.launches] == [None] * 302

    traced = trace(program("endings"), "beside_a_waiter", analysis="instr_profile")
    assert traced.printed == {"saw_flag": 1}
    assert counted(traced, "healthy") == (301, 301 * 32, None)
    assert counted(traced, "await_flag") == (1, 1, None)


def test_counts_do_not_wrap(trace, program):
    """Each pass lacks 31 lanes, and those add up to more than 32 bits."""
    passes = (1 << 32) // 31 + 1000
    traced = trace(program("endings"), "long_loop", passes, analysis="instr_profile")
    rows = report_of(traced, "spin", "profile")["instructions"]
    assert max(row["warps"] for row in rows) == passes
    assert [row["threads"] for row in rows] == [row["warps"] for row in rows]
