"""instr_profile against the records of a trace, and against ncu."""

import collections
import json

import pytest
from tracing import WORKLOADS, lanes_of, ncu_counts, run


def profiles_of(traced):
    return [json.loads(path.read_text()) for path in traced.folder.rglob("*_profile.json")]


def assert_counts_equal_records(profiles, traced):
    recorded = collections.Counter()
    launches = collections.Counter()
    for launch in traced.launches:
        launches[launch["kernel_checksum"]] += 1
        for record in traced.records(launch, "--fields", "opcode_id,active_mask"):
            recorded[launch["kernel_checksum"], record["opcode_id"]] += len(lanes_of(record))

    assert recorded
    assert {each["kernel_checksum"]: each["launches"] for each in profiles} == launches
    for each in profiles:
        # A request for registers is retried for as long as it takes.
        retried = {row["block"] for row in each["instructions"] if "TRY_ALLOC" in row["sass"]}
        for row in (row for row in each["instructions"] if row["block"] not in retried):
            # A record leaves out the lanes whose guard is off.
            threads = recorded[each["kernel_checksum"], row["opcode_id"]]
            assert threads <= row["threads"] if row["sass"][0] == "@" else threads == row["threads"]


@pytest.fixture
def profile(trace, tmp_path):
    """The profiles of a command's kernels, once its output is seen to be as untraced."""

    def run_profiled(*command, environment=None):
        traced = trace(*command, environment=environment, analysis="instr_profile")
        assert traced.process.stdout == run(command, tmp_path, environment).stdout
        assert "WARNING" not in traced.process.stderr
        return profiles_of(traced)

    return run_profiled


@pytest.mark.parametrize(
    ("build", "case"),
    [
        ("control", "branches"),
        ("control", "register_budget"),
        ("control", "runtime_calls"),
        ("control_debug", "branches"),
        ("separate", "calls"),
        ("launches", "captured_graph"),
        ("launches", "contexts"),
        ("launches", "reloaded_modules"),
    ],
)
def test_threads_equal_a_traces(profile, trace, program, build, case):
    traced = trace(program(build), case, instrument="opcode_only", trace_format="native")
    assert_counts_equal_records(profile(program(build), case), traced)


def test_counts_equal_the_records_of_the_same_launches(trace, program, tmp_path):
    command = (program("control"), "branches")
    traced = trace(
        *command, instrument="opcode_only", analysis="instr_profile", trace_format="native"
    )
    assert traced.process.stdout == run(command, tmp_path).stdout
    assert "WARNING" not in traced.process.stderr
    assert_counts_equal_records(profiles_of(traced), traced)


@pytest.mark.parametrize("case", ["take_turns", "largest_cooperative_grid", "guarded_stores"])
def test_results_are_unchanged(profile, program, case):
    assert len(profile(program("control"), case)) == 1


def test_library_results_are_unchanged(profile):
    names = ["bf16_gemm", "attention", "convolution", "sort", "tma_matmul", "training_step"]
    assert len(profile(*WORKLOADS, *names)) > len(names)


def test_forked_workers_leave_their_profiles(profile, program):
    assert [each["launches"] for each in profile(program("launches"), "forked_workers")] == [1] * 3


def test_a_fault_is_reported(trace, program):
    traced = trace(program("launches"), "illegal_address", analysis="instr_profile")
    assert traced.process.stdout.startswith("status=700 ")
    assert "the profile of negate is incomplete" in traced.process.stderr


@pytest.mark.ncu
def test_totals_equal_ncus(profile, tmp_path):
    names = [
        "add",
        "softmax",
        "layer_norm",
        "fp64_gemm",
        "fft",
        "triton_matmul",
        "triangular_solve",
    ]
    rows = [each["instructions"] for each in profile(*WORKLOADS, *names, environment={"N": "1024"})]
    metrics = {"warps": "smsp__inst_executed.sum", "threads": "smsp__thread_inst_executed.sum"}
    measured = ncu_counts([*WORKLOADS, *names], tmp_path, *metrics.values())
    for field, metric in metrics.items():
        totals = collections.Counter()
        for name, count in measured[metric]:
            totals[name] += count
        assert sorted(sum(row[field] for row in each) for each in rows) == sorted(totals.values())
