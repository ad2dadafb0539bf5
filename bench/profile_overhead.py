"""Measures what `instr_profile` costs, with every kernel selected. Prints a Markdown table."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parent
WORK = [sys.executable, str(BENCH / "profile_workloads.py")]


def times_of(command: list[str]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    if "cutracer: WARNING" in result.stderr:
        sys.exit(result.stderr)
    return json.loads(result.stdout)


def main() -> None:
    tracer = [str(BENCH.parent / "bin/cutracer"), "trace", "-a", "instr_profile", "--"]
    plain, profiled = times_of(WORK), times_of(tracer + WORK)
    ratios = {name: profiled["kernels"][name] / time for name, time in plain["kernels"].items()}

    print("| Work | Untraced | With `instr_profile` |\n|---|---|---|")
    for name, ratio in ratios.items():
        print(f"| {name} | {plain['kernels'][name]:.0f} µs | {ratio:.2f}x |")
    print(f"| Geometric mean | | {statistics.geometric_mean(ratios.values()):.2f}x |")
    step = f"{plain['step'] / 1e3:.1f} ms | {profiled['step'] / plain['step']:.2f}x"
    print(f"| Training step of a 4-layer transformer, wall time | {step} |")


if __name__ == "__main__":
    main()
