"""A job's traces on many cores or machines. See docs/guides/many-gpus.md.

Work goes to Dask's current scheduler: a `distributed.Client` if there is one, else threads. Every
worker needs this package, and must see the folder at the same path.
"""

# ruff: noqa: E402
from cutracer._errors import require

require("cutracer[dask]", "dask", "pandas", "pyarrow")

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import dask
import dask.dataframe
import pandas

from cutracer import _analyze, _ranks
from cutracer._bridge import StrPath
from cutracer._errors import TraceError
from cutracer._filter import Filter
from cutracer._job import Item, Launch, Result, is_job, launches_in, processes
from cutracer._outcomes import Place
from cutracer._rank_report import Departure, RankReport
from cutracer._records import LABELS, Choice, Part, Records, choose

__all__ = ["Departure", "Place", "RankReport", "analyze", "compare_ranks", "read"]

_MAX_TASKS = 10_000


def _apply_to_each(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return [function(item) for item in items]


def _on_workers(function: Callable[[Item], Result], items: Sequence[Item], /) -> list[Result]:
    """A job can have millions of launches, more than a scheduler can take as tasks."""
    size = len(items) // _MAX_TASKS + 1
    # A partial, since Dask would search plain arguments for tasks, and rebuild their dataclasses.
    calls = [
        partial(_apply_to_each, function, items[start : start + size])
        for start in range(0, len(items), size)
    ]
    tasks = [dask.delayed(call, name=f"cutracer-{uuid4().hex}")() for call in calls]
    return [result for results in dask.compute(*tasks) for result in results]


def _find_launches(folder: StrPath) -> list[Launch]:
    return launches_in(processes(os.path.abspath(folder), _on_workers))


def _filter_on(fields: Sequence[str], expressions: str | Iterable[str] | None) -> Filter:
    wanted, others = Filter(expressions).split(fields)
    if others.fields:
        raise TraceError(f"this filter may name {', '.join(fields)}, not {others.fields[0]!r}")
    return wanted


def _split(launch: Launch, partition_records: int) -> Iterator[Part]:
    """Cuts only where a native chunk starts, so that each part skips the chunks of the others."""
    start = count = 0
    for first_index, record_count in launch.head.get("chunks", []):
        if count >= partition_records and first_index > start:
            yield Part.of(launch, start, first_index - 1)
            start, count = first_index, 0
        count += record_count
    yield Part.of(launch, start)


def _load(
    parts: list[Part],
    columns: list[str] | None = None,
    *,
    choice: Choice,
    categories: dict[str, list[str]],
) -> pandas.DataFrame:
    """Dask names the columns that a computation needs, and only those are made."""
    if columns is not None and list(columns) != list(choice.columns):
        choice = replace(choice, columns=tuple(columns), wants_every_field=False)
    frame = Records(parts, choice).to_pandas()
    for name in categories.keys() & set(choice.columns):
        frame[name] = frame[name].cat.set_categories(categories[name])
    return frame


def read(
    folder: StrPath,
    columns: Iterable[str] | None = None,
    filter: str | Iterable[str] | None = None,
    *,
    partition_records: int = 1_000_000,
) -> dask.dataframe.DataFrame:
    """The table of `cutracer.read`, with a partition for each trace.

    A native trace is split further, at the first chunk after each `partition_records` records.
    """
    if partition_records < 1:
        raise ValueError(f"partition_records must be at least 1, not {partition_records}")
    found, choice = choose(_find_launches(folder), columns, filter, with_labels=is_job(folder))
    parts = [[part] for launch in found for part in _split(launch, partition_records)]
    categories: dict[str, list[str]] = {
        name: sorted({launch.labels[name] for launch in found})
        for name in ("kernel", "_file")
        if name in choice.columns
    }
    return dask.dataframe.from_map(
        _load,
        parts or [[]],
        meta=_load([], choice=choice, categories=categories),
        label="cutracer-read",
        enforce_metadata=False,
        choice=choice,
        categories=categories,
    )


def _run(analysis: str | Callable[[Path], Any], keep_going: bool, path: Path) -> Any:
    try:
        return _analyze.analyze(path, analysis) if isinstance(analysis, str) else analysis(path)
    except TraceError as error:
        if keep_going:
            return error
        raise


def analyze(
    folder: StrPath,
    analysis: str | Callable[[Path], Any],
    filter: str | Iterable[str] | None = None,
    *,
    keep_going: bool = False,
) -> dict[Launch, Any]:
    """Runs an analysis of `cutracer.analyze`, or a function of a trace's path, on every launch.

    `filter` may name `rank`, `kernel`, `launch` and `_file`. With `keep_going`, a TraceError
    becomes that launch's result.
    """
    wanted = _filter_on(LABELS, filter)
    found = [launch for launch in _find_launches(folder) if wanted(launch.labels)]
    results = _on_workers(partial(_run, analysis, keep_going), [launch.path for launch in found])
    return dict(zip(found, results, strict=True))


def compare_ranks(folder: StrPath, filter: str | Iterable[str] | None = None) -> RankReport:
    """Names the ranks that took another path than most, or are stuck. Print the result.

    `filter` may name `rank` and `kernel`.
    """
    wanted = _filter_on(["rank", "kernel"], filter)
    return _ranks.compare(os.path.abspath(folder), wanted, _on_workers)
