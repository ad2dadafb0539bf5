"""Lays records out as `cutracer query` does, but without the last newline.

`fields` are the columns, in order. By default they are every field of the records.
"""

from collections.abc import Iterable
from typing import Literal

from cutracer import _traces
from cutracer._bridge import Record, as_ndjson


def _lay_out(
    records: Iterable[Record],
    layout: Literal["table", "json", "csv"],
    fields: Iterable[str] | None,
    show_header: bool,
) -> str:
    columns = (fields,) if isinstance(fields, str) else tuple(fields or ())
    text = _traces.format_records(as_ndjson(records), layout, columns, show_header)
    return text.removesuffix("\n")


def format_records_table(
    records: Iterable[Record], fields: Iterable[str] | None = None, show_header: bool = True
) -> str:
    return _lay_out(records, "table", fields, show_header)


def format_records_json(records: Iterable[Record], fields: Iterable[str] | None = None) -> str:
    return _lay_out(records, "json", fields, show_header=False)


def format_records_csv(
    records: Iterable[Record], fields: Iterable[str] | None = None, show_header: bool = True
) -> str:
    return _lay_out(records, "csv", fields, show_header)
