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
TRACER = [str(BENCH.parent / "bin/cutracer"), "trace", "-a", "instr_profile", "--"]

# The host bounds the training step, and its pace can differ twofold between two processes.
ROUNDS = 5


def times_of(command: list[str]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    if "cutracer: WARNING" in result.stderr:
        sys.exit(result.stderr)
    return json.loads(result.stdout)


def plain_and_profiled(part: str) -> tuple[Any, Any]:
    return times_of([*WORK, part]), times_of([*TRACER, *WORK, part])


def main() -> None:
    plain, profiled = plain_and_profiled("kernels")
    ratios = {name: profiled[name] / time for name, time in plain.items()}
    print("| Work | Untraced | With `instr_profile` |\n|---|---|---|")
    for name, ratio in ratios.items():
        print(f"| {name} | {plain[name]:.0f} µs | {ratio:.2f}x |")
    print(f"| Geometric mean | | {statistics.geometric_mean(ratios.values()):.2f}x |", flush=True)

    rounds = [plain_and_profiled("step") for _ in range(ROUNDS)]
    before = sorted(time / 1e3 for time, _ in rounds)
    after = sorted(time / 1e3 for _, time in rounds)
    ratio = statistics.median(after) / statistics.median(before)
    print(
        f"| Training step of a 4-layer transformer, wall time in {ROUNDS} processes each "
        f"| {before[0]:.1f} to {before[-1]:.1f} ms "
        f"| {after[0]:.1f} to {after[-1]:.1f} ms; {ratio:.2f}x between the medians |"
    )


if __name__ == "__main__":
    main()
