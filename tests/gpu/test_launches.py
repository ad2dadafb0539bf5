"""Every way of launching a kernel is traced, and the program behaves as it does untraced."""

import signal

import pytest
from tracing import EVERY_MODE, by_warp, query, run

BUILDS = ["launches", "launches_per_thread", "launches_ptx"]
LOADING = ["LAZY", "EAGER"]


@pytest.fixture
def launches(trace_unchanged, program):
    def run_case(*case, build="launches", loading="LAZY", instrument="opcode_only"):
        environment = {"CUDA_MODULE_LOADING": loading}
        return trace_unchanged(
            program(build), *case, environment=environment, instrument=instrument
        )

    return run_case


def warps_traced(traced):
    """Each launch's kernel, and how many of its warps are seen to exit."""
    return [
        (launch["mangled_name"], len(by_warp(traced.records(launch, "-f", "sass~EXIT"))))
        for launch in traced.launches
    ]


@pytest.mark.parametrize("loading", LOADING)
@pytest.mark.parametrize("build", BUILDS)
def test_direct_launches(launches, build, loading):
    traced = launches("direct", build=build, loading=loading)
    scales = [("scale", warps) for warps in (2, 2, 4, 6)]
    assert warps_traced(traced) == [("scale", 1), ("clustered", 8), ("paired", 4), *scales]
    clusters = [traced.metadata(launch) for launch in traced.launches[:3]]
    assert [(m["cluster_dim"], m["cluster_dim_source"]) for m in clusters] == [
        ([1, 1, 1], "unknown"),
        ([4, 1, 1], "launch_attribute"),
        ([2, 1, 1], "required_function_attribute"),
    ]


def test_refused_launch(launches):
    traced = launches("refused_launch")
    assert traced.process.stdout.startswith("status=1 ")
    assert warps_traced(traced) == [("scale", 1)]


@pytest.mark.parametrize("build", BUILDS[:2])
def test_captured_graph(launches, build):
    traced = launches("captured_graph", build=build, instrument=EVERY_MODE)
    replays = [[("scale", blocks), ("clustered", 8)] for blocks in (1, 1, 1, 4)]
    assert warps_traced(traced) == [launch for replay in replays for launch in replay]
    assert [launch["file"].split("_")[2] for launch in traced.launches[::2]] == [
        f"iter{n}" for n in range(4)
    ]
    assert traced.metadata(traced.launches[1])["cluster_dim"] == [4, 1, 1]


def test_graph_that_idles_before_its_replays(trace, program):
    traced = trace(program("launches"), "captured_graph", "20", instrument="opcode_only")
    traced.assert_whole()
    assert len(traced.launches) == 8


def test_graph_built_node_by_node(launches):
    traced = launches("built_graph")
    assert "kept=1 offset=4" in traced.process.stdout
    assert warps_traced(traced) == [("scale", 1)] + [("negate", n) for n in (2, 3, 2, 4)]


def test_graph_that_writes_constants_is_declined(trace, program, tmp_path):
    command = [program("launches"), "graph_that_writes_constants"]
    traced = trace(*command, instrument="opcode_only")
    assert traced.process.stdout == run(command, tmp_path).stdout
    assert "scale runs untraced: its graph writes the constants" in traced.process.stderr


@pytest.mark.parametrize("loading", LOADING)
def test_kernels_that_need_each_other(launches, loading):
    traced = launches("exchange", loading=loading)
    assert traced.process.stdout == f"status=0 checksum={31**3 + 31**2 + 31 + 1:08x}\n"


def test_programmatic_dependent_launch(launches):
    assert warps_traced(launches("dependent_launch")) == [("primary", 1), ("dependent", 1)] * 10


@pytest.mark.parametrize("loading", LOADING)
@pytest.mark.parametrize(
    ("case", "amounts"),
    [("reloaded_modules", [10, 200, 3000, 10]), ("libraries", [256, 1, 65536, 256])],
)
def test_kernels_of_one_name(launches, case, amounts, loading):
    traced = launches(case, loading=loading, instrument="mem_value_trace")
    assert [traced.records(launch)[0]["values"][0][0] for launch in traced.launches] == amounts
    assert len({launch["file"] for launch in traced.launches}) == 4


@pytest.mark.parametrize("loading", LOADING)
def test_threads(launches, loading):
    assert warps_traced(launches("threads", loading=loading)) == [("scale", 1)] * 40


def test_a_context_for_each_thread(launches):
    assert warps_traced(launches("contexts")) == [("scale", 1)] * 8


def test_forked_workers_share_a_folder(launches):
    traced = launches("forked_workers")
    assert warps_traced(traced) == [("scale", 1)] * 3
    assert len({launch["folder"] for launch in traced.launches}) == 3


def test_fork_after_a_launch(launches):
    assert warps_traced(launches("fork_after_launch")) == [("scale", 1)] * 2


def test_memory_stays_flat(trace, program):
    traced = trace(program("launches"), "many_launches", instrument="opcode_only")
    traced.assert_whole()
    assert len(traced.launches) == 100_000
    first_peak, first_heap, *_, last_peak, last_heap = map(int, traced.process.stdout.split())
    assert last_heap - first_heap < 4 * 1024
    assert last_peak - first_peak < 8 * 1024


def last_instructions(traced, path):
    return {w: r[-1]["sass"] for w, r in by_warp(query(traced.cutracer, path)).items()}


def test_exit_while_a_kernel_runs(trace, program):
    traced = trace(program("launches"), "exit_while_running", instrument="opcode_only")
    assert traced.process.returncode == 0
    assert "is incomplete" in traced.process.stderr
    assert last_instructions(traced, traced.path("stuck"))[1].startswith("BAR.SYNC")


def test_a_parked_warp_reaches_the_disk_before_a_kill(trace, program):
    traced = trace(program("launches"), "killed_while_running", instrument="opcode_only")
    assert traced.process.returncode == -signal.SIGKILL
    (path,) = traced.folder.glob("*_stuck.ndjson")
    assert last_instructions(traced, path)[1].startswith("BAR.SYNC")


def test_illegal_address(trace, program):
    traced = trace(program("launches"), "illegal_address", instrument="mem_addr_trace")
    assert traced.process.stdout.startswith("status=700 ")
    assert traced.launches[0]["incomplete"]
    assert traced.records("negate")[0]["addrs"] == [0x1000 + 4 * lane for lane in range(32)]


def test_empty_path(trace_unchanged, program):
    environment = {"PATH": "", "CUDA_HOME": ""}
    trace_unchanged(program("launches"), "direct", environment=environment, instrument="reg_trace")


def test_size_limit(trace, program):
    traced = trace(program("control"), "count_up", instrument="reg_trace", trace_size_limit_mb=8)
    assert traced.process.stdout.startswith("status=0 ")
    assert "Trace size limit exceeded for launch_id 0" in traced.process.stderr
    assert traced.launches[0]["incomplete"]
    verdict = run([traced.cutracer, "validate", traced.path("count_up")], traced.folder).stdout
    assert verdict.endswith("failed\n   The trace is incomplete: the size limit was reached\n")
    assert traced.path("count_up").stat().st_size <= 8 << 20
