"""The tree-hash workload: a batch of items walks down a binary tree, steered by a hash."""

import operator
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

WORD_MASK = 2**32 - 1
HEADER_WORDS = 7

# Each stage is a = (a op1 constant) op2 (a op3 shift), as (op1, constant, op2, op3, shift).
HASH_STAGES = [
    ("+", 0x7ED55D16, "+", "<<", 12),
    ("^", 0xC761C23C, "^", ">>", 19),
    ("+", 0x165667B1, "+", "<<", 5),
    ("+", 0xD3A2646C, "^", "<<", 9),
    ("+", 0xFD7046C5, "+", "<<", 3),
    ("^", 0xB55A4F09, "^", ">>", 16),
]
OPERATORS = {"+": operator.add, "^": operator.xor, "<<": operator.lshift, ">>": operator.rshift}


def cdiv(a: int, b: int) -> int:
    return (a + b - 1) // b


def draw_values(count: int) -> list[int]:
    return [random.randint(0, 2**30 - 1) for _ in range(count)]


@dataclass
class Tree:
    """A complete binary tree, stored breadth first."""

    height: int
    values: list[int]

    @staticmethod
    def generate(height: int) -> "Tree":
        return Tree(height, draw_values(2 ** (height + 1) - 1))


@dataclass
class Input:
    """Each item's place in the tree and its value."""

    indices: list[int]
    values: list[int]
    rounds: int

    @staticmethod
    def generate(forest: Tree, batch_size: int, rounds: int) -> "Input":
        return Input([0] * batch_size, draw_values(batch_size), rounds)


def hash_stages(a: int) -> list[int]:
    """The result of each stage."""
    results = []
    for op1, constant, op2, op3, shift in HASH_STAGES:
        left = OPERATORS[op1](a, constant) & WORD_MASK
        right = OPERATORS[op3](a, shift) & WORD_MASK
        a = OPERATORS[op2](left, right) & WORD_MASK
        results.append(a)
    return results


def myhash(a: int) -> int:
    return hash_stages(a)[-1]


def myhash_traced(a: int, trace: dict[Any, int], round: int, batch_i: int) -> int:
    results = hash_stages(a)
    for stage, result in enumerate(results):
        trace[round, batch_i, "hash_stage", stage] = result
    return results[-1]


def child_of(index: int, value: int) -> int:
    return 2 * index + 1 + value % 2


def reference_kernel(t: Tree, inp: Input) -> None:
    """Updates `inp` in place."""
    for _ in range(inp.rounds):
        for item, index in enumerate(inp.indices):
            inp.values[item] = myhash(inp.values[item] ^ t.values[index])
            child = child_of(index, inp.values[item])
            inp.indices[item] = child if child < len(t.values) else 0


def build_mem_image(t: Tree, inp: Input) -> list[int]:
    """The sizes and three pointers, then the nodes, the indices and the values."""
    indices_at = HEADER_WORDS + len(t.values)
    values_at = indices_at + len(inp.indices)
    sizes = [inp.rounds, len(t.values), len(inp.indices), t.height]
    return [*sizes, HEADER_WORDS, indices_at, values_at, *t.values, *inp.indices, *inp.values]


def reference_kernel2(mem: list[int], trace: dict[Any, int] | None = None) -> Iterator[list[int]]:
    """Works on a memory image, which it yields before any work and at the end.

    `trace` gets every intermediate value, for a kernel's `compare` slots.
    """
    trace = {} if trace is None else trace
    rounds, node_count, batch_size, _, nodes_at, indices_at, values_at = mem[:HEADER_WORDS]
    yield mem
    for turn in range(rounds):
        for item in range(batch_size):
            index = trace[turn, item, "idx"] = mem[indices_at + item]
            value = trace[turn, item, "val"] = mem[values_at + item]
            node = trace[turn, item, "node_val"] = mem[nodes_at + index]
            hashed = trace[turn, item, "hashed_val"] = myhash_traced(
                value ^ node, trace, turn, item
            )
            child = trace[turn, item, "next_idx"] = child_of(index, hashed)
            wrapped = trace[turn, item, "wrapped_idx"] = child if child < node_count else 0
            mem[indices_at + item], mem[values_at + item] = wrapped, hashed
    yield mem
