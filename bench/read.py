#!/usr/bin/env python3
"""Measures how fast the commands read a large register trace, and in how much memory.

Run `make`, then `python3 bench/read.py`. Each command's answer is checked before its time counts.
Peak memory is the kernel's figure for the process, which is never below this script's own.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

ROOT = Path(__file__).resolve().parent.parent
CUTRACER = ROOT / "bin/cutracer"
GENERATOR = ROOT / "build/release/bench/bench_register_trace"
RECORDS_PER_WARP = 19


@dataclass
class Work:
    name: str
    words: list[str]
    # From the command's JSON, the number that `expected` gives for a trace of so many warps.
    answer: Callable[[Any], int]
    expected: Callable[[int], int]


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float


WORK = [
    Work(
        "filter",
        ["query", "-f", "warp=1000", "--all-lines", "--format", "json"],
        len,
        lambda warps: RECORDS_PER_WARP,
    ),
    Work(
        "group-count",
        ["query", "-g", "sass", "--count", "--format", "json"],
        lambda counts: counts["EXIT ;"],
        lambda warps: warps,
    ),
    Work(
        "warp-summary",
        ["analyze", "warp-summary", "--format", "json"],
        lambda summary: summary["completed"]["count"],
        lambda warps: warps,
    ),
    Work(
        "validate",
        ["validate", "--json"],
        lambda report: report["record_count"],
        lambda warps: warps * RECORDS_PER_WARP,
    ),
]


def warps_in(megabytes: int) -> int:
    with subprocess.Popen([GENERATOR, str(megabytes)], stdout=subprocess.PIPE) as generator:
        assert generator.stdout
        metadata = json.loads(generator.stdout.readline())
    return int(metadata["grid"][0] * metadata["block"][0] // 32)


def measure(work: Work, source: Path | IO[bytes], cores: set[int], warps: int) -> Cost:
    start = time.perf_counter()
    with subprocess.Popen(
        [CUTRACER, *work.words, source if isinstance(source, Path) else "-"],
        stdin=None if isinstance(source, Path) else source,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    ) as process:
        assert process.stdout
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status != 0 or work.answer(json.loads(printed)) != work.expected(warps):
        raise SystemExit(f"{work.name} gave a wrong answer")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def measure_file(megabytes: int, repeats: int, folder: Path) -> None:
    trace = folder / "trace.ndjson"
    with trace.open("wb") as file:
        subprocess.run([GENERATOR, str(megabytes)], stdout=file, check=True)
        os.fsync(file.fileno())
    size = trace.stat().st_size / 1e6
    warps = warps_in(megabytes)
    all_cores = os.sched_getaffinity(0)

    print(f"A cached file of {size:.0f} MB, {warps * RECORDS_PER_WARP} records; best of {repeats}")
    print(f"{'':14}{'cores':>6}{'MB/s':>8}{'MB/CPU s':>10}{'peak MB':>9}")
    for work in WORK:
        for cores in ({min(all_cores)}, all_cores):
            costs = [measure(work, trace, cores, warps) for _ in range(repeats)]
            print(
                f"{work.name:14}{len(cores):6}"
                f"{size / min(cost.seconds for cost in costs):8.0f}"
                f"{size / min(cost.cpu_seconds for cost in costs):10.0f}"
                f"{max(cost.peak_megabytes for cost in costs):9.1f}",
                flush=True,
            )


def measure_stream(work: Work, megabytes: int) -> Cost:
    warps = warps_in(megabytes)
    with subprocess.Popen([GENERATOR, str(megabytes)], stdout=subprocess.PIPE) as generator:
        assert generator.stdout
        return measure(work, generator.stdout, os.sched_getaffinity(0), warps)


def measure_streams(megabytes: int) -> None:
    print("\nThrough a pipe, at that size and with ten times the records; the reader's CPU time")
    print(f"{'':14}{'1x s':>8}{'10x s':>8}{'ratio':>7}{'10x peak MB':>13}")
    for work in WORK:
        once, tenfold = measure_stream(work, megabytes), measure_stream(work, 10 * megabytes)
        print(
            f"{work.name:14}{once.cpu_seconds:8.2f}{tenfold.cpu_seconds:8.2f}"
            f"{tenfold.cpu_seconds / once.cpu_seconds:7.1f}{tenfold.peak_megabytes:13.1f}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=2000, help="about the trace's size")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-streams", action="store_true", help="leave out the piped runs")
    args = parser.parse_args()

    build = ["cmake", "--build", str(ROOT / "build/release"), "--target", GENERATOR.name]
    subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
    with tempfile.TemporaryDirectory() as folder:
        measure_file(args.megabytes, args.repeats, Path(folder))
    if not args.no_streams:
        measure_streams(args.megabytes)


if __name__ == "__main__":
    main()
