"""A small classifier whose own softmax kernel overflows as its temperature falls."""

import torch
import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def softmax(scores, shares, CLASSES: tl.constexpr):  # type: ignore[no-untyped-def]
    row = tl.program_id(0) * CLASSES + tl.arange(0, CLASSES)
    powers = tl.exp(tl.load(scores + row))  # the row's maximum should be subtracted first
    tl.store(shares + row, powers / tl.sum(powers))


torch.manual_seed(0)
inputs = torch.randn(32, 64, device="cuda")
targets = torch.eye(32, device="cuda")
weights = torch.zeros(64, 32, device="cuda")
shares = torch.empty_like(targets)

for step in range(6):
    temperature = 0.3**step
    softmax[(32,)](inputs @ weights / temperature, shares, CLASSES=32)
    weights += 0.02 * inputs.T @ (targets - shares)
    print(f"step {step}: the right class gets {shares.diagonal().mean().item():.3f}")
