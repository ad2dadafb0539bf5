"""A training step in each of PyTorch's ways to launch. Comments mark the lines to be named."""

import torch


class Scale(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(64, device="cuda"))

    def forward(self, x):
        x = x * self.weight
        return x.log()  # eager


def formula(x):
    x = x - 3
    return x.sqrt()  # compiled


net, x = torch.nn.Sequential(Scale()), torch.full([64], 2.0, device="cuda")
for _ in range(3):
    net(x).sum().backward()

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    x.cos()  # captured
graph.replay()

torch.compile(formula)(x.requires_grad_()).sum().backward()
torch.cuda.synchronize()
