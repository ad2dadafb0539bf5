"""Vector add with two Proton scopes, whose clock reads mark the histogram's regions.

Run untraced, it leaves vector.chrome_trace with each scope's cycles.
"""

import torch
import triton
import triton.language as tl
import triton.profiler as proton
import triton.profiler.language as pl

pl.enable_semantic("triton")


@triton.jit
def add_kernel(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    with pl.scope("load_ops"):
        total = tl.load(x + at, mask=at < n) + tl.load(y + at, mask=at < n)
    with pl.scope("store_ops"):
        tl.store(out + at, total, mask=at < n)


n = 98432
x, y, out = torch.rand(n).cuda(), torch.rand(n).cuda(), torch.empty(n).cuda()
x += 1  # a launch that KERNEL_FILTERS=add_kernel leaves out

proton.start("vector", data="trace", backend="instrumentation")
add_kernel[(triton.cdiv(n, 1024),)](x, y, out, n, BLOCK=1024, num_warps=1)
proton.finalize()
print("ok", torch.equal(out.cpu(), x.cpu() + y.cpu()))
