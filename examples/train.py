"""A few steps of a small classifier, for the README to trace."""

import torch

torch.manual_seed(0)
weights = torch.randn(64, 16, device="cuda", requires_grad=True)
inputs = torch.randn(32, 64, device="cuda")

for step in range(3):
    loss = -torch.softmax(inputs @ weights, dim=1)[:, 0].mean()
    (gradient,) = torch.autograd.grad(loss, weights)
    with torch.no_grad():
        weights -= 0.1 * gradient
    print(f"step {step}: loss {loss.item():.4f}")
