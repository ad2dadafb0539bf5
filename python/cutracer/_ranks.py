"""Compares a job's ranks. For each launch, what more than half of them did counts as usual."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import replace

from cutracer._bridge import StrPath
from cutracer._errors import TraceError, TraceWarning
from cutracer._filter import Filter
from cutracer._job import Launch, Mapper, Process, processes
from cutracer._outcomes import Outcome, Place, first_difference, logged_outcome, outcome_of
from cutracer._rank_report import Departure, Kind, RankReport


def _one_process_for_each_rank(job: Iterable[Process], folder: StrPath) -> dict[int, Process]:
    chosen: dict[int, Process] = {}
    for process in sorted(job, key=lambda it: (not it.launches, len(it.folder.parts))):
        if process.rank is None:
            continue
        first = chosen.setdefault(process.rank, process)
        if first is process or not process.launches:
            continue
        both = f"rank {process.rank} has traces in both {first.folder} and {process.folder}"
        if first.folder != process.folder.parent:
            raise TraceError(f"{both}; give the folder of one run")
        warnings.warn(f"{both}; only the first is compared", TraceWarning, stacklevel=4)
    if len(chosen) < 2:
        raise TraceError(f"{folder}: it takes two folders rank<r> to compare, not {len(chosen)}")
    return chosen


def _match_up(outcomes: Iterable[Outcome]) -> list[list[Outcome]]:
    """Pairs each kernel's n-th launches, since other kernels may have shifted a rank's ids."""
    counts: Counter[tuple[int, str]] = Counter()
    matched: dict[tuple[str, int], list[Outcome]] = defaultdict(list)
    for outcome in sorted(outcomes, key=lambda it: (it.launch_id or 0, it.rank)):
        matched[outcome.kernel, counts[outcome.rank, outcome.kernel]].append(outcome)
        counts[outcome.rank, outcome.kernel] += 1
    return [sorted(group, key=lambda it: it.rank) for group in matched.values()]


def _group_by(
    outcomes: Iterable[Outcome], key: Callable[[Outcome], Hashable]
) -> list[list[Outcome]]:
    """Those that agree, the most numerous first."""
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[key(outcome)].append(outcome)
    return sorted(groups.values(), key=len, reverse=True)


def _shape(outcome: Outcome) -> str:
    metadata = outcome.launch.metadata if outcome.launch else {}
    names = ("kernel_checksum", "grid", "block")
    return ", ".join(f"{name} {metadata.get(name)}" for name in names)


def _ranks_of(outcomes: Iterable[Outcome]) -> tuple[int, ...]:
    return tuple(outcome.rank for outcome in outcomes)


def _departure(outcome: Outcome, kind: Kind, unlike: tuple[int, ...]) -> Departure:
    return Departure(outcome.rank, kind, outcome.kernel, outcome.launch_id, unlike)


def _stop(outcome: Outcome, unlike: tuple[int, ...]) -> Departure:
    departure = _departure(outcome, "faulted" if outcome.state == "faulted" else "stuck", unlike)
    if outcome.stops:
        first = outcome.stops[0]
        departure = replace(departure, warp=first.first_warp, instruction=first.place)
    return replace(departure, detail=f"Cause: {outcome.cause}")


def _stopping_point(outcome: Outcome) -> Hashable:
    places = (stop.place.pc for stop in outcome.stops if stop.place and stop.is_settled)
    return outcome.state, frozenset(places)


class _Comparison:
    """Takes the launches in order. A rank that has stopped is left out of later ones."""

    def __init__(self, ranks: Collection[int]) -> None:
        self.report = RankReport(sorted(ranks))
        self._running = set(ranks)
        self._reported: set[tuple[int | str, Kind]] = set()
        # A departure whose place is yet to be found: its list and position, and the two traces.
        self._to_locate: list[tuple[list[Departure], int, tuple[Launch, Launch]]] = []

    def add_launch(self, matched: list[Outcome]) -> None:
        outcomes = [outcome for outcome in matched if outcome.rank in self._running]
        stopped = [outcome for outcome in outcomes if outcome.has_stopped]
        if not outcomes:
            return
        self.report.launch_count += 1
        self.report.skipped += [
            f"launch {outcome.launch_id} on rank {outcome.rank}: {outcome.cause}"
            for outcome in outcomes
            if outcome.state == "unknown"
        ]
        self._compare_presence(outcomes, stopped)
        self._compare_stops(outcomes, stopped)
        self._compare_paths([outcome for outcome in outcomes if outcome.fingerprint is not None])
        self._running.difference_update(_ranks_of(stopped))

    def _add(
        self, departure: Departure, is_split: bool = False, traces: tuple[Outcome, ...] = ()
    ) -> None:
        """Keeps the first of each kind for each rank, and the first split for each kernel."""
        key = (departure.kernel if is_split else departure.rank, departure.kind)
        if key in self._reported:
            return
        self._reported.add(key)
        listed = self.report.splits if is_split else self.report.departures
        if traces and traces[0].launch and traces[1].launch:
            self._to_locate.append((listed, len(listed), (traces[0].launch, traces[1].launch)))
        listed.append(departure)

    def _compare_presence(self, outcomes: list[Outcome], stopped: list[Outcome]) -> None:
        present = _ranks_of(outcomes)
        absent = tuple(sorted(self._running.difference(present)))
        if len(present) >= len(absent):
            is_split = len(present) == len(absent) and not stopped
            for rank in absent:
                missing = _departure(replace(outcomes[0], rank=rank), "missing", present)
                self._add(missing, is_split)
        else:
            for outcome in outcomes:
                if not outcome.has_stopped:
                    self._add(_departure(outcome, "extra", absent))

    def _compare_stops(self, outcomes: list[Outcome], stopped: list[Outcome]) -> None:
        """When one rank fails, the others come to wait for it, all at the same place."""
        for group in _group_by(stopped, _stopping_point):
            ranks = _ranks_of(group)
            if group[0].state == "stuck" and 2 * len(group) > len(self._running):
                self.report.waiting += [_stop(outcome, ()) for outcome in group]
                for outcome in outcomes:
                    if outcome.state == "finished":
                        self._add(_departure(outcome, "finished", ranks))
            else:
                others = tuple(sorted(set(_ranks_of(outcomes)).difference(ranks)))
                for outcome in group:
                    self._add(_stop(outcome, others))

    def _compare_paths(self, finished: list[Outcome]) -> None:
        groups = _group_by(finished, lambda it: (_shape(it), it.fingerprint))
        if len(groups) < 2:
            return
        usual, unlike = groups[0][0], _ranks_of(groups[0])
        is_split = 2 * len(unlike) <= len(finished)
        for outcome in sorted((it for group in groups[1:] for it in group), key=lambda it: it.rank):
            if _shape(outcome) == _shape(usual):
                self._add(_departure(outcome, "path", unlike), is_split, (outcome, usual))
            else:
                detail = f"It had {_shape(outcome)}; they had {_shape(usual)}"
                self._add(replace(_departure(outcome, "shape", unlike), detail=detail), is_split)

    def finish(self, mapper: Mapper) -> RankReport:
        divergences = mapper(first_difference, [traces for _, _, traces in self._to_locate])
        for (listed, position, _), divergence in zip(self._to_locate, divergences, strict=True):
            listed[position] = replace(
                listed[position],
                detail=f"Warps that differ: {divergence.get('differing_warps')}",
                warp=divergence.get("warp"),
                lane=divergence.get("lane"),
                instruction=Place.of(divergence.get("instruction")),
                expected=Place.of(divergence.get("expected")),
                after=Place.of(divergence.get("after")),
            )
        if not self.report.departures:
            self.report.departures, self.report.waiting = self.report.waiting, []
        return self.report


def compare(folder: StrPath, wanted: Filter, mapper: Mapper) -> RankReport:
    """`wanted` is a filter on `rank` and `kernel`."""
    of_ranks, of_kernels = wanted.split(["rank"])
    job = [process for process in processes(folder, mapper) if of_ranks({"rank": process.rank})]
    ranks = _one_process_for_each_rank(job, folder)

    traced = [launch for process in ranks.values() for launch in process.launches]
    outcomes = list(mapper(outcome_of, [it for it in traced if of_kernels({"kernel": it.kernel})]))
    outcomes += [
        logged_outcome(rank, line)
        for rank, process in ranks.items()
        for line in process.untraced
        if of_kernels({"kernel": line["mangled_name"]})
    ]
    if not outcomes:
        raise TraceError(f"{folder}: there is no launch to compare")

    comparison = _Comparison(ranks)
    for matched in _match_up(outcomes):
        comparison.add_launch(matched)
    return comparison.finish(mapper)
