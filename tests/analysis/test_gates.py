"""What was asked for and not checked is said, and fails each command that gives a verdict."""

import json
import shutil
import signal
import subprocess

import pytest

import cutracer as package
from command_line import metadata, record
from cutracer._testing.verdicts import LogFollower
from python_package import ordinary_build
from race_programs import CLEAN, DECLINED, OPENING, RACE_CHECK, RACY
from session_host import only


def gate(cli, *operands, status=9, analysis="data-race"):
    return cli.run("analyze", analysis, *operands, "--error-exitcode=9", status=status)


def keep_lines(path, count, name=None):
    kept = "".join(path.read_text().splitlines(True)[:count])
    (name or path).write_text(kept)
    return name or path


def test_a_cut_off_trace_fails_wherever_it_is_cut(traced, out, cli):
    traced.run(OPENING + CLEAN, **RACE_CHECK)
    whole = only(out, "*.cutrace").read_bytes()
    gate(cli, cli.write("out/whole.cutrace", whole), status=0)
    statuses = set()
    for size in range(0, len(whole), 37):
        cut = cli.write("out/cut.cutrace", whole[:size])
        words = [cli.program, "analyze", "data-race", cut, "--error-exitcode=9"]
        statuses.add(subprocess.run(words, cwd=cli.folder, capture_output=True).returncode)
    assert statuses == {1, 9}


def test_the_shared_cut_trace_fails(cli, shared):
    done = gate(cli, shared / "cases/endings/cut.cutrace")
    assert done.stdout.endswith("0 notes\nNot all of this launch was checked.\n")


def test_an_ndjson_trace_that_its_manifest_calls_longer_fails(traced, out, cli):
    traced.run(OPENING + CLEAN, CUTRACER_INSTRUMENT="mem_addr_trace")
    trace = only(out, "*.ndjson")
    cli("validate", trace)
    keep_lines(trace, 2)
    assert "incomplete: it has 1 of the" in cli("validate", trace, status=1)
    assert "it has 1 of the" in gate(cli, trace, analysis="memory").stdout
    assert "the left trace is incomplete" in cli.run("compare", trace, trace, status=1).stdout

    only(out, "*.jsonl").unlink()
    assert "the manifest has no line for it" in cli("validate", trace, status=1)


def test_a_trace_without_records_passes_only_on_its_manifests_word(traced, out, cli):
    traced.run(OPENING + "gpu.passes = 0; " + CLEAN, CUTRACER_INSTRUMENT="mem_addr_trace")
    assert traced.manifest("out")[0]["records"] == 0
    gate(cli, only(out, "*.ndjson"), analysis="memory", status=0)
    copy = shutil.copy(only(out, "*.ndjson"), cli.folder / "copy.ndjson")
    assert "copy.ndjson has no record" in gate(cli, copy, analysis="memory").stderr


@pytest.mark.parametrize(("name", "suffix"), [("ndjson",) * 2, ("zstd", "zst"), ("text", "log")])
def test_a_trace_that_stopped_at_the_size_limit_is_not_valid(traced, out, cli, name, suffix):
    traced.run(
        OPENING + "gpu.passes = 2000; launch(kernel, block=64)",
        warns="incomplete",
        CUTRACER_INSTRUMENT="reg_trace",
        CUTRACER_TRACE_SIZE_LIMIT_MB="1",
        CUTRACER_TRACE_FORMAT=name,
        CUTRACER_ZSTD_LEVEL="1",
    )
    report = cli.json("validate", only(out, f"kernel_*.{suffix}"), "--json", status=1)
    assert report["errors"] == ["The trace is incomplete: the size limit was reached"]
    for words in (["query", "-t", "1"], ["reduce"]):
        assert "is incomplete: the size limit" in cli.run(*words, out).stderr
    cli.run("convert", only(out, f"kernel_*.{suffix}"), "-o", "copy.cutrace")
    assert cli.validate_cut_short("copy.cutrace")["errors"] == report["errors"]


def test_an_early_end_shows_without_the_manifest(traced, out, cli):
    traced.run(OPENING + CLEAN)
    trace = only(out, "*.ndjson")
    cli("validate", shutil.copy(trace, cli.folder / "whole.ndjson"))
    cut = keep_lines(trace, -1, cli.folder / "cut.ndjson")
    assert "1 of its 1 warps did not reach an EXIT" in cli("validate", cut, status=1)

    selection = cli("query", trace, "-f", "pc!=0;sass!*=EXIT", "-a", "--format=ndjson")
    cli("validate", cli.write("selection.ndjson", selection))
    traced.run(OPENING + CLEAN, INSTR_END="3")
    cli("validate", shutil.copy(only(out, "*.ndjson"), cli.folder / "narrow.ndjson"))


@pytest.mark.parametrize(
    ("warps", "status", "words"),
    [
        ([0, 1, 2, 3], 0, ""),
        ([0, 1, 2], 1, "incomplete: it has only 3 of the launch's 4 warps"),
        ([0, 3], 1, "incomplete: it has only 2"),
        ([1, 3], 0, "ended early, unless --ctas or --warps narrowed it"),
    ],
)
def test_missing_warps_are_told_from_chosen_ones(cli, warps, status, words):
    head = metadata("EXIT ;", "BRA 0x10 ;", "NOP;", ctas=2, threads=64)
    records = [record(warp, trace_index=index) for index, warp in enumerate(warps)]
    trace = cli.write("t.ndjson", [head | {"instrument_modes": ["opcode_only"]}, *records])
    done = cli.run("validate", trace, status=status)
    assert words in done.stdout + done.stderr if words else done.stderr == ""


@pytest.mark.parametrize("content", ["", [metadata("EXIT ;")]])
def test_two_empty_traces_are_not_consistent(cli, content):
    pair = [cli.write(name, content) for name in ("a.ndjson", "b.ndjson")]
    assert "nothing was compared" in cli("compare", *pair, status=1)
    report = cli.write(
        "report.json", cli.run("validate", pair[0], "--json", status=int(not content)).stdout
    )
    assert "nothing was compared" in cli("compare", report, report, status=1)


def test_a_declined_launch_fails_its_folder(traced, out, cli):
    traced.run(OPENING + CLEAN + 2 * DECLINED, warns="runs untraced", **RACE_CHECK)
    done = gate(cli, out)
    assert "Warning: scale ran untraced: " in done.stderr
    assert done.stderr.endswith(" (2 times)\n")
    assert "More was not checked" in done.stdout
    gate(cli, only(out, "*.cutrace"), status=0)


@pytest.mark.parametrize(
    ("pattern", "kept_bytes", "words"),
    [
        ("*iter1*.cutrace", None, "is in the manifest, but not in the folder"),
        ("*.jsonl", -9, ".jsonl is incomplete"),
    ],
)
def test_a_lost_file_fails_its_folder(traced, out, cli, pattern, kept_bytes, words):
    traced.run(OPENING + 2 * CLEAN, **RACE_CHECK)
    gate(cli, out, status=0)
    path = only(out, pattern)
    path.write_bytes(path.read_bytes()[:kept_bytes]) if kept_bytes else path.unlink()
    assert words in gate(cli, out).stderr


def both_gates(cli, out, status=9):
    """What each says."""
    report = cli.run("report", out, "--error-exitcode=9", status=status)
    return gate(cli, out, status=status).stderr, " ".join(report.stdout.split())


@pytest.mark.parametrize("ending", ["", "os._exit(0)"])
def test_a_manifest_that_lost_lines_with_their_files_fails(traced, out, cli, ending):
    traced.run(OPENING + 2 * CLEAN + ending, **RACE_CHECK)
    both_gates(cli, out, status=0)
    manifest = only(out, "*.jsonl")
    lines = manifest.read_text().splitlines(True)
    manifest.write_text("".join(lines[: next(n for n, it in enumerate(lines) if "iter1" in it)]))
    for path in out.glob("*iter1*"):
        path.unlink()
    assert all("has lost its last lines" in said for said in both_gates(cli, out))
    manifest.write_text("")
    assert "has lost its last lines" in gate(cli, out).stderr


WITHOUT_JOURNAL = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))\n"


@pytest.mark.parametrize("ending", ["", "os._exit(0)"])
def test_without_a_journal_a_process_that_wrote_everything_passes(traced, out, cli, ending):
    traced.run(WITHOUT_JOURNAL + OPENING + 2 * CLEAN + ending, **RACE_CHECK)
    assert "There is no journal" in only(out, "*.log").read_text()
    both_gates(cli, out, status=0)
    assert LogFollower(out).take_verdicts(repeats_losses=False).unchecked == []


def test_without_a_journal_a_manifest_cut_with_nothing_pending_fails(traced, out, cli):
    traced.run(WITHOUT_JOURNAL + OPENING + CLEAN + RACY, warns="found", **RACE_CHECK)
    manifest = only(out, "*.jsonl")
    lines = manifest.read_text().splitlines(True)
    keep_lines(manifest, 1 + next(n for n, it in enumerate(lines) if ":false}" in it))
    for path in out.glob("*iter1*"):
        path.unlink()
    assert all("has lost its last lines" in said for said in both_gates(cli, out))


@pytest.mark.parametrize(
    ("kept", "words"),
    [(".log", ".jsonl is in the log, but not in"), (".cubin", "but no log, manifest or trace")],
)
def test_a_manifest_that_was_deleted_with_its_traces_fails(traced, out, cli, kept, words):
    settings = RACE_CHECK | {"CUTRACER_RUN": "one"}
    traced.run(OPENING + CLEAN, RANK="0", **settings)
    traced.run("start()", RANK="2", **settings)
    both_gates(cli, out, status=0)
    traced.run(OPENING + RACY, warns="found", RANK="1", **settings)
    for path in (out / "rank1").iterdir():
        if path.suffix != kept:
            path.unlink()
    assert all(words in said for said in both_gates(cli, out))


@pytest.mark.parametrize("name", ["cut.ndjson", "cut.ndjson.zst", "cut.cutrace"])
def test_lines_that_no_manifest_vouches_for_fail_only_a_gate(traced, out, cli, name):
    traced.run(OPENING + CLEAN, CUTRACER_INSTRUMENT="mem_addr_trace")
    gate(cli, only(out, "*.ndjson"), analysis="memory", status=0)
    cli.run("convert", keep_lines(only(out, "*.ndjson"), -1, cli.folder / "a.ndjson"), "-o", name)
    assert f"{name} has no mark of its end" in gate(cli, name, analysis="memory").stderr
    assert cli.run("analyze", "memory", name).stderr == ""


@pytest.mark.parametrize("analysis", ["data_race", "instr_profile"])
def test_without_a_journal_a_launch_that_left_nothing_fails(traced, out, cli, stalled, analysis):
    lost = "open('stall', 'w').close(); launch(function(module, ADD_UP)); os.kill(os.getpid(), 9)"
    settings = stalled | RACE_CHECK | {"CUTRACER_ANALYSIS": analysis}
    traced.run(WITHOUT_JOURNAL + OPENING + CLEAN + lost, -signal.SIGKILL, **settings)
    assert not list(out.glob("*add_up*.[cj][us][to]*"))
    assert all("lacks launches" in said for said in both_gates(cli, out))
    [message] = LogFollower(out).take_verdicts(repeats_losses=False).unchecked
    assert "lacks launches" in message


@pytest.mark.parametrize(
    ("ranks", "local_size", "is_launcher_traced", "status", "words"),
    [
        ("0 1", 4, True, 9, "ranks 2-3 of the job's 4, though a traced launcher started 2 of"),
        ("2", 2, True, 9, "ranks 0-1, 3 of the job's 4, though a traced launcher started 1 of"),
        ("0 1", 2, True, 0, "nothing from ranks 2-3 of the job's 4"),
        ("1", 4, False, 0, "nothing from ranks 0, 2-3 of the job's 4"),
        ("0 1 2 3", 4, True, 0, None),
    ],
)
def test_absent_ranks_are_named_and_fail_if_they_were_asked_for(
    traced, out, cli, ranks, local_size, is_launcher_traced, status, words
):
    sizes = {"WORLD_SIZE": "4", "LOCAL_WORLD_SIZE": str(local_size)}
    exports = " ".join(f"{name}={value}" for name, value in sizes.items())
    script = f'for rank in {ranks}; do RANK=$rank {exports} "$@"; done; exit'
    command = ["/bin/sh", "-c", script, "sh", *traced.command(OPENING + CLEAN)]
    traced.run_command(command, **RACE_CHECK, **({} if is_launcher_traced else sizes))
    for said in both_gates(cli, out, status):
        assert words in said if words else "nothing from" not in said
    gate(cli, out / f"rank{ranks[0]}", status=0)


def test_a_process_that_was_not_traced_fails_its_run(traced, out, cli, tools):
    traced.environment["CUTRACER_RUN"] = "one"
    traced.run(OPENING + CLEAN, **RACE_CHECK)
    old_driver = f"{tools}/standin/old_driver:{tools}/standin/cupti"
    traced.run(OPENING + RACY, warns="nothing is traced", LD_LIBRARY_PATH=old_driver, **RACE_CHECK)
    assert "nothing is traced: the driver has no" in gate(cli, out).stderr


def test_lost_log_lines_fail_their_run(traced, out, cli):
    code = """
full = os.open("/dev/full", os.O_WRONLY)
for fd in range(3, 64):
    if "/out/cutracer_main" in os.path.realpath(f"/proc/self/fd/{fd}"):
        os.dup2(full, fd)
"""
    traced.run(OPENING + code + CLEAN, warns="No space left", **RACE_CHECK)
    assert "could not write its logs" in gate(cli, out).stderr


def test_an_unmatched_filter_names_the_nearest_kernels(traced, out, cli, standin_cubins):
    code = "module = start(); launch(function(module)); launch(function(module, ADD_UP)); wait()"
    warning = "filter 'Add_pu' matched no kernel; nearest: 'add_up(long const*, long)', 'scale'"
    traced.run(code, warns=warning, KERNEL_FILTERS="Add_pu", **RACE_CHECK)
    gate(cli, out)
    traced.run(code, warns=warning, KERNEL_FILTERS="scale,Add_pu", **RACE_CHECK)
    assert "'scale' matched" not in traced.stderr
    assert "'Add_pu' matched no kernel" in gate(cli, out).stderr

    done = cli.run("rewrite", standin_cubins / "plain", "-i", "opcode_only", "-k", "Add_pu")
    assert "matched no kernel; nearest: 'add_up(" in done.stderr


@pytest.mark.parametrize(("ending", "status"), [("", 0), ("os._exit(3)", 3)])
def test_an_unmatched_filter_is_said_once_however_the_process_ends(traced, ending, status):
    code = f"module = start(); launch(function(module)); launch(function(module, ADD_UP)); {ending}"
    traced.run(code, status, warns="nearest: 'scale', 'add_up(", KERNEL_FILTERS="scael")
    assert traced.stderr.count("matched no kernel") == 1
    traced.run(code.replace("));", ")); wait();"), status, KERNEL_FILTERS="add_up")


@ordinary_build
def test_python_warns_of_launches_that_lack_records(traced, out):
    traced.run(OPENING + CLEAN + 2 * DECLINED, warns="runs untraced")
    with pytest.warns(package.TraceWarning, match="2 launches lack records: the launch of its"):
        assert len(package.launches(out)) == 1


def test_a_filter_need_match_in_only_one_process(traced, out, cli):
    settings = RACE_CHECK | {"KERNEL_FILTERS": "scale,add_up(", "CUTRACER_RUN": "one"}
    traced.run(OPENING + CLEAN, warns="'add_up(' matched no", **settings)
    traced.run("launch(function(start(), ADD_UP))", warns="'scale' matched no", **settings)
    assert "matched no" not in gate(cli, out, status=0).stderr


@pytest.mark.parametrize(
    ("setting", "value", "words"),
    [
        ("CUTRACER_LAUNCHES", "5", "chose no launch. They count from 0; the process made 1,"),
        ("CUTRACER_ITERATIONS", "1", "chose no launch"),
        ("CUTRACER_CTAS", "1", "chose no warp"),
        ("INSTR_END", "3", "data_race could not check all of scale"),
    ],
)
def test_a_choice_that_leaves_the_race_out_fails(traced, out, cli, setting, value, words):
    traced.run(OPENING + RACY, warns=words, **RACE_CHECK, **{setting: value})
    gate(cli, out)
    for trace in out.glob("*.cutrace"):
        gate(cli, trace)


def test_stress_does_not_pass_what_it_could_not_delay(traced, cutracer, library):
    def stress(code, *flags, status=1):
        words = [cutracer, "stress", "-n", "2", *flags, "--cutracer-so", library, "--"]
        return traced.run_command([*words, *traced.command(OPENING + code)], status).stdout

    assert stress(CLEAN, status=0).endswith("passed all 2 runs\n")
    assert "Not checked:\n   scale ran untraced" in stress(CLEAN + DECLINED)
    assert "'scael' matched no kernel; nearest: 'scale'" in stress(CLEAN, "-k", "scale,scael")


def test_every_analysis_takes_several_traces_or_a_folder(traced, out, cli):
    everything = "data_race,memory,tma,mma,first_nan"
    modes = "opcode_only,mem_addr_trace"
    traced.run(
        OPENING + CLEAN + RACY,
        warns="found",
        CUTRACER_ANALYSIS=everything,
        CUTRACER_INSTRUMENT=modes,
    )
    traces = [f"out/{path.name}" for path in sorted(out.glob("*.cutrace"))]
    for name in [*everything.split(","), "warp_summary"]:
        each = [cli.json("analyze", name.replace("_", "-"), it, "-f", "json") for it in traces]
        joined = [{"trace": trace} | report for trace, report in zip(traces, each, strict=True)]
        assert cli.json("analyze", name, *traces, "-f", "json") == joined
        assert cli.json("analyze", name, "out", "-f", "json") == joined

    printed = gate(cli, *traces, *(f"out/{path.name}" for path in out.glob("*.ndjson"))).stdout
    assert printed.startswith(f"==> {traces[0]} <==\ndata_race: scale\n")
    assert printed.endswith("\n2 traces: 1 with errors or warnings, 0 not wholly checked\n")
    assert "Nothing to explain" in cli.run("analyze", "deadlock_detection", out).stderr


def test_a_trace_that_cannot_be_read_hides_no_other(traced, out, cli):
    traced.run(OPENING + RACY, warns="found", **RACE_CHECK)
    done = gate(cli, cli.write("bad.cutrace", "junk\n"), only(out, "*.cutrace"), status=1)
    assert "error: race" in done.stdout
    assert "Warning: bad.cutrace" in done.stderr
    assert done.stderr.endswith("Error: 1 of the 2 traces could not be analysed\n")


def test_hangs_histograms_and_profiles_of_a_folder(cli, data):
    reports = json.loads(
        cli.run("analyze", "deadlock", data / "hangs/across_streams", "-fjson").stdout
    )
    assert len(reports) == 2
    assert cli.run("analyze", "fault", data / "faults").stdout.count("==> ") == 6

    for name in ["=a.cutrace", "b.cutrace"]:
        shutil.copy(data / "recordings/regions.cutrace", cli.folder / name)
    header, *rows = cli("analyze", "proton_instr_histogram", "b.cutrace").splitlines()
    joined = [f"{name},{row}" for name in ["'=a.cutrace", "b.cutrace"] for row in rows]
    printed = cli("analyze", "proton_instr_histogram", "=a.cutrace", "b.cutrace")
    assert printed.splitlines() == [f"trace,{header}", *joined]

    profile = data / "recordings/vectoradd_profile.json"
    assert cli("analyze", "instr-profile", profile.parent) == cli("analyze", "profile", profile)


def test_the_tracer_takes_names_with_hyphens(traced, out):
    traced.run(OPENING + CLEAN, CUTRACER_ANALYSIS="data-race,first-nan")
    assert len(list(out.glob("kernel_*.json"))) == 2
