"""The runner of tests/gpu/workload_set tells harmed cases from healthy ones, on the stand-in."""

import re
import runpy
import subprocess
import sys

import pytest

CASES = """
import itertools, sys
import numpy as np
import runner
from application import *
from case import CASES, case

calls = itertools.count()
gpu.is_silent = 1

def is_traced():
    return "CUDA_INJECTION64_PATH" in os.environ

def launching(value, name="scale"):
    launch(function(start(), name))
    wait()
    return {"out": np.array([100.0, value])}

def add(name, run, group="all", **options):
    run.__name__ = name
    case(group, **options)(run)

add("healthy", lambda: launching(1))
add("last_bit", lambda: launching(np.nextafter(1, 1 + is_traced())))
add("crash", lambda: os.abort() if is_traced() else launching(1))
add("raises", lambda: launching(1 / (not is_traced())))
add("within_spread", lambda: launching(1.2 if is_traced() else 1 + next(calls) % 2 / 10))
add("beyond_spread", lambda: launching(2 if is_traced() else 1 + next(calls) % 2 / 10))
add("within_rounding", lambda: launching(1 + is_traced() / 2), unordered={"out": 0.01})
add("nan", lambda: launching(np.nan if is_traced() else 1), unordered={"out": 0.01})
add("no_launch", lambda: {"out": np.ones(1)})
add("filtered_out", lambda: launching(1, ADD_UP))
add("erratic", lambda: launching(next(calls) * 50))
add("declined", lambda: setattr(gpu, "twins_load", OUT_OF_MEMORY) or launching(1), "alone")
sys.exit(runner.main(lambda: CASES))
"""


@pytest.fixture
def modes(root):
    return runpy.run_path(root / "tests/gpu/workload_set/modes.py")["MODES"]


@pytest.fixture
def run_set(traced, root, library):
    del traced.environment["CUDA_INJECTION64_PATH"], traced.environment["CUTRACER_INSTRUMENT"]
    traced.environment["PYTHONPATH"] += f":{root}/tests/gpu/workload_set"
    traced.environment |= {"PATH": "/usr/bin:/bin", "KERNEL_FILTERS": "scale"}

    def run(*words, status):
        command = [sys.executable, "-c", CASES, "--library", library, *words]
        done = subprocess.run(
            command, cwd=traced.folder, env=traced.environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


def test_each_harm_fails_only_its_case(run_set):
    printed = run_set("--modes", "opcode_only", status=1).stdout
    failures = dict(re.findall(r"FAILED (\w+) under \w+\n((?:    .*\n|\n)+)", printed))
    reasons = {
        "last_bit": "3 of 3 runs are wrong",
        "crash": "Aborted",
        "raises": "ZeroDivisionError",
        "beyond_spread": "off by",
        "nan": "off by nan",
        "no_launch": "saw no launch",
        "filtered_out": "not traced (add_up",
        "erratic": "varies by 50 untraced",
        "declined": "declined: ",
    }
    assert set(failures) == set(reasons), printed
    assert all(reason in failures[name] for name, reason in reasons.items()), printed
    assert "12 cases: 25 passed, 10 failed, 1 not run" in printed


def test_a_kept_folder_serves_a_run_in_one_process(run_set, traced, library):
    run_set("last_bit", "--modes", "reg_trace", "--folder", "kept", status=1)
    assert "untraced" not in run_set("last", "--modes", "--folder", "kept", status=0).stdout
    run_set("last_bit", "--here", "--folder", "kept", status=0)
    traced.environment["CUDA_INJECTION64_PATH"] = str(library)
    assert "out is off by" in run_set("last_bit", "--here", "--folder", "kept", status=1).stderr


def test_every_mode_is_accepted_and_seen_to_trace(run_set, modes):
    """The stand-in cannot play the counters of instr_profile."""
    run_set("healthy", "--modes", *modes.keys() - {"instr_profile"}, status=0)


@pytest.mark.parametrize("setting", ["instrument", "analysis"])
def test_no_mode_or_analysis_is_left_out(root, modes, setting):
    page = (root / "docs/reference/settings.md").read_text()
    (listed,) = re.findall(rf"`CUTRACER_{setting.upper()}` .* any of: ([^.]*)\.", page)
    used = {name for mode in modes.values() for name in mode.get(setting, "").split(",")}
    assert used - {""} == set(re.findall(r"\w+", listed))
