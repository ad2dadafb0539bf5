import itertools
import shutil

import gpu_programs
import pytest
from tracing import Traced, run, variables_for


def pytest_configure(config):
    config.addinivalue_line("markers", "ncu: needs Nsight Compute, and the GPU to itself")


def pytest_runtest_setup(item):
    if item.get_closest_marker("ncu") and not shutil.which("ncu"):
        pytest.skip("Nsight Compute is not installed")


@pytest.fixture(scope="session")
def program(nvcc):
    return lambda name: gpu_programs.build(name, nvcc)


@pytest.fixture
def trace(cutracer, library, tmp_path):
    """Runs a command traced, in a new folder. Settings are named without their prefix."""
    numbers = itertools.count()

    def run_traced(*command, environment=None, **settings):
        folder = tmp_path / f"traced{next(numbers)}"
        folder.mkdir()
        variables = {"CUDA_INJECTION64_PATH": str(library)} | variables_for(settings)
        return Traced(cutracer, folder, run(command, folder, variables | (environment or {})))

    return run_traced


@pytest.fixture
def trace_unchanged(trace, tmp_path):
    """As `trace`, and checks that every launch is traced whole and the output is as untraced."""

    def run_both(*command, environment=None, **settings):
        untraced = run(command, tmp_path, environment)
        assert untraced.returncode == 0, untraced.stderr
        traced = trace(*command, environment=environment, **settings)
        assert traced.process.stdout == untraced.stdout, traced.process.stderr
        traced.assert_whole()
        return traced

    return run_both
