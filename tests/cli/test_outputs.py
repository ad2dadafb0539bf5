"""No command harms its inputs, and one that is interrupted leaves nothing behind."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from command_line import record, wait_for_draft
from python_package import ordinary_build

RECORDS = [record(warp) for warp in range(20)]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def refused(cli):
    def refused(*words, status=2):
        before = contents(cli.folder)
        message = cli.error(*words, status=status)
        assert contents(cli.folder) == before
        return message

    return refused


@pytest.mark.parametrize(
    "words",
    [
        "query t -o",
        "query t --format=ndjson -o",
        "query t --format=ndjson -g warp -o",
        "analyze warp-summary t -o",
        "analyze deadlock t -o",
        "analyze memory t -o",
        "analyze profile t -o",
        "convert t --format=ndjson -o",
        "reduce t -o",
        "reduce -t true -c t -o",
        "reduce -t true -c t -m",
        "ipc --cutracer-trace t -o",
        "rewrite t -i opcode_only -o",
        "sass t -o",
        "timeline t -o",
        "vliw run t --state",
    ],
)
def test_an_output_does_not_replace_the_input(cli, refused, words):
    cli.write("t", RECORDS)
    (cli.folder / "soft").symlink_to("t")
    os.link(cli.folder / "t", cli.folder / "hard")
    for name in "./t", cli.folder / "t", "soft", "hard", "new/../t":
        assert refused(*words.split(), name) == f"{name} is both the input and the output"


@pytest.mark.parametrize("command", ["query", "query --format=ndjson -n 1", "reduce"])
@pytest.mark.parametrize(
    "name",
    [
        *("a.ndjson", "rank1/b.ndjson", "k.cubin", "cutracer_manifest_1_2.jsonl", "z.clp/part"),
        "cutracer_main_20260101_120000_7.log",
        "cutracer_journal_20260101_120000_7",
        "kernel_500ab228b6c81424_iter0_scale_hang.json",
    ],
)
def test_an_output_does_not_replace_a_part_of_a_folder(cli, refused, command, name):
    cli.write("run/a.ndjson", RECORDS)
    cli.write(f"run/{name}", RECORDS)
    (cli.folder / "latest").symlink_to("run")
    assert "both the input and" in refused(*command.split(), "latest", "-o", f"run/{name}")


def test_a_report_may_be_written_into_the_folder_again(cli):
    cli.write("run/a.ndjson", RECORDS)
    for count in 1, 2:
        cli.run("query", "run", "-n", count, "--fields=warp", "--format=csv", "-o", "run/w.csv")
    assert (cli.folder / "run/w.csv").read_text() == "warp\n0\n1\n"


def test_an_output_does_not_replace_what_is_read_on_the_way(cli, refused, data):
    shutil.copytree(data / "hangs/spin_lock", cli.folder / "run")
    [trace], [cubin] = cli.folder.glob("run/*.cutrace"), cli.folder.glob("run/*.cubin")
    assert "both the input and" in refused("analyze", "deadlock", trace, "-o", cubin, status=1)


def test_outputs_that_nobody_named_spare_the_input_too(cli, refused):
    for name in "minimal_config.json", "reduce_report.json":
        cli.write(name, "{}")
        assert refused("reduce", "-c", name, "-t", "true").startswith(f"{name} is both")
    (cli.folder / "k.sass").symlink_to(cli.write("k.cubin", "code"))
    assert refused("sass", "k.cubin", status=1).startswith("k.sass is both")


def test_an_output_does_not_replace_the_test_or_another_output(cli, refused):
    cli.write("delays.json", "{}")
    cli.write("test.sh", "true")
    assert "is both" in refused("reduce", "-c", "delays.json", "-t", "sh test.sh", "-o", "test.sh")
    assert "is both" in refused("stress", "-o", "test.sh", "--", "sh", "test.sh")
    assert "two outputs" in refused("reduce", "-c", "delays.json", "-t", "true", "-ox", "-m./x")
    assert "two outputs" in refused("vliw", "run", "delays.json", "--trace=x", "--state=x")


def test_the_input_is_not_appended_to(cli):
    trace = cli.folder / cli.write("t.ndjson", RECORDS)
    before = trace.read_bytes()
    with trace.open("ab") as end:
        command = [cli.program, "query", trace, "--format=ndjson"]
        assert subprocess.run(command, stdout=end).returncode == 2
    assert trace.read_bytes() == before


def interrupt(cli, words, number, **environment):
    """Ends a command that has begun to write, and is waiting for more input."""
    with subprocess.Popen(
        [cli.program, *words.split()],
        cwd=cli.folder,
        stdin=subprocess.PIPE,
        env=os.environ | environment,
    ) as process:
        process.stdin.write(20000 * (json.dumps(record()) + "\n").encode())
        process.stdin.flush()
        wait_for_draft(process)
        process.send_signal(number)
        assert process.wait() == -number


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize(
    "words",
    ["convert - -o old.cutrace", "convert - -o t.clp", "query - -a --format=ndjson -o old.cutrace"],
)
def test_an_interrupted_command_leaves_no_draft(cli, words, number):
    cli.write("old.cutrace", "earlier")
    interrupt(cli, words, number)
    assert contents(cli.folder) == {cli.folder / "old.cutrace": b"earlier"}


def test_a_killed_command_leaves_no_draft(cli):
    try:
        os.close(os.open(cli.folder, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no unnamed files")
    interrupt(cli, "convert - -o t.ndjson.zst", signal.SIGKILL)
    assert os.listdir(cli.folder) == []


def test_a_killed_commands_draft_is_not_read_and_the_next_clears_it(cli):
    cli.write("out/t.ndjson", RECORDS)
    before = cli.records("out")
    interrupt(cli, "convert - -o out/new.clp", signal.SIGKILL)
    [draft] = set(os.listdir(cli.folder / "out")) - {"t.ndjson"}
    assert cli.records("out") == before

    stem, _, _ = draft.rsplit(".", 2)
    live, elsewhere = f"{stem}.{os.getpid()}.part", "a.cutracer-0.4194305.part"
    kept = [live, elsewhere, "video.4194305.part"]
    for name in kept:
        cli.write(f"out/{name}", "")
    cli.write("out/b.clp.cutracer-0.7.part/half", "")
    for name in ("b.clp.cutracer-0.7.part", live, kept[-1]):
        os.utime(cli.folder / "out" / name, (0, 0))
    cli.run("convert", "out/t.ndjson", "-o", "out/t.cutrace")
    assert set(os.listdir(cli.folder / "out")) == {"t.ndjson", "t.cutrace", *kept}


@pytest.mark.parametrize("words", ["convert t.ndjson -o new.clp", "query old.clp"])
def test_an_interrupted_clp_s_is_ended_and_leaves_nothing(cli, words):
    cli.write("t.ndjson", RECORDS)
    cli.write("old.clp/part", "")
    script = 'for to in "$4" "$5"; do [ -e "$to/part" -o -f "$to" ] || break; done\n'
    script += 'mkdir -p "$to"; touch "$to/half"; echo $$ > bin/new; mv bin/new bin/pid; sleep 60'
    (cli.folder / cli.write("bin/clp-s", f"#!/bin/sh\n{script}\n")).chmod(0o755)
    environment = os.environ | {
        "PATH": f"{cli.folder}/bin:/bin:/usr/bin",
        "TMPDIR": str(cli.folder),
    }
    before = sorted(os.listdir(cli.folder))
    with subprocess.Popen(
        [cli.program, *words.split()], cwd=cli.folder, env=environment
    ) as process:
        while not (cli.folder / "bin/pid").exists():
            assert process.poll() is None
            time.sleep(0.01)
        assert sorted(os.listdir(cli.folder)) != before
        process.terminate()
    assert sorted(os.listdir(cli.folder)) == before
    with pytest.raises(ProcessLookupError):
        os.kill(int((cli.folder / "bin/pid").read_text()), 0)


def test_a_failed_write_names_the_output(cli):
    command = f"trap '' XFSZ; ulimit -f 1; exec $0 convert {cli.write('t', RECORDS)} -o out.ndjson"
    done = subprocess.run(["sh", "-c", command, cli.program], cwd=cli.folder, capture_output=True)
    assert done.stderr.startswith(b"Error: out.ndjson: File too large")
    assert os.listdir(cli.folder) == ["t"]


@ordinary_build
def test_a_killed_simulation_in_python_leaves_no_draft(cli, root):
    script = "import os; from cutracer.vliw.trace_file import TraceFile\n"
    script += "trace = TraceFile('trace.json'); trace.write('{},'); os.kill(os.getpid(), 15)"
    environment = os.environ | {"PYTHONPATH": str(root / "python")}
    done = subprocess.run([sys.executable, "-c", script], cwd=cli.folder, env=environment)
    assert (done.returncode, os.listdir(cli.folder)) == (-signal.SIGTERM, [])
