"""The live `memory`, `tma`, `mma` and `first_nan` analyses."""

import json

import pytest
from tracing import WORKLOADS, ncu_counts

import planted

CASES = {
    "transposes": ("patterns", "transposes"),
    "pipelines": ("pipelines", "all"),
    "nans": ("nans", "all"),
}


def reports_of(traced, analysis):
    reports = [json.loads(path.read_text()) for path in traced.folder.rglob(f"*_{analysis}.json")]
    return {report["mangled_name"]: report for report in reports}


@pytest.mark.parametrize(("case", "analysis"), planted.DEFECTS)
def test_planted_faults_are_found(trace_unchanged, program, cli, case, analysis):
    name, argument = CASES[case]
    traced = trace_unchanged(program(name), argument, analysis=analysis)
    reports = reports_of(traced, analysis)
    if case == "nans":
        planted.assert_stored_nans(reports)
    else:
        assert planted.defects(reports) == planted.DEFECTS[case, analysis]

    kernel = next(iter(planted.DEFECTS[case, analysis]))
    later = cli.json("analyze", analysis.replace("_", "-"), traced.path(kernel), "-f", "json")
    assert later == reports[kernel]


def test_nans_are_found_beside_other_modes(trace_unchanged, program):
    settings = {"analysis": "first_nan", "instrument": "reg_trace", "trace_format": "none"}
    traced = trace_unchanged(program("nans"), "all", warps=1, **settings)
    planted.assert_stored_nans(reports_of(traced, "first_nan"))


def test_the_worked_values(trace_unchanged, program):
    traced = trace_unchanged(program("patterns"), "patterns", analysis="memory")
    planted.assert_worked_values(reports_of(traced, "memory"))


@pytest.mark.ncu
def test_sectors_equal_ncus(trace_unchanged, program, tmp_path):
    command = [program("patterns"), "patterns"]
    reports = reports_of(trace_unchanged(*command, analysis="memory"), "memory")
    metrics = [f"l1tex__t_sectors_pipe_lsu_mem_global_op_{op}.sum" for op in ("ld", "st")]
    loads, stores = (dict(each) for each in ncu_counts(command, tmp_path, *metrics).values())
    assert {kernel: loads[kernel] + stores[kernel] for kernel in loads} == {
        kernel: report["global"]["sectors"] for kernel, report in reports.items()
    }


def test_library_kernels_have_no_errors(trace_unchanged):
    analyses = ["tma", "mma", "first_nan"]
    traced = trace_unchanged(
        *WORKLOADS,
        *["bf16_gemm", "attention", "convolution", "tma_matmul", "triton_matmul", "softmax"],
        environment={"N": "512"},
        analysis=",".join(analyses),
    )
    reports = {analysis: reports_of(traced, analysis).values() for analysis in analyses}
    findings = [each for some in reports.values() for report in some for each in report["findings"]]
    assert [each for each in findings if each["severity"] == "error"] == []
    assert sum(report["groups_in_flight"] > 0 for report in reports["mma"]) >= 4
    assert sum(report["checked_barriers"] > 0 for report in reports["tma"]) >= 2
