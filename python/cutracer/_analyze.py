"""The analyses of `cutracer analyze`."""

import csv
import json
from typing import Any

from cutracer._bridge import StrPath, run_command

_HISTOGRAM = "proton-instr-histogram"


def analyze(path: StrPath, analysis: str) -> Any:
    """What `cutracer analyze ANALYSIS --format json` gives for a trace, such as "data-race".

    For a folder, it is a list of those, each with its `trace`.
    The instruction histogram is a list with a dict for each row of its CSV.
    """
    name = analysis.replace("_", "-")
    if name.startswith("-"):
        raise ValueError(f"{analysis!r} is not the name of an analysis")
    if name != _HISTOGRAM:
        return json.loads(run_command("analyze", name, "--format=json", path=path))
    return [
        {key: cell if key in ("instruction", "trace") else int(cell) for key, cell in row.items()}
        for row in csv.DictReader(run_command("analyze", name, path=path).splitlines())
    ]
