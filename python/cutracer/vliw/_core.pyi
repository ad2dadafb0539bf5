from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from .machine import Core, Instruction, Machine, ScratchMap

# The exception, its message, the core's id, the bundle's index, and the position among the debug
# slots of the check that failed, or -1.
Fault: TypeAlias = tuple[type[Exception], str, int, int, int]

def run(
    machine: Machine,
    cores: tuple[Core, ...],
    program: Sequence[Instruction],
    value_trace: Mapping[Any, int],
    scratch_map: ScratchMap | None,
    write_trace: Callable[[str], object] | None,
    /,
) -> Fault | None: ...
def step(
    machine: Machine,
    core: Core,
    bundle: Instruction,
    value_trace: Mapping[Any, int],
    scratch_writes: dict[int, int],
    memory_writes: dict[int, int],
    /,
) -> Fault | None: ...
def trace_tracks(
    core_count: int, scratch_map: ScratchMap, write_trace: Callable[[str], object], /
) -> None: ...
