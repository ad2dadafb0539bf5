"""A trace's records as dicts, and filters on them."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from cutracer._bridge import Record, StrPath, blocks, readable
from cutracer._filter import Filter
from cutracer.validation import detect_compression

Predicate = Callable[[Mapping[str, Any]], bool]

_DEFAULT_HEAD = 10


class TraceReader:
    """Reads a trace of any format, or kernel events."""

    def __init__(self, file_path: StrPath) -> None:
        readable(file_path)
        self.file_path = Path(file_path)

    @cached_property
    def compression(self) -> str:
        return detect_compression(self.file_path)

    def iter_records(self) -> Iterator[Record]:
        """The records as `cutracer query` shows them, the metadata included."""
        for block in blocks(self.file_path, "records"):
            yield from json.loads("[" + block[:-1].replace("\n", ",") + "]")


def parse_filter_expr(filter_expr: str) -> Predicate:
    """A predicate from a filter of `cutracer query`, such as "warp=0..3;sass*=LDG"."""
    return Filter([filter_expr])


def build_filter_predicate(filter_exprs: Iterable[str]) -> Predicate:
    """A predicate that holds if all of the filters do."""
    return Filter(filter_exprs)


def select_records(
    records: Iterable[Record], head: int | None = None, tail: int | None = None
) -> list[Record]:
    """The last `tail` records, else the first `head`, else the first ten."""
    if tail is not None:
        return list(deque(records, maxlen=max(tail, 0)))
    return list(islice(records, _DEFAULT_HEAD if head is None else max(head, 0)))
