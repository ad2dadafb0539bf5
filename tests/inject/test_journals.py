"""Whoever comes first finishes a journal whose finisher was killed. On the stand-in driver."""

import contextlib
import ctypes
import dataclasses
import errno
import json
import os
import random
import re
import shutil
import signal
import struct
import subprocess
import tarfile
from pathlib import Path

import pytest

import journals
from cutracer._testing.verdicts import LogFollower
from cutracer.query import TraceReader
from session_host import only

SAMPLES = Path(__file__).parents[1] / "data/journal_1.tar.xz"
JOURNAL = "cutracer_journal_*"
PENDING = "has pending launches, which cannot be written: "
CUT_SHORT = "the process ended before the launch was written"
PENDING_TRACE = "races/kernel_81383b7b5767d7af_iter1__Z6add_upPKll.cutrace"
RACES = {"CUTRACER_INSTRUMENT": "", "CUTRACER_ANALYSIS": "data_race"}
EARLY = 200  # under an analysis, so many waits also wait for the files
GATE = ("analyze", "data-race", "--error-exitcode", "7")
PROFILE = {"CUTRACER_INSTRUMENT": "", "CUTRACER_ANALYSIS": "instr_profile"}


def finisher_of(journal):
    for descriptor in Path("/proc").glob("[0-9]*/fd/0"):
        with contextlib.suppress(OSError):
            is_finisher = "cutracer-finisher" in os.readlink(descriptor)
            if is_finisher and descriptor.read_text() == str(journal):
                return int(descriptor.parts[2])
    pytest.fail("there is no finisher")


def kill_both(traced, written, pending, **settings):
    """So many waited launches are written, and so many more are only in the journal."""
    code = f"""
        module, gpu.is_silent = start(), True
        for _ in range({written}):
            launch(function(module), grid=4)
            wait()
        ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).cutracer_flush()
        open("stall", "w").close()
        for _ in range({pending}):
            launch(function(module, ADD_UP), grid=4)
            wait()
        print(flush=True)
        input()
    """
    with traced.start(code, **settings) as program:
        program.stdout.readline()
        os.kill(finisher_of(only(traced.folder, JOURNAL)), signal.SIGKILL)
        program.kill()
        program.stderr.read()
    (traced.folder / "stall").unlink(missing_ok=True)
    assert len(traced.manifest()) <= written


def test_a_reader_sees_every_waited_launch(traced, cli, stalled):
    kill_both(traced, 200, 200, **stalled)
    assert len(cli.json("analyze", "warp-summary", ".", "-f", "json")) == 400
    traced.assert_all_whole(*[4] * 400)
    assert not list(traced.folder.glob(JOURNAL))


def test_findings_outlast_the_finisher(traced, cli, stalled):
    kill_both(traced, EARLY, 200, **stalled, **RACES)
    cli.run("analyze", "data-race", ".")
    reports = [json.loads(path.read_text()) for path in traced.folder.glob("*_data_race.json")]
    assert [report["incomplete"] for report in reports] == [None] * 400
    assert [entry["incomplete"] for entry in traced.manifest()] == [None] * 400


def test_a_profile_outlasts_the_finisher(traced, cli, stalled):
    kill_both(traced, 100, 200, **stalled, **PROFILE)
    assert "add_up" in cli("analyze", "profile", ".")
    profiles = [json.loads(path.read_text()) for path in traced.folder.glob("*_profile.json")]
    counted = sorted((each["launches"], each["instructions"][0]["warps"]) for each in profiles)
    assert counted == [(100, 400), (200, 800)]


def test_a_line_that_was_cut_is_mended(traced, cli):
    code = """
        gpu.passes, gpu.stuck_warp = 2, 0
        launch(function(start()), grid=4)
        while not any(os.path.getsize(name) for name in os.listdir() if name.endswith(".ndjson")):
            ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).cutracer_flush()
        ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).cutracer_flush()
        os.kill(os.getpid(), 9)
    """
    as_first_process = "ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER"
    traced.run(f"\n        {as_first_process}{code}", -signal.SIGKILL)
    assert any("There is no finisher" in line for line in traced.log())
    trace = only(traced.folder, "kernel_*.ndjson")
    trace.write_bytes(trace.read_bytes() + b'{"type":"opco')
    assert "incomplete" in cli.run("query", trace, "--all-lines").stderr
    assert trace.read_bytes().endswith(b"}\n")
    traced.read(traced.manifest()[0])


def test_two_readers_at_once(traced, cli, stalled):
    kill_both(traced, 0, 50, **stalled)
    command = [cli.program, "analyze", "warp-summary", traced.folder, "-f", "json"]
    readers = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(4)]
    assert [len(json.loads(reader.communicate()[0])) for reader in readers] == [50] * 4
    traced.assert_all_whole(*[4] * 50)


def test_the_next_run_finishes_the_earlier_one(traced, stalled):
    kill_both(traced, 0, 3, **stalled)
    traced.run("start()")
    earlier = only(traced.folder, "cutracer_earlier_*")
    assert [entry["incomplete"] for entry in traced.manifest(earlier)] == [None] * 3
    assert not list(traced.folder.rglob(JOURNAL))


def test_a_live_journal_is_left_alone_and_its_space_is_used_again(traced, cli):
    code = """
        kernel, gpu.is_silent, gpu.passes = function(start()), True, 20
        for _ in range(2):
            for _ in range(50):
                launch(kernel, grid=16)
                wait()
                ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).cutracer_flush()
            print(flush=True)
            input()
    """
    sizes = []
    with traced.start(code, CUTRACER_TRACE_FORMAT="native") as program:
        for _ in range(2):
            program.stdout.readline()
            cli("query", ".", "-n", "1")
            status = only(traced.folder, JOURNAL).stat()
            assert status.st_blocks * 512 >= 64 << 10
            sizes.append(status.st_size)
            print(file=program.stdin, flush=True)
        assert (program.wait(), list(traced.folder.glob(JOURNAL))) == (0, [])
    assert sizes[0] == sizes[1]


def test_a_full_journal_makes_waits_wait_for_the_files(traced):
    code = """
        kernel, gpu.passes = function(start()), 30
        for _ in range(12):
            launch(kernel, grid=128)
        wait()
        print(max(os.path.getsize(name) for name in os.listdir() if "journal" in name), flush=True)
        os.kill(os.getpid(), 9)
    """
    settings = {"CUTRACER_INSTRUMENT": "reg_trace", "CUTRACER_TRACE_FORMAT": "native"}
    cold = {"XDG_CACHE_HOME": str(traced.folder / "cache")}
    *_, size = traced.run(code, -signal.SIGKILL, **settings, **cold)
    assert size < 37 << 20
    assert len({(entry["records"], entry["incomplete"]) for entry in traced.manifest()}) == 1
    assert [entry["incomplete"] for entry in traced.manifest()] == [None] * 12


def test_a_journal_holds_no_secrets(traced, stalled):
    kill_both(traced, 0, 1, **stalled, TOKEN="open-sesame")
    stored = only(traced.folder, JOURNAL).read_bytes()
    assert b"opcode_only" in stored
    for secret in ("open-sesame", "from application import", str(traced.folder)):
        assert secret.encode() not in stored


@pytest.fixture
def samples(cli):
    """Two folders of killed processes, made at another path: `races` has two waited launches, and
    one that was cut off; `profile` has three waited launches."""
    with tarfile.open(SAMPLES) as archive:
        archive.extractall(cli.folder, filter="data")
    return cli.folder


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_version_1_opens(cli, samples):
    done = cli.run("analyze", "warp-summary", "races", "-f", "json")
    assert [each["completed"]["count"] for each in json.loads(done.stdout)] == [4, 4]
    assert "the process ended before the launch was written" in done.stderr
    assert len(list(samples.glob("races/*_data_race.json"))) == 2

    cli("analyze", "profile", "profile")
    profile = json.loads(only(samples, "profile/*_profile.json").read_text())
    assert (profile["launches"], profile["instructions"][0]["warps"]) == (3, 12)
    assert not list(samples.rglob(JOURNAL))


@pytest.mark.parametrize("command", [["query"], ["validate"], ["timeline", "-o", "out.json"]])
def test_a_trace_may_be_named_before_it_is_written(cli, samples, command):
    cli.run(*command, PENDING_TRACE)
    assert not list(samples.glob(f"races/{JOURNAL}"))


def test_python_finishes_a_journal(samples):
    records = list(TraceReader(samples / PENDING_TRACE).iter_records())
    assert {record["warp"] for record in records[1:]} == {0, 1, 2, 3}


def test_the_pytest_plugin_hears_of_pending_launches(samples):
    journal = only(samples / "races", JOURNAL)
    journal.write_bytes(journal.read_bytes()[:-100])
    journal.with_name(journal.name.replace("journal", "main") + ".log").touch()
    follower = LogFollower(journal.parent)
    [message] = follower.take_verdicts(repeats_losses=False).unchecked
    assert PENDING in message
    assert follower.take_verdicts(repeats_losses=False).unchecked == []


def test_traces_that_were_named_before_the_last_were_written_fail_a_gate(traced, cli, stalled):
    kill_both(traced, EARLY, 1, **stalled, **RACES)
    done = cli.run(*GATE, *traced.folder.glob("*.cutrace"), status=7)
    assert "were written only now" in done.stderr + done.stdout
    assert len(list(traced.folder.glob("*.cutrace"))) == EARLY + 1


def obey_permissions():
    ctypes.CDLL(None).prctl(24, 1, 0, 0, 0)  # PR_CAPBSET_DROP of CAP_DAC_OVERRIDE, for root


def test_a_read_only_folder_never_looks_clean(traced, cli, stalled):
    kill_both(traced, EARLY, 1, **stalled, **RACES)
    before = contents(traced.folder)
    traced.folder.chmod(0o555)
    for operand in (".", next(traced.folder.glob("*.cutrace"))):
        done = cli.run(*GATE, operand, status=7, preexec_fn=obey_permissions)
        assert PENDING in done.stderr + done.stdout
        assert "Permission denied" in done.stderr + done.stdout
    traced.folder.chmod(0o755)
    assert contents(traced.folder) == before


def with_damage(journal, frame, offset):
    at = journals.last_run(journal)[frame][0] + offset
    return journal[:at] + bytes([journal[at] ^ 1]) + journal[at + 1 :]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda journal: b"", "does not start as a journal does"),
        (lambda journal: journal[:-100], "it is cut off"),
        (lambda journal: journal[:8] + b"\2" + journal[9:], "it has version 2"),
        (lambda journal: journal.replace(b"\x7fELF", b"\x7fELG"), "has a wrong checksum"),
        (lambda journal: with_damage(journal, 0, 40), "is broken"),
        (lambda journal: with_damage(journal, 1, -72), "is broken"),
    ],
)
def test_a_bad_journal_is_named_and_kept(cli, samples, change, cause):
    journal = only(samples / "races", JOURNAL)
    journal.write_bytes(change(journal.read_bytes()))
    before = contents(journal.parent)
    message = cli.error("query", "races")
    assert f"races/{journal.name} {PENDING}" in message
    assert cause in message
    assert contents(journal.parent) == before


def test_a_kill_in_the_middle_of_a_write_loses_only_what_was_not_waited_for(traced, cli, stalled):
    kill_both(traced, 0, 3, **stalled)
    journal = only(traced.folder, JOURNAL)
    stored = journal.read_bytes()
    start, end = journals.last_run(stored)[-1]
    journal.write_bytes(stored[: start + 64] + bytes(end - start - 64) + stored[end:])
    cli.run("query", ".")
    *waited, last = traced.manifest()
    for entry in waited:
        traced.assert_whole(entry, range(4))
    assert (last["launch_id"], last["incomplete"]) == (2, CUT_SHORT)
    assert not list(traced.folder.glob("*_profile.json"))


def test_a_launch_whose_line_lacks_its_newline_is_written_anew(traced, cli):
    kill_both(traced, 2, 0)
    manifest = only(traced.folder, "*.jsonl")
    first, *rest = manifest.read_text().splitlines()
    first = json.dumps(json.loads(first) | {"lines": len(rest)})
    manifest.write_text("\n".join([first, *rest]))
    assert cli.run("query", ".").stderr == ""
    traced.assert_all_whole(4, 4)


@pytest.mark.parametrize("kept_bytes", [0, 9])
def test_a_finisher_does_not_hide_that_the_manifest_was_cut(traced, cli, kept_bytes):
    kill_both(traced, EARLY, 0, **RACES | {"CUTRACER_CTAS": "0", "CUTRACER_WARPS": "0"})
    manifest = only(traced.folder, "*.jsonl")
    lines = manifest.read_text().splitlines(True)
    kept = next(at for at, line in enumerate(lines) if "_iter1_" in line)
    manifest.write_text("".join(lines[:kept]) + lines[kept][:kept_bytes])
    for path in traced.folder.glob("*_iter*"):
        if path.name.split("_scale")[0] not in "".join(lines[:kept]):
            path.unlink()
    assert "has lost its last lines" in cli.run(*GATE, ".", status=7).stderr
    assert not list(traced.folder.glob(JOURNAL))


def test_without_the_log_the_last_launches_are_in_doubt(traced, cli, stalled):
    kill_both(traced, 0, 3, **stalled)
    only(traced.folder, "cutracer_main_*").unlink()
    assert "last launches may be missing" in cli.run("query", ".").stderr
    traced.assert_all_whole(4, 4, 4)


def test_no_write_leaves_the_folder(cli, samples):
    manifest = only(samples, "races/cutracer_manifest_*")
    outside = manifest.rename(samples / "outside")
    before = outside.read_bytes()
    manifest.symlink_to(outside)
    assert "is not a plain file" in cli.error("query", "races")
    assert outside.read_bytes() == before


def mutate(messages, rng):
    """With the checksums made right, as in a crafted file."""
    messages = list(messages)
    at = rng.randrange(len(messages))
    content = bytearray(messages[at].content)
    way = rng.randrange(8)
    if way == 0:
        del messages[at]
    elif way == 1:
        messages[at] = dataclasses.replace(messages[at], kind=rng.randrange(13))
    else:
        spot = rng.randrange(min(len(content), rng.choice([64, 400, 1 << 20]))) // 4 * 4
        value = rng.choice([0, 1, 255, 1 << 16, (1 << 32) - 1, rng.getrandbits(32)])
        content[spot : None if way == 2 else spot + 4] = struct.pack("<I", value)
        messages[at] = dataclasses.replace(messages[at], content=bytes(content))
    return messages


@pytest.mark.parametrize("sample", ["races", "profile"])
def test_a_crafted_journal_is_finished_or_refused(cli, samples, sample):
    rng = random.Random(16)
    journal = only(samples / sample, JOURNAL)
    messages = journals.messages_of(journal.read_bytes())
    # A cache that cannot be made, and no nvdisasm, keep each round short.
    (samples / "nvdisasm").symlink_to(shutil.which("false"))
    outcomes = set()
    for _ in range(int(os.environ.get("JOURNAL_MUTATIONS", "60"))):
        folder = shutil.copytree(samples / sample, samples / "copy")
        (folder / journal.name).write_bytes(journals.journal_of(mutate(messages, rng)))
        before = contents(folder)
        command = [cli.program, "analyze", "profile", folder]
        environment = os.environ | {"PATH": str(samples), "XDG_CACHE_HOME": "/dev/null"}
        done = subprocess.run(command, capture_output=True, env=environment, timeout=30)
        is_kept = (folder / journal.name).exists()
        if is_kept:
            assert (PENDING + "it is damaged").encode() in done.stderr
            assert contents(folder) == before
        outcomes.add(is_kept)
        shutil.rmtree(folder)
    assert outcomes == {True, False}


LOAD, IF_EQUAL, IF_AT_LEAST, ANSWER = 0x20, 0x15, 0x35, 0x06
REFUSE_OR_ALLOW = (ANSWER, 0, 0, 0x50000 | errno.ENOSYS), (ANSWER, 0, 0, 0x7FFF0000)


def filter_calls(*steps):
    steps = [(LOAD, 0, 0, 0), *steps, *REFUSE_OR_ALLOW]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    libc = ctypes.CDLL(None)
    libc.prctl(38, 1, 0, 0, 0)  # PR_SET_NO_NEW_PRIVS
    assert libc.prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0


def without_locks():
    """Makes fcntl refuse its F_OFD_ commands, as a file system without locks does."""
    filter_calls(
        (IF_EQUAL, 0, 4, 72), (LOAD, 0, 0, 24), (IF_AT_LEAST, 0, 2, 36), (IF_AT_LEAST, 1, 0, 39)
    )


def test_without_locks_readers_finish_a_dead_process_at_once(traced, cli, stalled):
    kill_both(traced, 0, 50, **stalled)
    command = [cli.program, "analyze", "warp-summary", traced.folder, "-f", "json"]
    start = {"stdout": subprocess.PIPE, "preexec_fn": without_locks}
    readers = [subprocess.Popen(command, **start) for _ in range(4)]
    assert [len(json.loads(reader.communicate()[0])) for reader in readers] == [50] * 4
    traced.assert_all_whole(*[4] * 50)


def test_without_locks_a_suspended_process_is_left_alone(traced, cli):
    code = """
        kernel, gpu.is_silent = function(start()), True
        for _ in range(2):
            launch(kernel, grid=4)
            wait()
            ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).cutracer_flush()
            print(flush=True)
            input()
    """
    with traced.start(code) as program:
        program.stdout.readline()
        program.send_signal(signal.SIGSTOP)
        try:
            os.utime(only(traced.folder, JOURNAL), (0, 0))
            done = cli.run("query", ".", preexec_fn=without_locks)
        finally:
            program.send_signal(signal.SIGCONT)
            program.communicate("\n\n")
    assert "is still running" in done.stderr
    traced.assert_all_whole(4, 4)


def test_without_locks_another_hosts_journal_is_left_alone(traced, cli, stalled):
    kill_both(traced, 0, 3, **stalled)
    log = only(traced.folder, "cutracer_main_*")
    log.write_text(re.sub(r"(INFO: Run (\w+-){3})\w+", r"\g<1>1", log.read_text()))
    os.utime(only(traced.folder, JOURNAL), (0, 0))
    before = contents(traced.folder)
    assert "without file locks" in cli.run("query", ".", status=1, preexec_fn=without_locks).stderr
    assert contents(traced.folder) == before


def test_every_waited_launch_is_kept_as_the_room_is_used_again_and_grows(traced, stalled):
    code = """
        module, gpu.is_silent, gpu.passes = start(), True, 9
        for entry in (function(module), function(module, ADD_UP)):
            for grid in range(1, 81):
                launch(entry, grid=grid)
                wait()
                if not os.path.exists("written"):
                    ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).cutracer_flush()
            if not os.path.exists("written"):
                open("written", "w"), open("stall", "w")
        assert not any("add_up" in name and "iter" in name for name in os.listdir())
        assert max(os.path.getsize(name) for name in os.listdir() if "journal" in name) > 4 << 20
        os.kill(os.getpid(), 9)
    """
    traced.run(code, -signal.SIGKILL, **stalled)
    for entry, warps in zip(traced.manifest(), 2 * [*range(1, 81)], strict=True):
        traced.assert_whole(entry, range(warps), passes=9)


@pytest.mark.parametrize("settings", [{}, RACES, PROFILE], ids=["trace", "races", "profile"])
def test_a_waited_launch_costs_one_write(traced, settings):
    code = """
        kernel, gpu.is_silent = function(start()), True
        for count in (1, 50):
            os.access("counting", 0)
            for _ in range(count):
                for _ in range(20):
                    launch(kernel)
                    wait()
                # The journal would grow for writers that fell far behind.
                ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).cutracer_flush()
        os.access("counting", 0)
    """
    traced.run_command(["strace", "-fyqq", "-o", "calls", *traced.command(code)], **settings)
    calls = (traced.folder / "calls").read_text().split('"counting"')[2]
    assert re.findall(r"(\w+)\(\d+<[^>]*cutracer_journal", calls) == ["pwrite64"] * 1000


HARMS = {
    "emptied": "os.truncate(journal, 0)",
    "halved": "os.truncate(journal, os.path.getsize(journal) // 2)",
    "full": "[os.dup2(os.open('/dev/full', os.O_WRONLY), fd) for fd in fds]",
}
HARMED = """
        module, gpu.is_silent = start(), True
        [journal] = [name for name in os.listdir() if "journal" in name]
        fds = [fd for fd in range(64) if journal in os.path.realpath(f"/proc/self/fd/{fd}")]
"""


@pytest.mark.parametrize("harm", HARMS)
def test_a_harmed_journal_cannot_end_the_program(traced, cli, harm):
    code = f"""{HARMED}
        for entry in (function(module), function(module), function(module, ADD_UP)):
            launch(entry, grid=4)
            wait()
            os.path.exists(journal) and {HARMS[harm]}
    """
    traced.run(code)
    traced.assert_all_whole(4, 4, 4)
    assert not list(traced.folder.glob(JOURNAL))
    assert cli.run("query", ".").stderr == ""


@pytest.mark.parametrize("harm", ["emptied", "halved"])
def test_what_a_cut_journal_lost_fails_a_gate(traced, cli, stalled, harm):
    code = f"""{HARMED}
        for _ in range({EARLY}):
            launch(function(module))
            wait()
        open("stall", "w").close()
        for _ in range(2):
            launch(function(module, ADD_UP))
            wait()
            {HARMS[harm]}
        os.kill(os.getpid(), 9)
    """
    traced.run(code, -signal.SIGKILL, warns=PENDING, **stalled, **RACES)
    assert PENDING in cli.run(*GATE, ".", status=7).stderr


@pytest.mark.parametrize("settings", [{}, PROFILE], ids=["trace", "profile"])
def test_a_wait_whose_write_fails_waits_for_the_files(traced, settings):
    code = f"""{HARMED}
        for _ in range(3):
            launch(function(module), grid=4)
            _ == 2 and {HARMS["full"]}
            wait()
        os.kill(os.getpid(), 9)
    """
    traced.run(code, -signal.SIGKILL, **settings)
    if settings:
        assert json.loads(only(traced.folder, "*_profile.json").read_text())["launches"] == 3
    else:
        traced.assert_all_whole(4, 4, 4)


TWO_MORE = "launch(kernel); launch(kernel, stream=get('cuStreamCreate', 1))"


@pytest.mark.parametrize(
    ("last", "settings", "outcomes"),
    [
        ("launch(kernel)", {"CUTRACER_LAUNCHES": "0-1"}, [None, None]),
        ("launch(function(module, ADD_UP))", {"KERNEL_FILTERS": "scale"}, [None, None]),
        ("launch(kernel, shared=1 << 30, expect=1)", {}, [None, None]),
        (TWO_MORE, {}, [None, None, CUT_SHORT, CUT_SHORT]),
        (TWO_MORE, {"CUTRACER_LAUNCHES": "0-2"}, [None, None, CUT_SHORT]),
    ],
)
def test_only_traced_launches_after_the_last_wait_are_marked(traced, last, settings, outcomes):
    code = f"""
        module = start()
        kernel = function(module)
        for _ in range(2):
            launch(kernel)
            wait()
        gpu.passes, gpu.stuck_warp = 2, 0
        {last}
        os.kill(os.getpid(), 9)
    """
    traced.run_command(traced.command(code), -signal.SIGKILL, **settings)
    assert [entry["incomplete"] for entry in traced.manifest()] == outcomes


def test_the_report_of_a_live_process_fails_a_gate(traced, cli):
    code = """
        kernel, gpu.is_silent = function(start()), True
        launch(kernel)
        wait()
        gpu.passes, gpu.stuck_warp = 2, 0
        launch(kernel)
        print(flush=True)
        input()
    """
    with traced.start(code, CUTRACER_TRACE_FORMAT="none", **RACES) as program:
        program.stdout.readline()
        try:
            done = cli.run("report", ".", "--error-exitcode", "7", status=7)
            assert "has not been seen to end" in cli.run(*GATE, ".", status=7).stderr
        finally:
            program.kill()
    assert "not been seen to end, and has no verdict on 1 launch" in done.stdout
