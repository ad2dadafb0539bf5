"""The result of comparing ranks."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

from cutracer._errors import plain
from cutracer._outcomes import Place

Kind = Literal["path", "shape", "missing", "extra", "stuck", "faulted", "finished"]

_HEADLINES: dict[Kind, str] = {
    "path": "took another path in",
    "shape": "had other code, or another grid or block, in",
    "missing": "never started",
    "extra": "made an extra launch:",
    "stuck": "is stuck in",
    "faulted": "faulted in",
    "finished": "finished, while most ranks are stuck in",
}


@dataclass(frozen=True)
class Departure:
    """Something that one rank did, and the ranks in `unlike` did not."""

    rank: int
    kind: Kind
    kernel: str
    launch: int | None  # the id on this rank; for "missing", on the first of `unlike`
    unlike: tuple[int, ...] = ()
    detail: str | None = None
    warp: int | None = None
    lane: int | None = None
    instruction: Place | None = None  # that it is stopped at, or ran next; None if it ran no more
    expected: Place | None = None  # that the others ran next
    after: Place | None = None  # the last that it ran as they did

    def __str__(self) -> str:
        launch = "a launch" if self.launch is None else f"launch {self.launch}"
        lines = [f"Rank {self.rank} {_HEADLINES[self.kind]} {launch}, {self.kernel}"]
        lines += [self.detail] if self.detail else []
        lines += [f"Unlike {_ranks(self.unlike)}"] if self.unlike else []
        if self.lane is not None:
            lines.append(f"Warp {self.warp}, lane {self.lane}:")
            lines.append(f"  after     {self.after or 'its start'}")
            lines.append(f"  it ran    {self.instruction or 'nothing more'}")
            lines.append(f"  they ran  {self.expected or 'nothing more'}")
        elif self.instruction:
            lines.append(f"Warp {self.warp} is at {self.instruction}")
        return plain("\n  ".join(lines))


def _ranks(ranks: Iterable[int]) -> str:
    """Such as "ranks 0-2, 5"."""
    ordered = sorted(ranks)
    runs = [
        [rank for _, rank in run]
        for _, run in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0])
    ]
    ranges = ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return f"ranks {ranges}" if ordered[1:] else f"rank {ranges}"


@dataclass
class RankReport:
    ranks: list[int]
    launch_count: int = 0  # of launches that were compared across ranks
    departures: list[Departure] = field(default_factory=list)  # in the order of the launches
    waiting: list[Departure] = field(default_factory=list)  # stuck where most ranks are
    splits: list[Departure] = field(default_factory=list)  # differences without a majority
    skipped: list[str] = field(default_factory=list)  # why a launch's paths are not known

    @property
    def suspects(self) -> list[int]:
        """The ranks that departed, the earliest first."""
        return list(dict.fromkeys(departure.rank for departure in self.departures))

    def __str__(self) -> str:
        sections = [f"Compared {self.launch_count} launches on {_ranks(self.ranks)}."]
        sections += map(str, self.departures)
        for (kernel, place), group in groupby(self.waiting, lambda it: (it.kernel, it.instruction)):
            at = f"\n  at {place}" if place else ""
            sections.append(f"Waiting in {kernel}: {_ranks(each.rank for each in group)}{at}")
        sections += [f"No majority. {split}" for split in self.splits]
        if self.skipped:
            sections.append(f"Not compared: {len(self.skipped)}, such as {self.skipped[0]}")
        if not (self.departures or self.splits):
            sections.append("No rank differs.")
        return plain("\n\n".join(sections))
