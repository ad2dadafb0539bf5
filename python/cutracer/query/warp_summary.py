"""Which warps finished, as `cutracer analyze warp-summary` tells it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cutracer import _traces
from cutracer._bridge import Record, as_ndjson
from cutracer._errors import TraceError

_MAX_MISSING = 1 << 24


@dataclass
class WarpSummary:
    total_observed: int
    min_warp_id: int
    max_warp_id: int
    completed_warp_ids: list[int] = field(default_factory=list)
    inprogress_warp_ids: list[int] = field(default_factory=list)
    missing_warp_ids: list[int] = field(default_factory=list)


def _ids(ranges: Iterable[Sequence[int]]) -> list[int]:
    return [warp for first, last in ranges for warp in range(first, last + 1)]


def compute_warp_summary(groups: Mapping[Any, Sequence[Record]]) -> WarpSummary | None:
    """Judges each warp by the last record of its group. None if no key is a warp's id."""
    last_records = [
        {"warp": int(key), "sass": records[-1].get("sass")}
        for key, records in groups.items()
        if str(key).isdecimal() and records
    ]
    if not last_records:
        return None
    summary = json.loads(_traces.summarize_warps(as_ndjson(last_records), 0, False))
    if summary["missing"]["count"] > _MAX_MISSING:
        raise TraceError(f"more than {_MAX_MISSING} warps are missing: too many to list")
    lowest, highest = summary["warp_id_range"]
    sets = [_ids(summary[name]["ranges"]) for name in ("completed", "in_progress", "missing")]
    return WarpSummary(summary["total_observed"], lowest, highest, *sets)


def _lay_out(summary: WarpSummary, as_text: bool) -> str:
    records: list[Record] = [{"warp": warp, "sass": "EXIT"} for warp in summary.completed_warp_ids]
    records += [{"warp": warp} for warp in summary.inprogress_warp_ids]
    warp_count = max(summary.missing_warp_ids, default=-1) + 1
    return _traces.summarize_warps(as_ndjson(records), warp_count, as_text)


def warp_summary_to_dict(summary: WarpSummary) -> dict[str, Any]:
    return dict(json.loads(_lay_out(summary, as_text=False)))


def format_warp_summary_text(summary: WarpSummary) -> str:
    return _lay_out(summary, as_text=True).removesuffix("\n")
