"""Measures the peak memory of data_race as a kernel passes over the same rows more often, on a GPU.

usage: python3 bench/data_race_memory.py [PASSES...]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from data_race import TRACING

# The sum across warps goes through shared memory and barriers on every pass.
PROGRAM = """
import sys, torch, triton, triton.language as tl

@triton.jit
def centre(rows, passes, WIDTH: tl.constexpr):
    row = rows + tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    for _ in range(passes):
        values = tl.load(row)
        tl.store(row, values - tl.sum(values) / WIDTH)

centre[(256,)](torch.rand(256, 1024).cuda(), int(sys.argv[1]), 1024)
torch.cuda.synchronize()
"""


def measure(passes: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "centre.py"
        program.write_text(PROGRAM)
        start = time.perf_counter()
        command = [sys.executable, str(program), passes]
        with subprocess.Popen(command, cwd=folder, env=os.environ | TRACING) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            sys.exit(f"the program failed with {passes} passes")
        seconds = time.perf_counter() - start
        (verdict,) = Path(folder).glob("*_data_race.json")
        findings = len(json.loads(verdict.read_text())["findings"])
    print(f"{passes} passes: {usage.ru_maxrss // 1024} MiB, {seconds:.1f} s, {findings} findings")


if __name__ == "__main__":
    for count in sys.argv[1:] or ["16", "256", "1024", "4096"]:
        measure(count)
