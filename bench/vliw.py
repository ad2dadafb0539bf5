"""Measures the VLIW simulator on the standard workload: height 10, 16 rounds, batch 256.

usage: python3 bench/vliw.py [--runs N] [--folder DIR]
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / "python"), str(ROOT / "examples/vliw")]

from perf_takehome import prepare  # noqa: E402

from cutracer.vliw import Machine, write_program_file  # noqa: E402


class Seconds(NamedTuple):
    wall: float
    cpu: float


def time_command(phase: str, *flags: str) -> Seconds:
    command = [str(ROOT / "bin/cutracer"), "vliw", "run", "program.json", "--time", *flags]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    [(wall, cpu)] = re.findall(rf"{phase}: (\S+) s \((\S+) s of CPU\)", output)
    return Seconds(float(wall), float(cpu))


def run_in_python(model: Machine, expected: list[int], trace: bool) -> Machine:
    machine = Machine(
        model.mem, model.program, model.debug_info, trace=trace, value_trace=model.value_trace
    )
    machine.run()
    machine.run()
    machine.close()
    if machine.mem != expected:
        sys.exit("the kernel gave the wrong result")
    return machine


def time_call(call: Callable[[], object]) -> Seconds:
    wall, cpu = time.perf_counter(), time.process_time()
    call()
    return Seconds(time.perf_counter() - wall, time.process_time() - cpu)


def measure(runs: int) -> None:
    model, expected = prepare()
    write_program_file("program.json", model)
    in_python = partial(run_in_python, model, expected)
    cycles = in_python(False).cycle
    megabytes = Path("program.json").stat().st_size / 1e6
    print(f"{len(model.program):,} bundles, {cycles:,} cycles, a file of {megabytes:.1f} MB")
    print(f"Medians of {runs} runs, with debug checks on\n")

    print(f"{'':40}{'wall ms':>9}{'CPU ms':>9}{'million cycles/s':>18}")
    cases: dict[str, Callable[[], Seconds]] = {
        "Command: loading the file": partial(time_command, "Loading"),
        "Command: running": partial(time_command, "Running"),
        "Command: running, writing the trace": partial(
            time_command, "Running", "--trace=trace.json"
        ),
        "Python: Machine() and run()": partial(time_call, partial(in_python, False)),
        "Python: the same, writing the trace": partial(time_call, partial(in_python, True)),
    }
    for name, case in cases.items():
        samples = [case() for _ in range(runs)]
        wall = statistics.median(sample.wall for sample in samples)
        cpu = statistics.median(sample.cpu for sample in samples)
        rate = "" if "loading" in name else f"{cycles / wall / 1e6:.1f}"
        print(f"{name:40}{wall * 1e3:9.1f}{cpu * 1e3:9.1f}{rate:>18}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Measures the VLIW simulator.")
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--folder", help="where the 32 MB trace is written")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        os.chdir(folder)
        measure(args.runs)


if __name__ == "__main__":
    main()
