"""Triton's pipelined and warp-specialised kernels."""

import torch
import triton
import triton.language as tl
from torch_tools import DEVICE, FP16, random, torch_case

SIZE = 512


@triton.jit
def pipelined_matmul(a, b, c, SIZE: tl.constexpr):
    m = tl.program_id(0) * 128 + tl.arange(0, 128)
    n = tl.program_id(1) * 128 + tl.arange(0, 128)
    k = tl.arange(0, 64)
    total = tl.zeros((128, 128), tl.float32)
    for start in range(0, SIZE, 64):
        left = tl.load(a + m[:, None] * SIZE + (start + k)[None, :])
        right = tl.load(b + n[None, :] * SIZE + (start + k)[:, None])
        total = tl.dot(left, right, total)
    tl.store(c + m[:, None] * SIZE + n[None, :], total.to(tl.float16))


@triton.jit
def descriptor_matmul(a, b, c, size, SPECIALISED: tl.constexpr):
    left = tl.make_tensor_descriptor(a, [size, size], [size, 1], [128, 64])
    right = tl.make_tensor_descriptor(b, [size, size], [size, 1], [128, 64])
    out = tl.make_tensor_descriptor(c, [size, size], [size, 1], [128, 128])
    m, n = tl.program_id(0) * 128, tl.program_id(1) * 128
    total = tl.zeros((128, 128), tl.float32)
    for k in tl.range(size // 64, warp_specialize=SPECIALISED, num_stages=3):
        total = tl.dot(left.load([m, k * 64]), right.load([n, k * 64]).T, total)
    out.store([m, n], total.to(tl.float16))


def multiply(kernel, dtype, *arguments, **options):
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device=DEVICE))
    a, b = (random(SIZE, SIZE, dtype=dtype) for _ in range(2))
    c = random(SIZE, SIZE, dtype=FP16)
    built = kernel[SIZE // 128, SIZE // 128](a, b, c, SIZE, *arguments, num_stages=3, **options)
    return c, built.asm["ptx"]


@torch_case("compiled", {"fp16": (FP16,), "fp8": (torch.float8_e4m3fn,)})
def triton_pipelined(dtype):
    return {"out": multiply(pipelined_matmul, dtype, num_warps=8)[0]}


@torch_case("compiled", {"descriptors": (False,), "warp_specialised": (True,)})
def triton_tma(is_specialised):
    out, ptx = multiply(descriptor_matmul, FP16, is_specialised, num_warps=4)
    assert ("setmaxnreg" in ptx) == is_specialised
    return {"out": out}
