"""The machine's Python face. Its state lives here, and the C core executes its bundles."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from io import TextIOBase
from typing import Any, Literal, NoReturn, TypeAlias

from . import _core
from .trace_file import TraceFile

Engine: TypeAlias = Literal["alu", "valu", "load", "store", "flow", "debug"]
Slot: TypeAlias = tuple[Any, ...]
Instruction: TypeAlias = dict[Engine, list[Slot]]
ScratchMap: TypeAlias = dict[int, tuple[str, int]]

SLOT_LIMITS = {"alu": 12, "valu": 6, "load": 2, "store": 2, "flow": 1, "debug": 64}
VLEN = 8
N_CORES = 1
SCRATCH_SIZE = 1536
BASE_ADDR_TID = 100000

PORTS = [(name, i) for name, limit in SLOT_LIMITS.items() if name != "debug" for i in range(limit)]


class CoreState(Enum):
    RUNNING = 1
    PAUSED = 2
    STOPPED = 3


@dataclass
class Core:
    id: int
    scratch: list[int]
    trace_buf: list[int]
    pc: int = 0
    state: CoreState = CoreState.RUNNING


@dataclass
class DebugInfo:
    scratch_map: ScratchMap  # address -> (name, length)


class Machine:
    """Copies `mem_dump`, but keeps `program` and `value_trace`, which may change between runs.

    To add trace events, override `setup_trace`, `trace_slot` or `trace_post_step` in a subclass.
    While the last two and `step` are as they are here, `run` does their work in C.
    """

    trace: TextIOBase | None = None

    def __init__(
        self,
        mem_dump: Sequence[int],
        program: list[Instruction],
        debug_info: DebugInfo,
        n_cores: int = 1,
        scratch_size: int = SCRATCH_SIZE,
        trace: bool = False,
        value_trace: Mapping[Any, int] | None = None,
    ) -> None:
        self.cores = [Core(core_id, [0] * scratch_size, []) for core_id in range(n_cores)]
        self.mem = list(mem_dump)
        self.program = program
        self.debug_info = debug_info
        self.value_trace = {} if value_trace is None else value_trace
        self.cycle = 0
        self.enable_pause = True
        self.enable_debug = True
        self.prints = False

        # For hooks: each slot's thread in the trace, and what the latest `step` wrote.
        self.tids = {
            (core.id, name, i): core.id * len(PORTS) + port + 1
            for core in self.cores
            for port, (name, i) in enumerate(PORTS)
        }
        self.scratch_write: dict[int, int] = {}
        self.mem_write: dict[int, int] = {}
        if trace:
            self.setup_trace()

    def __del__(self) -> None:
        self.close()

    def close(self) -> None:
        """Finishes trace.json now, rather than when the machine is collected."""
        trace, self.trace = self.trace, None
        if trace is not None and not trace.closed:
            trace.write("]")
            trace.close()

    def run(self) -> None:
        """Resumes the paused cores, and returns once none is running."""
        if self.prints or self._is_hooked():
            self._run_by_steps()
            return
        scratch_map, write = None, None
        if self.trace is not None:
            scratch_map, write = self.debug_info.scratch_map, self.trace.write
        cores = tuple(self.cores)
        if fault := _core.run(self, cores, self.program, self.value_trace, scratch_map, write):
            _, _, core_id, index, _ = fault
            self._raise(fault, self.program[index], self.cores[core_id])

    def step(self, instr: Instruction, core: Core) -> None:
        """Executes one bundle, without advancing the pc or the cycle."""
        self.scratch_write, self.mem_write = {}, {}
        if self.trace is not None:
            for name, slots in instr.items():
                for i, slot in enumerate(slots):
                    if (core.id, name, i) in self.tids:
                        self.trace_slot(core, slot, name, i)

        writes = self.scratch_write, self.mem_write
        if fault := _core.step(self, core, instr, self.value_trace, *writes):
            self._raise(fault, instr, core)
        for address, word in self.scratch_write.items():
            core.scratch[address] = word
        for address, word in self.mem_write.items():
            self.mem[address] = word

        if self.trace is not None:
            self.trace_post_step(instr, core)

    def scratch_map(self, core: Core) -> dict[str, list[int]]:
        return {
            name: core.scratch[address : address + length]
            for address, (name, length) in self.debug_info.scratch_map.items()
        }

    def rewrite_slot(self, slot: Slot) -> Slot:
        """Puts a variable's name in place of each operand that equals its address."""
        names = self.debug_info.scratch_map
        return tuple(
            (isinstance(part, int) and part in names and names[part][0]) or part for part in slot
        )

    def rewrite_instr(self, instr: Instruction) -> Instruction:
        return {name: [self.rewrite_slot(slot) for slot in slots] for name, slots in instr.items()}

    def setup_trace(self) -> None:
        """Opens `trace` and names the tracks. Each event written to it ends with a comma."""
        self.trace = TraceFile("trace.json")
        _core.trace_tracks(len(self.cores), self.debug_info.scratch_map, self.trace.write)

    def trace_slot(self, core: Core, slot: Slot, name: str, i: int) -> None:
        """Draws slot `i` of the engine `name`, before its bundle has written anything."""
        args = {"slot": str(tuple(slot)), "named": str(self.rewrite_slot(slot))}
        self._draw(slot[0], core.id, self.tids[core.id, name, i], args=args)

    def trace_post_step(self, instr: Instruction, core: Core) -> None:
        """Draws the variables that the bundle wrote."""
        if not self.scratch_write:
            return
        lowest, highest = min(self.scratch_write), max(self.scratch_write)
        for start, (_, length) in self.debug_info.scratch_map.items():
            end = start + length
            is_near = start <= highest and lowest < end
            if is_near and any(start <= address < end for address in self.scratch_write):
                words = ", ".join(map(str, core.scratch[start:end]))
                self._draw(words, len(self.cores) + core.id, BASE_ADDR_TID + start)

    def _draw(self, name: str, pid: int, tid: int, **more: object) -> None:
        assert self.trace is not None
        event = {"name": name, "cat": "op", "ph": "X", "pid": pid, "tid": tid}
        self.trace.write(json.dumps({**event, "ts": self.cycle, "dur": 1, **more}) + ",\n")

    def _is_hooked(self) -> bool:
        names = ["step"] if self.trace is None else list(STOCK_HOOKS)
        return any(
            getattr(getattr(self, name), "__func__", None) is not STOCK_HOOKS[name]
            for name in names
        )

    def _run_by_steps(self) -> None:
        for core in self.cores:
            if core.state is CoreState.PAUSED:
                core.state = CoreState.RUNNING
        while running := [core for core in self.cores if core.state is CoreState.RUNNING]:
            costs = [self._take_turn(core) for core in running]
            self.cycle += any(costs)

    def _take_turn(self, core: Core) -> bool:
        """Returns whether the turn costs a cycle."""
        if core.pc >= len(self.program):
            core.state = CoreState.STOPPED
            return False
        instr = self.program[core.pc]
        if self.prints:
            print(self.scratch_map(core))
            print(core.pc, instr, self.rewrite_instr(instr))
        core.pc += 1
        self.step(instr, core)
        return any(name != "debug" for name in instr)

    def _raise(self, fault: "_core.Fault", instr: Instruction, core: Core) -> NoReturn:
        exception, message, _, _, check = fault
        if check < 0:
            raise exception(message)

        # The core has only the values. The keys are here, and a missing one raises KeyError.
        opcode, address, key = instr["debug"][check]
        if opcode == "compare":
            raise AssertionError(
                f"{core.scratch[address]} != {self.value_trace[key]} for {key} at pc={core.pc}"
            )
        actual = core.scratch[address : address + VLEN]
        expected = [self.value_trace[lane_key] for lane_key in key]
        raise AssertionError(f"{actual} != {expected} for {key} at pc={core.pc} loc={address}")


STOCK_HOOKS = {
    name: getattr(Machine, name)
    for name in ("step", "trace_slot", "trace_post_step", "rewrite_slot")
}
