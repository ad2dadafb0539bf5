"""Regions in PyTorch and C++, and `pytest --cutracer` on programs with planted bugs."""

import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from tracing import run

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = {"PYTHONPATH": str(ROOT / "python"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

STEPS = """
import cutracer, torch

scores = torch.randn(32, 16, device="cuda", requires_grad=True)
for step in range(4):
    with cutracer.region(step == 2):
        torch.softmax(scores, dim=1)[:, 0].sum().backward()

values = torch.zeros(64, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    values.cos_()
for step in range(4):
    with cutracer.region(step == 2):
        graph.replay()

values.sin_()
with torch.cuda.profiler.profile():
    values.sin_()
values.sin_()
print(values[0].item())
"""


@pytest.mark.parametrize(("regions", "sines"), [("", 0), ("1", 1)])
def test_one_step_of_pytorch(trace, regions, sines):
    traced = trace(
        *(sys.executable, "-c", STEPS),
        environment=PACKAGE,
        instrument="opcode_only",
        kernel_filters="softmax,cos_kernel,sin_kernel",
        regions=regions,
    )
    traced.assert_whole()
    names = [launch["mangled_name"] for launch in traced.launches]
    parts = ["softmax_warp_forward", "softmax_warp_backward", "cos_kernel", *["sin_kernel"] * sines]
    assert len(names) == len(parts)
    assert all(part in name for part, name in zip(parts, names, strict=True))
    assert all(launch["records"] > 0 for launch in traced.launches)
    assert float(traced.process.stdout) == pytest.approx(0.54108, abs=1e-4)


@pytest.mark.parametrize(("regions", "ids"), [("1", [100]), ("", [99, 100, 101])])
def test_the_profilers_calls_in_cpp(trace, program, regions, ids):
    traced = trace(
        program("one_step"), instrument="opcode_only", launches="99-101", regions=regions
    )
    traced.assert_whole()
    assert [launch["launch_id"] for launch in traced.launches] == ids


@pytest.mark.parametrize(
    ("analysis", "name", "blamed"),
    [
        ("data_race", "race_shared_memory", "shared_memory.cu:"),
        ("deadlock_detection", "spin_lock", "spin_lock.cu:"),
    ],
)
def test_pytest_fails_the_planted_bug_and_passes_its_twin(
    program, tmp_path, analysis, name, blamed
):
    (tmp_path / "test_it.py").write_text(
        "import pytest, subprocess\n"
        "@pytest.mark.parametrize('form', ['planted', 'fixed'])\n"
        f"def test_it(form): subprocess.run([{str(program(name))!r}, form])\n"
    )
    options = ["-p", "cutracer.pytest_plugin", "--cutracer", analysis, "--junitxml=junit.xml"]
    variables = PACKAGE | {"CUTRACER_OUTPUT_DIR": str(tmp_path)}
    done = run([sys.executable, "-m", "pytest", *options], tmp_path, variables)
    planted, fixed = ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
    assert blamed in planted.findtext("failure", ""), done.stdout
    assert len(fixed) == 0, done.stdout
