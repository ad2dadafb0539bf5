"""Measures tracing on a GPU. usage: python3 bench/trace.py [FOLDER], by default in /dev/shm."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
KERNELS = ROOT / "build/bench-kernels"
REPEATS = int(os.environ.get("REPEATS", "3"))

# mode, format, and the elements that keep a run going for a second or more
RECORD_ROWS = [
    ("opcode_only", "ndjson", 1 << 25),
    ("reg_trace", "ndjson", 1 << 23),
    ("mem_value_trace", "ndjson", 1 << 25),
    ("reg_trace", "zstd", 1 << 23),
    ("reg_trace", "native", 1 << 25),
]


@dataclass
class Run:
    output: str
    records: int
    size: int
    last_write: float
    peak_bytes: int


def run(command: list[str], settings: dict[str, str], parent: str) -> Run:
    """Runs the command, traced if there are settings. Figures are of its last traced launch."""
    library = {"CUDA_INJECTION64_PATH": str(ROOT / "lib/cutracer.so")} if settings else {}
    with tempfile.TemporaryDirectory(dir=parent) as folder, tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(
            command, cwd=folder, env=os.environ | library | settings, stdout=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            sys.exit(f"{command} failed")
        output.seek(0)
        result = Run(output.read(), 0, 0, time.time(), usage.ru_maxrss * 1024)
        for manifest in Path(folder).glob("cutracer_manifest_*"):
            entries = map(json.loads, manifest.read_text().splitlines()[1:])
            last = max(entries, key=lambda entry: int(entry["launch_id"]))
            if last["incomplete"] or last["declined"]:
                sys.exit(f"{command} was not traced whole")
            result.records, result.size = last["records"], last["bytes"]
            result.last_write = manifest.stat().st_mtime
        return result


def measure_records(mode: str, trace_format: str, elements: int, folder: str) -> None:
    """From the launch call until the manifest says that the file is complete."""
    settings = {
        "CUTRACER_INSTRUMENT": mode,
        "CUTRACER_TRACE_FORMAT": trace_format,
        "KERNEL_FILTERS": "vector_add",
    }
    run([str(KERNELS), "vector_add", "256"], settings, folder)  # fills the listing cache
    runs = [
        run([str(KERNELS), "vector_add", str(elements)], settings, folder) for _ in range(REPEATS)
    ]
    seconds = statistics.median(each.last_write - float(each.output) for each in runs)
    records, size = runs[0].records, runs[0].size
    print(
        f"{mode} to {trace_format}: {records / seconds / 1e6:.1f} M records/s, "
        f"{size / seconds / 1e9:.2f} GB/s ({records:,} records of {size / records:.1f} bytes in "
        f"{seconds:.2f} s, peak memory {max(each.peak_bytes for each in runs) >> 20} MiB)"
    )


def measure_unselected_launch(folder: str) -> None:
    def microseconds(settings: dict[str, str]) -> float:
        command = [str(KERNELS), "empty_launches", "200000"]
        return statistics.median(
            float(run(command, settings, folder).output) for _ in range(REPEATS)
        )

    settings = {"CUTRACER_INSTRUMENT": "opcode_only", "KERNEL_FILTERS": "nothing"}
    traced = microseconds(settings | {"CUTRACER_CPU_CALLSTACK": "0"})
    print(f"a launch that no filter selects: {traced:.1f} us, untraced {microseconds({}):.1f} us")


def main() -> None:
    folder = sys.argv[1] if len(sys.argv) > 1 else "/dev/shm"
    source = ROOT / "bench/trace_kernels.cu"
    subprocess.run(["nvcc", "-arch=sm_90", str(source), "-o", str(KERNELS)], check=True)
    subprocess.run(["nvidia-smi", "--list-gpus"], check=True)
    for mode, trace_format, elements in RECORD_ROWS:
        measure_records(mode, trace_format, elements, folder)
    measure_unselected_launch(folder)


if __name__ == "__main__":
    main()
