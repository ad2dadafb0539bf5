"""The plugin of a process that runs tests: it traces each phase, and fails it on a finding or
on anything that was not checked."""

import contextlib
import functools
import time
import warnings
from collections.abc import Generator, Iterator
from ctypes import CDLL, c_bool
from pathlib import Path

import pytest

from cutracer._errors import plain
from cutracer._region import region
from cutracer._testing.verdicts import LogFollower

# Long enough for the verdict on a deadlock, which takes about 5 seconds.
SECONDS_FOR_LAST_KERNELS = 20
POLL_SECONDS = 0.002
OMISSIONS_SHOWN = 10
IMPORT_FAILURES = "import_failures.txt"


class Checker:
    def __init__(self, library: CDLL, folder: Path) -> None:
        self._flush = library.cutracer_flush
        self._flush.restype = c_bool
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._logs = LogFollower(folder)
        self._has_lasting_kernel = False

    def _await_kernels(self) -> None:
        """A test may return before its kernels have ended."""
        deadline = time.monotonic() + SECONDS_FOR_LAST_KERNELS
        while not self._flush():
            if self._has_lasting_kernel:
                return
            if time.monotonic() > deadline:
                self._has_lasting_kernel = True
                _warn("a kernel is still running, so its findings will go to a later test")
            time.sleep(POLL_SECONDS)
        self._has_lasting_kernel = False

    def _take_failures(self, is_traced_call: bool, is_last: bool) -> str:
        self._await_kernels()
        verdicts = self._logs.take_verdicts(repeats_losses=is_traced_call)
        if is_last and self._has_lasting_kernel:
            verdicts.unchecked.append("a kernel was still running after the last test")
        for warning in verdicts.warnings:
            _warn(plain(warning))
        omissions = [f"Not checked: {each}" for each in dict.fromkeys(verdicts.unchecked)]
        return plain("\n\n".join(verdicts.failures + omissions[:OMISSIONS_SHOWN]))

    @contextlib.contextmanager
    def _checking(self, item: pytest.Item, phase: str, is_last: bool = False) -> Iterator[None]:
        is_traced = not item.get_closest_marker("no_cutracer")
        take = functools.partial(self._take_failures, is_traced and phase == "call", is_last)
        try:
            with region(is_traced):
                yield
        except (Exception, pytest.fail.Exception):
            # The finding may well be the cause, so both are shown.
            item.add_report_section(phase, "cutracer", take())
            raise
        except pytest.skip.Exception:
            _fail_for(take())
            raise
        _fail_for(take())

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self) -> None:
        """What the imports launched is no one test's, so the first process fails the run for it."""
        if failures := self._take_failures(is_traced_call=False, is_last=False):
            # On a full disk, every test fails for that.
            with contextlib.suppress(OSError):
                (self._folder / IMPORT_FAILURES).write_bytes(failures.encode(errors="replace"))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        with self._checking(item, "setup"):
            return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        with self._checking(item, "call"):
            return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> Generator[None, None, None]:
        with self._checking(item, "teardown", is_last=nextitem is None):
            return (yield)


def failures_of_imports(folder: Path) -> list[str]:
    """Each process imports the same modules, so the word of one will do."""
    notes = sorted(folder.rglob(IMPORT_FAILURES))[:1]
    return [f"while modules were imported: {note.read_bytes().decode()}" for note in notes]


def _fail_for(failures: str) -> None:
    if failures:
        raise pytest.fail.Exception(failures, pytrace=False) from None


def _warn(message: str) -> None:
    warnings.warn(f"cutracer: {message}", pytest.PytestWarning, stacklevel=1)
