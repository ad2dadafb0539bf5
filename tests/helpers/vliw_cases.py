"""The programs in data/vliw, with what the original Python simulator made of each."""

import json
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "data/vliw"
NAMES = sorted(path.name.split(".")[0] for path in FOLDER.glob("*.expected.json"))


def program_path(name):
    return FOLDER / f"{name}.json"


def expected(name):
    """The final state, and the trace's events or None."""
    state = json.loads((FOLDER / f"{name}.expected.json").read_text())
    return state, state.pop("trace", None)
