"""tests/gpu/narrow.py finds a planted failure, on the stand-in driver."""

import sys

import pytest

# Whether a probe is at an instruction of a kernel, as the tracer was told.
PROGRAM = """
import sys
def probed(kernel, index):
    begin, end = (int(os.environ.get(name, 0)) for name in ("INSTR_BEGIN", "INSTR_END"))
    names = os.environ.get("KERNEL_FILTERS", kernel).split(",")
    return "CUDA_INJECTION64_PATH" in os.environ and kernel in names and begin <= index < end
module = start()
launch(function(module))
launch(function(module, ADD_UP))
wait()
"""


@pytest.fixture
def narrow(traced, root, cutracer, library):
    del traced.environment["CUDA_INJECTION64_PATH"]
    traced.environment["PATH"] = "/usr/bin:/bin"

    def run(ending, *options, status=0):
        script = [sys.executable, root / "tests/gpu/narrow.py", "--cutracer", cutracer]
        options = ["--cutracer-so", library, "--tries", "1", *options]
        return traced.run_command(
            [*script, *options, "--", *traced.command(PROGRAM + ending)], status
        )

    return run


def test_one_instruction_of_one_kernel(narrow):
    filters, chosen, name, line = narrow("sys.exit(probed('scale', 0))").stdout.splitlines()
    assert (filters, chosen, name) == ("KERNEL_FILTERS=scale", "INSTR_BEGIN=0 INSTR_END=1", "scale")
    assert line.split()[:2] == ["0", "LDC"]


def test_a_crash_that_needs_two_probes(narrow):
    found = narrow("if probed(ADD_UP, 3) and probed(ADD_UP, 1500): os.abort()")
    assert "KERNEL_FILTERS=_Z6add_upPKll\nINSTR_BEGIN=3 INSTR_END=1501\n" in found.stdout


def test_a_failure_that_comes_every_other_time_and_needs_both_kernels(narrow):
    ending = "runs = open('runs', 'a'); is_odd = runs.tell() % 2; runs.write('x'); runs.close()\n"
    ending += "sys.exit(bool(is_odd and probed('scale', 5) and probed(ADD_UP, 5)))"
    filters, chosen, *_ = narrow(ending, "--tries", "2").stdout.splitlines()
    assert set(filters.split("=")[1].split(",")) == {"scale", "_Z6add_upPKll"}
    assert chosen == "INSTR_BEGIN=5 INSTR_END=6"


def test_a_failure_of_no_probe(narrow):
    assert "no instruction probed" in narrow("sys.exit('INSTR_END' in os.environ)").stdout


@pytest.mark.parametrize(
    ("ending", "options", "reason"),
    [
        ("sys.exit(1)", [], "fails untraced too"),
        ("", [], "passes under the tracer"),
        ("", ["-i", "no_such_mode"], "refuses these options"),
    ],
)
def test_nothing_to_narrow(narrow, ending, options, reason):
    assert reason in narrow(ending, *options, status=1).stderr
