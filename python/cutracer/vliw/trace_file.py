"""The file that `Machine.trace` holds."""

import io
import os
import shutil
import tempfile
import uuid
import weakref
from pathlib import Path
from typing import BinaryIO

TAIL_SIZE = 256


class TraceFile(io.TextIOBase):
    """Takes events that each end with a comma, and puts valid JSON in place when it is closed.

    That also happens when it is collected, and at exit.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        path = Path(name).resolve()
        # It has no name, so a process that is killed leaves nothing.
        self._draft = tempfile.TemporaryFile(dir=path.parent)  # noqa: SIM115
        self._publish = weakref.finalize(self, publish, self._draft, path)
        self.write("[\n")

    @property
    def closed(self) -> bool:
        return not hasattr(self, "_draft") or self._draft.closed

    def writable(self) -> bool:
        return True

    def write(self, text: str) -> int:
        self._draft.write(text.encode())
        return len(text)

    def close(self) -> None:
        self._publish()


def publish(draft: BinaryIO, path: Path) -> None:
    copy = path.with_name(f"{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        with draft, copy.open("xb") as whole:
            # The caller may have closed the array already.
            start = draft.seek(max(draft.tell() - TAIL_SIZE, 0))
            tail = draft.read().rstrip().removesuffix(b"]").rstrip().removesuffix(b",")
            draft.seek(start + len(tail))
            draft.write(b"\n]\n")
            draft.truncate()
            draft.seek(0)
            shutil.copyfileobj(draft, whole)
        os.replace(copy, path)
    finally:
        copy.unlink(missing_ok=True)
