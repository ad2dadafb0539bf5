"""The plugin of a supervised pytest: it runs the tests that it is told to, and sends each event
over a pipe as a line of JSON."""

import io
import json
import os
import warnings
from pathlib import Path
from typing import IO

import pytest


class Child:
    def __init__(self, config: pytest.Config, orders: Path) -> None:
        told = json.loads(orders.read_text())
        self._config = config
        self._tests: list[str] = told["tests"]
        config.option.maxfail = told["maxfail"]
        # A process that a test leaves behind must not hold the pipe open.
        os.set_inheritable(told["pipe"], False)
        self._pipe: IO[str] = os.fdopen(told["pipe"], "w", buffering=1)
        os.register_at_fork(after_in_child=self._pipe.close)
        self._silence_terminal()

    def _send(self, event: str, data: object = None) -> None:
        print(json.dumps({"event": event, "data": data}, default=repr), file=self._pipe)

    def _silence_terminal(self) -> None:
        """The supervisor shows the reports. What the tests print with -s still gets through."""
        plugins = self._config.pluginmanager
        if reporter := plugins.unregister(name="terminalreporter"):
            plugins.register(type(reporter)(self._config, io.StringIO()), "terminalreporter")

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        collected = {item.nodeid: item for item in session.items}
        if missing := [test for test in self._tests if test not in collected]:
            pytest.exit(f"{missing[0]} was not collected again; test ids must not vary by run")
        session.items[:] = [collected[test] for test in self._tests]

    def pytest_runtest_logstart(self) -> None:
        self._send("begin")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        hook = self._config.hook
        self._send("report", hook.pytest_report_to_serializable(config=self._config, report=report))

    def pytest_warning_recorded(
        self, warning_message: warnings.WarningMessage, when: str, nodeid: str
    ) -> None:
        if when == "runtest":
            place = {"filename": warning_message.filename, "lineno": warning_message.lineno}
            text = f"{warning_message.category.__name__}: {warning_message.message}"
            self._send("warning", {"text": text, "nodeid": nodeid, **place})

    def pytest_runtest_logfinish(self) -> None:
        self._send("end")

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._send("stop", excinfo.exconly())
