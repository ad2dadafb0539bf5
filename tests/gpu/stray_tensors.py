"""usage: stray_tensors.py CASE bad|good. A comment with a case's name marks the line to blame."""

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def fill(out, count, MASKED: tl.constexpr):
    at = tl.arange(0, 512)
    tl.store(out + at, 1.0, mask=(at < count) | (not MASKED))  # store, freed


@triton.jit
def add_up(values, out, count, shift):
    at = tl.arange(0, 512)
    tl.store(out, tl.sum(tl.load(values + at - shift, mask=at < count, other=0.0)))  # load


@triton.jit
def peek(table, out, width, WIDE: tl.constexpr):
    row = tl.program_id(0).to(tl.int64 if WIDE else tl.int32)
    tl.store(out + row, tl.load(table + row * width))  # wrap


def store(is_bad):
    out = torch.empty(384, device="cuda")  # made: store
    victim = torch.zeros(128, device="cuda")  # damaged: store
    fill[1,](out, 384, not is_bad)
    return victim


def load(is_bad):
    before = torch.zeros(128, device="cuda")  # damaged: load
    values = torch.ones(100, device="cuda")  # made: load
    add_up[1,](values, before, 100, 4 * is_bad)


def wrap(is_bad):
    table = torch.empty(2100, 1 << 20, dtype=torch.int8, device="cuda")  # made: wrap
    peek[2100,](table, torch.empty(2100, dtype=torch.int8, device="cuda"), 1 << 20, not is_bad)


class Pointer:
    dtype = torch.float32

    def __init__(self, tensor):
        self.data_ptr = tensor.data_ptr().__int__


def freed(is_bad):
    tensors = [torch.empty(512, device="cuda")]  # made: freed
    pointer = Pointer(tensors[0])
    if is_bad:
        tensors.clear()  # freed: freed
    fill[1,](pointer, 512, True)


globals()[sys.argv[1]](sys.argv[2] == "bad")
torch.cuda.synchronize()
