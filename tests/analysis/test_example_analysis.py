"""The manual's example of a new analysis, built from one file and one row of the table."""

import json
from collections import Counter

import pytest

from command_line import CommandLine


@pytest.fixture
def library(tools):
    return tools / "example_analysis/library_with_hottest.so"


@pytest.fixture
def extended(tools, tmp_path):
    return CommandLine(tools / "example_analysis/cutracer_with_hottest", tmp_path)


def test_the_row_gives_a_setting_a_subcommand_and_help(cli, extended):
    assert "hottest" in extended("trace", "--help")
    assert "executed most often" in extended("analyze", "--help")
    assert "--error-exitcode" in extended("analyze", "hottest", "--help")
    assert "hottest" not in cli("trace", "--help") + cli("analyze", "--help")


def test_it_runs_live_and_on_the_file_with_the_mode_that_it_needs(traced, extended, library):
    traced.run(
        "launch(function(start(), ADD_UP), block=96)",
        LD_LIBRARY_PATH=f"{library.parent}:{traced.environment['LD_LIBRARY_PATH']}",
        CUTRACER_ANALYSIS="hottest,memory",
        CUTRACER_INSTRUMENT="",
        CUTRACER_TRACE_FORMAT="native",
    )
    [live] = traced.folder.glob("*_hottest.json")
    [trace] = traced.folder.glob("*.cutrace")
    assert live.read_text() == extended("analyze", "hottest", trace, "-f", "json")

    records = extended.records(trace)
    counts = Counter(record["opcode_id"] for record in records if record["type"] == "opcode_only")
    [finding] = json.loads(live.read_text())["findings"]
    assert finding["executions"] == counts[finding["opcode_id"]] == max(counts.values())


def test_a_trace_without_that_mode_is_refused(traced, extended):
    traced.run(
        "launch(function(start(), ADD_UP))",
        CUTRACER_INSTRUMENT="reg_trace",
        CUTRACER_TRACE_FORMAT="native",
    )
    [trace] = traced.folder.glob("*.cutrace")
    assert "lacks opcode_only" in extended.run("analyze", "hottest", trace, status=1).stderr
