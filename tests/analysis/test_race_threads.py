"""data_race on launches that are large enough to be shared out among threads."""

import json
import os

import pytest

import toy_gpu

COUNT, SLOTS = 0, 64
BLOCKS, WARPS, WORDS = 12, 2, 900


@pytest.fixture
def report_on(cli):
    def analyse(trace, cores):
        before = os.sched_getaffinity(0)
        os.sched_setaffinity(0, sorted(before)[:cores])
        try:
            done = cli.run("analyze", "data-race", trace, "--format", "json")
        finally:
            os.sched_setaffinity(0, before)
        report = json.loads(done.stdout)
        races = [each for each in report["findings"] if each["severity"] != "note"]
        return report["accesses"], {each.get("missing"): each["weight"] for each in races}

    return analyse


def sums(lacks):
    """Warps exchange words within their block, and the block that ends last reads all."""

    def thread(warp):
        for word in range(WORDS):
            yield "store", SLOTS + warp * WORDS + word, warp
        if lacks != "block_barrier" or warp // WARPS != 5:
            yield ("barrier",)
        for word in range(WORDS):
            yield "load", SLOTS + (warp ^ 1) * WORDS + word
        if lacks != "device_fence" or warp % WARPS == 0:
            yield ("fence",)
        if (yield "add", COUNT, 1) == BLOCKS * WARPS - 1:
            yield ("fence",)
            for other in range(BLOCKS * WARPS):
                yield "store", SLOTS + other * WORDS + WORDS - 1, 99

    return thread


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("lacks", [None, "block_barrier", "device_fence"])
def test_threads_find_what_one_does(cli, report_on, lacks, seed):
    lines = toy_gpu.run(sums(lacks), BLOCKS, seed, warps=WARPS)
    assert len(lines) > 2**15
    trace = cli.write("large.ndjson", lines)
    accesses, races = report_on(trace, cores=16)
    assert (accesses, races) == report_on(trace, cores=1)
    assert set(races) == {lacks} - {None}
