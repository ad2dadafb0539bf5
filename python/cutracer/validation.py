"""Checks traces, and reads them as lines."""

import io
import json
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TextIO

from cutracer import _traces
from cutracer._bridge import StrPath, blocks, readable, run_command

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

__all__ = [
    "compare_trace_formats",
    "detect_compression",
    "get_trace_statistics",
    "iter_lines",
    "open_trace_file",
    "validate_json_trace",
    "validate_text_trace",
]


def validate_json_trace(path: StrPath) -> dict[str, Any]:
    """What `cutracer validate --json` gives for an NDJSON, Zstd, CLP or native trace."""
    return dict(json.loads(_traces.validate_json(readable(path))))


def validate_text_trace(path: StrPath) -> dict[str, Any]:
    """What `cutracer validate --json` gives for a text trace."""
    return dict(json.loads(_traces.validate_text(readable(path))))


def compare_trace_formats(text_file: StrPath, json_file: StrPath) -> dict[str, Any]:
    """What `cutracer compare --json` gives for a text trace and an NDJSON one."""
    return dict(json.loads(_traces.compare_formats(readable(text_file), readable(json_file))))


def _storage(path: StrPath) -> dict[str, str]:
    return dict(json.loads(_traces.storage(readable(path))))


def detect_compression(path: StrPath) -> str:
    """Tells "none", "zstd" or "clp" by the content. A native trace counts as "zstd"."""
    return _storage(path)["compression"]


class _BlockStream(io.RawIOBase):
    def __init__(self, source: Iterator[str]) -> None:
        self._source = source
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if not self._rest:
            self._rest = memoryview(next(self._source, "").encode(errors="surrogateescape"))
        room = memoryview(buffer)
        size = min(len(room), len(self._rest))
        room[:size], self._rest = self._rest[:size], self._rest[size:]
        return size

    def close(self) -> None:
        self._source = iter(())
        super().close()


def open_trace_file(path: StrPath) -> TextIO:
    """Opens a trace as text, unpacked. A native trace or a CLP archive reads as NDJSON."""
    is_stored_as_text = _storage(path)["format"] not in ("native", "clp")
    stream = _BlockStream(blocks(path, "text" if is_stored_as_text else "ndjson"))
    return io.TextIOWrapper(io.BufferedReader(stream), encoding="utf-8", errors="surrogateescape")


def iter_lines(path: StrPath) -> Iterator[str]:
    """The lines of `open_trace_file`, without their endings."""
    with open_trace_file(path) as file:
        for line in file:
            yield line.removesuffix("\n")


def _count_by(field: str, path: StrPath) -> dict[str, int]:
    words = ["query", "--count", "--format=ndjson", "--filter=type!=kernel_metadata"]
    printed = run_command(*words, f"--group-by={field}", path=path, warns=field == "type")
    groups = [json.loads(line) for line in printed.split("\n") if line]
    return {str(group[field]): group["count"] for group in groups if group[field] is not None}


def get_trace_statistics(path: StrPath) -> dict[str, Any]:
    """The trace's format, its records by type, and how many CTAs, warps and instructions ran."""
    storage = _storage(path)
    types = _count_by("type", path)
    return {
        "format": "text" if storage["format"] == "text" else "json",
        "compression": storage["compression"],
        "file_size": os.path.getsize(path),
        "record_count": sum(types.values()),
        "message_types": types,
        "unique_ctas": len(_count_by("cta", path)),
        "unique_warps": len(_count_by("warp", path)),
        "unique_sass": len(_count_by("sass", path)),
    }
