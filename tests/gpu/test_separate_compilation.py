"""Calls between the sections of an -rdc program."""

import pytest
from tracing import EVERY_MODE

# Each device function holds a constant of its own.
MARKS = {"leaf": 0xABC11, "recursive": 0xABC21, "in_table": 0xABC31, "chosen_in_code": 0xABC41}
MARKS |= {"unrelated": 0xABC51, "area": 0xABC61}


def functions_run(traced, kernel):
    text = " ".join(record["sass"] for record in traced.records(kernel))
    return {name for name, mark in MARKS.items() if hex(mark) in text}


@pytest.mark.parametrize("modes", ["opcode_only", EVERY_MODE])
@pytest.mark.parametrize(
    ("kernel", "callees"),
    [
        ("direct_calls", {"recursive", "leaf"}),
        ("pointer_calls", {"in_table", "leaf", "chosen_in_code", "area"}),
        ("prepare", {"unrelated"}),
    ],
)
def test_a_kernel_and_its_callees_appear(trace_unchanged, program, kernel, callees, modes):
    traced = trace_unchanged(program("separate"), "calls", instrument=modes, kernel_filters=kernel)
    assert [launch["mangled_name"] for launch in traced.launches] == [kernel]
    assert functions_run(traced, kernel) == callees


def test_calls_under_torture(trace_unchanged, program):
    trace_unchanged(program("separate"), "calls", torture=1)
