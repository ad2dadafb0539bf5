"""Both tests pass, until they are run with `pytest --cutracer data_race`."""

import torch
import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def store_program_id(out: tl.tensor, stride: tl.tensor) -> None:
    tl.store(out + stride * tl.program_id(0), tl.program_id(0) + 1)


def first_of_four(stride: int) -> int:
    out = torch.zeros(8, dtype=torch.int32, device="cuda")
    store_program_id[(4,)](out, stride)
    return int(out[0])


def test_racy() -> None:
    assert first_of_four(stride=0) > 0


def test_sound() -> None:
    assert first_of_four(stride=2) > 0
