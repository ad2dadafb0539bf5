"""Triton kernels that compile for Hopper without a GPU. They are decoded, never run."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

HOPPER = GPUTarget("cuda", 90, 32)


@triton.jit
def tma_matmul(a, b, c, size):
    left = tl.make_tensor_descriptor(a, [size, size], [size, 1], [128, 64])
    right = tl.make_tensor_descriptor(b, [size, size], [size, 1], [64, 128])
    result = tl.make_tensor_descriptor(c, [size, size], [size, 1], [128, 128])
    row, column = tl.program_id(0) * 128, tl.program_id(1) * 128
    total = tl.zeros((128, 128), tl.float32)
    for k in range(0, size, 64):
        total = tl.dot(left.load([row, k]), right.load([k, column]), total)
    result.atomic_add([row, column], total.to(tl.bfloat16))


@triton.jit
def fp8_attention(q, k, out, length):
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    queries = tl.load(q + tile)
    total = tl.zeros((64, 64), tl.float32)
    for step in range(length):
        keys = tl.load(k + step * 4096 + tile)
        scores = tl.dot(queries, tl.trans(keys))
        weights = tl.exp(scores - tl.max(scores, 1)[:, None])
        total = tl.dot(weights.to(tl.float8e4nv), keys, total)
    tl.atomic_max(out + tile, total / tl.sum(total, 0)[None, :])


def compile_for_hopper(kernel, *types):
    signature = dict(zip(kernel.arg_names, types, strict=True))
    return triton.compile(ASTSource(kernel, signature), target=HOPPER).asm["cubin"]


def cubins():
    yield compile_for_hopper(tma_matmul, "*bf16", "*bf16", "*bf16", "i32")
    yield compile_for_hopper(fp8_attention, "*fp8e4nv", "*fp8e4nv", "*fp32", "i32")
