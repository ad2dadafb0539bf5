"""Graphs give the results that they give untraced, however they are changed."""

import pytest
from test_launches import warps_traced
from tracing import EVERY_MODE, run


@pytest.fixture
def same_results(trace, program, tmp_path):
    def run_both(*case, **settings):
        untraced = run([program("graphs"), *case], tmp_path)
        assert untraced.returncode == 0, untraced.stderr
        traced = trace(program("graphs"), *case, **{"instrument": "opcode_only"} | settings)
        assert traced.process.stdout == untraced.stdout, traced.process.stderr
        return traced

    return run_both


LOOP = [("go_on", 1), *[("add", 2), ("go_on", 1)] * 3]


@pytest.mark.parametrize("instrument", ["opcode_only", EVERY_MODE])
@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("kept_pointers", [("add", 2), ("add", 3)]),
        ("update_in_another_order", [("add", 2), ("triple", 3), ("add", 5), ("triple", 3)]),
        ("replaced_child", [("add", 2), ("triple", 3)]),
        ("tied_sinks 0", [("add", 2)]),
        ("loop", LOOP * 2),
        ("green_context", [("mark_multiprocessor", 256)]),
        ("lowered_limit", [("add", 1)] * 3),
    ],
)
def test_every_run_is_traced(same_results, case, expected, instrument):
    traced = same_results(*case.split(), instrument=instrument)
    traced.assert_whole()
    assert warps_traced(traced) == expected
    assert 0 not in (traced.printed.get("same"), traced.printed.get("confined"))


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("tied_sinks 1", "which node took which kernel is not certain"),
        ("copy_moved_to_constants", "its graph writes the constants"),
        ("kernel_that_writes_constants", "is given the address of the constants"),
        ("device_update", "its graph can be changed from the device"),
    ],
)
def test_what_a_twin_cannot_serve_is_declined(same_results, case, reason):
    assert reason in same_results(*case.split()).launches[-1]["declined"]


def test_a_kernel_that_races_its_conditional_node_is_declined(trace, program):
    traced = trace(program("graphs"), "loop", "racing", instrument="opcode_only")
    assert "does not depend on it" in traced.launches[0]["declined"]


@pytest.mark.parametrize("case", ["lowered_limit", "loop"])
def test_twins_are_swapped_out_again(same_results, case):
    traced = same_results(case, iterations="1", kernel_filters="add")
    traced.assert_whole()
    assert len(traced.launches) == 1
