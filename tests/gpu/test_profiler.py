"""torch.profiler keeps its GPU events under `cutracer trace`, and the tracer its launches."""

import json
import sys
from pathlib import Path

import pytest
from tracing import Traced, run

PROFILED = [sys.executable, Path(__file__).with_name("profiled.py")]


@pytest.mark.parametrize("teardown", ["0", "1"], ids=["CUPTI stays", "CUPTI is finalised"])
def test_both_see_every_kernel(cutracer, tmp_path, teardown):
    environment = {"TEARDOWN_CUPTI": teardown}
    untraced = run(PROFILED, tmp_path, {"TEARDOWN_CUPTI": "0"})
    first, second = map(json.loads, untraced.stdout.splitlines())
    assert {"aten::fill_", "aten::mm", "aten::_softmax"} <= {operator for operator, _ in first}

    command = [cutracer, "trace", "-i", "opcode_only", "--", *PROFILED]
    traced = Traced(cutracer, tmp_path, run(command, tmp_path, environment))
    assert list(map(json.loads, traced.process.stdout.splitlines())) == [first, second]
    traced.assert_whole()
    assert len(traced.launches) == 2 * len(first + second)
