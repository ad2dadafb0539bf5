"""`cutracer.region`, and the way into the library that traces this process."""

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from types import FrameType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ctypes import CDLL


@functools.cache
def _load(path: str) -> "CDLL | None":
    import ctypes

    try:
        library = ctypes.CDLL(path)
    except OSError:
        return None  # the driver cannot load it either, so nothing is traced
    return library if hasattr(library, "cutracer_region_begin") else None


def injected_library() -> "CDLL | None":
    """The copy that the driver has loaded or will load. Other tools use the same variable."""
    path = os.environ.get("CUDA_INJECTION64_PATH", "")
    return _load(path) if "cutracer" in os.path.basename(path) else None


@contextlib.contextmanager
def region(enabled: bool = True) -> Iterator[None]:
    """Limits tracing to the launches that any thread of this process makes inside the block.

    Regions nest. `with region(step == 100):` picks one pass of a loop. This does nothing in a
    program that is not traced, and it neither starts CUDA nor waits for the GPU.
    """
    library = injected_library()
    with contextlib.ExitStack() as stack:
        if library and enabled:
            library.cutracer_region_begin()
            stack.callback(library.cutracer_region_end)
        elif library:
            library.cutracer_regions_expect()
        yield


def _importer_with_regions() -> str | None:
    from cutracer._region_uses import uses_region

    frame: FrameType | None = sys._getframe()
    while frame:
        is_ours = frame.f_globals.get("__name__", "").partition(".")[0] == "cutracer"
        if not is_ours and uses_region(frame.f_code):
            return frame.f_code.co_filename
        frame = frame.f_back
    return None


def _look_ahead() -> None:
    """The first region may be hours away, and the launches before it must not be traced."""
    if os.environ.get("CUTRACER_REGIONS", "").strip() or not (library := injected_library()):
        return
    if importer := _importer_with_regions():
        library.cutracer_regions_expect()
        notice = f"{importer} uses cutracer.region(), so only launches inside regions are traced"
        print(f"cutracer: {notice}", file=sys.stderr)


_look_ahead()
