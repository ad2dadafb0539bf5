"""Builds the CUDA test programs. Run this file to build them all ahead of time."""

import fcntl
import hashlib
import re
import subprocess
import sys
from pathlib import Path

SOURCES = Path(__file__).resolve().parent / "programs"
BUILT = SOURCES.parents[2] / "build/gpu-programs"
EXAMPLES = SOURCES.parents[2] / "examples"
RACES = EXAMPLES / "races"
HOPPER = ["-gencode", "arch=compute_90a,code=sm_90a"]

# name: (source, flags)
PROGRAMS = {
    "stopwatch": ("stopwatch.cu", HOPPER),
    "race_shared_memory": (RACES / "shared_memory.cu", [*HOPPER, "-lineinfo"]),
    "race_with_host_lines": (RACES / "shared_memory.cu", [*HOPPER, "-lineinfo", "-g"]),
    "race_tma_pipeline": (RACES / "tma_pipeline.cu", [*HOPPER, "-lineinfo"]),
    "race_cluster": (RACES / "cluster.cu", [*HOPPER, "-lineinfo"]),
    "reference": ("reference.cu", ["-arch=sm_90", "-lineinfo"]),
    "control": ("control.cu", HOPPER),
    "control_debug": ("control.cu", [*HOPPER, "-G"]),
    "launches": ("launches.cu", HOPPER),
    "launches_per_thread": ("launches.cu", [*HOPPER, "--default-stream", "per-thread"]),
    "launches_ptx": ("launches.cu", ["-gencode", "arch=compute_90,code=compute_90"]),
    "graphs": ("graphs.cu", [*HOPPER, "-lineinfo"]),
    "twins": ("twins.cu", HOPPER),
    "nested": ("nested.cu", [*HOPPER, "-rdc=true"]),
    "accesses": ("accesses.cu", HOPPER),
    "separate": ("separate.cu", [*HOPPER, "-rdc=true"]),
    "races": ("races.cu", [*HOPPER, "-lineinfo"]),
    "patterns": ("patterns.cu", [*HOPPER, "-lineinfo"]),
    "pipelines": ("pipelines.cu", [*HOPPER, "-lineinfo"]),
    "nans": ("nans.cu", [*HOPPER, "-lineinfo"]),
    "long_kernel": ("long_kernel.cu", HOPPER),
    "timing": ("timing.cu", [*HOPPER, "-lineinfo"]),
    "waits": ("waits.cu", [*HOPPER, "-lineinfo"]),
    "outside": ("outside.cu", [*HOPPER, "-lineinfo"]),
    "faults": ("faults.cu", [*HOPPER, "-lineinfo"]),
    "endings": ("endings.cu", [*HOPPER, "-lineinfo"]),
    "beyond_sample": ("beyond_sample.cu", [*HOPPER, "-lineinfo", "-g"]),
    "later": ("later.cu", [*HOPPER, "-lineinfo", "-g"]),
    "one_step": (EXAMPLES / "regions/one_step.cu", HOPPER),
    "bad_index": (EXAMPLES / "faults/bad_index.cu", [*HOPPER, "-lineinfo"]),
}
HANGS = {path.stem: path for path in sorted(EXAMPLES.glob("hangs/*.cu"))}
PROGRAMS |= {name: (path, [*HOPPER, "-lineinfo"]) for name, path in HANGS.items()}


def with_headers(source):
    """The file, and those of ours that it includes."""
    names = re.findall(r'^#include "(.*)"', source.read_text(), re.MULTILINE)
    return [source, *(each for name in names for each in with_headers(source.parent / name))]


def build(name, nvcc):
    source, flags = PROGRAMS[name]
    inputs = with_headers(SOURCES / source)
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, inputs)) + repr(flags).encode())
    program = BUILT / f"{name}-{digest.hexdigest()[:8]}"
    BUILT.mkdir(parents=True, exist_ok=True)
    with open(BUILT / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            for stale in BUILT.glob(f"{name}-*"):
                stale.unlink()
            stubs = Path(nvcc).resolve().parent.parent / "lib64/stubs"
            command = [nvcc, "-std=c++20", *flags, inputs[0], "-o", program, f"-L{stubs}", "-lcuda"]
            subprocess.run(command, check=True)
    return program


if __name__ == "__main__":
    for name in sys.argv[1:] or PROGRAMS:
        build(name, "/usr/local/cuda/bin/nvcc")
