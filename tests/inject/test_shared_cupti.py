"""A profiler in the program shares CUPTI with the tracer, under `cutracer trace`."""

import shutil
import subprocess
import textwrap

import pytest

PRELOADED = "cutracer/libcutracer-preload.so"
# As a linked profiler does, this takes CUPTI's functions from the whole process.
PROFILER = """
ctypes.CDLL("libcupti.so.13")
cupti = ctypes.CDLL(None)
DRIVER_API, LAUNCH_KERNEL, IN_USE = 1, 307, 39
handle, seen = c_void_p(), []

class CallbackData(Structure):
    _fields_ = (("site", c_uint), ("name", ctypes.c_char_p), ("parameters", POINTER(c_void_p)))

@ctypes.CFUNCTYPE(None, c_void_p, c_uint, c_uint, POINTER(CallbackData))
def note(userdata, domain, number, data):
    assert userdata == 77
    seen.append((data[0].name.decode(), data[0].site, data[0].parameters[0]))

def subscribe():
    return cupti.cuptiSubscribe(byref(handle), note, c_void_p(77))

def both_ends(kernel):
    return [("cuLaunchKernel", site, kernel) for site in (0, 1)]
"""


@pytest.fixture
def profiled(traced, cutracer):
    def run(code):
        del traced.environment["CUDA_INJECTION64_PATH"]
        command = traced.command(PROFILER + textwrap.dedent(code))
        done = traced.run_command([cutracer, "trace", "--", *command])
        assert done.stderr.endswith("=\n")
        return traced

    return run


@pytest.mark.parametrize(
    "opening",
    ["module = start(); assert subscribe() == 0", "assert subscribe() == 0; module = start()"],
    ids=["after the tracer", "before it"],
)
def test_the_profiler_sees_only_the_programs_own_calls(profiled, opening):
    code = f"""
        {opening}
        kernel = function(module)
        assert cupti.cuptiEnableDomain(1, handle, DRIVER_API) == 0
        launch(kernel)
        assert seen == both_ends(kernel), seen
    """
    profiled(code).assert_all_whole(1)


@pytest.mark.parametrize(
    "leaving",
    [
        "cuptiEnableCallback(0, handle, DRIVER_API, LAUNCH_KERNEL)",
        "cuptiEnableDomain(0, handle, DRIVER_API)",
        "cuptiEnableAllDomains(0, handle)",
        "cuptiUnsubscribe(handle)",
        "cuptiFinalize()",
    ],
)
def test_tracing_goes_on_when_the_profiler_leaves_and_returns(profiled, leaving):
    code = f"""
        kernel = function(start())
        for turn in (1, 2):
            assert subscribe() == (IN_USE if turn == 2 and "Enable" in "{leaving}" else 0)
            launch(kernel)
            assert cupti.cuptiEnableCallback(1, handle, DRIVER_API, LAUNCH_KERNEL) == 0
            launch(kernel)
            assert cupti.{leaving} == 0
            launch(kernel)
            assert seen == both_ends(kernel) * turn, seen
    """
    profiled(code).assert_all_whole(*[1] * 6)


def test_the_preloaded_library_is_in_no_call_stack(traced, profiled):
    traced.environment["CUTRACER_CPU_CALLSTACK"] = "backtrace"
    [metadata] = profiled("launch(function(start()))").assert_all_whole(1)
    assert "libcuda.so" in metadata["cpu_callstack"][0]


@pytest.fixture
def install(cutracer, library, tmp_path):
    def copy_to(name):
        prefix = tmp_path / name
        (prefix / "lib/cutracer").mkdir(parents=True)
        (prefix / "bin").mkdir()
        (prefix / "lib/cutracer.so").touch()
        shutil.copy(library.parent / PRELOADED, prefix / "lib" / PRELOADED)
        return shutil.copy(cutracer, prefix / "bin")

    return copy_to


@pytest.mark.parametrize("folder", ["plain", "with a space"])
def test_the_users_own_preload_stays_first(host, install, folder):
    own = f"{host.environment.get('LD_PRELOAD', '')} libm.so.6"
    script = "echo $LD_PRELOAD; /bin/cat /proc/self/maps"
    command = [install(folder), "trace", "--", "/bin/sh", "-c", script]
    shown = host.run_command(command, LD_PRELOAD=own).stdout
    assert shown.startswith(f"{own.strip()}:")
    assert f"{folder}/lib/{PRELOADED}" in shown.partition("\n")[2]
    assert "/libm.so.6" in shown


def test_a_program_built_with_a_sanitizer_still_starts(host, cutracer):
    command = ["cc", "-fsanitize=address", "-xc", "-", "-o", host.folder / "checked"]
    subprocess.run(command, input=b"int main(void) { return 7; }", check=True)
    host.run_command([cutracer, "trace", "--", "./checked"], 7)


def test_a_cupti_that_cannot_subscribe_is_passed_over(traced):
    source = b"int cuptiSubscribe(void) { return 15; } void cuptiEnableCallback(void) {}"
    command = ["cc", "-shared", "-xc", "-", "-o", traced.folder / "libcupti.so.14"]
    subprocess.run(command, input=source, check=True)
    traced.run('ctypes.CDLL(os.path.abspath("libcupti.so.14")); launch(function(start()))')
    traced.assert_all_whole(1)
