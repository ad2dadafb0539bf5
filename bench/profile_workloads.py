"""Times the work that profile_overhead.py compares. usage: profile_workloads.py kernels|step

Prints microseconds as JSON.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
import triton
import triton.language as tl

N = 8192
REPEATS = 9
Work = Callable[[], object]


@triton.jit  # type: ignore[untyped-decorator]
def matmul(a, b, c, N: tl.constexpr):  # type: ignore[no-untyped-def]
    m = tl.program_id(0) * 128 + tl.arange(0, 128)
    n = tl.program_id(1) * 128 + tl.arange(0, 128)
    k = tl.arange(0, 64)
    acc = tl.zeros((128, 128), tl.float32)
    for start in range(0, N, 64):
        left = tl.load(a + m[:, None] * N + (start + k)[None, :])
        right = tl.load(b + (start + k)[:, None] * N + n[None, :])
        acc = tl.dot(left, right, acc)
    tl.store(c + m[:, None] * N + n[None, :], acc.to(tl.bfloat16))


def random(*shape: int, dtype: Any = torch.float32) -> Any:
    return torch.randn(*shape, device="cuda", dtype=dtype)


def kernels() -> dict[str, Work]:
    x, half = random(N, N), random(N // 2, N // 2)
    a, c = random(N, N, dtype=torch.bfloat16), random(N, N, dtype=torch.bfloat16)
    q = random(2, 8, N // 2, 64, dtype=torch.bfloat16)
    return {
        "add, 8192²": lambda: x + x,
        "layer norm, 8192²": lambda: F.layer_norm(x, (N,)),
        "cuBLAS bf16 GEMM, 8192³": lambda: a @ a,
        "cuBLAS fp32 GEMM, 4096³": lambda: half @ half,
        "cuDNN attention, 2 x 8 x 4096 x 64": lambda: F.scaled_dot_product_attention(q, q, q),
        "Triton matmul, 8192³": lambda: matmul[(N // 128, N // 128)](
            a, a, c, N, num_warps=8, num_stages=3
        ),
    }


def gpu_time(work: Work) -> float:
    """A sleeping kernel goes first, so that the launch is queued before the clock starts."""
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    torch.cuda._sleep(4_000_000)
    start.record()
    work()
    end.record()
    torch.cuda.synchronize()
    return float(start.elapsed_time(end)) * 1e3


def training_step() -> Work:
    layer = torch.nn.TransformerEncoderLayer(256, 8, 1024, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    batch = random(16, 128, 256)

    def step() -> None:
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    return step


def wall_time(work: Work) -> float:
    start = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e6


def median_of(measure: Callable[[Work], float], work: Work, repeats: int) -> float:
    measure(work)
    return statistics.median(measure(work) for _ in range(repeats))


def kernel_times() -> dict[str, float]:
    return {name: median_of(gpu_time, work, REPEATS) for name, work in kernels().items()}


def step_time() -> float:
    return median_of(wall_time, training_step(), 199)


if __name__ == "__main__":
    print(json.dumps({"kernels": kernel_times, "step": step_time}[sys.argv[1]]()))
