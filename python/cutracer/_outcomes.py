"""What became of one launch on one rank. Dask's workers run these functions."""

import json
from dataclasses import dataclass
from typing import Literal

from cutracer import _traces
from cutracer._bridge import Record, readable, run_command
from cutracer._errors import TraceError
from cutracer._job import Launch

State = Literal["finished", "stuck", "faulted", "unknown"]

# The readers' words for a trace that was being written when its process ended.
_CUT = ("was cut short", "cut off")
_UNFINISHED = "some warps were still running where its trace ends"


@dataclass(frozen=True)
class Place:
    """An instruction. Its source is known if the dumped cubin has line information."""

    pc: int | None
    sass: str | None
    file: str | None = None
    line: int | None = None

    @staticmethod
    def of(place: Record | None) -> "Place | None":
        """From an explanation's JSON. Of inlined code, it takes the line in the kernel itself."""
        if not place:
            return None
        source = (place.get("source") or [{}])[-1]
        pc = place.get("pc")
        number = int(pc, 16) if isinstance(pc, str) else pc
        return Place(number, place.get("sass"), source.get("file"), source.get("line"))

    def __str__(self) -> str:
        pc = "" if self.pc is None else f"{self.pc:#06x}  "
        source = f"  ({self.file.rpartition('/')[2]}:{self.line})" if self.file else ""
        return f"{pc}{self.sass or ''}{source}"


@dataclass(frozen=True)
class Stop:
    """Where some warps were when their launch was cut short."""

    first_warp: int
    place: Place | None
    is_settled: bool  # they were not merely passing by


@dataclass(frozen=True)
class Outcome:
    rank: int
    kernel: str
    launch_id: int | None
    state: State
    launch: Launch | None = None  # None if it left no trace
    cause: str | None = None
    fingerprint: int | None = None  # of its threads' paths, if it finished
    stops: tuple[Stop, ...] = ()  # if it did not

    @property
    def has_stopped(self) -> bool:
        return self.state in ("stuck", "faulted")


def _state(cause: str | None) -> State:
    if not cause:
        return "finished"
    state: State = json.loads(
        _traces.state_after(cause.encode(errors="replace").replace(b"\0", b""))
    )
    is_cut = cause == _UNFINISHED or any(words in cause for words in _CUT)
    return "stuck" if state == "unknown" and is_cut else state


def _analyze_quietly(launch: Launch, analysis: str) -> Record:
    """Empty if the trace lacks what the analysis needs. Damage has come to light before this."""
    try:
        printed = run_command("analyze", analysis, "--format=json", path=launch.path, warns=False)
    except TraceError:
        return {}
    return dict(json.loads(printed))


def _has_running_warps(launch: Launch) -> bool:
    """For a process that was killed before it could say so. Every EXIT must have been recorded."""
    has_every_instruction = {"opcode_only", "reg_trace"} & set(launch.modes)
    if not has_every_instruction or launch.metadata.get("instr_categories"):
        return False
    summary = _analyze_quietly(launch, "warp-summary")  # empty if no warp had begun
    return not summary or summary["in_progress"]["count"] > 0


def _stops(launch: Launch, state: State) -> tuple[Stop, ...]:
    analysis, key = ("fault", "suspects") if state == "faulted" else ("deadlock", "groups")
    return tuple(
        Stop(int(group["warps"][0].split("-")[0]), Place.of(group), group.get("state") != "running")
        for group in _analyze_quietly(launch, analysis).get(key, [])
        if group.get("state") != "exited"
    )


def outcome_of(launch: Launch) -> Outcome:
    assert launch.rank is not None
    paths = json.loads(_traces.fingerprint(readable(launch.path)))
    cause = launch.logged.get("incomplete") or paths["incomplete"]
    has_stated_ending = launch.logged or launch.head["format"] == "native"
    if not cause and not has_stated_ending and _has_running_warps(launch):
        cause = _UNFINISHED
    # The tracer wrote it whole, so it was damaged later.
    was_damaged = cause and launch.logged and not launch.logged.get("incomplete")
    state = "unknown" if was_damaged else _state(cause)
    return Outcome(
        launch.rank,
        launch.kernel,
        launch.id,
        state,
        launch,
        cause,
        fingerprint=paths["fingerprint"] if state == "finished" else None,
        stops=_stops(launch, state) if state in ("stuck", "faulted") else (),
    )


def logged_outcome(rank: int, line: Record) -> Outcome:
    """Of a launch that has only its line in the manifest."""
    cause = line.get("incomplete") or line.get("declined")
    state = "unknown" if line.get("declined") else _state(cause)
    return Outcome(rank, line["mangled_name"], line["launch_id"], state, cause=cause)


def first_difference(pair: tuple[Launch, Launch]) -> Record:
    """See paths_first_difference in src/compare/ranks."""
    odd, usual = pair
    return dict(
        json.loads(_traces.first_difference(readable(odd.path), readable(usual.path))) or {}
    )
