"""examples/vliw, run as a user would."""

import json
import os
import subprocess
import sys

import pytest

from conftest import CHOSEN_BUILD

uses_the_checkout = pytest.mark.skipif(
    bool(CHOSEN_BUILD), reason="the example uses the build in the checkout"
)


def python(*words, cwd, **environment):
    result = subprocess.run(
        [sys.executable, *words],
        cwd=cwd,
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@uses_the_checkout
def test_the_kernel_writes_the_same_trace_in_python_and_from_its_file(root, cutracer, tmp_path):
    example = root / "examples/vliw"
    output = python(example / "perf_takehome.py", "Tests.test_kernel_trace", cwd=tmp_path)
    assert output == "Cycles: 143631\n"

    python(example / "save_program.py", cwd=tmp_path)
    command = [cutracer, "vliw", "run", "program.json", "--trace=again.json", "--state=state.json"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    state = json.loads((tmp_path / "state.json").read_text())
    assert (state["cycles"], sum(state["mem"][-256:]) % 2**32) == (143631, 1406514393)

    same = (tmp_path / "trace.json").read_bytes() == (tmp_path / "again.json").read_bytes()
    assert same
    assert json.loads((tmp_path / "trace.json").read_text())[-1]["ts"] == 143630


@uses_the_checkout
@pytest.mark.parametrize("module", ["problem", "frozen_problem"])
def test_a_script_elsewhere_finds_the_whole_surface(root, tmp_path, module):
    names = (
        "Engine, DebugInfo, SLOT_LIMITS, VLEN, N_CORES, SCRATCH_SIZE, Machine, Tree, Input, "
        "HASH_STAGES, reference_kernel, build_mem_image, reference_kernel2, Instruction, "
        "CoreState, Core, cdiv, myhash, myhash_traced, BASE_ADDR_TID"
    )
    script = f"from {module} import {names}; print(cdiv(SCRATCH_SIZE + 1, VLEN))"
    assert python("-c", script, cwd=tmp_path, PYTHONPATH=str(root / "examples/vliw")) == "193\n"
