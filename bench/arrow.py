#!/usr/bin/env python3
"""Measures reading a trace into Arrow against `cutracer query` on the same file.

Run `make`, then `build/venv/bin/python bench/arrow.py`. Arrow gets every column of every record.
The two queries are the one that also delivers them all, and the cheapest that sees each record.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CUTRACER = ROOT / "bin/cutracer"
GENERATOR = ROOT / "build/release/bench/bench_repeat_trace"
RECORDINGS = {
    "opcode_only": ROOT / "tests/data/recordings/add_kernel.cutrace",
    "reg_trace": ROOT / "tests/data/recordings/add.cutrace",
}

# The clocks start after the imports. The peak memory includes them.
READ_INTO_ARROW = """
import json, resource, sys, time
import cutracer, pyarrow
def peak(): return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
idle, wall, cpu = peak(), time.perf_counter(), time.process_time()
count = sum(len(batch) for batch in cutracer.read(sys.argv[1]).batches())
print(json.dumps([count, time.perf_counter() - wall, time.process_time() - cpu, peak() - idle]))
"""


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float = 0


def run_query(trace: Path, *words: str) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen([CUTRACER, "query", trace, *words], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit("the query failed")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime)


def run_arrow(trace: Path, records: int) -> Cost:
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    command = [sys.executable, "-c", READ_INTO_ARROW, str(trace)]
    count, *cost = json.loads(subprocess.check_output(command, env=environment, cwd=trace.parent))
    if count != records:
        raise SystemExit(f"Arrow got {count} records of {records}")
    return Cost(*cost)


def count_records(trace: Path) -> int:
    words = ["query", str(trace), "-f", "warp>=0", "-g", "type", "--count", "--format=json"]
    return int(sum(json.loads(subprocess.check_output([str(CUTRACER), *words])).values()))


def measure(trace: Path, repeats: int, clock: str) -> str:
    records = count_records(trace)
    rounds = [
        (
            run_arrow(trace, records),
            run_query(trace, "--all-lines", "--format=ndjson"),
            run_query(trace, "--group-by=sass", "--count"),
        )
        for _ in range(repeats)
    ]
    arrow, printing, counting = (
        records / 1e6 / min(getattr(costs[i], clock) for costs in rounds) for i in range(3)
    )
    return (
        f"{trace.stat().st_size / 1e6:8.0f}{arrow:8.2f}{printing:9.2f}{arrow / printing:7.2f}"
        f"{counting:9.2f}{arrow / counting:7.2f}{max(costs[0].megabytes for costs in rounds):10.0f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--wall", action="store_true", help="go by the clock, not by CPU time")
    args = parser.parse_args()

    build = ["cmake", "--build", str(ROOT / "build/release"), "--target", GENERATOR.name]
    subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
    unit = "second" if args.wall else "second of CPU time"
    print(f"Millions of records in a {unit}, and Arrow's speed over each query's")
    print(f"{'':22}{'file MB':>8}{'Arrow':>8}{'query -a':>16}{'query --count':>16}{'added MB':>10}")
    for mode, recording in RECORDINGS.items():
        for suffix in ("ndjson", "cutrace"):
            with tempfile.TemporaryDirectory() as folder:
                trace = Path(folder, f"trace.{suffix}")
                subprocess.run([GENERATOR, recording, mode, str(args.records), trace], check=True)
                row = measure(trace, args.repeats, "seconds" if args.wall else "cpu_seconds")
                print(f"{mode:13}{suffix:9}{row}", flush=True)


if __name__ == "__main__":
    main()
