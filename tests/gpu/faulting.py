"""Illegal addresses as PyTorch and Triton programs make them. Prints the address first."""

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def gather(table, indices, out):
    at = tl.program_id(0) * 128 + tl.arange(0, 128)
    values = tl.load(table + tl.load(indices + at))  # faults here
    tl.store(out + at, values)


def wild_index():
    table, out = torch.zeros(2, 512, device="cuda")
    indices = torch.arange(512)
    indices[300] = 1 << 36
    print(f"address={table.data_ptr() + (4 << 36)}", flush=True)
    gather[(4,)](table, indices.cuda(), out, num_warps=4)


def graph_of_a_freed_tensor():
    large = torch.empty(1 << 26, device="cuda")
    part = large[1 << 25 :][:1024]
    out = part + 1
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        torch.add(part, 1, out=out)
    print(f"address={part.data_ptr()}", flush=True)
    del large, part
    torch.cuda.empty_cache()
    graph.replay()


{"triton": wild_index, "torch": graph_of_a_freed_tensor}[sys.argv[1]]()
torch.cuda.synchronize()
