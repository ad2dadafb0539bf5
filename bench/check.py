"""Measures `cutracer check` and compute-sanitizer's memcheck on a training job, as Markdown.

The jobs take their first steps side by side, each with empty caches. Then each is timed alone.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parent
CHECK = [str(BENCH.parent / "bin/cutracer"), "check", "-o", "out"]
TOOLS = {
    "Untraced": [],
    "`cutracer check`": [*CHECK, "--"],
    "`cutracer check --only memory`": [*CHECK, "--only", "memory", "--"],
    "`compute-sanitizer --tool memcheck`": ["compute-sanitizer", "--tool", "memcheck"],
}
UNTRACED, ALL_CHECKS = list(TOOLS)[:2]
FIRST_STEPS, TIMED_STEPS = 5, 21


class Job:
    def __init__(self, tool: str, way: str, parent: str) -> None:
        self.tool, self.way = tool, way
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        caches = ("XDG_CACHE_HOME", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")
        self.process = subprocess.Popen(
            [*TOOLS[tool], sys.executable, BENCH / "check_job.py", way],
            cwd=self.folder,
            env=os.environ | {name: str(self.folder / name) for name in caches},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.ask(FIRST_STEPS)

    def ask(self, steps: int) -> None:
        print(steps, file=self.process.stdin, flush=True)

    def answer(self) -> Any:
        for line in self.process.stdout or ():
            if line.startswith("{"):
                return json.loads(line)
        sys.exit(f"the {self.way} job ended early: {self.tool}")

    def take(self, steps: int) -> Any:
        self.ask(steps)
        return self.answer()

    def footprint(self, steps: Any) -> str:
        files = sum(path.stat().st_size for path in self.folder.glob("out/*"))
        return f"{steps['memory'] / 1e6:,.0f} MB | {files / 1e6:.1f} MB"


def print_steps(jobs: list[Job]) -> None:
    first = {job: job.answer() for job in jobs}
    print(f"| Job | Tool | Warm step | First {FIRST_STEPS} steps | Last loss | Memory | Files |")
    print("|---|---|---|---|---|---|---|")
    for job in jobs:
        steps = job.take(TIMED_STEPS)
        seconds = statistics.median(steps["seconds"])
        if job.tool == UNTRACED:
            plain = seconds
        print(
            f"| {job.way} | {job.tool} | {seconds * 1e3:.1f} ms, {seconds / plain:.2f}x"
            f" | {sum(first[job]['seconds']):.1f} s | {first[job]['losses'][-1]:.4f}"
            f" | {job.footprint(steps)} |",
            flush=True,
        )


def print_growth(jobs: list[Job], count: int) -> None:
    print(f"\n| Job | Warm step, over {count:,} more | Memory | Files |\n|---|---|---|---|")
    for job in jobs:
        steps = job.take(count)
        seconds = statistics.median(steps["seconds"])
        print(f"| {job.way} | {seconds * 1e3:.1f} ms | {job.footprint(steps)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1000, help="of the long run under check")
    options = parser.parse_args()

    tools = [tool for tool, start in TOOLS.items() if not start or shutil.which(start[0])]
    with tempfile.TemporaryDirectory() as parent:
        jobs = [Job(tool, "eager", parent) for tool in tools]
        jobs += [Job(tool, "compiled", parent) for tool in (UNTRACED, ALL_CHECKS)]
        print_steps(jobs)
        print_growth([job for job in jobs if job.tool == ALL_CHECKS], options.steps)
        for job in jobs:
            job.process.communicate()
        for job in jobs:
            if job.process.returncode:
                sys.exit(f"the {job.way} job ended with {job.process.returncode}: {job.tool}")


if __name__ == "__main__":
    main()
