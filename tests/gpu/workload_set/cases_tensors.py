"""Sorts, scans, transforms and gathers."""

import torch
import torch.nn.functional as F
from torch_tools import BF16, FLOAT_ROUNDING, both_ways, integers, random, torch_case


@torch_case("tensors", {"long": (40_000,), "rows": (8, 1000), "segments": (3, 5000)})
def sort(*shape):
    values, indices = random(*shape).sort(stable=True)
    return {"values": values, "indices": indices}


@torch_case("tensors")
def top_k_and_unique():
    values, counts = integers(500, 20_000).unique(return_counts=True)
    return both_ways(lambda x: x.topk(20), random(4, 5000)) | {"values": values, "counts": counts}


@torch_case("tensors", unordered={"long": FLOAT_ROUNDING})
def scans():
    long = {"integers": integers(100, 100_000).cumsum(0), "long": random(100_000).cumsum(0)}
    return both_ways(lambda x: x.cumsum(0).cumsum(1), random(48, 300)) | long


@torch_case("tensors")
def fft():
    return both_ways(lambda x: torch.fft.irfft2(torch.fft.rfft2(x) * 2), random(4, 60, 128))


@torch_case("tensors", unordered={"grad": FLOAT_ROUNDING})
def pooling_and_resizing():
    def resize(x):
        return F.interpolate(F.max_pool2d(x, 3, 2), scale_factor=2, mode="bilinear")

    return both_ways(resize, random(2, 8, 32, 32))


@torch_case("tensors")
def dropout_and_softmax():
    return both_ways(lambda x: F.dropout(F.gelu(x), 0.2).softmax(-1), random(32, 3000, dtype=BF16))
