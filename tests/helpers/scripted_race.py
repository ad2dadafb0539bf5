"""Stands in for a GPU test under delays. Usage: scripted_race.py CONDITION SHOWN HIDDEN

CONDITION is Python, over `on` (the pcs that are on), `run` (counted from 0) and `env`. The exit
status is SHOWN if it holds, else HIDDEN. Each run is noted in runs.jsonl.
"""

import json
import os
import random
import sys
from pathlib import Path


def new_document():
    chance = float(os.environ["CUTRACER_DELAY_ENABLE_PROB"])
    ns = int(os.environ["CUTRACER_DELAY_NS"])
    draw = random.Random(os.environ["CUTRACER_DELAY_SEED"]).random
    points = {
        str(pc): {"pc": pc, "sass": "STS [R2], R5 ;", "delay": ns, "on": draw() < chance}
        for pc in range(0, 256, 16)
    }
    kernel = {"kernel_name": "k", "kernel_checksum": "1", "instrumentation_points": points}
    return {"version": "1.0", "delay_ns": ns, "kernels": {"k_1": kernel}}


def points_that_are_on():
    if "CUDA_INJECTION64_PATH" not in os.environ:
        return []
    if path := os.environ.get("CUTRACER_DELAY_LOAD_PATH"):
        document = json.loads(Path(path).read_bytes())
    else:
        document = new_document()
        Path(os.environ["CUTRACER_DELAY_DUMP_PATH"]).write_text(json.dumps(document))
    tables = [kernel["instrumentation_points"] for kernel in document["kernels"].values()]
    return [int(pc) for table in tables for pc, point in table.items() if point["on"]]


if __name__ == "__main__":
    condition, shown, hidden = sys.argv[1:]
    on = points_that_are_on()
    with open("runs.jsonl", "a+") as runs:
        runs.seek(0)
        facts = {"on": on, "run": len(runs.readlines()), "env": dict(os.environ)}
        print(json.dumps(facts), file=runs)
    print("the test speaks")
    sys.exit(int(shown if eval(condition, facts) else hidden))
