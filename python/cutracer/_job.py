"""A job's launches: the run as src/run reads it, and the head of each trace."""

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

_SUFFIX = re.compile(r"\.(ndjson(\.zst)?|log(\.zst)?|clp|cutrace)$")
_BASE_NAME = re.compile(r"kernel_[0-9a-f]+_iter\d+_(?P<kernel>.+)", re.DOTALL)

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
    untraced: list[Record] = field(default_factory=list)  # the manifest's lines without a trace
    traces: dict[Path, Record] = field(default_factory=dict)  # each with its line, or with {}
    launches: list[Launch] = field(default_factory=list)  # filled by `_read_heads`


def _whole_number(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 1 << 64 else None


def _describe(path: Path, rank: int | None) -> Launch:
    if not (path.is_file() or path.is_dir()):
        readable(path)
        raise TraceError(f"{path}: a table is read more than once, so it cannot come from a pipe")
    head = json.loads(_traces.head(readable(path)))
    base_name = _SUFFIX.sub("", path.name)
    named = _BASE_NAME.fullmatch(base_name)
    kernel = head.get("metadata", {}).get("mangled_name")
    if not kernel or not isinstance(kernel, str):
        kernel = named["kernel"] if named else base_name
    return Launch(rank, kernel, _whole_number(head.get("launch_id")), path, head)


def _read_heads(process: Process) -> Process:
    untraced = {line["launch_id"]: line for line in process.untraced}
    found = []
    for path, logged in process.traces.items():
        launch = _describe(path, process.rank)
        number = logged.get("launch_id") if launch.id is None else launch.id
        found.append(replace(launch, id=number, logged=logged or untraced.pop(number, {})))
    found.sort(key=lambda launch: launch.id or 0)
    return replace(process, launches=found, untraced=list(untraced.values()))


def is_job(path: StrPath) -> bool:
    return os.path.isdir(path) and Path(path).suffix != ".clp"


def processes(path: StrPath, mapper: Mapper = map) -> list[Process]:
    """Those in and below a folder, by rank, even if they left no trace; or a trace's own."""
    if not is_job(path):
        folder = Path(path).parent
        rank = json.loads(_traces.rank_of(os.fsencode(folder)))
        return [Process(folder, rank, launches=[_describe(Path(path), rank)])]
    run = json.loads(_traces.read_run(readable(path)))
    found = {
        it["folder"]: Process(Path(it["folder"]), it["rank"], it["untraced"])
        for it in run["processes"]
    }
    for trace in run["traces"]:
        process = found[trace["folder"]]
        process.traces[process.folder / trace["name"]] = trace.get("logged", {})
    ordered = sorted(found.values(), key=lambda it: (-1 if it.rank is None else it.rank, it.folder))
    return list(mapper(_read_heads, ordered))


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
