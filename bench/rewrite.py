#!/usr/bin/env python3
"""Rewrites the kernels of the toolkit's libraries, and reports acceptance and speed.

Run `make corpus`. Speed is instructions for each CPU second of `cutracer rewrite`: starting,
reading, rewriting, verifying and writing. The status is 1 if a mode accepts less than 99.9% of
Hopper's kernels or 99% of another architecture's, the verifier refuses one, or a cubin cannot be
read before or after.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import corpus

ROOT = Path(__file__).resolve().parent.parent
MODES = [
    "opcode_only",
    "reg_trace",
    "mem_addr_trace",
    "mem_value_trace",
    "tma_trace",
    "instr_profile",
    "random_delay",
    "gpu_time",
    "timeline",
    "race_trace",
    "operand_trace",
    "nan_trace,nan_store_trace",
    "bounds_trace",
    "check",
]
LEAST_ACCEPTED = {
    75: 0.99,
    80: 0.99,
    86: 0.99,
    89: 0.99,
    90: 0.999,
    100: 0.99,
    103: 0.99,
    120: 0.99,
}


@dataclass
class Outcome:
    kernels: list[dict[str, Any]] = field(default_factory=list)
    cpu_seconds: float = 0
    error: str = ""


def rewrite(mode: str, nvdisasm: Path | None, cubin: Path) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "twin.cubin"
        words = map(str, [ROOT / "bin/cutracer", "rewrite", cubin, "-i", mode, "-o", output])
        with subprocess.Popen([*words, "--json"], stdout=subprocess.PIPE) as process:
            assert process.stdout
            report = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            return Outcome(error=f"{cubin}: cutracer rewrite failed")

        outcome = Outcome(json.loads(report)["kernels"], usage.ru_utime + usage.ru_stime)
        if nvdisasm and subprocess.call([nvdisasm, "-c", output], stdout=subprocess.DEVNULL) != 0:
            outcome.error = f"{cubin}: nvdisasm cannot read the output"
        return outcome


def report(sm: int, mode: str, outcomes: list[Outcome]) -> bool:
    """Returns whether the mode did well enough."""
    kernels = [kernel for outcome in outcomes for kernel in outcome.kernels]
    accepted = [kernel for kernel in kernels if kernel["status"] == "rewritten"]
    instructions = sum(kernel["instructions"] for kernel in accepted)
    seconds = sum(outcome.cpu_seconds for outcome in outcomes)
    share = len(accepted) / len(kernels) if kernels else 0
    print(
        f"sm_{sm} {mode}: {len(accepted)} of {len(kernels)} kernels ({share:.3%}), "
        f"{instructions} instructions, {instructions / (seconds or 1):,.0f} a second",
        flush=True,
    )

    reasons = Counter(re.sub(r"0x\w+: ", "", each["reason"]) for each in kernels if each["reason"])
    for reason, count in reasons.most_common():
        print(f"{count:8}  {reason}")
    errors = [outcome.error for outcome in outcomes if outcome.error]
    for error in errors:
        print(f"   error  {error}")
    is_verified = not any("failed verification" in reason for reason in reasons)
    return share >= LEAST_ACCEPTED[sm] and is_verified and not errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sm", type=int, action="append", choices=LEAST_ACCEPTED, help="repeatable (default: all)"
    )
    parser.add_argument("--sample", type=int, metavar="N", help="only N cubins")
    parser.add_argument("--mode", action="append", help="repeatable (default: each mode alone)")
    parser.add_argument("--disassemble", action="store_true", help="nvdisasm reads every output")
    options = parser.parse_args()

    nvdisasm = None
    if options.disassemble:
        found = [
            *ROOT.glob("build/cuda/bin/nvdisasm"),
            *Path(sys.prefix).rglob("cu13/bin/nvdisasm"),
        ]
        nvdisasm = found[0] if found else Path("nvdisasm")

    results = []
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for sm in options.sm or LEAST_ACCEPTED:
            cubins = corpus.cubins(options.sample, sm=sm)
            if not cubins:
                sys.exit("No libraries found; set CUDA_HOME to a toolkit that has them.")
            for mode in options.mode or MODES:
                outcomes = pool.map(partial(rewrite, mode, nvdisasm), cubins)
                results.append(report(sm, mode, list(outcomes)))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
