"""Sets up a run of pytest under the tracer, gives each of its processes a role, and sums it up."""

import contextlib
import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import pytest

from cutracer._errors import plain
from cutracer._installation import command_path, library_path
from cutracer._region import injected_library, region
from cutracer._testing.checker import OMISSIONS_SHOWN, Checker, failures_of_imports
from cutracer._testing.child import Child
from cutracer._testing.supervisor import ORDERS_VARIABLE, Supervisor
from cutracer._testing.verdicts import CHECKS_VARIABLE, Summary, explain_ending
from cutracer.pytest_plugin import ALL_CHECKS

CHECKS = "nan,race,hang,fault,memory"
FOLDER_VARIABLE = "CUTRACER_PYTEST_FOLDER"
INJECTION = "CUDA_INJECTION64_PATH"
# A suite makes many launches, and only the verdicts are wanted unless the user says otherwise.
DEFAULTS = {"CUTRACER_TRACE_FORMAT": "none", "CUTRACER_DUMP_CUBIN": "0"}
# The options under which pytest calls no test, besides --collect-only.
LISTINGS = ("showfixtures", "show_fixtures_per_test", "setuponly", "setupplan", "cacheshow")


class TracedRun:
    def __init__(self, config: pytest.Config, analysis: str) -> None:
        self._analysis = analysis
        self._environment = pytest.MonkeyPatch()
        config.add_cleanup(self._environment.undo)
        self._orders = os.environ.pop(ORDERS_VARIABLE, None)
        self._is_first_process = not self._orders and FOLDER_VARIABLE not in os.environ
        self._keeps_folder = False
        self._omissions: list[str] = []
        self._imports = contextlib.ExitStack()
        config.add_cleanup(self._imports.close)
        self._folder = self._make_folder(config)
        self._choose_settings()
        self._inject()

    def _choose_settings(self) -> None:
        is_check = self._analysis == ALL_CHECKS
        checks = os.environ.get(CHECKS_VARIABLE) or CHECKS
        self._environment.setenv(CHECKS_VARIABLE, checks if is_check else "")
        self._environment.setenv("CUTRACER_ANALYSIS", "" if is_check else self._analysis)
        self._environment.setenv("CUTRACER_OUTPUT_DIR", str(self._folder))
        # Whatever a test starts, and however, belongs to this run.
        self._environment.setenv("CUTRACER_RUN", str(self._folder))
        for variable, value in DEFAULTS.items():
            self._environment.setenv(variable, os.environ.get(variable) or value)
        if not self._is_first_process:
            return
        # The library would end the process for a bad setting, while pytest hides stderr.
        trial = [str(command_path()), "trace", f"--cutracer-so={library_path()}", "--", "/bin/true"]
        done = subprocess.run(trial, capture_output=True, text=True)
        if done.returncode != 0:
            raise pytest.UsageError(f"--cutracer: {done.stderr.strip()}")

    def _make_folder(self, config: pytest.Config) -> Path:
        if self._orders:
            return Path(self._orders).parent
        if not self._is_first_process:
            return Path(os.environ[FOLDER_VARIABLE], os.environ["PYTEST_XDIST_WORKER"])
        parent = Path(os.environ.get("CUTRACER_OUTPUT_DIR") or tempfile.gettempdir()).absolute()
        parent.mkdir(parents=True, exist_ok=True)
        config.add_cleanup(self._remove_folder)
        return Path(tempfile.mkdtemp(prefix="cutracer-pytest-", dir=parent))

    def _remove_folder(self) -> None:
        if not self._keeps_folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _inject(self) -> None:
        self._environment.setenv(INJECTION, os.environ.get(INJECTION) or str(library_path()))
        library = injected_library()
        if not library:
            raise pytest.UsageError(
                f"--cutracer: {INJECTION} names another tool, {os.environ[INJECTION]}; unset it"
            )
        self._library = library
        # After the imports, only what the tests launch is traced.
        self._imports.enter_context(region())

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        plugins = config.pluginmanager
        is_worker = hasattr(config, "workerinput")
        if self._orders:
            plugins.register(Child(config, Path(self._orders)))
        elif not is_worker and getattr(config.option, "dist", "no") != "no":
            self._environment.setenv(FOLDER_VARIABLE, str(self._folder))
            return
        elif not is_worker and self._analysis != "data_race":
            plugins.register(Supervisor(config, self._folder))
            return
        os.environ.pop(FOLDER_VARIABLE, None)  # a test may run pytest itself
        plugins.register(Checker(self._library, self._folder))

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self) -> None:
        self._imports.close()

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, report: Any) -> None:
        """pytest-xdist replaces a worker that has died, but cannot say why it did."""
        if explanation := explain_ending(self._folder / report.node.gateway.id):
            report.longrepr = explanation

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        option = session.config.option
        runs_no_test = option.collectonly or any(getattr(option, it, 0) for it in LISTINGS)
        if self._is_first_process and not runs_no_test:
            has_passed = session.exitstatus == pytest.ExitCode.OK
            self._omissions = failures_of_imports(self._folder)
            self._omissions += self._find_omissions() if has_passed else []
            if self._omissions and has_passed:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
        self._keeps_folder = session.testsfailed > 0 or bool(self._omissions)

    @functools.cached_property
    def _summary(self) -> Summary:
        return Summary.of(self._folder)

    def _find_omissions(self) -> list[str]:
        """Those that are no one test's."""
        run = self._summary
        if run.launches:
            return run.unmatched_choices()
        if filters := os.environ.get("KERNEL_FILTERS"):
            return [f"no test launched a kernel that KERNEL_FILTERS={filters} selects"]
        return ["no launch was traced; if the tests use a GPU, see `cutracer doctor`"]

    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        if not self._is_first_process or config.option.collectonly:
            return
        run = self._summary
        analysed, unchecked = run.launches - run.unchecked, run.unchecked
        subject = "" if self._analysis == ALL_CHECKS else f"{self._analysis} "
        summary = f"cutracer: {subject}checked {analysed} launch{'es' * (analysed != 1)}"
        if unchecked:
            summary += f"; {unchecked} more ran untraced or are incomplete"
        if self._keeps_folder:
            summary += f"; its files are in {self._folder}"
        terminalreporter.write_line(summary, yellow=bool(unchecked or not analysed))
        for omission in run.omissions[:OMISSIONS_SHOWN] if not subject else ():
            terminalreporter.write_line(plain(f"cutracer: not checked: {omission}"))
        for omission in self._omissions:
            terminalreporter.write_line(f"cutracer: FAILED: {omission}", red=True)
