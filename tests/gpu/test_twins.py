"""What a twin takes over from its kernel, and what it costs the program."""

import pytest
from test_launches import warps_traced
from tracing import run


def test_the_grid_of_a_kernel_with_a_fixed_block_counts_clusters(trace_unchanged, program):
    traced = trace_unchanged(program("twins"), "block_size", instrument="opcode_only")
    assert warps_traced(traced) == [("sized", 4 * 2 * 4)]


def test_twins_share_their_modules_arrays_and_its_dump(trace_unchanged, program):
    traced = trace_unchanged(program("twins"), "arrays", instrument="opcode_only")
    assert len(traced.launches) == 200
    assert len({path.stat().st_ino for path in traced.folder.glob("*.cubin")}) == 1


@pytest.mark.parametrize(
    ("loaded", "loading", "selected"),
    [("run", "LAZY", "1-"), ("looked_up", "LAZY", "0-"), ("never", "EAGER", "0-")],
)
def test_a_kernel_that_is_loaded_never_waits(trace_unchanged, program, loaded, loading, selected):
    traced = trace_unchanged(
        program("twins"),
        "late_load",
        loaded,
        environment={"CUDA_MODULE_LOADING": loading},
        instrument="mem_addr_trace",
        launches=selected,
    )
    assert traced.process.stdout == f"status=0 checksum={31 + 1:08x}\n"


@pytest.mark.parametrize(("padding", "is_declined"), [(1, False), (9_000_000, True)])
def test_eager_loading_reaches_other_modules(trace, program, padding, is_declined):
    traced = trace(
        program("twins"),
        "other_library",
        str(padding),
        environment={"CUDA_MODULE_LOADING": "EAGER"},
        instrument="mem_addr_trace",
    )
    assert traced.process.stdout == f"status=0 checksum={31 + 1:08x}\n"
    assert [bool(launch["declined"]) for launch in traced.launches] == [False, is_declined]


@pytest.mark.parametrize(
    ("command", "reasons"),
    [
        (["nested"], ["it launches kernels from the device"] * 2),
        (
            ["twins", "several_devices"],
            ["it is launched with cuLaunchCooperativeKernelMultiDevice"],
        ),
    ],
)
def test_launches_that_are_declined(trace, program, tmp_path, command, reasons):
    command = [program(command[0]), *command[1:]]
    traced = trace(*command, instrument="opcode_only")
    assert traced.process.stdout == run(command, tmp_path).stdout
    assert [launch["declined"] for launch in traced.launches] == reasons
