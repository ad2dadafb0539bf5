"""A store without a mask runs past its tensor into the next. usage: missing_mask.py [fixed]"""

import sys

import torch
import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def double(values, out, count, FIXED: tl.constexpr):  # type: ignore[no-untyped-def]
    at = tl.program_id(0) * 256 + tl.arange(0, 256)
    doubled = 2 * tl.load(values + at, mask=at < count, other=0.0)
    tl.store(out + at, doubled, mask=at < count if FIXED else None)


values = torch.ones(384, device="cuda")
out = torch.empty_like(values)
bias = torch.ones(128, device="cuda")
double[(2,)](values, out, 384, FIXED="fixed" in sys.argv)
print(f"the bias sums to {bias.cpu().sum():.0f}")
