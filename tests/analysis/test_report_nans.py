"""`cutracer report` folds the launches that pass on a NaN under the one that made it."""

import pytest

from reporting import finding, report, write_process

BIRTH = [finding("nan", line=1)]
PASSED_ON = [finding("passed_on", "note", line=2), finding("passed_on", "note", line=3)]
FROM_MMA = [finding("nan", line=line) | {"may_be_passed_on": True} for line in (4, 5)]


def listed(document, member="findings"):
    return [(each["line"], each["count"], each["passed_on"]) for each in document[member]]


def write(cli, *launches, folder="out"):
    write_process(cli, folder, *launches, analysis="first_nan")


@pytest.mark.parametrize(
    ("launches", "status", "expected"),
    [
        ([[], BIRTH, PASSED_ON, FROM_MMA, PASSED_ON, BIRTH], 1, [(1, 2, 3)]),
        ([FROM_MMA[:1], PASSED_ON, FROM_MMA[1:]], 1, [(4, 1, 2)]),
        ([FROM_MMA[:1], BIRTH], 1, [(4, 1, 0), (1, 1, 0)]),
        ([BIRTH, [finding("nan", line=9)]], 1, [(1, 1, 0), (9, 1, 0)]),
        ([PASSED_ON, PASSED_ON[1:]], 0, [(2, 1, 1)]),
        ([PASSED_ON, FROM_MMA[:1]], 1, [(4, 1, 0), (2, 1, 0)]),
    ],
    ids=["born", "in an MMA", "MMA first", "two births", "given", "no error under a note"],
)
def test_what_follows_a_cause_is_counted_under_it(cli, launches, status, expected):
    write(cli, *launches)
    printed, document = report(cli, status=status)
    assert listed(document) == expected
    assert (f"passed on by {expected[0][2]} more" in printed) == (expected[0][2] > 0)


@pytest.mark.parametrize(
    ("folder", "expected"), [("rank", [(1, 1, 1)]), ("pid", [(1, 1, 0), (4, 1, 0)])]
)
def test_a_nan_travels_between_ranks_only(cli, folder, expected):
    write(cli, BIRTH, folder=f"out/{folder}1")
    write(cli, [], FROM_MMA[:1], folder=f"out/{folder}2")
    assert listed(report(cli)[1]) == expected


def test_a_suppressed_cause_hides_no_later_error(cli):
    write(cli, BIRTH, FROM_MMA[:1])
    cli.write("known.txt", "file:k.cu:1\n")
    document = report(cli, "--suppressions", "known.txt")[1]
    assert (listed(document), listed(document, "suppressed")) == ([(4, 1, 0)], [(1, 1, 0)])
