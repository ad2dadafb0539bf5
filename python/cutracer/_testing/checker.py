"""The plugin of a process that runs tests: it traces each phase, and fails it on a finding."""

import contextlib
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


class Checker:
    def __init__(self, library: CDLL, folder: Path) -> None:
        self._flush = library.cutracer_flush
        self._flush.restype = c_bool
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

    def _take_failures(self) -> str:
        self._await_kernels()
        verdicts = self._logs.take_verdicts()
        for warning in verdicts.warnings:
            _warn(plain(warning))
        return plain("\n\n".join(verdicts.failures))

    @contextlib.contextmanager
    def _checking(self, item: pytest.Item, phase: str) -> Iterator[None]:
        try:
            with region(not item.get_closest_marker("no_cutracer")):
                yield
        except (Exception, pytest.fail.Exception):
            # The finding may well be the cause, so both are shown.
            item.add_report_section(phase, "cutracer", self._take_failures())
            raise
        except pytest.skip.Exception:
            self._fail_on_findings()
            raise
        self._fail_on_findings()

    def _fail_on_findings(self) -> None:
        if failures := self._take_failures():
            raise pytest.fail.Exception(failures, pytrace=False) from None

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        with self._checking(item, "setup"):
            return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        with self._checking(item, "call"):
            return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, None, None]:
        with self._checking(item, "teardown"):
            return (yield)


def _warn(message: str) -> None:
    warnings.warn(f"cutracer: {message}", pytest.PytestWarning, stacklevel=1)
