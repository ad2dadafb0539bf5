"""A plain kernel for the tree-hash workload: unrolled, scalar, one slot a bundle.

python perf_takehome.py Tests.test_kernel_cycles     check it, and print its cycles
python perf_takehome.py Tests.test_kernel_trace      write trace.json, for watch_trace.py
"""

import random
import unittest
from typing import Any

from problem import (
    HASH_STAGES,
    SCRATCH_SIZE,
    DebugInfo,
    Engine,
    Input,
    Instruction,
    Machine,
    Tree,
    build_mem_image,
    reference_kernel2,
)

HEADER = ["rounds", "n_nodes", "batch_size", "height", "nodes_at", "indices_at", "values_at"]
WORKING = ["index", "value", "node", "address", "left", "right"]


class KernelBuilder:
    def __init__(self) -> None:
        self.instrs: list[Instruction] = []
        self.scratch: dict[str, int] = {}
        self.scratch_map: dict[int, tuple[str, int]] = {}
        self.scratch_used = 0
        self.constants: dict[int, int] = {}

    def debug_info(self) -> DebugInfo:
        return DebugInfo(self.scratch_map)

    def alloc_scratch(self, name: str | None = None, length: int = 1) -> int:
        """Returns the first address. Words that have a name get a track in the trace."""
        address = self.scratch_used
        if address + length > SCRATCH_SIZE:
            raise ValueError(f"no room in scratch for {length} more words")
        self.scratch_used += length
        if name is not None:
            self.scratch[name] = address
            self.scratch_map[address] = (name, length)
        return address

    def emit(self, engine: Engine, *slot: Any) -> None:
        self.instrs.append({engine: [slot]})

    def constant(self, value: int) -> int:
        """The address of a word that holds the value."""
        if value not in self.constants:
            self.constants[value] = self.alloc_scratch()
            self.emit("load", "const", self.constants[value], value)
        return self.constants[value]

    def check(self, name: str, *key: int | str) -> None:
        """Compares a variable with what the reference had there. It costs no cycle."""
        self.emit("debug", "compare", self.scratch[name], key)

    def build_kernel(self, batch_size: int, rounds: int) -> None:
        for word, name in enumerate(HEADER):
            self.emit("load", "load", self.alloc_scratch(name), self.constant(word))
        for name in WORKING:
            self.alloc_scratch(name)

        # The two pauses match the two yields of reference_kernel2.
        self.emit("flow", "pause")
        for turn in range(rounds):
            for item in range(batch_size):
                self.load_item(turn, item)
                self.hash_value(turn, item)
                self.descend(turn, item)
                self.store_item(item)
        self.emit("flow", "pause")

    def point_at(self, array: str, offset: int) -> int:
        self.emit("alu", "+", self.scratch["address"], self.scratch[array], offset)
        return self.scratch["address"]

    def load_item(self, turn: int, item: int) -> None:
        index, value, node = (self.scratch[name] for name in ("index", "value", "node"))
        self.emit("load", "load", index, self.point_at("indices_at", self.constant(item)))
        self.check("index", turn, item, "idx")
        self.emit("load", "load", value, self.point_at("values_at", self.constant(item)))
        self.check("value", turn, item, "val")
        self.emit("load", "load", node, self.point_at("nodes_at", index))
        self.check("node", turn, item, "node_val")

    def hash_value(self, turn: int, item: int) -> None:
        value, left, right = (self.scratch[name] for name in ("value", "left", "right"))
        self.emit("alu", "^", value, value, self.scratch["node"])
        for stage, (op1, constant, op2, op3, shift) in enumerate(HASH_STAGES):
            self.emit("alu", op1, left, value, self.constant(constant))
            self.emit("alu", op3, right, value, self.constant(shift))
            self.emit("alu", op2, value, left, right)
            self.check("value", turn, item, "hash_stage", stage)
        self.check("value", turn, item, "hashed_val")

    def descend(self, turn: int, item: int) -> None:
        index, value, flag = (self.scratch[name] for name in ("index", "value", "left"))
        self.emit("alu", "%", flag, value, self.constant(2))
        self.emit("flow", "select", flag, flag, self.constant(2), self.constant(1))
        self.emit("alu", "*", index, index, self.constant(2))
        self.emit("alu", "+", index, index, flag)
        self.check("index", turn, item, "next_idx")
        self.emit("alu", "<", flag, index, self.scratch["n_nodes"])
        self.emit("flow", "select", index, flag, index, self.constant(0))
        self.check("index", turn, item, "wrapped_idx")

    def store_item(self, item: int) -> None:
        for array, name in ("indices_at", "index"), ("values_at", "value"):
            address = self.point_at(array, self.constant(item))
            self.emit("store", "store", address, self.scratch[name])


def prepare(
    height: int = 10, rounds: int = 16, batch_size: int = 256, trace: bool = False
) -> tuple[Machine, list[int]]:
    """A machine that is ready to run, and the memory that it should end with."""
    random.seed(123)
    tree = Tree.generate(height)
    image = build_mem_image(tree, Input.generate(tree, batch_size, rounds))
    value_trace: dict[Any, int] = {}
    *_, expected = reference_kernel2(image.copy(), value_trace)

    builder = KernelBuilder()
    builder.build_kernel(batch_size, rounds)
    info = builder.debug_info()
    return Machine(image, builder.instrs, info, trace=trace, value_trace=value_trace), expected


class Tests(unittest.TestCase):
    def check_kernel(self, trace: bool) -> None:
        machine, expected = prepare(trace=trace)
        machine.run()
        machine.run()
        values_at = expected[HEADER.index("values_at")]
        self.assertEqual(machine.mem[values_at:], expected[values_at:])
        print("Cycles:", machine.cycle)

    def test_kernel_cycles(self) -> None:
        self.check_kernel(trace=False)

    def test_kernel_trace(self) -> None:
        self.check_kernel(trace=True)


if __name__ == "__main__":
    unittest.main()
