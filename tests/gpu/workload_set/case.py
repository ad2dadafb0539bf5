"""What a case is, and how its outputs are judged against those of untraced runs."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

# Untraced runs are few, so they show only part of the spread.
SPREADS_ALLOWED = 4
# Beyond this share of an output's largest value, a spread would hide a fault.
WIDEST_SPREAD = 0.03


@dataclass
class Case:
    name: str
    # A group shares a process, because the driver starts only a few contexts a second.
    group: str
    # Returns NumPy arrays by name, from the same inputs each time.
    run: Callable[[], dict]
    # Outputs that atomics sum in order of arrival, which probes change even where untraced runs
    # agree. For the start of such a name, the share of its largest value that it may move by.
    unordered: dict = field(default_factory=dict)


CASES: list[Case] = []


def case(group, variants=None, unordered=None):
    """Registers a function as a case, or as one for each variant's arguments."""

    def register(function):
        for suffix, arguments in (variants or {"": ()}).items():
            name = f"{function.__name__}_{suffix}".rstrip("_")
            CASES.append(Case(name, group, lambda a=arguments: function(*a), unordered or {}))
        return function

    return register


def distance(one, other):
    return float(np.abs(np.subtract(one, other, dtype=np.result_type(one, np.float64))).max())


class Reference:
    """What several untraced runs of a case gave."""

    def __init__(self, case, runs):
        self.outputs = runs[0]
        self.tolerances = {}
        if not self.outputs:
            raise ValueError("the case has no output")
        for name, first in self.outputs.items():
            if not all(np.isfinite(run[name]).all() for run in runs):
                raise ValueError(f"{name} is not finite untraced")
            largest = distance(first, np.zeros_like(first))
            spread = max(distance(first, run[name]) for run in runs)
            if largest == 0 or spread > WIDEST_SPREAD * largest:
                raise ValueError(
                    f"{name} reaches {largest:.3g} and varies by {spread:.3g} untraced"
                )
            shares = [share for start, share in case.unordered.items() if name.startswith(start)]
            self.tolerances[name] = max(SPREADS_ALLOWED * spread, largest * max(shares, default=0))

    def faults(self, outputs):
        found = []
        for name, wanted in self.outputs.items():
            got, tolerance = outputs[name], self.tolerances[name]
            if got.tobytes() == wanted.tobytes():
                continue
            off = distance(got, wanted)
            if not (tolerance > 0 and off <= tolerance):
                found.append(
                    f"{name} is off by {off:.3g}, where {tolerance:.3g} is allowed "
                    f"({np.count_nonzero(got != wanted)} of {got.size} differ)"
                )
        return found
