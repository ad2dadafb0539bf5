"""Each back end of scaled_dot_product_attention, forward and backward."""

import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch_tools import BF16, FP16, FP32, HALF_ROUNDING, both_ways, random, torch_case

UNORDERED = {"grad": HALF_ROUNDING}
CAUSAL = {"is_causal": True}


def attend(backend, shape, dtype, options):
    batch, heads, length, size = shape
    key_shape = (batch, heads // 2 if options.get("enable_gqa") else heads, length, size)
    inputs = [random(*each, dtype=dtype) for each in (shape, key_shape, key_shape)]
    with sdpa_kernel(backend):
        return both_ways(lambda *qkv: F.scaled_dot_product_attention(*qkv, **options), *inputs)


@torch_case(
    "layers",
    {
        "32": ((1, 4, 200, 32), FP16, {}),
        "64": ((4, 8, 512, 64), BF16, CAUSAL),
        "128": ((1, 4, 384, 128), BF16, CAUSAL | {"enable_gqa": True}),
    },
    UNORDERED,
)
def cudnn_attention(*arguments):
    return attend(SDPBackend.CUDNN_ATTENTION, *arguments)


@torch_case(
    "tensors",
    {
        "32": ((1, 4, 200, 32), FP16, {"dropout_p": 0.1}),
        "64": ((1, 4, 384, 64), BF16, CAUSAL),
        "128": ((1, 4, 256, 128), BF16, CAUSAL | {"enable_gqa": True}),
        "256": ((1, 2, 256, 256), FP16, {}),
    },
    UNORDERED,
)
def flash_attention(*arguments):
    return attend(SDPBackend.FLASH_ATTENTION, *arguments)


@torch_case(
    "tensors",
    {
        "40": ((1, 4, 200, 40), FP32, {}),
        "64": ((1, 4, 256, 64), FP16, CAUSAL),
        "128": ((1, 2, 256, 128), BF16, {"dropout_p": 0.1}),
    },
    UNORDERED,
)
def efficient_attention(*arguments):
    return attend(SDPBackend.EFFICIENT_ATTENTION, *arguments)


@torch_case("tensors", {"64": ((1, 2, 128, 64), BF16, CAUSAL), "80": ((1, 2, 96, 80), FP32, {})})
def math_attention(*arguments):
    return attend(SDPBackend.MATH, *arguments)
