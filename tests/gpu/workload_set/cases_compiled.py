"""torch.compile with and without CUDA graphs, and a graph that is captured by hand."""

import functools

import torch
import torch._inductor.codecache
import torch._inductor.compile_fx
import torch.nn.functional as F
import triton.runtime.cache
from torch.nn.attention.flex_attention import flex_attention
from torch_tools import BF16, HALF_ROUNDING, both_ways, random, torch_case

# Each hashes its whole package, which the children can inherit.
torch._inductor.codecache.torch_key()
triton.runtime.cache.triton_key()

# A kernel that is chosen by timing would vary among processes.
UNTIMED = {"deterministic": True, "triton.autotune_pointwise": False}


def block(x, up, down):
    hidden = F.gelu(F.layer_norm(x, x.shape[-1:]) @ up)
    return (x + hidden @ down / 256).softmax(-1)


@functools.cache
def compiled_block(has_graphs):
    return torch.compile(block, dynamic=False, options=UNTIMED | {"triton.cudagraphs": has_graphs})


def block_inputs():
    return [random(*shape, dtype=BF16) for shape in ((128, 256), (256, 512), (512, 256))]


# With graphs, the first step warms up, the second records and the third replays.
@torch_case("compiled", {"plain": (False, 1), "graphs": (True, 3)})
def compiled(has_graphs, steps):
    results = {}
    for step in range(steps):
        torch.compiler.cudagraph_mark_step_begin()
        outputs = both_ways(compiled_block(has_graphs), *block_inputs())
        results |= {f"{name}_{step}": each.detach().cpu() for name, each in outputs.items()}
        del outputs
    return results


@torch_case("compiled")
def captured_graph():
    inputs, graph = block_inputs(), torch.cuda.CUDAGraph()
    block(*inputs)
    with torch.cuda.graph(graph):
        out = block(*inputs)
    results = {}
    for replay in range(2):
        inputs[0].copy_(random(128, 256, dtype=BF16))
        graph.replay()
        results[f"replay{replay}"] = out.cpu()
    return results


def favour_near(score, _batch, _head, query, key):
    return score - (query - key).abs() * 0.05


@functools.cache
def compiled_flex():
    return torch.compile(flex_attention, dynamic=False, options=UNTIMED)


@torch_case("flex", {"64": (64,), "128": (128,)}, {"grad": HALF_ROUNDING})
def flex(size):
    inputs = [random(1, 2, 256, size, dtype=BF16) for _ in range(3)]
    return both_ways(lambda *qkv: compiled_flex()(*qkv, favour_near), *inputs)
