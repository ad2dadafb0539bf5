"""`cutracer check` blames planted faults on the right lines, and spares healthy jobs."""

import functools
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest
from tracing import run

from planted_hangs import EXAMPLES, lines_with

MODEL = Path(__file__).with_name("checked_model.py")
JOBS = {
    "healthy": [sys.executable, MODEL, "1"],
    "forward": [sys.executable, MODEL, "-1"],
    "backward": [sys.executable, MODEL, "0"],
    "replay": [sys.executable, MODEL, "replay"],
    "race": ["race_with_host_lines"],
    "no race": ["race_with_host_lines", "fixed"],
    "hang": ["missing_syncthreads"],
    "fault": ["bad_index"],
    "far fault": ["beyond_sample", "fault"],
    "far hang": ["beyond_sample", "hang"],
    "far nan": ["beyond_sample", "nan"],
    "sampled race": ["beyond_sample", "race"],
}
UNTRACED = None
FLAGS = {"far hang": ["--kernel-timeout-s", "3"]}


@dataclass
class Checked:
    status: int
    stdout: str
    report: dict
    folder: Path

    def errors(self):
        return [each for each in self.report["findings"] if each["severity"] == "error"]


@pytest.fixture(scope="module")
def runs(cutracer, library, program, tmp_path_factory):
    """The jobs run side by side. Under xdist, a worker starts only those of its own tests."""
    folder = tmp_path_factory.mktemp("check")

    def check(name):
        first, *rest = JOBS[name]
        command = [first if first == sys.executable else program(first), *rest]
        options = ["--cutracer-so", library, "-o", name, *FLAGS.get(name, [])]
        start = time.monotonic()
        return run([cutracer, "check", *options, "--", *command], folder), time.monotonic() - start

    with ThreadPoolExecutor(len(JOBS) + 1) as pool:

        @functools.cache
        def started(name):
            return pool.submit(check, name) if name else pool.submit(run, JOBS["healthy"], folder)

        for name in [] if "PYTEST_XDIST_WORKER" in os.environ else [UNTRACED, *JOBS]:
            started(name)
        yield folder, started


@pytest.fixture
def checked(runs):
    """Prints the job's messages and counts too, for a failure to show."""
    folder, started = runs

    def result_of(name):
        done, seconds = started(name).result()
        print(f"{name}: status {done.returncode} after {seconds:.1f} s\n{done.stderr[-6000:]}")
        report = json.loads((folder / name / "report.json").read_text())
        print(json.dumps(report["coverage"], indent=1)[:3000])
        for each in report["findings"][:12]:
            print({key: each.get(key) for key in ("severity", "kind", "kernel", "sass", "origin")})
        return Checked(done.returncode, done.stdout, report, folder / name)

    return result_of


def lines_of(finding):
    return {finding["line"], *(call["line"] for call in finding.get("inlined_at", []))}


def test_a_healthy_job_is_unchanged_and_leaves_few_files(checked, runs):
    untraced = runs[1](UNTRACED)
    job = checked("healthy")
    assert (job.status, job.errors()) == (0, [])
    assert job.stdout == untraced.result().stdout
    coverage = job.report["coverage"]
    assert (coverage["declined"], coverage["unselected"], coverage["incomplete"]) == (0, 0, 0)
    counts = {each["name"]: each for each in coverage["analyses"]}
    assert counts["first_nan"]["checked"] > 0.9 * coverage["launches"] > 1000
    assert counts["data_race"]["checked"] > 0 < counts["data_race"]["partly_checked"]
    assert len(list(job.folder.iterdir())) < 40


@pytest.mark.parametrize(("name", "node"), [("forward", None), ("backward", "SqrtBackward0")])
def test_a_nan_at_step_50_names_its_line_of_python(checked, name, node):
    job = checked(name)
    cause = job.errors()[0]
    assert job.status == 1
    assert cause["analysis"] == "first_nan"
    assert {cause["origin"]["line"]} == lines_with(MODEL, "# root")
    assert cause["origin"]["backward"] == node
    assert sum(each.get("passed_on", 0) for each in job.errors()) > 10


def test_a_nan_in_a_replay_names_the_line_that_was_captured(checked):
    [cause] = checked("replay").errors()
    assert {cause["origin"]["line"]} == lines_with(MODEL, "# captured")
    assert (cause["kind"], cause["count"], cause["passed_on"]) == ("nan", 3, 3)


def test_a_race_is_found_and_its_mended_version_is_clean(checked):
    [race] = checked("race").errors()
    source = EXAMPLES / "races/shared_memory.cu"
    assert (race["kind"], {race["origin"]["line"]}) == ("race", lines_with(source, "<<<"))
    mended = checked("no race")
    assert (mended.status, mended.report["coverage"]["not_checked"]) == (0, [])


def test_a_race_is_found_in_a_sample(checked):
    assert {each["kind"] for each in checked("sampled race").errors()} == {"race"}


def test_a_first_launch_that_hangs_is_explained(checked):
    job = checked("hang")
    [hang] = (each for each in job.errors() if each["kind"] == "hang")
    assert job.status == 143
    assert lines_of(hang) & lines_with(EXAMPLES / "hangs/missing_syncthreads.cu", "// hangs here")


def test_a_first_launch_that_faults_is_explained(checked):
    fault, stray = sorted(checked("fault").errors(), key=lambda each: each["kind"])
    assert (stray["kind"], stray["line"], stray["access"]) == ("out_of_bounds", 10, "read")
    assert (fault["kind"], fault["suspect"], fault["line"]) == ("fault", "unmapped", 10)


@pytest.mark.parametrize("kind", ["fault", "hang", "nan"])
def test_what_goes_wrong_outside_the_sample_is_named(checked, kind):
    [error] = checked(f"far {kind}").errors()
    assert (error["kind"], error["kernel"], error["launch_id"]) == (kind, "guilty", 1)
    source = Path(__file__).with_name("programs") / "beyond_sample.cu"
    assert {error["origin"]["line"]} == lines_with(source, "guilty<<<")
