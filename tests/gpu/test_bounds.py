"""Accesses outside a tensor are found although they stay within PyTorch's pool."""

import json
import sys
from pathlib import Path

import pytest
from tracing import run

from planted_hangs import lines_with

SCRIPT = Path(__file__).with_name("stray_tensors.py")
WANTED = {
    "store": {"kind": "out_of_bounds", "access": "write", "bytes_past_end": 512},
    "load": {"kind": "out_of_bounds", "access": "read", "bytes_before_start": 16},
    "wrap": {"kind": "out_of_bounds", "access": "read", "wraps": True},
    "freed": {"kind": "use_after_free", "access": "write"},
}


@pytest.fixture
def check(cutracer, library, tmp_path):
    def run_case(*arguments, **variables):
        command = [cutracer, "check", "--cutracer-so", library, "-o", "out", "--"]
        done = run([*command, sys.executable, SCRIPT, *arguments], tmp_path, variables)
        print(done.stderr[-5000:])
        findings = json.loads((tmp_path / "out/report.json").read_text())["findings"]
        return done.returncode, [each for each in findings if each["analysis"] == "bounds"]

    return run_case


def assert_names(words, marker):
    for line in lines_with(SCRIPT, marker):
        assert f"{SCRIPT}:{line} " in words()


@pytest.mark.parametrize("case", WANTED)
def test_a_stray_access_is_blamed_with_its_tensors(check, case):
    status, [stray] = check(case, "bad")
    assert (status, {key: stray.get(key) for key in WANTED[case]}) == (1, WANTED[case])
    assert case in SCRIPT.read_text().splitlines()[stray["line"] - 1].split("#")[1]
    assert_names(lambda: stray["allocation"]["made_at"], f"# made: {case}")
    assert_names(lambda: stray["allocation"]["freed_at"], f"# freed: {case}")
    assert_names(lambda: stray["other_allocation"]["made_at"], f"# damaged: {case}")


@pytest.mark.parametrize("case", WANTED)
def test_its_healthy_twin_is_clean(check, case):
    assert check(case, "good") == (0, [])


def test_tensors_are_known_in_expandable_segments(check):
    _, [stray] = check("store", "bad", PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True")
    assert (stray["allocation"]["kind"], stray["allocation"]["size"]) == ("tensor", 1536)
