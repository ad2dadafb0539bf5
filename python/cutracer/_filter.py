"""The filters of `cutracer query`, for records that Python holds."""

import json
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from cutracer import _traces
from cutracer._bridge import as_ndjson


class Filter:
    """Holds for a record if all of its clauses do. It can be pickled, and so sent to workers."""

    def __init__(self, expressions: str | Iterable[str] | None) -> None:
        texts = [expressions] if isinstance(expressions, str) else list(expressions or ())
        self.fields: list[str] = []  # one for each clause
        for text in texts:
            self.fields += json.loads(_traces.filter_fields(_traces.parse_filter(text)))
        self.clauses = [clause for text in texts for clause in text.split(";") if clause.strip()]
        self.text = ";".join(self.clauses)
        self._parsed = _traces.parse_filter(self.text) if self.text else None

    def __call__(self, record: Mapping[str, Any]) -> bool:
        named = {field: record[field] for field in [*self.fields, "active_mask"] if field in record}
        return self._parsed is None or _traces.matches(self._parsed, as_ndjson([named]))

    def __reduce__(self) -> tuple[type["Filter"], tuple[list[str]]]:
        return Filter, (self.clauses,)

    def __repr__(self) -> str:
        return f"Filter({self.text!r})"

    def split(self, fields: Collection[str]) -> tuple["Filter", "Filter"]:
        """The clauses on these fields, and the others."""
        pairs = list(zip(self.fields, self.clauses, strict=True))
        return (
            Filter(clause for field, clause in pairs if field in fields),
            Filter(clause for field, clause in pairs if field not in fields),
        )
