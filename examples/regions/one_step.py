"""Of a thousand steps, only one is traced: its forward pass and its backward pass."""

import torch

import cutracer

scores = torch.randn(32, 16, device="cuda", requires_grad=True)

for step in range(1000):
    with cutracer.region(step == 100):
        torch.softmax(scores, dim=1)[:, 0].sum().backward()
torch.cuda.synchronize()
