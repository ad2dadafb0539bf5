"""A GPU that the probes have never run on is traced only once it has passed the self-test.

The stand-in driver cannot run the test kernels, so a script plays the command where it must pass.
"""

import shutil

import pytest

STANDIN_CUDA_VERSION = 13000
PROGRAM = "launch(function(start()))"
SCRIPT = """#!/bin/sh
echo "$5" >> "$(dirname "$0")/asked"
echo "GPU       0: stand-in GPU"
echo "{verdict}"
"""


@pytest.fixture
def ampere(traced, library, tmp_path):
    """Runs the program on an sm_80 GPU, with the library in an installation of the test's own."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "lib").mkdir()
    copy = shutil.copy(library, tmp_path / "lib")
    variables = {
        "CUDA_INJECTION64_PATH": copy,
        "XDG_CACHE_HOME": str(tmp_path),
        "STANDIN_MAJOR": "8",
    }

    def has_twin(warns=None, **settings):
        [run] = traced.run(PROGRAM, warns=warns, **variables | settings)
        return run["twin"]

    return has_twin


def answer_with(folder, verdict):
    (folder / "bin/cutracer").write_text(SCRIPT.format(verdict=verdict))
    (folder / "bin/cutracer").chmod(0o755)


@pytest.mark.parametrize(
    ("settings", "checks"),
    [
        ({}, "opcodes torture"),
        (
            {"CUTRACER_INSTRUMENT": "reg_trace,tma_trace", "CUTRACER_WARPS": "0"},
            "opcodes selection registers torture",
        ),
        ({"CUTRACER_INSTRUMENT": "", "CUTRACER_ANALYSIS": "data_race"}, "opcodes races torture"),
    ],
)
def test_only_the_probes_in_use_are_checked(ampere, tmp_path, settings, checks):
    answer_with(tmp_path, "passed  $5")
    assert ampere("running the self-test's check of opcodes on this stand-in GPU", **settings)
    assert (tmp_path / "bin/asked").read_text().split() == checks.split()


@pytest.mark.parametrize(
    ("verdict", "cause"),
    [
        ("FAILED  $5   kernel paths: wrong", "(kernel paths: wrong)"),
        ("passed  other", "passed  other"),
    ],
)
def test_nothing_is_traced_after_a_failure(ampere, traced, tmp_path, verdict, cause):
    answer_with(tmp_path, verdict)
    assert not ampere(cause)
    assert "has not passed the self-test's check of opcodes" in traced.manifest()[0]["declined"]


def test_a_gpu_is_reported_once_for_all_its_kernels(traced):
    code = "module = start(); launch(function(module)); launch(function(module, '_Z6add_upPKll'))"
    traced.run(code, warns="every kernel on GPU 0 runs untraced", STANDIN_MAJOR="7")
    assert traced.stderr.count("untraced") == 1
    assert ["sm_70" in launch["declined"] for launch in traced.manifest()] == [True, True]


def test_a_missing_command_is_named(ampere):
    assert not ampere("bin/cutracer: No such file or directory")


def test_the_real_command_says_why_it_cannot_run(ampere, cutracer, tmp_path):
    (tmp_path / "bin/cutracer").symlink_to(cutracer)
    assert not ampere("(cuDevicePrimaryCtxRetain failed with")
    assert not list(tmp_path.glob("cutracer/self-test-1/*/*"))


def test_the_setting_overrides_the_architecture(ampere, tmp_path):
    answer_with(tmp_path, "FAILED  $5 broken")
    assert ampere(CUTRACER_SELF_TEST="never")
    assert ampere(STANDIN_MAJOR="9")
    assert not ampere("(broken)", STANDIN_MAJOR="9", CUTRACER_SELF_TEST="always")


def test_verdicts_are_remembered_by_gpu_and_build(ampere, tmp_path):
    """The command stores them. Here the test does, in version 1 of their format."""
    library = tmp_path / "lib/cutracer.so"
    key = 0xCBF29CE484222325
    version = STANDIN_CUDA_VERSION.to_bytes(4, "little")
    for byte in library.read_bytes() + b"stand-in GPU/libcuda.so.1" + version:
        key = (key ^ byte) * 0x100000001B3 % 2**64
    entry = tmp_path / f"cutracer/self-test-1/sm80-{key:016x}/opcodes"
    entry.parent.mkdir(parents=True)
    entry.with_name("torture").write_text("passed  torture\n")

    entry.write_text("passed  opcodes\n")
    assert ampere()
    assert not ampere("bin/cutracer: No such", STANDIN_MAJOR="9", CUTRACER_SELF_TEST="always")
    entry.write_text("FAILED  opcodes         kernel paths: wrong\n")
    assert not ampere("(kernel paths: wrong)")
    entry.write_text("pass")
    assert not ampere("bin/cutracer: No such")
    entry.write_text("passed  opcodes\n")
    with library.open("ab") as file:
        file.write(b"another build")
    assert not ampere("bin/cutracer: No such")
