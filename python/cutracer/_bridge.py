"""Puts paths and records in the form that the C half takes, and runs the command."""

import errno
import functools
import json
import os
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

from cutracer import _errors, _traces
from cutracer._installation import command_path

StrPath = str | os.PathLike[str]
Record = dict[str, Any]

_encode = json.JSONEncoder(separators=(",", ":"), default=str).encode


@functools.lru_cache
def _has_journal(folder: str, _changed_ns: int) -> bool:
    """Remembered, since each of a folder's 100,000 traces may be opened in turn."""
    return any(name.startswith("cutracer_journal_") for name in os.listdir(folder))


def _finish_pending(path: StrPath) -> None:
    folder, name = os.path.split(os.path.abspath(os.fsdecode(path)))
    if not name.startswith("kernel_") or not os.access(folder, os.R_OK | os.X_OK):
        return
    if _has_journal(folder, os.stat(folder).st_mtime_ns):
        for message in json.loads(_traces.finish_journals(os.fsencode(folder))):
            _errors.warn(message.encode(errors="replace"))


def readable(path: StrPath) -> bytes:
    """Raises the usual OSError for a file that cannot be read. It does not open a pipe."""
    _finish_pending(path)
    os.stat(path)
    if not os.access(path, os.R_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    name = os.fsencode(path)
    return b"./-" if name == b"-" else name


def as_ndjson(records: Iterable[Mapping[str, Any]]) -> bytes:
    return "".join(_encode(dict(record)) + "\n" for record in records).encode()


def blocks(path: StrPath, view: Literal["records", "ndjson", "text"]) -> Iterator[str]:
    """The file as runs of whole lines, each with its newline."""
    source = _traces.open_blocks(readable(path), view)
    while block := _traces.read_block(source):
        yield block


def run_command(*words: str, path: StrPath, warns: bool = True) -> str:
    """What `cutracer WORDS -- PATH` prints. Its errors and warnings become Python's."""
    command = [os.fsencode(command_path()), *map(os.fsencode, words), b"--", readable(path)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode != 0:
        _, found, message = done.stderr.partition(b"Error: ")
        ending = b"%s: cutracer ended with status %d" % (command[-1], done.returncode)
        _errors.fail(message.strip() if found else ending)
    for line in done.stderr.splitlines() if warns else []:
        _errors.warn(line.removeprefix(b"Warning: "))
    return done.stdout.decode(errors="surrogateescape")
