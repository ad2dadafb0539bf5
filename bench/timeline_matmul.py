"""Prints the microseconds that a TMA matmul of 4096^3 takes on the GPU. Run by timeline.py."""

import fcntl
import statistics

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

N = 4096
LAUNCHES = 21


@triton.jit  # type: ignore[untyped-decorator]
def tma_matmul(a, b, c, K: tl.constexpr):  # type: ignore[no-untyped-def]
    m, n = tl.program_id(0) * 128, tl.program_id(1) * 128
    acc = tl.zeros((128, 128), tl.float32)
    for k in range(0, K, 64):
        acc = tl.dot(a.load([m, k]), b.load([k, n]), acc)
    c.store([m, n], acc.to(tl.bfloat16))


def launch_microseconds(maps: list[TensorDescriptor]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(5_000_000)  # so that the launch is queued before the start is noted
    start.record()
    tma_matmul[(N // 128, N // 128)](*maps, N, num_warps=4, num_stages=3)
    end.record()
    end.synchronize()
    return float(1000 * start.elapsed_time(end))


def main() -> None:
    # Several of these start at once. They set up together, and then take turns on the GPU.
    with open(__file__) as turn:
        fcntl.flock(turn, fcntl.LOCK_SH)
        torch.manual_seed(0)
        a, b, c = (torch.randn(N, N, dtype=torch.bfloat16, device="cuda") for _ in range(3))
        boxes = [(a, [128, 64]), (b, [64, 128]), (c, [128, 128])]
        maps = [TensorDescriptor.from_tensor(tensor, box) for tensor, box in boxes]
        launch_microseconds(maps)

        fcntl.flock(turn, fcntl.LOCK_EX)
        microseconds = statistics.median(launch_microseconds(maps) for _ in range(LAUNCHES))
        print(microseconds, c.float().sum().item())


if __name__ == "__main__":
    main()
