"""`cutracer report`."""

import json
import shutil
import signal

import pytest

from race_programs import CLEAN, DECLINED, OPENING, RACE_CHECK, RACY
from reporting import analyze_recordings, finding, place, report, write_process
from session_host import only


def columns(findings, *names):
    return [tuple(each[name] for name in names) for each in findings]


def fingerprints(cli, folder):
    return [each["fingerprint"] for each in report(cli, folder=folder)[1]["findings"]]


@pytest.mark.parametrize("trace_format", ["ndjson", "none"])
def test_ranks_are_merged_and_the_earliest_launch_stands_for_a_cause(
    traced, out, cli, trace_format
):
    settings = RACE_CHECK | {"CUTRACER_RUN": "one", "CUTRACER_TRACE_FORMAT": trace_format}
    traced.run(OPENING + 3 * CLEAN + RACY, warns="found", RANK="0", **settings)
    traced.run(OPENING + CLEAN + 2 * RACY, warns="found", RANK="1", **settings)
    printed, document = report(cli)
    one_launch = json.loads(only(out / "rank0", "*iter3*_data_race.json").read_text())["findings"]
    races = [each for each in one_launch if each["kind"] == "race"]
    merged = columns(document["findings"], "kind", "count", "ranks", "rank", "launch_id", "kernel")
    assert merged == [("race", 3, [0, 1], 1, 1, "scale")] * len(races)
    assert printed.startswith(
        "error: race in scale (3 launches in 2 processes, first in launch 1 of rank 1)\n"
    )
    assert "\n7 launches in 2 processes: data_race checked 7\n" in printed
    assert len(printed.splitlines()) <= 30


def test_a_finding_names_the_python_line_that_launched_it(traced, out, cli):
    traced.run(OPENING + RACY, warns="found", CUTRACER_TRACE_FORMAT="none", **RACE_CHECK)
    printed, document = report(cli)
    origin = document["findings"][0]["origin"]
    assert origin["file"].endswith("standin/application.py")
    assert f"  launched by {origin['text']}\n" in printed


def test_a_clean_run_passes_even_the_gate(traced, out, cli):
    traced.run(OPENING + CLEAN, CUTRACER_ANALYSIS="data_race,deadlock_detection")
    printed, _ = report(cli, "--error-exitcode=9", status=0)
    assert printed.startswith(
        "No errors\n1 launch: deadlock_detection checked 1, data_race checked 1\n"
    )


@pytest.mark.parametrize(
    ("code", "settings", "status", "words"),
    [
        (CLEAN + DECLINED, {}, 0, "1 declined\nNot checked: scale ran untraced"),
        (DECLINED, {}, 3, "Not checked: scale ran untraced"),
        (CLEAN, {"KERNEL_FILTERS": "scale,scael"}, 0, "'scael' matched no kernel"),
        (
            RACY,
            {"CUTRACER_LAUNCHES": "5"},
            3,
            "1 not selected\nNot checked: no launch was selected",
        ),
        (
            RACY,
            {"CUTRACER_CTAS": "1"},
            3,
            "chose no warp\nNote: the run was narrowed by CUTRACER_CTAS = 1\n",
        ),
        (RACY, {"INSTR_END": "3"}, 0, "and 1 in part\nNot checked: data_race could not check all"),
        (RACY, {"CUTRACER_ANALYSIS": "", "CUTRACER_INSTRUMENT": "reg_trace"}, 3, "no analysis"),
        (RACY, {"CUTRACER_ANALYSIS": "instr_profile"}, 3, "no analysis"),
    ],
)
def test_what_was_not_checked_is_said_and_fails_the_gate(
    traced, out, cli, code, settings, status, words
):
    traced.run_command(traced.command(OPENING + code), 0, **RACE_CHECK | settings)
    printed, document = report(cli, status=status)
    assert printed.startswith("Nothing was checked" if status else "No errors in what was checked")
    assert words in printed
    assert document["coverage"]["not_checked"]
    report(cli, "--error-exitcode=9", status=9)


def test_launches_that_the_user_left_out_are_counted_and_fail_nothing(traced, out, cli):
    traced.run(OPENING + CLEAN + 2 * RACY, CUTRACER_LAUNCHES="0", **RACE_CHECK)
    coverage = report(cli, "--error-exitcode=9", status=0)[1]["coverage"]
    assert (coverage["launches"], coverage["unselected"]) == (3, 2)
    assert coverage["notes"] == ["the run was narrowed by CUTRACER_LAUNCHES = 0"]


def test_a_lost_or_damaged_report_does_not_pass_for_a_clean_one(traced, out, cli):
    traced.run(OPENING + 2 * CLEAN + RACY, warns="found", **RACE_CHECK)
    racy = only(out, "*iter2*.json")
    racy.write_text(racy.read_text()[:900])
    done = cli.run("report", "out", status=1)
    assert done.stderr == f"Error: out/{racy.name}: it is not JSON, or is cut off\n"
    assert "data_race checked 2\n" in done.stdout

    racy.unlink()
    only(out, "*iter0*.json").unlink()  # as the pytest plugin does with a clean one
    printed, _ = report(cli, "--error-exitcode=9", status=9)
    assert "checked 2\nNot checked: the folder lacks 1 report of data_race\n" in printed


def test_an_empty_folder_was_not_checked(cli):
    (cli.folder / "out").mkdir()
    assert "Not checked: the folder holds no run" in report(cli, status=3)[0]


@pytest.mark.parametrize("analysis", ["deadlock_detection,flight_recorder", "data_race"])
def test_a_hang_is_one_error_whether_or_not_it_was_explained(traced, out, cli, analysis):
    code = OPENING + "gpu.passes = gpu.still_passes = 2**30; launch(kernel); launch(kernel); wait()"
    limits = {"CUTRACER_KERNEL_TIMEOUT_S": "1", "CUTRACER_TRACE_FORMAT": "none"}
    traced.run(code, -signal.SIGTERM, warns="SIGTERM", CUTRACER_ANALYSIS=analysis, **limits)
    [hang] = report(cli)[1]["findings"]
    assert (hang["kind"], hang["severity"], hang["launch_id"]) == ("hang", "error", 0)
    assert ("pc" in hang) == (analysis != "data_race")


@pytest.mark.parametrize(
    ("case", "words", "roles"),
    [
        ("missing_syncthreads", "Blocked at a barrier: 6 warps.", {"polling", "last_write"}),
        ("spin_lock", "which holds 1.", {"last_write"}),
        ("tma_bytes", "It expects 4096 bytes, and copies bring 2048.", {"last_copy", "init"}),
        ("arrival_short", "Phase 0 has had 3 of 4 arrivals.", {"last_arrival"}),
        ("before_init", "No warp has initialised it.", {"mbarrier"}),
    ],
)
def test_a_hangs_explanation_becomes_a_finding(cli, data, case, words, roles):
    analyze_recordings(cli, data / "hangs" / case, "deadlock")
    group = json.loads(only(cli.folder / "out", "*_hang.json").read_text())["groups"][0]
    [hang] = report(cli)[1]["findings"]
    assert (hang["kind"], hang["pc"]) == ("hang", group["pc"])
    assert columns([hang, *hang["inlined_at"]], "file", "line") == columns(
        group["source"], "file", "line"
    )
    assert words in hang["message"]
    assert roles <= {other["role"] for other in hang["related"]}


def test_a_wait_that_could_still_end_is_a_warning(cli, data):
    analyze_recordings(cli, data / "hangs/spin_lock", "deadlock")
    path = only(cli.folder / "out", "*_hang.json")
    cause = {"cause": "its wait may yet be ended by the host"}
    path.write_text(json.dumps(json.loads(path.read_text()) | cause))
    assert columns(report(cli, status=0)[1]["findings"], "kind", "severity") == [
        ("hang", "warning")
    ]

    launch = {"type": "launch", "launch_id": 1, "mangled_name": "k"}
    launch["incomplete"] = "a kernel faulted with CUDA_ERROR_ASSERT"
    cli.write("out/cutracer_manifest_20260101_000000_1.jsonl", [launch])
    assert columns(report(cli)[1]["findings"], "kind") == [("fault",), ("hang",)]


@pytest.mark.parametrize(
    ("case", "suspect"),
    [
        ("null", "unmapped"),
        ("misaligned", "misaligned"),
        ("trap", "trap"),
        ("assertion", "in_call"),
    ],
)
def test_a_faults_explanation_becomes_a_finding(cli, data, case, suspect):
    printed = cli.run("analyze", "fault", data / f"faults/{case}.ndjson.zst", "-fjson").stdout
    explanation = json.loads(printed) | {"cause": "a kernel faulted with CUDA_ERROR_LAUNCH_FAILED"}
    cli.write("out/kernel_123456789abc_iter0_k_fault.json", json.dumps(explanation))
    [fault] = report(cli)[1]["findings"]
    assert (fault["kind"], fault["severity"], fault["suspect"]) == ("fault", "error", suspect)
    assert fault["pc"] == explanation["suspects"][0]["pc"]
    assert ("No record proves" in fault["message"]) != explanation["is_known"]


def test_the_first_releases_folders(cli, data):
    shutil.unpack_archive(data / "formats/version1_runs.tar.xz", cli.folder)
    assert report(cli, folder="findings")[1]["summary"]["errors"] == 12
    assert columns(report(cli, folder="hang")[1]["findings"], "kind", "pc") == [("hang", "0xa0")]
    assert "4 launches in 2 processes" in report(cli, folder="ranks", status=3)[0]


def test_errors_come_first_and_facts_are_left_out(cli, data):
    analyze_recordings(cli, data / "findings/transposes.tar.xz", "memory")
    report(cli, status=0)
    report(cli, "--error-exitcode=9", status=9)
    analyze_recordings(cli, data / "findings/nans.tar.xz", "first_nan", "*softmax_naive.cutrace")
    printed, document = report(cli)
    first, *rest = document["findings"]
    assert (first["kind"], first["line"]) == ("infinity", 29)
    assert {each["kind"] for each in rest} == {"nan", "uncoalesced", "bank_conflict"}
    assert "\n  at nans.cu:29  MUFU.EX2 R4, R0 ;\n" in printed


def test_a_fingerprint_follows_the_cause_and_not_the_run(cli):
    def race(root, lines, pc):
        other = place(f"{root}/k.cu", lines[1], role="other")
        return finding(file=f"{root}/k.cu", line=lines[0], pc=pc, related=[other], message=root)

    write_process(cli, "a", [race("/one", (7, 9), 0x10), race("/one", (7, 9), 0x20)])
    write_process(cli, "b/rank3", [], [], [race("/two/deeper", (9, 7), 0x80)])
    write_process(cli, "c", [race("/one", (7, 10), 0x10)])
    write_process(cli, "d", [race("/one", (7, 9), 0x10)], kernel="other")
    assert fingerprints(cli, "a") == fingerprints(cli, "b") == ["28c333ff72346abc"]
    assert report(cli, folder="a")[1]["findings"][0]["count"] == 1
    assert len({fingerprints(cli, folder)[0] for folder in "acd"}) == 3


@pytest.mark.parametrize(("analysis", "counts"), [("first_nan", [2, 1]), ("data_race", [3])])
def test_each_caller_of_a_kernel_is_a_cause_of_nans_but_not_of_races(cli, analysis, counts):
    origins = [{"file": "/m/net.py", "line": line, "operator": "aten::log"} for line in (5, 8, 5)]
    write_process(cli, "out", *[[finding(file=None)]] * 3, analysis=analysis, origins=origins)
    printed, document = report(cli)
    assert [each["count"] for each in document["findings"]] == counts
    assert "  launched by /m/net.py:5 (aten::log)\n" in printed


def test_names_cannot_forge_lines_of_the_summary(cli):
    write_process(cli, "out", [finding(file="/a\nNo errors", message="\x1b[2J")], kernel="k\nb")
    printed, _ = report(cli)
    assert "\x1b" not in printed
    assert "\nNo errors" not in printed


def test_sarif(cli):
    cli.write("my code/k.cu", "")
    header = {"file": "/cuda/atomic.h", "inlined_at": [place(f"{cli.folder}/my code/k.cu", 12)]}
    inlined = finding(message="{0} [a](1)", related=[place("/x y/é.cu", 3, role="other")]) | header
    launch = [inlined, finding("uncoalesced", "warning", file=None), finding("nan")]
    write_process(cli, "out", launch, origins=[{"file": "/m/net.py", "line": 5}])
    cli.write("out/cutracer_incomplete_20260101_000000_1", "")
    document = report(cli, "-s", cli.write("known", "kind:nan"))[1]
    log = json.loads((cli.folder / "out/report.sarif").read_text())
    [run] = log["runs"]
    assert log["version"] == "2.1.0"
    assert columns(run["results"], "ruleId", "level", "suppressions") == [
        ("race", "error", []),
        ("uncoalesced", "warning", []),
        ("nan", "error", [{"kind": "external"}]),
    ]
    race, waste, _ = run["results"]
    assert race["message"]["text"] == "In k: {{0}} [a] (1)"
    assert race["partialFingerprints"] == {
        "cutracerCause/v1": document["findings"][0]["fingerprint"]
    }
    places = [race["locations"][0], race["relatedLocations"][0], waste["locations"][0]]
    assert columns([it["physicalLocation"] for it in places], "artifactLocation", "region") == [
        ({"uri": "my%20code/k.cu", "uriBaseId": "SRCROOT"}, {"startLine": 12}),
        ({"uri": "file:///x%20y/%C3%A9.cu"}, {"startLine": 3}),
        ({"uri": "file:///m/net.py"}, {"startLine": 5}),
    ]
    [omission] = run["invocations"][0]["toolExecutionNotifications"]
    assert "could not write its logs" in omission["message"]["text"]


@pytest.fixture
def three_causes(cli):
    race = finding(file="/src/lib/k.cu", related=[place("/src/lib/other.cu", 2, role="other")])
    write_process(cli, "out/rank0", [race, finding("nan", line=9)], kernel="void ns::add<4>(int*)")
    origins = [{"file": "/m/net.py", "line": 5}]
    write_process(cli, "out/rank1", [finding(line=3)], kernel="add_rows", origins=origins)


@pytest.mark.parametrize(
    ("rules", "lines"),
    [
        ("kind:race", [7, 3]),
        ("kernel:add", [7, 9]),
        ("kernel:add*", [7, 9, 3]),
        ('kernel:"void ns::add<4>(int*)"', [7, 9]),
        ("kernel:add kind:nan", [9]),
        ("file:k.cu:3", [3]),
        ("file:lib", [7]),
        ("file:./lib/*.cu", [7]),
        ("file:other.cu", [7]),
        ("file:net.py:5", [3]),
        ("file:b/k.cu\nkind:rac", []),
        ("\ufeff# known\r\n\r\n  Kind : NAN  # why\r\nfile=\t'k.cu:3' \rkind:x", [9, 3]),
    ],
)
def test_suppressions(cli, three_causes, rules, lines):
    printed, document = report(cli, "-s", cli.write("known", rules), status=int(len(lines) < 3))
    assert [each["line"] for each in document["suppressed"]] == lines
    assert len(document["findings"]) == 3 - len(lines)
    assert (f", {len(lines)} suppressed\n" in printed) == bool(lines)


def test_a_fingerprint_suppresses_one_cause_and_an_idle_rule_is_named(cli, three_causes):
    chosen = fingerprints(cli, "out")[1]
    rules = cli.write("known", f"kind:hang\nfingerprint:{chosen.upper()}\n")
    printed, document = report(cli, "-s", rules)
    assert columns(document["suppressed"], "fingerprint", "suppressed_by") == [(chosen, 2)]
    assert document["coverage"]["notes"] == ["known:1 suppresses nothing"]
    assert "Note: known:1 suppresses nothing\n" in printed
    assert cli.json("report", "out", "-s", rules, "--format=json", status=1) == document


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ("# a\r\nkernal:add", "known:2: expected kind:, kernel:, file: or fingerprint: at 'kernal"),
        ("file:my code.cu", "at 'code.cu'; put a pattern that has spaces in quotes"),
        ("\nkind:  # none", "known:2: kind: needs a pattern"),
        ("kind:a kind:b", "known:1: kind: comes twice"),
        ("kernel:'add", "known:1: a quote is not closed"),
        ("fingerprint:12ab", "known:1: a fingerprint has 16 hex digits"),
        ("kind:race".encode("utf-16"), "known: it is not UTF-8 text"),
        (b"#" * (2**20 + 1), "known: larger than the limit"),
    ],
    ids=lambda value: str(value[:20]),
)
def test_a_bad_suppression_file_is_refused(cli, three_causes, rules, words):
    assert words in cli.error("report", "out", "-s", cli.write("known", rules), status=2)
    assert not (cli.folder / "out/report.json").exists()


def test_only_its_own_files_are_replaced(cli):
    write_process(cli, "out", [])
    report(cli, status=0)
    page = cli.folder / "out/report.html"
    elsewhere = page.rename(cli.folder / "kept.html")
    for plant in (lambda: page.symlink_to(elsewhere), lambda: page.write_text("pytest's")):
        plant()
        before = page.read_text(), page.stat().st_ino
        assert "choose a folder with -o" in cli.error("report", "out")
        assert (page.read_text(), page.stat().st_ino) == before
        page.unlink()
    assert "new/here/report.html" in cli("report", "out", "-o", "new/here")
    assert len(list((cli.folder / "new/here").iterdir())) == 3


@pytest.mark.parametrize("rank", [{}, {"RANK": "0"}])
def test_a_report_is_moved_aside_with_its_run(traced, out, cli, rank):
    traced.run(OPENING + CLEAN, **RACE_CHECK | rank)
    report(cli, status=0)
    (out / "report.html").write_text("pytest's")
    traced.run(OPENING + CLEAN, **RACE_CHECK | rank)
    assert [path.name for path in out.glob("report.*")] == ["report.html"]
    assert len(list(out.glob("cutracer_earlier_*/report.*"))) == 2


def test_only_source_files_below_a_root_are_quoted(cli):
    names = ["app/k.cu", "app/key.pem", "app/.hidden/k.py", "outside.cu", "app2/k.cu"]
    for name in names:
        cli.write(name, f"<{name}>\n")
    (cli.folder / "app/link.cu").symlink_to(cli.folder / "outside.cu")
    paths = [f"{cli.folder}/{name}" for name in [*names, "app/link.cu", "app/../outside.cu"]]
    paths += ["../outside.cu", "/gone/../../outside.cu"]
    write_process(
        cli, "out", [finding(f"kind{at}", file=it, line=1) for at, it in enumerate(paths)]
    )

    def quoted(*flags):
        report(cli, *flags)
        page = (cli.folder / "out/report.html").read_text()
        return [name for name in names if f"&#60;{name}&#62;" in page]

    assert quoted("--source-root", "app") == ["app/k.cu"]
    assert quoted() == ["app/k.cu", "outside.cu", "app2/k.cu"]
    assert quoted("--no-source") == []

    write_process(cli, "out", [finding(file="/another/machine/app/k.cu", line=1)])
    assert quoted() == []
    assert quoted("--source-root", ".") == ["app/k.cu"]
