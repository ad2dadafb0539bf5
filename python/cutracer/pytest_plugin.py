"""`pytest --cutracer ANALYSIS` fails each test whose kernels race or hang.

pytest loads this module in every run, so the work is in cutracer._testing, imported on request.
"""

from __future__ import annotations

import pytest

ANALYSES = ("data_race", "deadlock_detection")
OLDEST_PYTEST = 8


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("cutracer").addoption(
        "--cutracer",
        type=lambda name: name.replace("-", "_"),
        choices=ANALYSES,
        help="Trace the tests' GPU kernels under this analysis, and fail a test that has a finding",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest.py may start CUDA, after which the tracer can no longer be injected."""
    analysis = early_config.known_args_namespace.cutracer
    if not analysis:
        return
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
