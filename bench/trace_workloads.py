"""Library work for bench/trace.py. usage: trace_workloads.py gemms|histograms|first_launches

Prints a JSON object with the seconds of each item, and the records that it left.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from profile_workloads import Work, matmul, random

BF16 = torch.bfloat16
SIDE = 2048
PATIENCE_SECONDS = 30


def finished_launches() -> list[Any]:
    texts = [path.read_text() for path in Path().glob("cutracer_manifest_*")]
    lines = (json.loads(line) for text in texts for line in text.split("\n")[:-1])
    return [line for line in lines if line["type"] == "launch"]


def timed(work: Work, launches: int = 1, leaves_files: bool = False) -> dict[str, float]:
    """Until the GPU has finished, and the manifest says that the launches' files are complete."""
    before = len(finished_launches()) if leaves_files else 0
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(launches):
        work()
    torch.cuda.synchronize()
    added: list[Any] = []
    while leaves_files and "CUDA_INJECTION64_PATH" in os.environ and len(added) < launches:
        if time.perf_counter() > start + PATIENCE_SECONDS:
            sys.exit("a launch left no trace")
        time.sleep(0.0005)
        added = finished_launches()[before:]
    return {
        "seconds": time.perf_counter() - start,
        "records": sum(entry["records"] for entry in added),
        "bytes": sum(entry["bytes"] for entry in added),
        "launches": launches,
    }


def steady_gemm(x: Any, launches: int) -> dict[str, float]:
    timed(lambda: x @ x, leaves_files=True)
    return timed(lambda: x @ x, launches, leaves_files=True)


def gemms() -> dict[str, Any]:
    return {
        "cuBLAS bf16 GEMM, 8192³": steady_gemm(random(8192, 8192, dtype=BF16), 20),
        "cuBLAS fp32 GEMM, 4096³": steady_gemm(random(4096, 4096), 30),
    }


@triton.jit  # type: ignore[untyped-decorator]
def read_clock() -> tl.tensor:
    return tl.inline_asm_elementwise("mov.u32 $0, %clock;", "=r", [], tl.int32, False, 1)


@triton.jit  # type: ignore[untyped-decorator]
def clocked(a, c, cycles, N: tl.constexpr):  # type: ignore[no-untyped-def]
    start = read_clock()
    matmul(a, a, c, N)
    tl.store(cycles, read_clock() - start)


@triton.jit  # type: ignore[untyped-decorator]
def clocked_again(a, c, cycles, N: tl.constexpr):  # type: ignore[no-untyped-def]
    """The same code under another name, so its listing is in the cache."""
    clocked(a, c, cycles, N)


def first_clocked_launch(kernel: Any, x: Any) -> dict[str, float]:
    arguments = (x, torch.empty_like(x), torch.zeros(1, dtype=torch.int32, device="cuda"), SIDE)
    grid = (SIDE // 128, SIDE // 128, 1)
    launch = kernel.warmup(*arguments, grid=grid, num_warps=8, num_stages=3)[grid]
    return timed(lambda: launch(*arguments), leaves_files=True)


def histograms() -> dict[str, Any]:
    x = random(SIDE, SIDE, dtype=BF16)
    x[:64, :64] @ x[:64, :64]  # starts cuBLAS, with another kernel
    return {
        "cuBLAS, which reads no clock": timed(lambda: x @ x),
        "Triton with a region, with start-up and nvdisasm": first_clocked_launch(clocked, x),
        "Triton with a region, listing cached": first_clocked_launch(clocked_again, x),
    }


def first_launches() -> dict[str, Any]:
    """Each operation launches a kernel or two that the process has not run before."""
    x = torch.randn(256, 256)
    image = x.view(4, 16, 32, 32).to(BF16).cuda()
    weights = torch.randn(16, 16, 3, 3).to(BF16).cuda()
    half, brain, double, x = x.half().cuda(), x.to(BF16).cuda(), x.double().cuda(), x.cuda()
    heads = brain.view(2, 4, 128, 64)
    operations: dict[str, Work] = {
        "start-up": x.neg,
        "add": lambda: x + x,
        "multiply": lambda: x * x,
        "exp": x.exp,
        "gelu": lambda: F.gelu(x),
        "cast": x.half,
        "sum": lambda: x.sum(-1),
        "argmax": lambda: x.argmax(-1),
        "cumsum": lambda: x.cumsum(-1),
        "softmax": lambda: x.softmax(-1),
        "layer norm": lambda: F.layer_norm(x, (256,)),
        "dropout": lambda: F.dropout(x),
        "concatenate": lambda: torch.cat([x, x]),
        "sort": x.sort,
        "max pool": lambda: F.max_pool2d(image, 2),
        "fp32 GEMM": lambda: x @ x,
        "fp16 GEMM": lambda: half @ half,
        "bf16 GEMM": lambda: brain @ brain,
        "fp64 GEMM": lambda: double @ double,
        "GEMV": lambda: x @ x[0],
        "convolution": lambda: F.conv2d(image, weights),
        "attention": lambda: F.scaled_dot_product_attention(heads, heads, heads),
    }
    return {name: timed(work) for name, work in operations.items()}


def small_kernels() -> dict[str, float]:
    """About 170 kernels from 55 of PyTorch's modules, each on 64 elements."""
    unary = """abs acos acosh asin asinh atan atanh ceil cos cosh digamma erf erfc erfinv exp exp2
        expm1 floor frac lgamma log log10 log1p log2 neg reciprocal round rsqrt sigmoid sign sin
        sinh sqrt tan tanh trunc relu sum mean std amax amin prod sort argmax"""
    binary = "add mul div maximum minimum pow atan2 lt eq remainder"
    for kind in torch.float32, torch.float16, torch.float64:
        x = (torch.rand(64, device="cuda") + 0.5).to(kind)
        for name in unary.split():
            getattr(torch, name)(x)
        for name in binary.split():
            getattr(torch, name)(x, x)
    torch.cuda.synchronize()
    return {}


if __name__ == "__main__":
    workloads = {work.__name__: work for work in (gemms, histograms, first_launches, small_kernels)}
    print(json.dumps(workloads[sys.argv[1]]()))
