"""One twin that both counts and sends events. On the stand-in driver."""

import json
import signal

import pytest

from session_host import only

BOTH = {"CUTRACER_INSTRUMENT": "opcode_only", "CUTRACER_ANALYSIS": "instr_profile"}


def counted(traced):
    """Launches, and the warps that ran the first instruction."""
    profile = json.loads(only(traced.folder, "*_profile.json").read_text())
    assert profile["incomplete"] is None
    return profile["launches"], profile["instructions"][0]["warps"]


@pytest.mark.threads
def test_direct_launches_and_replays_get_a_trace_each_and_one_profile(traced):
    code = """
        kernel = function(start())
        launch(kernel, grid=2)
        executable = instantiate(new_graph(kernel_node(kernel, grid=3))[0])
        for _ in range(2):
            call("cuGraphLaunch", executable, 0)
        wait()
    """
    assert [run["arguments"] for run in traced.run(code, **BOTH)] == [[1, 2]] * 3
    traced.assert_all_whole(2, 3, 3)
    assert counted(traced) == (3, 8)


@pytest.mark.parametrize("count", [1, 230], ids=["files", "journal"])
def test_both_outlast_a_kill(traced, count):
    code = f"""
        kernel, gpu.is_silent = function(start()), True
        for _ in range({count}):
            launch(kernel)
            wait()
        os.kill(os.getpid(), 9)
    """
    traced.run(code, -signal.SIGKILL, **BOTH)
    traced.assert_all_whole(*[1] * count)
    assert counted(traced) == (count, count)


def test_a_twin_that_does_not_start_is_taken_back_from_both(traced):
    code = """
        kernel = function(start())
        launch(kernel)
        gpu.twins_start = OUT_OF_RESOURCES
        launch(kernel)
        wait()
    """
    traced.run(code, warns="runs untraced", **BOTH)
    whole, declined = traced.manifest()
    traced.assert_whole(whole, [0])
    assert declined["declined"]
    assert counted(traced) == (1, 1)


def test_a_hang_is_still_explained(traced):
    code = "gpu.passes = gpu.still_passes = 2**32 - 1; launch(function(start())); wait()"
    settings = {"CUTRACER_ANALYSIS": "instr_profile,deadlock_detection"}
    traced.run(code, -signal.SIGTERM, warns="Deadlock sustained", **settings)
    assert only(traced.folder, "*_hang.json")
    assert json.loads(only(traced.folder, "*_profile.json").read_text())["incomplete"]
