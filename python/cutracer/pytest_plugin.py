"""`pytest --cutracer` fails each test whose kernels make a NaN, race, hang or fault.

pytest loads this module in every run, so the work is in cutracer._testing, imported on request.
"""

from __future__ import annotations

import os

import pytest

ALL_CHECKS = "check"
CHOICES = (ALL_CHECKS, "data_race", "deadlock_detection")
OLDEST_PYTEST = 8


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("cutracer").addoption(
        "--cutracer",
        nargs="?",
        const=ALL_CHECKS,
        metavar="ANALYSIS",
        help="Check the tests' GPU kernels as `cutracer check` does, or with data_race or "
        "deadlock_detection alone, and fail a test that has a finding",
    )


def _choose_analysis(config: pytest.Config, args: list[str]) -> str:
    """In `--cutracer tests`, the parser takes the path for the option's value."""
    options = config.known_args_namespace
    value = str(options.cutracer)
    if value.replace("-", "_") in CHOICES:
        return value.replace("-", "_")
    at = [at for at in range(len(args)) if args[at : at + 2] == ["--cutracer", value]]
    if not at or not os.path.exists(value.partition("::")[0]):
        raise pytest.UsageError(
            f"--cutracer: invalid choice: {value!r} (choose from {', '.join(CHOICES)}, or none)"
        )
    args[at[-1]] = f"--cutracer={ALL_CHECKS}"
    options.file_or_dir.append(value)
    return ALL_CHECKS


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    """A conftest.py may start CUDA, after which the tracer can no longer be injected."""
    if not early_config.known_args_namespace.cutracer:
        return
    analysis = _choose_analysis(early_config, args)
    if int(pytest.__version__.partition(".")[0]) < OLDEST_PYTEST:
        raise pytest.UsageError(f"--cutracer needs pytest {OLDEST_PYTEST} or later")
    from cutracer._testing.run import TracedRun

    early_config.pluginmanager.register(TracedRun(early_config, analysis), "cutracer-run")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "no_cutracer: run this test untraced under --cutracer")
    if config.option.cutracer and not config.pluginmanager.has_plugin("cutracer-run"):
        raise pytest.UsageError(
            "--cutracer cannot be loaded from a conftest.py, which is too late; "
            "install cutracer, or give `-p cutracer.pytest_plugin`"
        )
