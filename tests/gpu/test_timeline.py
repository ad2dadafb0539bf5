"""CUTRACER_ANALYSIS=timeline. What it costs is measured by bench/timeline.py."""

import sys

import pytest
from tracing import WORKLOADS, run

import timelines


def drawn(traced, *flags):
    return timelines.draw(traced.cutracer, traced.folder, *flags)


@pytest.mark.parametrize("chosen", [{}, {"ctas": "0-2"}], ids=["whole probes", "brief probes"])
def test_barrier_waits_last_until_the_late_warp_arrives(trace_unchanged, program, chosen):
    traced = trace_unchanged(program("timing"), "late_warp", analysis="timeline", **chosen)
    assert [path.suffix for path in traced.folder.glob("kernel_*_iter0_*")] == [".cutrace"]
    timelines.check_late_warp(drawn(traced))


def test_probes_stay_out_of_a_region(trace, program, tmp_path):
    untraced = int(run([program("timing"), "timed_regions"], tmp_path).stdout.partition("=")[2])
    traced = trace(program("timing"), "timed_regions", analysis="timeline")
    timelines.check_timed_regions(drawn(traced), untraced)
    assert abs(traced.printed["cycles"] / untraced - 1) < 0.1


def test_registers_beside_gpu_time(trace, program):
    traced = trace(program("timing"), "timed_regions", analysis="timeline", instrument="reg_trace")
    assert {record["type"] for record in traced.records("timed_regions")} == {"reg_trace"}
    tracks = drawn(traced, "--registers", "R7")
    assert tracks["CTA 0,0,0 warp 0"][0].process.startswith("SM ")
    assert len(tracks["CTA 0,0,0 warp 0 R7"]) > 100


def test_chosen_ctas_of_a_tma_matmul(trace_unchanged):
    traced = trace_unchanged(
        *WORKLOADS, "tma_matmul", analysis="timeline", kernel_filters="tma_matmul", ctas="5-6"
    )
    tracks = drawn(traced)
    assert list(tracks) == [f"CTA {x},1,0 warp {warp}" for x in (1, 2) for warp in range(4)]
    timelines.check_tma_matmul(tracks)


def test_regions_agree_with_proton(trace, root):
    script = root / "tests/proton_tests/vector-add-instrumented.py"
    traced = trace(sys.executable, script, analysis="timeline", kernel_filters="add_kernel")
    traced.assert_whole()
    assert traced.process.stdout == "ok True\n"
    errors = timelines.proton_errors(drawn(traced), traced.folder / "vector.chrome_trace")
    assert max(errors.values()) < 0.1


def test_library_kernels_give_the_same_results(trace_unchanged):
    """They have divergence, setmaxnreg and few spare registers."""
    workloads = ["softmax", "sort", "bf16_gemm", "attention"]
    traced = trace_unchanged(*WORKLOADS, *workloads, analysis="timeline", ctas="0-1")
    names = set()
    for launch in traced.launches:
        tracks = timelines.draw(traced.cutracer, traced.path(launch))
        names |= {each.name for (warp,) in tracks.values() for each in warp.find(None)}
    assert names >= {"barrier", "mbarrier wait", "TMA issue", "MMA issue", "iteration 1"}
