"""Traces as Arrow record batches, which the C half makes."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import TYPE_CHECKING

from cutracer import _traces
from cutracer._bridge import StrPath, readable
from cutracer._errors import TraceError, require
from cutracer._filter import Filter
from cutracer._job import Launch, is_job, launches

if TYPE_CHECKING:
    import pandas
    import pyarrow

_CATALOGUE = json.loads(_traces.list_columns())
LABELS: list[str] = _CATALOGUE["labels"]
_FIELDS_BY_TYPE: dict[str, list[str]] = _CATALOGUE["types"]
_KNOWN = {*LABELS, "file", "line", *(name for names in _FIELDS_BY_TYPE.values() for name in names)}

_JOB_COLUMNS = ["rank", "kernel", "launch"]
_LEADING_COLUMNS = ["trace_index", "type", "cta", "warp", "pc", "sass"]
LAST_INDEX = (1 << 64) - 1


@dataclass(frozen=True)
class Part:
    """The records of a launch whose `trace_index` lies in a range, ends included."""

    path: str
    labels: str  # JSON
    first_index: int = 0
    last_index: int = LAST_INDEX

    @staticmethod
    def of(launch: Launch, first_index: int = 0, last_index: int = LAST_INDEX) -> "Part":
        return Part(str(launch.path), json.dumps(launch.labels), first_index, last_index)


def _usual_columns(found: Iterable[Launch]) -> list[str]:
    """A record of a type that is not known may have any field."""
    types = {mode for launch in found for mode in launch.modes} - {"random_delay"}
    if not types or not types <= _FIELDS_BY_TYPE.keys():
        types |= _FIELDS_BY_TYPE.keys() - {"kernel_launch"}
    fields = [field for name, each in _FIELDS_BY_TYPE.items() if name in types for field in each]
    return list(dict.fromkeys([name for name in _LEADING_COLUMNS if name in fields] + fields))


def _check_names(names: Iterable[str]) -> None:
    for name in names:
        if name not in _KNOWN:
            nearest = ", ".join(get_close_matches(name, _KNOWN))
            hint = f"; nearest: {nearest}" if nearest else ""
            raise TraceError(f"no record has the field {name!r}{hint}")


@dataclass(frozen=True)
class Choice:
    """Which columns and rows are wanted."""

    columns: tuple[str, ...]
    wants_every_field: bool
    filter: str


def choose(
    found: Sequence[Launch],
    columns: Iterable[str] | None,
    expressions: str | Iterable[str] | None,
    with_labels: bool,
) -> tuple[list[Launch], Choice]:
    """Clauses on labels choose launches, so the records of the others are never read."""
    of_launches, of_records = Filter(expressions).split(LABELS)
    if columns is None:
        names = (_JOB_COLUMNS if with_labels else []) + _usual_columns(found)
    else:
        names = [columns] if isinstance(columns, str) else list(dict.fromkeys(columns))
    _check_names(names + of_records.fields)
    chosen = [launch for launch in found if of_launches(launch.labels)]
    return chosen, Choice(tuple(names), columns is None, of_records.text)


class Records:
    """A table that is read from its traces whenever it is used, a batch at a time.

    Polars, DuckDB, pandas and PyArrow take it as it is, through Arrow's PyCapsule interface.
    """

    def __init__(self, parts: Iterable[Part], choice: Choice) -> None:
        self._parts = list(parts)
        self._choice = choice

    def __repr__(self) -> str:
        return f"<Records of {len(self._parts)} trace(s): {', '.join(self.columns)}>"

    @property
    def columns(self) -> list[str]:
        return list(self._choice.columns)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        parts = tuple(
            (readable(part.path), part.first_index, part.last_index, part.labels)
            for part in self._parts
        )
        choice = self._choice
        return _traces.open_batches(parts, choice.columns, choice.wants_every_field, choice.filter)

    def _open(self) -> "pyarrow.RecordBatchReader":
        require("cutracer[arrow]", "pyarrow")
        import pyarrow

        return pyarrow.RecordBatchReader.from_stream(self)

    @property
    def schema(self) -> "pyarrow.Schema":
        return self._open().schema

    def batches(self) -> Iterator["pyarrow.RecordBatch"]:
        """Memory stays bounded, unless the batches are kept."""
        with self._open() as reader:
            try:
                yield from filter(len, reader)
            except ValueError as error:
                raise TraceError(str(error)) from None

    def to_arrow(self) -> "pyarrow.Table":
        schema = self.schema
        import pyarrow

        return pyarrow.Table.from_batches(self.batches(), schema)

    def to_pandas(self) -> "pandas.DataFrame":
        """With Arrow's types, since NumPy's would round the integers of a column with nulls."""
        require("cutracer[arrow]", "pyarrow")
        require("pandas", "pandas")
        import pandas
        import pyarrow

        return self.to_arrow().to_pandas(
            types_mapper=lambda kind: (
                None if pyarrow.types.is_dictionary(kind) else pandas.ArrowDtype(kind)
            )
        )


def read(
    path: StrPath,
    columns: Iterable[str] | None = None,
    filter: str | Iterable[str] | None = None,
) -> Records:
    """The records of a trace, of kernel events, or of all the traces in and below a folder.

    `filter` is as for `cutracer query`. A folder's rows start with `rank`, `kernel` and `launch`.
    """
    chosen, choice = choose(launches(path), columns, filter, with_labels=is_job(path))
    return Records(map(Part.of, chosen), choice)
