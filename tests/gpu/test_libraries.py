"""PyTorch, cuBLAS, cuDNN and Triton give the same bits traced, and ncu counts what we count."""

import pytest
from tracing import EVERY_MODE, WORKLOADS, ncu_counts, run

GROUPS = {
    "elementwise": ["add", "softmax", "layer_norm", "sort", "segmented_sort"],
    "matrices": ["bf16_gemm", "fp32_gemm", "fp64_gemm", "triangular_solve", "fft"],
    "cudnn": ["attention", "convolution"],
    "triton": ["triton_variants", "tma_matmul", "device_maps"],
    "model": ["training_step", "cuda_graph"],
}


@pytest.mark.parametrize(("modes", "size"), [("opcode_only", "2048"), (EVERY_MODE, "1024")])
@pytest.mark.parametrize("group", GROUPS)
def test_output_is_bit_identical(trace_unchanged, group, modes, size):
    command = [*WORKLOADS, *GROUPS[group]]
    trace_unchanged(*command, environment={"N": size}, instrument=modes, trace_format="none")


def test_torch_compile_with_its_pool(trace_unchanged):
    traced = trace_unchanged(*WORKLOADS, "compiled", instrument="opcode_only")
    assert any(launch["mangled_name"].startswith("triton_") for launch in traced.launches)


def test_torch_profiler_started_later(trace_unchanged):
    assert len(trace_unchanged(*WORKLOADS, "profiled", instrument="opcode_only").launches) == 1


@pytest.mark.parametrize("trace_format", ["ndjson", "zstd", "text", "native"])
def test_trace_command(cutracer, library, tmp_path, trace_format):
    options = ["-i", "opcode_only", "--trace-format", trace_format, "--cutracer-so", library]
    command = [cutracer, "trace", *options, "--", *WORKLOADS, "softmax"]
    assert run(command, tmp_path, {"N": "128"}).returncode == 0
    (path,) = tmp_path.glob("kernel_*_iter0_*softmax*")
    assert run([cutracer, "validate", path], tmp_path).returncode == 0


def test_python_call_stack(trace):
    traced = trace(*WORKLOADS, "tma_matmul", instrument="tma_trace", cpu_callstack="auto_gil")
    assert any("in triton_tma" in frame for frame in traced.metadata("tma_matmul")["cpu_callstack"])


@pytest.mark.ncu
def test_counts_equal_ncus(trace, tools, tmp_path):
    names = ["add", "softmax", "layer_norm", "fp32_gemm", "fp64_gemm", "fft", "triton_matmul"]
    command = [*WORKLOADS, *names, "triangular_solve", "segmented_sort"]
    (expected,) = ncu_counts(command, tmp_path, "smsp__inst_executed.sum").values()
    traced = trace(
        *command, environment={"N": "1024"}, instrument="opcode_only", trace_format="native"
    )
    traced.assert_whole()

    counter = tools / "count_issued"
    counts = [int(run([counter, traced.path(n)], tmp_path).stdout) for n in traced.launches]
    assert len(counts) >= len(names)
    for (name, theirs), ours in zip(expected, counts, strict=True):
        print(ours, theirs, name[:80])
        # The sort's blocks spin on each other, for as long as it takes.
        assert ours == theirs or "Onesweep" in name
