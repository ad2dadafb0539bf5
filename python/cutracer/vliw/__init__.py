"""A VLIW SIMD machine with a C core, and the tree-hash workload. See docs/reference/vliw.md."""

from .machine import (
    BASE_ADDR_TID,
    N_CORES,
    SCRATCH_SIZE,
    SLOT_LIMITS,
    VLEN,
    Core,
    CoreState,
    DebugInfo,
    Engine,
    Instruction,
    Machine,
)
from .program_file import write_program_file
from .workload import (
    HASH_STAGES,
    Input,
    Tree,
    build_mem_image,
    cdiv,
    myhash,
    myhash_traced,
    reference_kernel,
    reference_kernel2,
)

__all__ = [
    "BASE_ADDR_TID",
    "HASH_STAGES",
    "N_CORES",
    "SCRATCH_SIZE",
    "SLOT_LIMITS",
    "VLEN",
    "Core",
    "CoreState",
    "DebugInfo",
    "Engine",
    "Input",
    "Instruction",
    "Machine",
    "Tree",
    "build_mem_image",
    "cdiv",
    "myhash",
    "myhash_traced",
    "reference_kernel",
    "reference_kernel2",
    "write_program_file",
]
