"""Convolutions, norms and recurrent layers, forward and backward."""

import torch
from torch import nn
from torch_tools import BF16, FP16, FP32, HALF_ROUNDING, both_ways, random, torch_case

# cuDNN may split a gradient's sum among blocks.
UNORDERED = {"grad": HALF_ROUNDING}
LAST, LAST_3D, PLAIN = torch.channels_last, torch.channels_last_3d, torch.contiguous_format


def through(layer, shape, dtype, layout=PLAIN):
    x = random(*shape, dtype=dtype)
    return both_ways(layer.to(dtype).to(x.device), x.contiguous(memory_format=layout))


@torch_case(
    "layers",
    {
        "bf16": (lambda: nn.Conv2d(64, 128, 3, padding=1), (8, 64, 28, 28), BF16, LAST),
        "fp16_strided": (lambda: nn.Conv2d(128, 256, 3, 2, 1), (4, 128, 28, 28), FP16, LAST),
        "many_tiles": (lambda: nn.Conv2d(128, 128, 3, padding=1), (8, 128, 56, 56), FP16, LAST),
        "tf32": (lambda: nn.Conv2d(64, 64, 3, padding=1), (4, 64, 28, 28), FP32),
        "depthwise": (lambda: nn.Conv2d(32, 32, 5, groups=32), (2, 32, 24, 24), FP16, LAST),
        "transposed": (lambda: nn.ConvTranspose2d(64, 32, 4, 2, 1), (2, 64, 14, 14), BF16),
        "3d": (lambda: nn.Conv3d(32, 64, 3), (2, 32, 8, 12, 12), BF16, LAST_3D),
    },
    UNORDERED,
)
def convolution(make, *arguments):
    return through(make(), *arguments)


@torch_case(
    "layers",
    {
        "batch": (lambda: nn.BatchNorm2d(32), (4, 32, 16, 16), FP32, LAST),
        "group": (lambda: nn.GroupNorm(4, 32), (4, 32, 16, 16), FP16),
        "layer": (lambda: nn.LayerNorm(768), (96, 768), BF16),
        "rms": (lambda: nn.RMSNorm(1000), (96, 1000), FP32),
    },
)
def norm(make, *arguments):
    return through(make(), *arguments)


@torch_case(
    "layers",
    {
        "lstm": (lambda: nn.LSTM(64, 128, num_layers=2), (4, 16, 64), FP16),
        "gru": (lambda: nn.GRU(32, 64, bidirectional=True), (4, 8, 32), FP32),
    },
    UNORDERED,
)
def recurrent(make, *arguments):
    return through(make(), *arguments)
