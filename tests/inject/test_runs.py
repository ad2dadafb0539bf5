"""One run to a folder: which processes are a run, and what becomes of an earlier one."""

import contextlib
import json
import os
import pty
import re
import shlex
import shutil
import subprocess
import sys

import pytest

import cutracer
from python_package import ordinary_build
from session_host import only, read_json_lines

RACY = "launch(function(start('variant')), block=64); wait()"
CLEAN = "launch(function(start('variant'))); wait()"
OWN_FILES = [
    "notes.txt",
    "cutracer_main.py",
    "cutracer_results_20260101_000000.txt",
    "kernel_add_v2.cubin",
    "kernel_timings.log",
    "kernel_0123456789abcdef_iter0_scale.kept.ndjson",
    "rank0/checkpoint.pt",
    "other/kernel_0123456789abcdef_iter0_scale.ndjson",
]


@pytest.fixture
def out(traced, out):
    traced.environment["PATH"] = os.environ["PATH"]
    return out


@pytest.fixture(params=["injected", "trace"])
def job(request, traced, cutracer, library):
    """Runs a command under the tracer in each of the two ways, and returns its stderr."""
    prefix = [cutracer, "trace", "--cutracer-so", library, "--"]

    def run(command, **variables):
        words = [*prefix, *command] if request.param == "trace" else command
        return traced.run_command(words, **variables).stderr

    return run


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def folders_of_traces(out):
    names = (str(path.parent.relative_to(out)) for path in out.rglob("kernel_*.ndjson"))
    return sorted(re.sub(r"(pid|earlier_)[\d_]+", r"\1", name) for name in names)


def in_turn(traced, *codes):
    return ["sh", "-c", "; ".join(shlex.join(traced.command(code)) for code in codes) + "; true"]


def test_an_earlier_run_is_moved_aside_whole(traced, job, out, cli):
    settings = {"CUTRACER_ANALYSIS": "data_race,memory,tma,mma,first_nan"}
    job(traced.command(f"{RACY}; {RACY}"), CUTRACER_KERNEL_EVENTS="nostack", **settings)
    first = contents(out)
    cli.run("analyze", "data-race", out, "--error-exitcode=9", status=9)

    stderr = job(traced.command(CLEAN), **settings)
    earlier = only(out, "cutracer_earlier_*")
    assert stderr.count(f"out/{earlier.name}/\n") == 1
    assert contents(earlier) == first
    assert only(out, "*.cutrace").name.startswith("kernel_")
    cli("analyze", "data-race", out, "--error-exitcode=9")
    assert "2 traces: 2 with" in cli("analyze", "data-race", earlier)

    job(traced.command(CLEAN))
    assert len(list(out.glob("cutracer_earlier_*"))) == 2
    assert contents(earlier) == first


@pytest.mark.parametrize(
    "settings",
    [
        {"CUTRACER_TRACE_FORMAT": "text"},
        {"CUTRACER_TRACE_FORMAT": "zstd"},
        {"CUTRACER_ANALYSIS": "proton_instr_histogram"},
    ],
)
def test_every_kind_of_file_is_moved(traced, out, settings):
    traced.run("launch(function(start('clocked'))); wait()", **settings)
    first = contents(out)
    traced.run("start()")
    assert contents(only(out, "cutracer_earlier_*")) == first


def test_recorded_runs_are_moved_whole(cli, data, library):
    """They have the files that the stand-in cannot make: of hangs, faults and profiles."""
    for archive in (data / "manual").glob("*.tar.xz"):
        shutil.unpack_archive(archive, cli.folder / archive.name)
    folders = {cubin.parent for cubin in cli.folder.rglob("kernel_*.cubin")}
    assert len(folders) > 3
    for folder in folders:
        before = contents(folder)
        cli.run("trace", "--cutracer-so", library, "-o", folder, "--", "true")
        assert contents(only(folder, "*")) == before


def test_the_users_files_stay(traced, out, cli):
    for name in OWN_FILES:
        cli.write(f"out/{name}", "mine")
    traced.run(CLEAN, RANK="0")
    traced.run("start()")
    left = contents(out)
    assert [left.get(name) for name in OWN_FILES] == [b"mine"] * len(OWN_FILES)
    assert os.listdir(out / "rank0") == ["checkpoint.pt"]


def test_an_earlier_runs_dead_draft_is_cleared(traced, out, cli):
    traced.run(CLEAN, RANK="0")
    cli.write("out/rank0/kernel_1_scale.cubin.cutracer-0.7.part", "")
    os.utime(only(out / "rank0", "*.part"), (0, 0))
    traced.run(CLEAN)
    assert not (out / "rank0").exists()


def test_a_program_that_never_reaches_cuda_does_not_inherit_a_verdict(traced, out, cli, library):
    traced.run(CLEAN, CUTRACER_ANALYSIS="data_race")
    cli.run("trace", "--cutracer-so", library, "-a", "data_race", "-o", out, "--", "true")
    done = cli.run("analyze", "data-race", out, "--error-exitcode=9", status=9)
    assert "the folder holds no trace" in done.stderr


def test_consecutive_children_are_one_run(traced, job, out):
    command = in_turn(traced, "start()", CLEAN, RACY)
    assert "earlier run" not in job(command)
    assert folders_of_traces(out) == [".", "pid"]
    job(command)
    assert folders_of_traces(out) == [".", "cutracer_earlier_", "cutracer_earlier_/pid", "pid"]


POOL = f"""
import multiprocessing, os, sys
def work(_):
    exec("from application import *; " + {CLEAN!r}, {{}})
if __name__ == "__main__":
    os.environ["CUDA_INJECTION64_PATH"] = sys.argv[2]
    pool = multiprocessing.get_context(sys.argv[1]).Pool(1, maxtasksperchild=1)
    pool.map(work, range(3), 1)
    pool.close()
    pool.join()
"""


@pytest.mark.parametrize("method", ["spawn", "fork", "forkserver"])
def test_the_workers_of_a_program_that_injects_itself_are_one_run(traced, out, method):
    (traced.folder / "pool.py").write_text(POOL)
    library = traced.environment.pop("CUDA_INJECTION64_PATH")
    for _ in range(2):
        traced.run_command([sys.executable, "pool.py", method, library])
        assert len(list(only(out, "cutracer_main_*").parent.glob("pid*"))) == 2
    assert len(list(only(out, "cutracer_earlier_*").glob("pid*"))) == 2


def test_the_commands_of_an_interactive_shell_are_runs_of_their_own(traced, out):
    """As in a container that has the variable from its start."""
    (traced.folder / "app.py").write_text(f"from application import *\n{CLEAN}")
    pid, terminal = pty.fork()
    if pid == 0:
        os.chdir(traced.folder)
        os.execve(shutil.which("bash"), ["bash", "--norc", "-i"], traced.environment)
    os.write(terminal, (2 * f"{sys.executable} -S app.py\n" + "exit\n").encode())
    with contextlib.suppress(OSError), open(terminal, "rb") as shown:
        shown.read()
    os.waitpid(pid, 0)
    assert folders_of_traces(out) == [".", "cutracer_earlier_"]


def test_ranks_that_share_no_ancestor_are_one_run(traced, job, out):
    for rank in "012":
        assert "earlier run" not in job(traced.command(CLEAN), RANK=rank)
    for rank in "10":
        job(traced.command(CLEAN), RANK=rank)
    earlier = [f"cutracer_earlier_/rank{rank}" for rank in range(3)]
    assert folders_of_traces(out) == [*earlier, "rank0", "rank1"]
    assert not (out / "rank2").exists()


def test_a_rank_of_another_launch_does_not_join(traced, out):
    traced.run(CLEAN, RANK="0", WORLD_SIZE="1")
    traced.run(CLEAN, RANK="1", WORLD_SIZE="2")
    assert folders_of_traces(out) == ["cutracer_earlier_/rank0", "rank1"]


def test_a_rank_that_the_earlier_run_lacked_stays_with_its_own(traced, out):
    traced.run(CLEAN, RANK="0")
    for rank in "10":
        traced.run(CLEAN, RANK=rank, CUTRACER_RUN="second")
    assert folders_of_traces(out) == ["cutracer_earlier_/rank0", "rank0", "rank1"]


def test_ranks_that_start_at_once_move_the_earlier_run_once(traced, out):
    for _ in range(2):
        ranks = [traced.start(CLEAN, RANK=str(rank)) for rank in range(6)]
        said = "".join(rank.communicate()[1] for rank in ranks)
    assert said.count("were moved to") == 1
    names = [f"rank{rank}" for rank in range(6)]
    assert folders_of_traces(out) == [*(f"cutracer_earlier_/{name}" for name in names), *names]
    assert not list(out.glob(".*"))


def test_a_run_that_still_goes_on_is_not_moved(traced, out):
    waiting = "import sys; print('up', file=sys.stderr, flush=True); sys.stdin.read()"
    live = traced.start(f"{CLEAN}; {waiting}")
    assert live.stderr.readline() == "up\n"
    for _ in range(2):
        traced.run(CLEAN, warns="this one writes to out/pid")
    live.communicate()
    assert folders_of_traces(out) == [".", "cutracer_earlier_/pid", "pid"]


def races_in(cli, folder, status=0):
    done = cli.run("analyze", "data-race", folder, "--error-exitcode=9", status=status)
    return done.stdout + done.stderr


def test_runs_that_overlap_are_read_one_at_a_time(traced, out, cli, monkeypatch):
    traced.environment["CUTRACER_ANALYSIS"] = "data_race"
    pause = "import sys; print('up', file=sys.stderr, flush=True); input()"
    racy = traced.start(f"{RACY}; {pause}; {RACY}", CUTRACER_RUN="racy")
    assert "up\n" in iter(racy.stderr.readline, "")
    traced.run(CLEAN, warns="this one writes to out/pid")
    said = races_in(cli, "out")
    other, newest = re.search(r"out/ holds an earlier run.*RUN=(\w+);.* is (\w+)", said).groups()

    racy.communicate("\n")
    assert "out/ holds an overlapping run" in races_in(cli, "out", status=9)
    monkeypatch.setenv("CUTRACER_RUN", newest)
    assert "left out" not in races_in(cli, "out")
    for name in (other, "racy"):
        monkeypatch.setenv("CUTRACER_RUN", name)
        assert "2 traces: 2 with" in races_in(cli, "out", status=9)


def run_without_locks(traced, out, code, place, **variables):
    """There, each process takes a new folder and nothing is moved."""
    traced.run_command(traced.command(code), CUTRACER_OUTPUT_DIR="apart", **variables)
    (out / place).parent.mkdir(parents=True, exist_ok=True)
    next(traced.folder.glob("apart/**/cutracer_main_*")).parent.rename(out / place)


def places_read(cli, folder):
    summaries = cli.run("analyze", "warp-summary", folder, "-f", "json").stdout
    return [os.path.dirname(each["trace"]) for each in json.loads(summaries)]


def test_without_locks_the_newest_run_is_read(traced, out, cli):
    for code, place, name in ((RACY, "pid9", "a"), (CLEAN, "pid5", "b"), (CLEAN, "pid10", "b")):
        run_without_locks(
            traced, out, code, place, CUTRACER_RUN=name, CUTRACER_ANALYSIS="data_race"
        )
    assert "out/pid9/ holds an earlier run" in races_in(cli, "out")
    assert places_read(cli, "out") == ["out/pid5", "out/pid10"]
    assert places_read(cli, ".") == ["./out/pid5", "./out/pid10"]
    races_in(cli, "out/pid9", status=9)


def test_without_locks_each_rank_is_read_once(traced, out, cli):
    for pid, rank in enumerate("01210"):
        run_without_locks(traced, out, CLEAN, f"rank{rank}/pid{pid}", RANK=rank)
    assert places_read(cli, "out") == ["out/rank0/pid4", "out/rank1/pid3"]
    assert places_read(cli, "out/rank1") == ["out/rank1/pid3"]


def test_logs_that_name_no_job_are_one_run(traced, out, cli):
    """As those of the first release."""
    for place in ("pid1", "pid2"):
        run_without_locks(traced, out, CLEAN, place)
        log = only(out / place, "cutracer_main_*")
        log.write_text(re.sub("INFO: Run .*\n", "", log.read_text()))
    assert places_read(cli, "out") == ["out/pid1", "out/pid2"]
    run_without_locks(traced, out, CLEAN, "pid3")
    assert places_read(cli, "out") == ["out/pid3"]


def test_python_reads_one_run(traced, out, root):
    for rank in "010":
        traced.run(CLEAN, RANK=rank)
    code = (
        "from cutracer._job import *; print([(p.rank, len(p.launches)) for p in processes('out')])"
    )
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=traced.folder,
        env=os.environ | {"PYTHONPATH": str(root / "python")},
        capture_output=True,
        text=True,
    )
    assert (done.stdout, done.stderr) == ("[(0, 1)]\n", "")


@pytest.mark.parametrize("name", ["{}.cutrace", "{}.ndjson.zst", "{}.log", "{}_2.ndjson"])
def test_a_converted_trace_beside_its_source_counts_once(traced, out, cli, name):
    traced.run(CLEAN)
    source = only(out, "*.ndjson")
    cli.run("convert", source, "-o", out / name.format(source.stem))
    os.utime(source, (2e9, 2e9))
    assert cli.records(out) == cli.records(source)


def test_a_trace_of_another_name_is_not_part_of_the_run(traced, out, cli):
    traced.run(CLEAN)
    source = only(out, "*.ndjson")
    shutil.copy(source, out / "good.ndjson")
    assert cli.records(out / "good.ndjson") == cli.records(source)
    done = cli.run("analyze", "warp-summary", "out", "-f", "json")
    assert [each["trace"] for each in json.loads(done.stdout)] == [f"out/{source.name}"]
    assert "out/good.ndjson is left out" in done.stderr


@pytest.mark.parametrize(
    ("words", "kept"),
    [
        (["-S", "-X", "utf8", "app.py", "--token", "SECRET"], ["app.py"]),
        (["-S", "-m", "app", "SECRET"], ["-m", "app"]),
        (["-Sc", "import app; 'SECRET'", "app.py"], []),
    ],
)
def test_no_file_holds_the_programs_arguments(traced, job, out, words, kept):
    (traced.folder / "app.py").write_text(f"from application import *\n{CLEAN}")
    stderr = job([sys.executable, *words], CUTRACER_KERNEL_EVENTS="full", TOOL_VERBOSE="1")
    assert "SECRET" not in stderr.rpartition("=" * 60)[2]  # only the banner echoes them
    assert read_json_lines(only(out, "*.jsonl"))[0]["command"] == [sys.executable, *kept]
    assert not [name for name, content in contents(out).items() if b"SECRET" in content]


def test_a_title_that_the_program_chose_is_not_stored(traced, out):
    command = ["worker --token SECRET", "-S", "-c", f"from application import *\n{CLEAN}"]
    variables = traced.environment | {"PYTHONHOME": sys.base_prefix}
    subprocess.run(command, executable=sys.executable, cwd=traced.folder, env=variables, check=True)
    assert read_json_lines(only(out, "*.jsonl"))[0]["command"] == [sys.executable]


def test_a_path_that_is_not_utf8_leaves_json_valid(traced, cli):
    folder = traced.folder / os.fsdecode(b'caf\xe9 \xc3\xa9"')
    folder.mkdir()
    script = folder / "run.py"
    script.write_text("from application import *\n" + RACY)
    settings = {"CUTRACER_OUTPUT_DIR": str(folder), "CUTRACER_ANALYSIS": "data_race"}
    run = [sys.executable, "-S", script]
    subprocess.run(run, env=traced.environment | settings, capture_output=True, check=True)
    subprocess.run([cli.program, "report", folder], capture_output=True)
    summarize = [cli.program, "analyze", "warp-summary", folder, "-f", "json"]
    [summary] = json.loads(subprocess.check_output(summarize).decode())
    assert '/caf\ufffd \xe9"/kernel_' in summary["trace"]
    for pattern in ("*.jsonl", "*.ndjson", "report.json", "report.sarif"):
        only(folder, pattern).read_bytes().decode()


@ordinary_build
def test_python_opens_a_folder_whose_name_is_not_utf8(traced, out):
    traced.run(CLEAN)
    folder = out.rename(out.with_name(os.fsdecode(b'caf\xe9 \xc3\xa9"')))
    [launch] = cutracer.launches(folder)
    assert launch.path == only(folder, "*.ndjson")
