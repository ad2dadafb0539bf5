"""Runs `cutracer rewrite`, and reads the result with nvdisasm."""

import json
import re

from nvidia_tools import disassembly

MODES = ["opcode_only", "reg_trace", "mem_addr_trace", "mem_value_trace", "tma_trace"]
ALL_MODES = ",".join(MODES)
OTHER_MODES = [
    "instr_profile",
    "timeline",
    "gpu_time",
    "random_delay",
    "race_trace",
    "torture",
    "operand_trace,nan_trace",
    "nan_trace,nan_store_trace",
    "bounds_trace",
    "check",
]


def rewrite(cli, cubin, modes="opcode_only", *options):
    return json.loads(cli("rewrite", cubin, "-i", modes, "--json", *options))["kernels"]


def listing(nvdisasm, cubin):
    """The instructions of each function, as text."""
    text = disassembly(nvdisasm, cubin)
    assert not re.search(r"INVALID|\?\?\?", text)
    sections = re.split(r"^\t\.section\t\.text\.([^,]+),", text, flags=re.MULTILINE)
    return {
        name: [" ".join(line.split()) for line in re.findall(r"/\*[0-9a-f]{4,}\*/(.*?);", body)]
        for name, body in zip(sections[1::2], sections[2::2], strict=True)
    }


def assert_accepted(cli, nvdisasm, cubins, disassembled=1, shares_modes=False):
    """In every mode. nvdisasm is slow, so it reads only the first few, with all modes at once.

    With `shares_modes`, for a slow build, each cubin gets all modes at once and a quarter of the
    rest, so that any four cubins get them all.
    """
    stride = 4 if shares_modes else 1
    for number, cubin in enumerate(cubins):
        for modes in [*[*MODES, *OTHER_MODES][number % stride :: stride], ALL_MODES]:
            kernels = rewrite(cli, cubin, modes, "-o", "twin.cubin")
            assert [each for each in kernels if each["reason"]] == []
        if number < disassembled:
            functions = listing(nvdisasm, cli.folder / "twin.cubin")
            assert kernels
            for kernel in kernels:
                assert "MEMBAR.ALL.SYS" in functions[kernel["name"]]


def assert_in_order(wanted, lines):
    rest = iter(lines)
    for line in wanted:
        assert line in rest
