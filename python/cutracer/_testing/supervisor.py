"""Runs the tests in a child, since only the end of its process can stop a hung kernel.

The child is pytest with the same arguments. See child.py for its half.
When it dies, the test that it was in fails, and a new child takes the rest.
"""

import contextlib
import json
import os
import subprocess
import sys
import warnings
from collections import deque
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from cutracer._testing.verdicts import explain_ending

ORDERS_VARIABLE = "CUTRACER_PYTEST_ORDERS"


class Supervisor:
    def __init__(self, config: pytest.Config, folder: Path) -> None:
        if config.getoption("usepdb", False) or config.getoption("trace", False):
            raise pytest.UsageError(
                "to survive a hang, --cutracer runs the tests in another process, "
                "where --pdb and --trace cannot follow"
            )
        self._config = config
        self._folder = folder
        self._waiting: deque[pytest.Item] = deque()
        self._has_begun = False  # the first of those waiting

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(self) -> Generator[None, Any, Any]:
        """A hang at import ends this very process, and what it had captured would be lost."""
        capture = self._config.pluginmanager.getplugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
            return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        option = self._config.option
        if option.collectonly or (session.testsfailed and not option.continue_on_collection_errors):
            return None  # pytest's own loop says so, and runs nothing
        self._waiting.extend(session.items)
        while self._waiting and not (session.shouldfail or session.shouldstop):
            self._run_child(session)
        if session.shouldfail:
            raise session.Failed(session.shouldfail)
        if session.shouldstop:
            raise session.Interrupted(session.shouldstop)
        return True

    def _start_child(self, folder: Path, pipe: int, failed: int) -> subprocess.Popen[bytes]:
        tests = [item.nodeid for item in self._waiting]
        maxfail = self._config.option.maxfail and self._config.option.maxfail - failed
        folder.mkdir()
        orders = folder / "orders.json"
        orders.write_text(json.dumps({"pipe": pipe, "tests": tests, "maxfail": maxfail}))
        invocation = self._config.invocation_params
        return subprocess.Popen(
            [sys.executable, "-m", "pytest", *invocation.args],
            cwd=invocation.dir,
            env=os.environ | {ORDERS_VARIABLE: str(orders)},
            pass_fds=[pipe],
        )

    def _run_child(self, session: pytest.Session) -> None:
        count = len(self._waiting)
        folder = self._folder / f"child{len(session.items) - count}"
        reading, writing = os.pipe()
        child = self._start_child(folder, writing, session.testsfailed)
        os.close(writing)
        with open(reading) as events, child:
            try:
                for line in events:
                    self._replay(session, **json.loads(line))
            except BaseException:
                child.kill()
                raise
        if self._has_begun and not session.shouldstop:
            ending = f"The test's process ended with status {child.returncode}."
            self._fail_current(explain_ending(folder) or ending)
        elif len(self._waiting) == count:
            session.shouldstop = session.shouldstop or (
                f"pytest ended with status {child.returncode} before {self._waiting[0].nodeid}"
            )

    def _replay(self, session: pytest.Session, event: str, data: Any) -> None:
        hook = self._config.hook
        if event == "begin":
            self._has_begun = True
            item = self._waiting[0]
            hook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        elif event == "report":
            report = hook.pytest_report_from_serializable(config=self._config, data=data)
            if isinstance(report.longrepr, list):  # a skip's place and reason
                report.longrepr = tuple(report.longrepr)
            hook.pytest_runtest_logreport(report=report)
        elif event == "warning":
            self._replay_warning(**data)
        elif event == "stop":
            session.shouldstop = data
        else:
            self._finish_current()

    def _replay_warning(self, text: str, filename: str, lineno: int, nodeid: str) -> None:
        message = warnings.WarningMessage(text, pytest.PytestWarning, filename, lineno)
        self._config.hook.pytest_warning_recorded.call_historic(
            kwargs={
                "warning_message": message,
                "when": "runtest",
                "nodeid": nodeid,
                "location": None,
            }
        )

    def _fail_current(self, reason: str) -> None:
        item = self._waiting[0]
        report = pytest.TestReport(item.nodeid, item.location, {}, "failed", reason, "call")
        self._config.hook.pytest_runtest_logreport(report=report)
        # Plugins such as junitxml close a test's entry at its teardown.
        closing = pytest.TestReport(item.nodeid, item.location, {}, "passed", None, "teardown")
        self._config.hook.pytest_runtest_logreport(report=closing)
        self._finish_current()

    def _finish_current(self) -> None:
        item = self._waiting.popleft()
        self._has_begun = False
        self._config.hook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
