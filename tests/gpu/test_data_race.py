import json

import gpu_programs
import pytest
from tracing import WORKLOADS

from race_suite import KINDS, MISSING, check_twins, kinds_of


def test_planted_races_are_found_live_and_their_twins_are_clean(program, trace_unchanged):
    traced = trace_unchanged(program("races"), analysis="data_race", trace_format="none")

    def findings_of(kernel):
        (report,) = traced.folder.glob(f"*_iter0_{kernel}_data_race.json")
        return json.loads(report.read_text())["findings"]

    sources = list(gpu_programs.SOURCES.glob("races/*.cuh"))
    for name in MISSING:
        check_twins(sources, name, findings_of)
    assert {name: kinds_of(findings_of(name)) for name in KINDS} == KINDS


def test_cublas_leaves_no_conflict_unexplained(trace_unchanged):
    """Its kernels for small matrices hand data between warps with WARPGROUP.WAIT."""
    traced = trace_unchanged(*WORKLOADS, "small_gemms", analysis="data_race", trace_format="none")
    reports = [
        json.loads(path.read_text()) for path in traced.folder.glob("*nvjet*_data_race.json")
    ]
    assert reports
    assert [report["findings"] for report in reports if report["findings"]] == []


@pytest.mark.parametrize(
    "names",
    [
        "softmax layer_norm sort fft bf16_gemm fp32_gemm attention",
        "triton_matmul tma_matmul device_maps",
    ],
)
def test_libraries_have_no_races(trace_unchanged, names):
    traced = trace_unchanged(
        *WORKLOADS,
        *names.split(),
        environment={"N": "512"},
        analysis="data_race",
        trace_format="none",
    )
    reports = [json.loads(path.read_text()) for path in traced.folder.glob("*_data_race.json")]
    assert len(reports) == len(traced.launches)
    assert all(report["accesses"] > 0 for report in reports)
    assert [report for report in reports if "race" in kinds_of(report["findings"])] == []
