"""Times data_race and compute-sanitizer's racecheck on a Triton matmul of 1024^3, on a GPU.

usage: python3 bench/data_race.py [data_race] [racecheck]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# A launch is over when its verdict is in: ours is a file that follows the kernel's end.
MATMUL = """
import glob, os, time, torch
from workloads import BF16, N, pointer_matmul, random

a, b, c = (random(N, N, dtype=BF16) for _ in range(3))
for launch in range(3):
    start = time.perf_counter()
    pointer_matmul[(N // 128, N // 128)](a, b, c, N, 64, num_warps=8, num_stages=3)
    torch.cuda.synchronize()
    while "CUTRACER_ANALYSIS" in os.environ and len(glob.glob("*_data_race.json")) <= launch:
        time.sleep(0.001)
    print(f"  launch {launch}: {time.perf_counter() - start:.3f} s", flush=True)
"""

TRACING = {
    "CUDA_INJECTION64_PATH": str(ROOT / "lib/cutracer.so"),
    "CUTRACER_ANALYSIS": "data_race",
    "CUTRACER_TRACE_FORMAT": "none",
}


def measure(name: str, prefix: list[str], settings: dict[str, str]) -> None:
    environment = os.environ | settings | {"N": "1024", "PYTHONPATH": str(ROOT / "tests/gpu")}
    print(name, flush=True)
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        command = [*prefix, sys.executable, "-c", MATMUL]
        subprocess.run(command, cwd=folder, env=environment, check=True)
        print(f"  whole process: {time.perf_counter() - start:.1f} s", flush=True)


TOOLS = {
    "data_race": ([], TRACING),
    "racecheck": (["compute-sanitizer", "--tool", "racecheck"], {}),
}

if __name__ == "__main__":
    for tool in sys.argv[1:] or TOOLS:
        measure(tool, *TOOLS[tool])
