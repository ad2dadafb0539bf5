"""Under `cutracer check`, what goes wrong in a light launch or a replay is blamed on its line."""

import json
from pathlib import Path

import pytest
from tracing import run

from planted_hangs import lines_with

SOURCE = Path(__file__).with_name("programs") / "later.cu"
WAYS = ["direct", "graph", "large"]


@pytest.fixture
def check(cutracer, library, program, tmp_path):
    def run_case(*arguments):
        command = [cutracer, "check", "--cutracer-so", library, "--skip", "race", "-o", "out"]
        done = run([*command, "--", program("later"), *arguments], tmp_path)
        print(done.stdout, done.stderr[-5000:])
        return done, json.loads((tmp_path / "out/report.json").read_text())["findings"]

    return run_case


def lines_of(finding):
    places = [finding, *finding["related"]]
    return {each["line"] for place in places for each in [place, *place.get("inlined_at", [])]}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("case", ["flag", "lock", "barrier", "mbarrier"])
def test_a_hang_is_explained_and_ended(check, case, way):
    done, [hang] = check(case, way)
    assert (done.returncode, hang["kind"], hang["severity"]) == (143, "hang", "error")
    assert hang["launch_id"] == 3
    assert lines_with(SOURCE, f"// {case}") <= lines_of(hang)
    assert hang["origin"]["line"] in lines_with(SOURCE, "<<<")


@pytest.mark.parametrize("case", ["work", "lanes"])
def test_a_wait_for_long_work_is_spared(check, case):
    done, findings = check(case)
    assert (done.returncode, done.stdout) == (0, "finished\n")
    assert {(each["kind"], each["severity"]) for each in findings} <= {("stall", "warning")}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("case", "suspect"),
    [
        ("overrun", "unmapped"),
        ("misaligned", "misaligned"),
        ("null", "unmapped"),
        ("assert", "in_call"),
        ("trap", "trap"),
    ],
)
def test_a_fault_is_blamed_on_its_line(check, case, suspect, way):
    done, findings = check(case, way)
    [fault] = (each for each in findings if each["kind"] == "fault")
    assert (done.returncode, fault["launch_id"], fault["suspect"]) == (2, 3, suspect)
    assert lines_with(SOURCE, f"// {case}") <= lines_of(fault)


@pytest.mark.parametrize("way", WAYS)
def test_an_overrun_that_does_not_fault_is_found(check, way):
    done, [stray] = check("neighbour", way)
    assert (done.returncode, stray["kind"], stray["bytes_past_end"]) == (1, "out_of_bounds", 244)
    assert {stray["line"]} == lines_with(SOURCE, "// neighbour")
    assert "planted.cuh" in stray["allocation"]["made_at"]
