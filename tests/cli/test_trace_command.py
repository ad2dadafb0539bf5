"""`cutracer trace`, and the manual's page of settings."""

import os
import shutil
import signal
import subprocess

import pytest


@pytest.fixture
def install(cutracer, tmp_path):
    """A copy of the program, with a library beside it, and a folder to work in."""
    for folder in ["bin", "lib", "work"]:
        (tmp_path / folder).mkdir()
    shutil.copy(cutracer, tmp_path / "bin")
    (tmp_path / "lib/cutracer.so").touch()
    return tmp_path


def trace(install, *words, program="bin/cutracer", **variables):
    return subprocess.run(
        [install / program, "trace", *words],
        cwd=install / "work",
        env={name: os.environ[name] for name in ["PATH", "ASAN_OPTIONS"]} | variables,
        capture_output=True,
        text=True,
    )


def variables_set(install, *flags, **options):
    result = trace(install, *flags, "--", "env", **options)
    assert result.returncode == 0, result.stderr
    variables = dict(line.split("=", 1) for line in result.stdout.splitlines())
    del variables["PATH"], variables["ASAN_OPTIONS"], variables["CUTRACER_RUN"]
    return variables


def test_flags_become_variables(install):
    flags = (
        "-i reg_trace,tma_trace -a proton_instr_histogram -k gemm,Add -o out -v 2"
        " --trace-format=zstd --zstd-level 3 --instr-categories mma --cpu-callstack auto_gil"
        " --channel-records 1 --kernel-events dedup --trace-size-limit-mb 5 --dump-cubin"
        " --launches 500 --iterations 1- --ctas 0-3 --warps 2"
    )
    assert variables_set(install, *flags.split()) == {
        "CUDA_INJECTION64_PATH": str(install / "lib/cutracer.so"),
        "CUTRACER_INSTRUMENT": "reg_trace,tma_trace",
        "CUTRACER_ANALYSIS": "proton_instr_histogram",
        "KERNEL_FILTERS": "gemm,Add",
        "CUTRACER_OUTPUT_DIR": str(install / "work/out"),
        "TOOL_VERBOSE": "2",
        "CUTRACER_TRACE_FORMAT": "zstd",
        "CUTRACER_ZSTD_LEVEL": "3",
        "CUTRACER_INSTR_CATEGORIES": "mma",
        "CUTRACER_CPU_CALLSTACK": "auto_gil",
        "CUTRACER_CHANNEL_RECORDS": "1",
        "CUTRACER_KERNEL_EVENTS": "dedup",
        "CUTRACER_TRACE_SIZE_LIMIT_MB": "5",
        "CUTRACER_DUMP_CUBIN": "1",
        "CUTRACER_LAUNCHES": "500",
        "CUTRACER_ITERATIONS": "1-",
        "CUTRACER_CTAS": "0-3",
        "CUTRACER_WARPS": "2",
    }


def test_inherited_variables_stay_unless_a_flag_is_given(install):
    inherited = {"CUTRACER_TRACE_SIZE_LIMIT_MB": "7", "CUTRACER_DUMP_CUBIN": "1"}
    variables = variables_set(install, "--no-dump-cubin", **inherited)
    assert variables["CUTRACER_TRACE_SIZE_LIMIT_MB"] == "7"
    assert variables["CUTRACER_DUMP_CUBIN"] == "0"


def test_the_banner_keeps_off_stdout_and_words_reach_no_shell(install):
    result = trace(install, "-i", "opcode_only", "echo", "$HOME; *", "--help")
    assert result.stdout == "$HOME; * --help\n"
    rule = "=" * 60
    assert result.stderr.splitlines() == [
        rule,
        "CUTracer Configuration:",
        f"  CUDA_INJECTION64_PATH = {install}/lib/cutracer.so",
        "  CUTRACER_INSTRUMENT = opcode_only",
        rule,
        "Running: echo $HOME; * --help",
        rule,
    ]


@pytest.mark.parametrize(
    ("script", "status"),
    [("exit 7", 7), ("kill -TERM $$", -signal.SIGTERM), ("kill -PIPE $$", -signal.SIGPIPE)],
)
def test_the_program_s_fate_is_the_command_s(install, script, status):
    assert trace(install, "--", "sh", "-c", script).returncode == status


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "missing argument"),
        (["-i", "opcode", "true"], 2, "--instrument: 'opcode' is not one of opcode_only,"),
        (["-a", "deadlock", "true"], 2, "'deadlock' is not one of"),
        (["--zstd-level", "high", "true"], 2, "--zstd-level: 'high' is not a whole number"),
        (["--cutracer-so", "absent.so", "true"], 2, "absent.so: No such file"),
        (["--ipoint-uniform", "c", "true"], 1, "FATAL: CUTRACER_INSTRUMENT_IPOINT_UNIFORM: 'c'"),
        (["no-such-program"], 127, "Error: cannot run no-such-program: No such file"),
        (["../lib/cutracer.so"], 126, "Error: cannot run ../lib/cutracer.so: Permission denied"),
    ],
)
def test_mistakes_are_named(install, words, status, message):
    result = trace(install, *words)
    assert result.returncode == status
    assert message in result.stderr


def test_a_bad_inherited_setting_stops_the_program_from_starting(install):
    result = trace(install, "echo", "ran", INSTR_END="ten")
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == "FATAL: INSTR_END: 'ten' is not a whole number\n"


def test_the_library_is_beside_the_program_or_under_the_working_directory(install):
    (install / "link").symlink_to("bin/cutracer")
    found = variables_set(install, program="link")["CUDA_INJECTION64_PATH"]
    assert found == str(install / "lib/cutracer.so")

    (install / "lib").rename(install / "work/lib")
    assert variables_set(install)["CUDA_INJECTION64_PATH"] == str(install / "work/lib/cutracer.so")

    shutil.rmtree(install / "work/lib")
    result = trace(install, "true")
    assert result.returncode == 1
    assert "--cutracer-so" in result.stderr


def test_another_injected_library_is_replaced_only_on_request(install):
    result = trace(install, "true", CUDA_INJECTION64_PATH="/other.so")
    assert result.returncode == 1
    assert "already set, to /other.so" in result.stderr

    (install / "work/my.so").touch()
    variables = variables_set(install, "--cutracer-so", "my.so", CUDA_INJECTION64_PATH="/other.so")
    assert variables["CUDA_INJECTION64_PATH"] == str(install / "work/my.so")


def test_the_settings_page_matches_the_table(root, tools, tmp_path):
    page = root / "docs/reference/settings.md"
    fresh = shutil.copy(page, tmp_path / page.name)
    subprocess.run([tools / "update_settings_page", fresh], check=True)
    assert fresh.read_text() == page.read_text(), f"run {tools}/update_settings_page {page}"
