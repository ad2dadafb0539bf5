"""Measures tracing on a GPU, and prints the tables of docs/reference/performance.md as Markdown."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parent
ROOT = BENCH.parent
KERNELS = str(ROOT / "build/bench-kernels")
MANY_KERNELS = str(ROOT / "build/bench-many-kernels")
WRITE_FILE = str(ROOT / "build/bench-write-file")
WORKLOADS = [sys.executable, str(BENCH / "trace_workloads.py")]

# The mode, the format, and the elements that keep a run going for a second or more.
VECTOR_ROWS = [
    ("opcode_only", "ndjson", 1 << 25),
    ("reg_trace", "ndjson", 11 << 20),
    ("mem_value_trace", "ndjson", 1 << 25),
    ("reg_trace", "zstd", 1 << 22),
    ("reg_trace", "native", 1 << 26),
]
PEERS = {
    "ncu": ["--metrics", "smsp__inst_executed.sum", "--kernel-name", "vector_add"],
    "compute-sanitizer": ["--tool", "memcheck"],
}

Settings = dict[str, str]


@dataclass
class Run:
    printed: Any
    launches: list[Any]  # from the manifest
    last_write: float
    peak_bytes: int
    disk_bytes: int
    wall_seconds: float


@dataclass
class Row:
    measure: str
    result: str
    untraced: str = ""
    notes: str = ""


def run_once(command: list[str], settings: Settings, parent: str) -> Run:
    """Runs the command in a folder of its own, traced if there are settings."""
    library = {"CUDA_INJECTION64_PATH": str(ROOT / "lib/cutracer.so")} if settings else {}
    with tempfile.TemporaryDirectory(dir=parent) as folder, tempfile.TemporaryFile("w+") as output:
        environment = os.environ | library | settings
        start = time.monotonic()
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - start
        output.seek(0)
        if status != 0:
            sys.exit(f"{' '.join(command)} failed\n{output.read()}")
        printed = next(json.loads(line) for line in output if line.startswith("{"))
        sizes = {file.stat().st_ino: file.stat().st_size for file in Path(folder).iterdir()}
        run = Run(printed, [], 0, usage.ru_maxrss * 1024, sum(sizes.values()), seconds)
        for manifest in Path(folder).glob("cutracer_manifest_*"):
            run.launches = [
                entry
                for entry in map(json.loads, manifest.read_text().splitlines())
                if entry["type"] == "launch"
            ]
            run.last_write = manifest.stat().st_mtime
        if any(launch["incomplete"] or launch["declined"] for launch in run.launches):
            sys.exit(f"{' '.join(command)} was not traced whole")
        return run


@dataclass
class Bench:
    folder: str
    repeats: int

    def runs(self, command: list[str], settings: Settings) -> list[Run]:
        return [run_once(command, settings, self.folder) for _ in range(self.repeats)]

    def seconds(self, command: list[str], settings: Settings) -> float:
        return median(run.printed["seconds"] for run in self.runs(command, settings))

    def library_runs(self, workload: str, settings: Settings) -> tuple[Run, Run]:
        """Untraced and traced, once each: PyTorch is slow to start, and times many launches."""
        with tempfile.TemporaryDirectory() as cache:
            command, cold = [*WORKLOADS, workload], settings | {"XDG_CACHE_HOME": cache}
            return run_once(command, {}, self.folder), run_once(command, cold, self.folder)


def median(values: Iterator[float]) -> float:
    return statistics.median(values)


def tracing(mode: str, trace_format: str, kernels: str) -> Settings:
    return {
        "CUTRACER_INSTRUMENT": mode,
        "CUTRACER_TRACE_FORMAT": trace_format,
        "KERNEL_FILTERS": kernels,
    }


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.{2 if seconds < 0.01 else 0}f} ms"


def megabytes(count: int) -> str:
    return f"{count / 1e6:.0f} MB"


def ceilings(bench: Bench) -> Iterator[Row]:
    size = 1 << 28
    seconds = bench.seconds([KERNELS, "copy_to_host", str(size)], {})
    yield Row("Ceiling: the link, device to host", f"{size / seconds / 1e9:.1f} GB/s")
    speed = median(run.printed["append"] for run in bench.runs([WRITE_FILE], {}))
    yield Row("Ceiling: one file, appended to", f"{speed:.2f} GB/s")


def records(bench: Bench) -> Iterator[Row]:
    """From the launch call until the manifest says that the file is complete."""
    warm_up = tracing("opcode_only", "native", "vector_add")
    run_once([KERNELS, "vector_add", "256"], warm_up, bench.folder)  # fills the listing cache
    untraced = {
        elements: bench.seconds([KERNELS, "vector_add", str(elements)], {})
        for elements in {elements for _, _, elements in VECTOR_ROWS}
    }
    record_bytes = {}
    for mode, trace_format, elements in VECTOR_ROWS:
        command = [KERNELS, "vector_add", str(elements)]
        runs = bench.runs(command, tracing(mode, trace_format, "vector_add"))
        seconds = median(run.last_write - run.printed["start"] for run in runs)
        launch = max(runs[0].launches, key=lambda launch: int(launch["launch_id"]))
        count, size = launch["records"], launch["bytes"]
        record_bytes[trace_format] = size / count
        yield Row(
            f"`{mode}` to {trace_format}, vector add",
            f"{count / seconds / 1e6:.2f} M records/s",
            milliseconds(untraced[elements]),
            f"{count / 1e6:.1f} M records of {size / count:.0f} bytes in {seconds:.2f} s, "
            f"{size / seconds / 1e9:.2f} GB/s; "
            f"{megabytes(max(run.peak_bytes for run in runs))} of memory",
        )
    ratio = record_bytes["native"] / record_bytes["zstd"]
    yield Row("Size of native over zstd, `reg_trace`", f"{ratio:.2f}", "", "The inputs are random")


def gemms(bench: Bench) -> Iterator[Row]:
    plain, traced = bench.library_runs("gemms", tracing("opcode_only", "native", "nvjet,gemm"))
    for name, item in traced.printed.items():
        launches = item["launches"]
        yield Row(
            f"`opcode_only` to native, {name}",
            f"{item['records'] / item['seconds'] / 1e6:,.0f} M records/s",
            milliseconds(plain.printed[name]["seconds"] / launches),
            f"A launch: {item['records'] / launches / 1e6:,.0f} M records, "
            f"{item['bytes'] / launches / 1e6:.1f} MB, {milliseconds(item['seconds'] / launches)}; "
            f"{megabytes(traced.peak_bytes - plain.peak_bytes)} more memory",
        )


def histograms(bench: Bench) -> Iterator[Row]:
    settings = tracing("opcode_only", "none", "nvjet,gemm,clocked")
    settings["CUTRACER_ANALYSIS"] = "proton_instr_histogram"
    plain, traced = bench.library_runs("histograms", settings)
    for name, item in traced.printed.items():
        yield Row(
            f"Histogram of a 2048³ bf16 GEMM, first launch: {name}",
            milliseconds(item["seconds"]),
            milliseconds(plain.printed[name]["seconds"]),
        )


def launches(bench: Bench) -> Iterator[Row]:
    count = 100_000
    command = [KERNELS, "empty_launches", str(count)]
    settings = tracing("opcode_only", "ndjson", "nothing") | {"CUTRACER_CPU_CALLSTACK": "0"}
    plain = bench.seconds(command, {}) / count * 1e6
    measures = {
        "A launch that no filter selects, call stacks off": settings,
        "A launch under `instr_profile`": {"CUTRACER_ANALYSIS": "instr_profile"},
    }
    for measure, settings in measures.items():
        traced = bench.seconds(command, settings) / count * 1e6
        yield Row(measure, f"{traced - plain:.1f} µs more", f"{plain:.1f} µs")


def waits(bench: Bench) -> Iterator[Row]:
    count = 50_000
    command = [KERNELS, "waited_launches", str(count)]
    plain = bench.seconds(command, {}) / count * 1e6
    measures = {
        "`opcode_only` to ndjson": tracing("opcode_only", "ndjson", ""),
        "`data_race`": {"CUTRACER_ANALYSIS": "data_race"},
        "`instr_profile`": {"CUTRACER_ANALYSIS": "instr_profile"},
    }
    for name, settings in measures.items():
        traced = bench.seconds(command, settings) / count * 1e6
        yield Row(
            f"A traced launch and a wait for it, {name}",
            f"{traced - plain:.1f} µs more",
            f"{plain:.1f} µs",
            f"{count:,} launches of one warp",
        )


def first_launches(bench: Bench) -> Iterator[Row]:
    plain, traced = bench.library_runs("first_launches", tracing("opcode_only", "native", ""))
    before = {name: item["seconds"] for name, item in plain.printed.items()}
    added = {name: item["seconds"] - before[name] for name, item in traced.printed.items()}
    yield Row(
        "The first traced launch of a process",
        f"{milliseconds(added.pop('start-up'))} more",
        milliseconds(before.pop("start-up")),
        "Pins the channel, and starts the journal",
    )
    slowest = max(added, key=added.__getitem__)
    yield Row(
        "First traced launch of a median library kernel",
        f"{milliseconds(statistics.median(added.values()))} more",
        milliseconds(statistics.median(before.values())),
        f"Of {len(added)} PyTorch operations; at worst {milliseconds(added[slowest])} ({slowest})",
    )
    settings = tracing("opcode_only", "native", "nothing")
    unselected = run_once([*WORKLOADS, "first_launches"], settings, bench.folder)
    yield Row(
        "First convolution, with a filter that selects nothing",
        milliseconds(unselected.printed["convolution"]["seconds"]),
        milliseconds(before["convolution"]),
    )


def footprint(bench: Bench) -> Iterator[Row]:
    """Whole processes, with no listings cached."""
    programs = {
        "small PyTorch kernels": [*WORKLOADS, "small_kernels"],
        "tiny kernels of one module": [MANY_KERNELS],
    }
    for name, command in programs.items():
        plain = run_once(command, {}, bench.folder)
        with tempfile.TemporaryDirectory() as cache:
            settings = tracing("opcode_only", "ndjson", "") | {"XDG_CACHE_HOME": cache}
            traced = run_once(command, settings, bench.folder)
        count = len({launch["mangled_name"] for launch in traced.launches})
        yield Row(
            f"`opcode_only` to ndjson, {count:,} {name}",
            f"{traced.wall_seconds:.1f} s",
            f"{plain.wall_seconds:.1f} s",
            f"{megabytes(traced.disk_bytes)} of files; "
            f"{megabytes(traced.peak_bytes - plain.peak_bytes)} more memory",
        )


def peers(bench: Bench) -> Iterator[Row]:
    command = [KERNELS, "vector_add", str(1 << 25)]
    plain = milliseconds(bench.seconds(command, {}))
    ours = bench.seconds(command, {"CUTRACER_ANALYSIS": "instr_profile"})
    yield Row("Vector add of 2²⁵ under `instr_profile`", milliseconds(ours), plain)
    for peer, options in PEERS.items():
        found = shutil.which(peer)
        result = milliseconds(bench.seconds([found, *options, *command], {})) if found else "absent"
        yield Row(f"The same under `{peer} {' '.join(options[:2])}`", result, plain)


GROUPS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    group.__name__: group
    for group in (
        ceilings,
        records,
        gemms,
        histograms,
        launches,
        waits,
        first_launches,
        footprint,
        peers,
    )
}


def build(command: list[str], source: Path, program: str) -> None:
    if not os.path.exists(program) or os.path.getmtime(program) < source.stat().st_mtime:
        subprocess.run([*command, "-O2", str(source), "-o", program], check=True)


def describe_machine(folder: str) -> str:
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader", "--id=0"]
    gpu, driver = subprocess.check_output(query, text=True).strip().split(", ")
    return f"{gpu}, driver {driver}, {len(os.sched_getaffinity(0))} cores, writing to `{folder}`."


def main() -> None:
    names = [*GROUPS, "profile"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=names, default=names)
    parser.add_argument("--repeats", type=int, default=3, help="runs to take the median of")
    parser.add_argument("--folder", default="/dev/shm", help="where traces go; needs 6 GB")
    options = parser.parse_args()

    (ROOT / "build").mkdir(exist_ok=True)
    build(["nvcc", "-arch=sm_90"], BENCH / "trace_kernels.cu", KERNELS)
    build(["nvcc", "-arch=sm_90"], BENCH / "many_kernels.cu", MANY_KERNELS)
    build(["cc"], BENCH / "write_file.c", WRITE_FILE)
    bench = Bench(options.folder, options.repeats)
    print(describe_machine(options.folder))
    print("\n| Measure | Result | Untraced | Notes |\n|---|---|---|---|")
    for name, group in GROUPS.items():
        for row in group(bench) if name in options.rows else ():
            print(f"| {row.measure} | {row.result} | {row.untraced} | {row.notes} |", flush=True)
    if "profile" in options.rows:
        print(flush=True)
        subprocess.run([sys.executable, str(BENCH / "profile_overhead.py")], check=True)


if __name__ == "__main__":
    main()
