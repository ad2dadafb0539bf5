"""A light launch that waits is explained from the marks that its warps leave."""

import pytest

from checked_jobs import Checked, causes

# The mark is that of the kernel's fourth instruction, which polls one word.
SPINS = """
    spin = function(load_module("polling"), "spin"); flag = {}
    launch(spin, (flag, 0)); wait()
    gpu.passes, gpu.stuck_warp, gpu.marked_wait = 2, 0, 4 | 1 << 24
    launch(spin, (flag, 0))
"""


@pytest.fixture
def check(traced, cutracer):
    return Checked(traced, cutracer)


@pytest.mark.threads
def test_a_wait_that_nothing_could_end_ends_the_process(check):
    code = SPINS.format("0x4000") + "    wait()"
    report = check(code, "--only", "hang", status=143, rate=10)
    assert causes(report) == [("hang", "error", 1, 6)]
    assert report["findings"][0]["pc"] == "0x30"
    assert "Polling memory: 1 warp" in report["findings"][0]["message"]


def test_a_wait_for_the_host_is_spared_and_becomes_a_warning(check):
    code = SPINS.format('get("cuMemAllocHost_v2", 8)')
    code += "    usleep(1_500_000); gpu.stuck_warp = -1; wait()"
    report = check(code, "--only", "hang", rate=10)
    assert causes(report) == [("stall", "warning", 1, 6)]
    assert report["findings"][0]["pc"] == "0x30"
