"""Measures what a timeline costs on a GPU, and how true it is.

usage: python3 bench/timeline.py [cost] [agreement]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MATMUL = ROOT / "bench/timeline_matmul.py"
PROTON = ROOT / "tests/proton_tests/vector-add-instrumented.py"
SCOPES = {"load_ops": "region 0", "store_ops": "region 1"}

# Of 1024. Those that start last have no others' work left to hide behind.
CHOSEN_CTAS = ["0", "0-3", "0-7", "0-15", "0-31", "512-515", "1023"]


def start(script: Path, folder: Path, **settings: str) -> "subprocess.Popen[str]":
    """Traced if there are settings."""
    tracing = {
        "CUDA_INJECTION64_PATH": str(ROOT / "lib/cutracer.so"),
        "CUTRACER_ANALYSIS": "timeline",
    }
    folder.mkdir()
    environment = os.environ | (tracing | settings if settings else {})
    command = [sys.executable, str(script)]
    return subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True)


def output_of(process: "subprocess.Popen[str]") -> list[str]:
    output, _ = process.communicate()
    if process.returncode != 0:
        sys.exit(f"{process.args!r} failed")
    return output.split()


def drawn_slices(folder: Path) -> list[dict[str, str]]:
    """Of the folder's last launch: each one's name, length and arguments."""
    command = [str(ROOT / "bin/cutracer"), "timeline", str(folder), "-o", str(folder / "t.json")]
    subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
    events = json.loads((folder / "t.json").read_text())
    return [event | event.get("args", {}) for event in events if event["ph"] == "X"]


def measure_cost(parent: Path) -> None:
    plain = start(MATMUL, parent / "plain")
    traced = {
        ctas: start(MATMUL, parent / ctas, KERNEL_FILTERS="tma_matmul", CUTRACER_CTAS=ctas)
        for ctas in CHOSEN_CTAS
    }
    untraced, result = output_of(plain)
    outputs = {ctas: output_of(process) for ctas, process in traced.items()}
    print(f"TMA matmul of 4096^3, untraced: {float(untraced):.0f} us")
    for ctas, (microseconds, traced_result) in outputs.items():
        if traced_result != result:
            sys.exit(f"tracing CTAs {ctas} changed the result")
        warps = [each for each in drawn_slices(parent / ctas) if each["cat"] == "kernel"]
        print(
            f"  CTAs {ctas}: {float(microseconds) / float(untraced):.2f}x; a traced warp takes "
            f"{statistics.median(float(warp['dur']) for warp in warps):.0f} us"
        )


def proton_cycles(folder: Path) -> dict[str, float]:
    """Proton writes a cycle as a nanosecond."""
    cycles = defaultdict(list)
    for event in json.loads((folder / "vector.chrome_trace").read_text())["traceEvents"]:
        cycles[event["name"]].append(1000 * event["dur"])
    return {scope: statistics.median(cycles[scope]) for scope in SCOPES}


def measure_agreement(parent: Path) -> None:
    plain = start(PROTON, parent / "proton")
    output_of(start(PROTON, parent / "both", KERNEL_FILTERS="add_kernel"))
    output_of(plain)
    alone, beside = proton_cycles(parent / "proton"), proton_cycles(parent / "both")
    slices = drawn_slices(parent / "both")
    for scope, region in SCOPES.items():
        ours = statistics.median(int(each["cycles"]) for each in slices if each["name"] == region)
        print(
            f"{scope}: median of {ours:.0f} cycles; Proton says {beside[scope]:.0f} in that run "
            f"({ours / beside[scope] - 1:+.1%}) and {alone[scope]:.0f} in an untraced one "
            f"({ours / alone[scope] - 1:+.1%})"
        )


def main() -> None:
    subprocess.run(["nvidia-smi", "--list-gpus"], check=True)
    measures = {"cost": measure_cost, "agreement": measure_agreement}
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        for name in sys.argv[1:] or measures:
            measures[name](Path(folder))


if __name__ == "__main__":
    main()
