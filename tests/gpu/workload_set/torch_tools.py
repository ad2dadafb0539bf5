"""Inputs and outputs of the PyTorch cases. They are made on the host, so no probe touches them."""

import functools

import torch
from case import case

DEVICE = "cuda"
BF16, FP16, FP32, FP64 = torch.bfloat16, torch.float16, torch.float32, torch.float64
# Two steps of a bfloat16 near the largest value, and what reordering a long float sum gives.
HALF_ROUNDING, FLOAT_ROUNDING = 2**-6, 2e-5


def torch_case(group, variants=None, unordered=None):
    """As `case`, for a function that returns tensors by name."""

    def register(function):
        @functools.wraps(function)
        def run(*arguments):
            torch.manual_seed(0)
            return {name: to_numpy(tensor) for name, tensor in function(*arguments).items()}

        return case(group, variants, unordered)(run)

    return register


def to_numpy(tensor):
    tensor = tensor.detach().cpu().resolve_conj()
    is_narrow = tensor.is_floating_point() and tensor.element_size() < 4
    return (tensor.float() if is_narrow else tensor).numpy()


def random(*shape, dtype=FP32):
    return torch.randn(shape).to(dtype).to(DEVICE)


def integers(limit, *shape, dtype=torch.int64):
    return torch.randint(limit, shape, dtype=dtype).to(DEVICE)


def both_ways(function, *inputs):
    """The output, and the gradients of the inputs and of a module's parameters."""
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    out = function(*leaves)
    out = out[0] if isinstance(out, tuple) else out
    if isinstance(function, torch.nn.Module):
        leaves += function.parameters()
    gradients = torch.autograd.grad(out, leaves, random(*out.shape, dtype=out.dtype))
    return {"out": out} | {f"grad{i}": gradient for i, gradient in enumerate(gradients)}
