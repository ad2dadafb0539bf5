"""The tests of the Python package again, on modules that have the sanitizers."""

import pytest

from python_package import run_under_sanitizers


@pytest.mark.parametrize(
    "words",
    [
        ["tests/vliw/test_vliw_python.py"],
        [
            *("tests/python/test_python_query.py", "tests/python/test_arrow.py"),
            *("-k", "not (fresh_interpreter or dataframe_libraries or parquet or test_sass)"),
        ],
    ],
    ids=["vliw", "traces"],
)
def test_under_the_sanitizers(sanitized, tmp_path, words):
    if not sanitized:
        pytest.skip("this build has no sanitizers")
    assert " passed" in run_under_sanitizers(tmp_path, *words)
