"""Finds a job's launches, from its folders, its manifests and the head of each trace."""

import json
import os
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, TypeVar

from cutracer import _traces
from cutracer._bridge import Record, StrPath, readable
from cutracer._errors import TraceError, TraceWarning
from cutracer.query.reader import TraceReader

_RANK_FOLDER = re.compile(r"rank(\d{1,9})", re.ASCII)
_SUFFIX = re.compile(r"\.(ndjson(\.zst)?|log(\.zst)?|clp|cutrace)$")
_BASE_NAME = re.compile(r"kernel_[0-9a-f]+_iter\d+_(?P<kernel>.+)", re.DOTALL)
_EARLIER_RUN = "cutracer_earlier_"
_MANIFESTS = "cutracer_manifest_*.jsonl"

Item = TypeVar("Item")
Result = TypeVar("Result")


class Mapper(Protocol):
    """Like `map`, here or on other machines."""

    def __call__(
        self, function: Callable[[Item], Result], items: Sequence[Item], /
    ) -> Iterable[Result]: ...


@dataclass(frozen=True)
class Launch:
    rank: int | None  # None outside a folder rank<r>
    kernel: str  # the mangled name
    id: int | None  # as in the main log; None if nothing states it
    path: Path  # of its trace
    # What the trace's head and the manifest's line say. These are not part of the interface.
    head: Record = field(default_factory=dict, compare=False, repr=False)
    logged: Record = field(default_factory=dict, compare=False, repr=False)

    @property
    def labels(self) -> Record:
        """The columns that all of its records share."""
        return {
            "rank": self.rank,
            "kernel": self.kernel,
            "launch": self.id,
            "_file": str(self.path),
        }

    @property
    def metadata(self) -> Record:
        """The trace's first line, if it has one, without `instructions` and `cpu_callstack`."""
        return dict(self.head.get("metadata", {}))

    @property
    def modes(self) -> list[str]:
        """As the metadata names them, or else the types of the first 20,000 records."""
        named = self.metadata.get("instrument_modes")
        modes = (named if isinstance(named, list) else []) + self.head["types"]
        return list(dict.fromkeys(map(str, modes)))


@dataclass
class Process:
    """What one process wrote to its folder."""

    folder: Path
    rank: int | None
    paths: list[Path] = field(default_factory=list)
    # These two are filled by `_survey`.
    launches: list[Launch] = field(default_factory=list)
    untraced: list[Record] = field(default_factory=list)  # the manifest's other lines


def _rank_of(folder: Path) -> int | None:
    """A process that finds its rank's folder taken writes to pid<p> inside that."""
    names = Path(os.path.abspath(folder)).parts[-2:]
    found = _RANK_FOLDER.fullmatch(names[0] if names[-1].startswith("pid") else names[-1])
    return int(found[1]) if found else None


def _base_name(name: str) -> str:
    return _SUFFIX.sub("", name)


def _read_manifest(folder: Path) -> list[Record]:
    """The newest one's. Only a folder that release 0.1 wrote more than once has several."""
    newest = max(folder.glob(_MANIFESTS), default=None)
    lines = TraceReader(newest).iter_records() if newest else ()
    logged = [line for line in lines if line.get("type") == "launch"]
    for line in logged:
        if _whole_number(line.get("launch_id")) is None or not line.get("mangled_name"):
            raise TraceError(f"{newest}: a launch lacks its launch_id or mangled_name: {line}")
    return logged


def _whole_number(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 1 << 64 else None


def _describe(path: Path, rank: int | None) -> Launch:
    if not (path.is_file() or path.is_dir()):
        readable(path)
        raise TraceError(f"{path}: a table is read more than once, so it cannot come from a pipe")
    head = json.loads(_traces.head(readable(path)))
    named = _BASE_NAME.fullmatch(_base_name(path.name))
    kernel = head.get("metadata", {}).get("mangled_name")
    if not kernel or not isinstance(kernel, str):
        kernel = named["kernel"] if named else _base_name(path.name)
    return Launch(rank, kernel, _whole_number(head.get("launch_id")), path, head)


def _survey(process: Process) -> Process:
    logged = {line["launch_id"]: line for line in _read_manifest(process.folder)}
    by_name = {_base_name(str(line.get("file"))): number for number, line in logged.items()}
    found = []
    for path in process.paths:
        launch = _describe(path, process.rank)
        number = by_name.get(_base_name(path.name)) if launch.id is None else launch.id
        found.append(replace(launch, id=number, logged=logged.pop(number, {})))
    found.sort(key=lambda launch: launch.id or 0)
    return replace(process, launches=found, untraced=list(logged.values()))


def is_job(path: StrPath) -> bool:
    return os.path.isdir(path) and Path(path).suffix != ".clp"


def processes(path: StrPath, mapper: Mapper = map) -> list[Process]:
    """Those in and below a folder, by rank, even if they left no trace; or a trace's own."""
    if not is_job(path):
        folder = Path(path).parent
        rank = _rank_of(folder)
        return [Process(folder, rank, launches=[_describe(Path(path), rank)])]
    paths = [Path(name) for name in json.loads(_traces.list_traces(readable(path)))]
    logs = [
        log
        for log in Path(path).rglob("cutracer_main_*.log")
        if not any(part.startswith(_EARLIER_RUN) for part in log.relative_to(path).parts)
    ]
    folders = {found.parent for found in [*paths, *logs]}
    found = {folder: Process(folder, _rank_of(folder)) for folder in sorted(folders)}
    for trace in paths:
        found[trace.parent].paths.append(trace)
    ordered = sorted(found.values(), key=lambda each: -1 if each.rank is None else each.rank)
    return list(mapper(_survey, ordered))


def launches(path: StrPath) -> list[Launch]:
    """The traced launches in and below a folder, by rank and then by id."""
    return launches_in(processes(path))


def launches_in(job: Iterable[Process]) -> list[Launch]:
    job = list(job)
    _warn_of_missing(job)
    return [launch for process in job for launch in process.launches]


def _warn_of_missing(job: list[Process]) -> None:
    """A native trace that is incomplete says so itself, when it is read."""
    lines = [line for process in job for line in process.untraced]
    lines += [it.logged for each in job for it in each.launches if it.head["format"] != "native"]
    reasons = Counter(str(line.get("declined") or line.get("incomplete") or "") for line in lines)
    for reason, count in reasons.items():
        if reason:
            subject = "1 launch lacks" if count == 1 else f"{count} launches lack"
            warnings.warn(f"{subject} records: {reason}", TraceWarning, stacklevel=3)
