"""Groups a stream of records, and keeps only what is asked for."""

from collections import Counter, deque
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from cutracer._bridge import Record


def _as_key(value: Any) -> Hashable:
    if isinstance(value, dict):
        return tuple((name, _as_key(item)) for name, item in sorted(value.items()))
    return tuple(map(_as_key, value)) if isinstance(value, list) else value


class StreamingGrouper:
    """Groups by a field, once. An array's key is a tuple, and an absent field's is None."""

    def __init__(self, records: Iterable[Record], group_field: str) -> None:
        self._records: Iterable[Record] | None = records
        self._field = group_field

    def _keyed(self) -> Iterator[tuple[Any, Record]]:
        records, self._records = self._records, None
        if records is None:
            raise RuntimeError("this StreamingGrouper's records are already consumed")
        return ((_as_key(record.get(self._field)), record) for record in records)

    def head_per_group(self, n: int) -> dict[Any, list[Record]]:
        groups: dict[Any, list[Record]] = {}
        for key, record in self._keyed():
            if len(groups.get(key, ())) < n:
                groups.setdefault(key, []).append(record)
        return groups

    def tail_per_group(self, n: int) -> dict[Any, list[Record]]:
        return self._last_records(max(n, 0))

    def all_per_group(self) -> dict[Any, list[Record]]:
        return self._last_records(None)

    def count_per_group(self) -> dict[Any, int]:
        return dict(Counter(key for key, _ in self._keyed()))

    def _last_records(self, limit: int | None) -> dict[Any, list[Record]]:
        groups: dict[Any, deque[Record]] = {}
        for key, record in self._keyed():
            if key not in groups:
                groups[key] = deque(maxlen=limit)
            groups[key].append(record)
        return {key: list(records) for key, records in groups.items() if records}
