"""Jobs for `cutracer check`. Comments mark the lines to be named."""

import sys
import time

import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = nn.TransformerEncoderLayer(128, 2, 256, dropout=0, batch_first=True)
        self.scale = nn.Parameter(torch.ones(128))

    def forward(self, x, offset):
        x = self.attention(x).square() * self.scale.square() + 1
        x = (x * offset).sqrt()  # root
        return self.attention(x).square().mean()


def train(steps, bad_offset):
    """An offset below 0 spoils the forward pass at step 50, and one of 0 the backward pass."""
    net = Net().cuda().bfloat16()
    optimiser = torch.optim.SGD(net.parameters(), lr=0.001)
    x = torch.randn(8, 128, 128, device="cuda").bfloat16()
    for step in range(steps):
        start = time.monotonic()
        loss = net(x, bad_offset if step == 50 else 1.0)
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        loss = loss.item()
        if step in (0, 1, 2, 49, steps - 1):
            print(f"step {step} took {time.monotonic() - start:.4f} s", file=sys.stderr)
        if step == 0:
            print(loss)


def replay():
    x = torch.ones(1 << 20, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = x.log()  # captured
        y.add(1)
    for step in range(8):
        x[777_777] = -1.0 if step >= 5 else 1.0
        graph.replay()
    torch.cuda.synchronize()


torch.manual_seed(0)
if sys.argv[1] == "replay":
    replay()
else:
    train(53, float(sys.argv[1]))
