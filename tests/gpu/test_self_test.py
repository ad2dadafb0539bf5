"""The self-test passes with the real probes, and catches broken ones."""

import re
import struct

import pytest
from tracing import run

# Tables of src/sass/dialect.c, as they lie in the library.
ACCESSES = (0x1F4100, 0x114100, 0x1EE100, 0x10E100)
HOPPER_BANK0 = (0x0, 0xC, 0x28, 0xD0, 0x188)
HOPPER_FLAGS = (90, True, True, True, True)


def changed(layout, values, at, value):
    new = (*values[:at], value, *values[at + 1 :])
    return struct.pack(layout, *values), struct.pack(layout, *new)


COUNTS_BY_MAXIMUM = changed("<4I", ACCESSES, 3, ACCESSES[3] | 2 << 23)
GRID_FOR_BLOCK = changed("<5H", HOPPER_BANK0, 0, 0xC)
ILLEGAL_ATOMIC = changed("<4I", ACCESSES, 2, ACCESSES[2] | 15 << 23)
WITHOUT_ELECT = changed("<I4?", HOPPER_FLAGS, 3, False)


@pytest.fixture
def altered(cutracer, library, tmp_path):
    """An installation whose library has some bytes replaced."""

    def install(change):
        old, new = change
        image = library.read_bytes()
        assert image.count(old) == 1
        (tmp_path / "bin").mkdir()
        (tmp_path / "lib").mkdir()
        (tmp_path / "bin/cutracer").symlink_to(cutracer)
        (tmp_path / "lib/cutracer.so").write_bytes(image.replace(old, new))
        return tmp_path / "lib/cutracer.so"

    return install


@pytest.fixture
def self_test(cutracer, tmp_path):
    def verdicts(*options):
        command = [cutracer, "doctor", "--self-test", *options]
        done = run(command, tmp_path, {"XDG_CACHE_HOME": str(tmp_path), "KERNEL_FILTERS": "none"})
        found = {
            name: word for word, name in re.findall(r"^(passed|FAILED) +(\S+)", done.stdout, re.M)
        }
        assert done.returncode == ("FAILED" in found.values()), done.stdout + done.stderr
        assert re.search(r"^GPU +0: NVIDIA .*, sm_\d+\ndriver +/.*libcuda", done.stdout, re.M)
        return found, done.stdout

    return verdicts


def test_every_check_passes(self_test):
    verdicts, report = self_test()
    assert list(verdicts.values()) == ["passed"] * 13, report


def test_lanes_are_elected_as_before_hopper(self_test, altered):
    checks = [f"--check={name}" for name in ("opcodes", "counts", "timeline")]
    verdicts, report = self_test("--cutracer-so", altered(WITHOUT_ELECT), *checks)
    assert list(verdicts.values()) == ["passed"] * 3, report


def test_a_broken_probe_fails_only_its_check(self_test, altered):
    library = altered(COUNTS_BY_MAXIMUM)
    verdicts, report = self_test("--cutracer-so", library, "--check=opcodes", "--check=counts")
    assert verdicts == {"opcodes": "passed", "counts": "FAILED"}, report


@pytest.mark.parametrize(
    ("change", "cause"),
    [(GRID_FOR_BLOCK, "kernel paths: "), (ILLEGAL_ATOMIC, "CUDA_ERROR_ILLEGAL_INSTRUCTION")],
    ids=["wrong", "faults"],
)
def test_a_broken_probe_never_reaches_the_program(trace, program, altered, tmp_path, change, cause):
    untraced = run([program("reference")], tmp_path)
    variables = {"CUDA_INJECTION64_PATH": str(altered(change)), "XDG_CACHE_HOME": str(tmp_path)}
    for is_first in (True, False):
        traced = trace(
            program("reference"),
            environment=variables,
            instrument="opcode_only",
            self_test="always",
        )
        assert (traced.process.returncode, traced.process.stdout) == (0, untraced.stdout)
        assert ("running the self-test" in traced.process.stderr) == is_first
        assert cause in traced.process.stderr
        assert {cause in launch["declined"] for launch in traced.launches} == {True}


def test_a_gpu_that_passes_is_traced(trace_unchanged, program, tmp_path):
    for is_first in (True, False):
        traced = trace_unchanged(
            program("reference"),
            environment={"XDG_CACHE_HOME": str(tmp_path), "RANK": "3"},
            instrument="reg_trace",
            self_test="always",
        )
        ran = re.findall(r"running the self-test's check of (\w+)", traced.process.stderr)
        assert ran == (["opcodes", "registers", "torture"] if is_first else [])
