"""Triton kernels that compile without a GPU. They are decoded, never run."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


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
def attention(q, k, out, length):
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    queries = tl.load(q + tile)
    total = tl.zeros((64, 64), tl.float32)
    for step in range(length):
        keys = tl.load(k + step * 4096 + tile)
        scores = tl.dot(queries, tl.trans(keys))
        weights = tl.exp(scores - tl.max(scores, 1)[:, None])
        total = tl.dot(weights.to(keys.dtype), keys, total)
    tl.atomic_max(out + tile, total / tl.sum(total, 0)[None, :])


def compile_for(sm, kernel, *types):
    signature = dict(zip(kernel.arg_names, types, strict=True))
    target = GPUTarget("cuda", sm, 32)
    return triton.compile(ASTSource(kernel, signature), target=target).asm["cubin"]


def cubins(sm=90):
    if sm >= 90:
        yield compile_for(sm, tma_matmul, "*bf16", "*bf16", "*bf16", "i32")
    narrowest = "*fp8e4nv" if sm >= 89 else "*fp16"
    yield compile_for(sm, attention, narrowest, narrowest, "*fp32", "i32")
