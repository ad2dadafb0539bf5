"""Profiles a few operators twice, and prints the kernels that the profiler gave each."""

import json

import torch
from torch.profiler import ProfilerActivity, profile


def work():
    x = torch.ones(64, 64, device="cuda")
    (x @ x).softmax(-1)
    torch.cuda.synchronize()


for _ in range(2):
    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as profiler:
        work()
    kernels = [
        (event.name, kernel.name)
        for event in profiler.events()
        for kernel in event.kernels
        if event.name.startswith("aten::") and not kernel.name.startswith(("Memcpy", "Memset"))
    ]
    print(json.dumps(kernels))
    work()
