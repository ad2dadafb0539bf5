"""The Python side of cutracer. See docs/guides/python.md.

The readers are imported when they are first used, so a traced program pays nothing for them.
"""

import importlib
from typing import TYPE_CHECKING

# At once, since it tells the tracer of a program that has regions before any launch is made.
from cutracer._region import region

if TYPE_CHECKING:
    from cutracer._analyze import analyze
    from cutracer._errors import TraceError, TraceWarning
    from cutracer._job import Launch, launches
    from cutracer._parquet import to_parquet
    from cutracer._records import Records, read
    from cutracer._traces import __version__
    from cutracer.validation import compare_trace_formats, validate_json_trace, validate_text_trace

__all__ = [
    "Launch",
    "Records",
    "TraceError",
    "TraceWarning",
    "__version__",
    "analyze",
    "compare_trace_formats",
    "launches",
    "read",
    "region",
    "to_parquet",
    "validate_json_trace",
    "validate_text_trace",
]

_HOMES = {
    "_analyze": ["analyze"],
    "_errors": ["TraceError", "TraceWarning"],
    "_job": ["Launch", "launches"],
    "_parquet": ["to_parquet"],
    "_records": ["Records", "read"],
    "_traces": ["__version__"],
    "validation": ["compare_trace_formats", "validate_json_trace", "validate_text_trace"],
}
_SUBMODULES = ["dask", "query", "validation", "vliw"]


def _load(name: str) -> object:
    if name in _SUBMODULES:
        return importlib.import_module(f"cutracer.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"cutracer.{home}"), name)
    raise AttributeError(f"module 'cutracer' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


# Hidden from type checkers, which would take it to mean that every name exists.
if not TYPE_CHECKING:
    __getattr__ = _load
