"""Twins whose warps take a chunk only when they have something to send."""

import pytest

QUIET = {"CUTRACER_INSTRUMENT": "nan_trace", "CUTRACER_TRACE_FORMAT": "native"}


def ends(traced):
    return [(each["records"], each.get("incomplete")) for each in traced.manifest()]


def test_launches_and_replays_end_without_a_word_from_most_warps(traced):
    traced.run(
        """
        kernel = function(start())
        graph, [node] = new_graph(kernel_node(kernel, grid=50))
        executable = instantiate(graph)
        for grid in 1, 2, 300:
            launch(kernel, grid=grid, block=96)
            call("cuGraphLaunch", executable, 0)
            call("cuGraphExecKernelNodeSetParams_v2", executable, node,
                 byref(kernel_node(kernel, grid=max(grid, 50))))
        call("cuGraphExecDestroy", executable)
        wait()
        """,
        **QUIET,
    )
    assert ends(traced) == [(0, None)] * 6


@pytest.mark.parametrize("stuck", [0, 7])
def test_a_launch_with_one_stuck_warp_has_begun_and_not_ended(traced, stuck):
    traced.run(
        f"""
        gpu.stuck_warp = {stuck}
        launch(function(start()), grid=9)
        """,
        warns="was still running",
        **QUIET,
    )
    [(_, incomplete)] = ends(traced)
    assert incomplete
    assert "had not begun" not in traced.stderr
