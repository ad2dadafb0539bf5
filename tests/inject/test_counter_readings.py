"""What a wait copies of `instr_profile`'s counters. On the stand-in driver."""

import json
import signal

import pytest

PROFILE = {"CUTRACER_INSTRUMENT": "", "CUTRACER_ANALYSIS": "instr_profile"}
OPENING = """
        gpu.is_silent = True
        module = start("many")
        kernels = [function(module, f"filler_{n}") for n in range(10, 40)]
        copies = c_uint.in_dll(driver, "standin_copies_to_host")
        copied = c_uint.in_dll(driver, "standin_bytes_to_host")

        def cost_of_wait():
            copies.value = copied.value = 0
            wait()
            return copies.value, copied.value
"""
KILL = "os.kill(os.getpid(), 9)"
COPY_BYTES = 128  # a filler's counters fit one cache line


def counted(traced):
    """The launches and warps of each kernel, by its number."""
    profiles = [json.loads(path.read_text()) for path in traced.folder.glob("*_profile.json")]
    assert [each["incomplete"] for each in profiles] == [None] * len(profiles)
    return {
        int(each["mangled_name"][-2:]): (each["launches"], each["instructions"][0]["warps"])
        for each in profiles
    }


def test_one_copy_serves_all_kernels_and_outlasts_a_kill(traced):
    code = f"""{OPENING}
        for _ in range(3):
            for n, kernel in enumerate(kernels, 10):
                launch(kernel, grid=n * n)
            assert cost_of_wait()[0] == 1
        assert cost_of_wait() == (0, 0)
        assert c_int32.in_dll(driver, "standin_device_allocations").value == 1
        {KILL}
    """
    traced.run(code, -signal.SIGKILL, **PROFILE)
    assert counted(traced) == {n: (3, 3 * n * n) for n in range(10, 40)}


def test_idle_kernels_are_not_copied(traced):
    code = f"""{OPENING}
        launch(kernels[0])
        launch(kernels[-1])
        assert cost_of_wait() == (2, 2 * {COPY_BYTES})
    """
    traced.run(code, **PROFILE)
    assert counted(traced) == {10: (1, 1), 39: (1, 1)}


def test_counters_spread_with_the_largest_launch_and_keep_their_counts(traced):
    code = f"""{OPENING}
        for warps, spread in (64, 1), (65, 2), (1000, 16), (1, 16), (100_000, 128):
            launch(kernels[0], grid=warps)
            assert cost_of_wait() == (1, spread * {COPY_BYTES})
    """
    traced.run(code, **PROFILE)
    assert counted(traced) == {10: (5, 101_130)}


@pytest.mark.threads
def test_contexts_and_further_blocks_keep_their_counts_apart(traced):
    code = f"""{OPENING}
        for modules in 4, 1:
            for _ in range(modules):
                module = load_module("many")
                for n in range(10, 40):
                    launch(function(module, f"filler_{{n}}"), grid=n)
                call("cuModuleUnload", module)
            new_context()
        assert c_int32.in_dll(driver, "standin_device_allocations").value == 3
        assert cost_of_wait()[0] == 3
        {KILL}
    """
    traced.run(code, -signal.SIGKILL, **PROFILE)
    assert counted(traced) == {n: (5, 5 * n) for n in range(10, 40)}


def test_a_copy_that_is_held_up_is_not_asked_for_twice_nor_used_late(traced):
    code = f"""{OPENING}
        is_held_up = c_uint.in_dll(driver, "standin_holds_up_copies")
        is_held_up.value = True
        launch(kernels[0])
        assert cost_of_wait()[0] == 1
        launch(kernels[0])
        assert cost_of_wait()[0] == 0
        is_held_up.value = False
        assert cost_of_wait()[0] == 1
        {KILL}
    """
    traced.run(code, -signal.SIGKILL, **PROFILE)
    assert counted(traced) == {10: (2, 2)}
