"""Run with `pytest --cutracer deadlock_detection`: one test hangs, and the next still runs."""

import threading

import torch
import triton
import triton.language as tl

GIVE_UP_SECONDS = 15


@triton.jit  # type: ignore[untyped-decorator]
def await_flag(flag: tl.tensor) -> None:
    while tl.load(flag, volatile=True) == 0:
        pass


def wait_for(value: int) -> int:
    flag = torch.tensor([value], dtype=torch.int32, device="cuda")
    side_stream = torch.cuda.Stream()

    def give_up() -> None:
        """So that the example never keeps the GPU for long."""
        with torch.cuda.stream(side_stream):
            flag.copy_(torch.tensor([-1], dtype=torch.int32))

    await_flag[(1,)](flag)
    deadline = threading.Timer(GIVE_UP_SECONDS, give_up)
    deadline.start()
    torch.cuda.synchronize()
    deadline.cancel()
    return int(flag)


def test_flag_that_is_never_set() -> None:
    assert wait_for(0) == 1


def test_flag_that_is_set() -> None:
    assert wait_for(1) == 1
