"""Matrix products in each precision, grouped ones, and solvers."""

import torch
from torch import linalg
from torch_tools import (
    BF16,
    DEVICE,
    FLOAT_ROUNDING,
    FP16,
    FP32,
    FP64,
    both_ways,
    integers,
    random,
    torch_case,
)

FP8 = torch.float8_e4m3fn
GROUP_ENDS = [128, 400, 512, 1024]


def group_ends():
    return torch.tensor(GROUP_ENDS, dtype=torch.int32).to(DEVICE)


def scales(*shape):
    return (torch.rand(shape) + 0.5).to(DEVICE)


@torch_case(
    "matrices",
    {
        "bf16": ((1024, 512), (512, 1024), BF16),
        "fp16_batched": ((6, 120, 72), (6, 72, 200), FP16),
        "fp32": ((128, 96), (96, 160), FP32),
        "fp64": ((128, 128), (128, 128), FP64),
        "split_k": ((64, 8192), (8192, 64), BF16),
    },
)
def gemm(left, right, dtype):
    return both_ways(torch.matmul, random(*left, dtype=dtype), random(*right, dtype=dtype))


@torch_case("matrices")
def gemm_int8():
    a, b = (integers(100, 256, 256, dtype=torch.int8) for _ in range(2))
    return {"out": torch._int_mm(a, b.t())}


@torch_case("matrices", {"by_tensor": ((), ()), "by_row": ((512, 1), (1, 256))})
def gemm_fp8(left_scales, right_scales):
    a, b = random(512, 512, dtype=FP8), random(256, 512, dtype=FP8).t()
    factors = scales(*left_scales), scales(*right_scales)
    return {
        f"fast_{fast}": torch._scaled_mm(a, b, *factors, out_dtype=BF16, use_fast_accum=fast)
        for fast in (False, True)
    }


# With more tiles than SMs, a block goes on to a second one.
@torch_case("matrices", {"ragged": (512,), "many_tiles": (3072,)})
def grouped_gemm(width):
    a, b, ends = random(1024, 512, dtype=BF16), random(4, width, 512, dtype=BF16), group_ends()
    return both_ways(lambda a, b: torch._grouped_mm(a, b.mT, ends), a, b)


@torch_case("matrices")
def grouped_gemm_even():
    a, b = random(4, 256, 256, dtype=BF16), random(4, 256, 256, dtype=BF16)
    return both_ways(lambda a, b: torch._grouped_mm(a, b.mT), a, b)


@torch_case("matrices")
def grouped_gemm_fp8():
    a, b = random(1024, 512, dtype=FP8), random(4, 256, 512, dtype=FP8).mT
    factors = scales(1024), scales(4, 256)
    return {"out": torch._scaled_grouped_mm(a, b, *factors, group_ends(), out_dtype=BF16)}


def positive_definite(*shape, dtype=FP32):
    x = torch.randn(shape, dtype=dtype)
    return (x @ x.mH / shape[-1] + torch.eye(shape[-1])).to(DEVICE)


@torch_case("matrices")
def cholesky():
    return both_ways(linalg.cholesky, positive_definite(96, 96))


@torch_case("matrices", {"one": ((96, 96), FP64), "batched": ((12, 24, 24), torch.complex64)})
def lu_solve(shape, dtype):
    right = random(*shape[:-1], 8, dtype=dtype)
    return both_ways(linalg.solve, positive_definite(*shape, dtype=dtype), right)


@torch_case("matrices", unordered={"": FLOAT_ROUNDING})
def qr():
    return both_ways(linalg.qr, random(96, 32))


@torch_case("matrices", unordered={"": FLOAT_ROUNDING})
def eigenvalues():
    return both_ways(linalg.eigvalsh, positive_definite(24, 24, dtype=FP64))


@torch_case("matrices", unordered={"": FLOAT_ROUNDING})
def singular_values():
    return both_ways(linalg.svdvals, random(4, 16, 12))
