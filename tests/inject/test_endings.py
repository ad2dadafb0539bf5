"""What a program has waited for outlasts any ending. On the stand-in driver."""

import json
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from session_host import only

ENDINGS = {
    "os.abort()": -signal.SIGABRT,
    "os._exit(3)": 3,
    "os.kill(os.getpid(), 15)": -signal.SIGTERM,
    "os.kill(os.getpid(), 9)": -signal.SIGKILL,
    "os.execv('/bin/sh', ['sh', '-c', 'exit 4'])": 4,
}
KILL = "os.kill(os.getpid(), 9)"
CUT_SHORT = "the process ended before the launch was written"
PROFILE = {"CUTRACER_INSTRUMENT": "", "CUTRACER_ANALYSIS": "instr_profile"}

# After this, no wait waits for a verdict.
MANY_WAITS = """
        module, gpu.is_silent = start(), True
        kernel = function(module)
        for _ in range(220):
            launch(kernel)
            wait()
        ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).cutracer_flush()
"""


def stalled_program(ending):
    """Its last launches are left to the finisher, unless it ends in the ordinary way."""
    return f"""{MANY_WAITS}
        if {bool(ending)}:
            open("stall", "w").close()
        gpu.passes = 3
        for grid in (2, 200):
            launch(function(module, ADD_UP), grid=grid)
            wait()
        while os.path.exists("stall"):
            pass
        {ending}
    """


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_short_programs_verdict_is_out_the_moment_that_it_ends(traced, tmp_path, ending):
    code = f"launch(function(start()), grid=50); wait(); {ending}"
    cold = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    with traced.start(code, CUTRACER_ANALYSIS="memory", **cold) as program:
        assert program.wait() == ENDINGS[ending]
        assert only(traced.folder, "*_memory.json")
        [entry] = traced.manifest()
    assert (entry["incomplete"], entry["records"] > 0) == (None, True)


def test_waits_for_no_launch_leave_the_time_for_verdicts(traced, tmp_path):
    code = """
        kernel = function(start())
        for _ in range(300):
            wait()
        launch(kernel)
        wait()
        assert any(name.endswith("_memory.json") for name in os.listdir())
    """
    traced.run(code, CUTRACER_ANALYSIS="memory", XDG_CACHE_HOME=str(tmp_path / "cache"))


@pytest.mark.parametrize("settings", [{}, PROFILE], ids=str)
def test_the_first_wait_does_not_wait_for_nvdisasm(traced, stalled, settings):
    code = f"""
        open("stall", "w").close()
        launch(function(start()), grid=50)
        wait()
        assert not [name for name in os.listdir() if name.startswith("kernel_")]
        while {not settings} and os.path.exists("stall"):
            pass
        os.path.exists("stall") and os.remove("stall")
        {KILL}
    """
    traced.run(code, -signal.SIGKILL, **stalled, **settings)
    if settings:
        assert json.loads(only(traced.folder, "kernel_*.json").read_text())["incomplete"] is None
    else:
        traced.assert_all_whole(50)


def test_the_log_keeps_the_delay_points_of_a_killed_program(traced, stalled):
    settings = {"CUTRACER_ANALYSIS": "random_delay", "CUTRACER_DELAY_NS": "100"}
    code = f"launch(function(start(), ADD_UP)); wait(); {KILL}"
    traced.run(code, -signal.SIGKILL, **stalled, **settings)
    assert any(line.startswith("Delay injection") for line in traced.log())


@pytest.mark.parametrize(
    "wait",
    [
        "'cuCtxSynchronize_v2', 0",
        "'cuStreamQuery', 0",
        "'cuEventSynchronize', 0",
        "'cuEventQuery', 0",
        "'cuMemcpy', 0, 0, 0",
        "'cuMemcpyDtoH_v2', 0, 0, 0",
    ],
)
def test_each_way_to_wait(traced, wait):
    traced.run(f"launch(function(start()), grid=50); call({wait}); {KILL}", -signal.SIGKILL)
    traced.assert_all_whole(50)


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_finisher_writes_what_a_program_of_many_waits_left(traced, stalled, ending):
    traced.run(stalled_program(ending), ENDINGS[ending], **stalled)
    entries = traced.manifest()
    assert [entry["launch_id"] for entry in entries] == list(range(222))
    metadata = traced.assert_whole(entries[220], range(2), passes=3)
    assert metadata["cpu_callstack"]
    assert "_iter1_" in entries[221]["file"]
    traced.assert_whole(entries[221], range(200), passes=3)


@pytest.mark.threads
def test_the_finisher_writes_a_kernel_that_was_cut_out_of_a_large_module(traced, stalled):
    code = stalled_program(KILL).replace("start()", "start('large')")
    traced.run(code, -signal.SIGKILL, **stalled)
    metadata = traced.assert_whole(traced.manifest()[221], range(200), passes=3)
    assert (traced.folder / metadata["cubin_path"]).read_bytes().startswith(b"\x7fELF")


def last_launches(traced, cli, folder):
    """The files of `add_up`, less what differs from run to run."""
    varying = r'"(ctx|func_addr|timestamp|cubin_path|trace_index|gpu_ns)":[^,}]*|CTX \w+'
    contents = {}
    for path in (traced.folder / folder).glob("*add_up*"):
        if path.suffix in (".json", ".csv", ".log"):
            lines = path.read_text().splitlines()
        elif path.suffix != ".cubin":
            lines = cli("query", path, "--all-lines", "--format=ndjson").splitlines()
        else:
            continue
        contents[path.name] = sorted(re.sub(varying, "", line) for line in lines)
    return contents


@pytest.mark.parametrize(
    "settings",
    [
        *({"CUTRACER_TRACE_FORMAT": form} for form in ("zstd", "text", "native")),
        {"CUTRACER_ANALYSIS": "data_race,memory,tma,mma,proton_instr_histogram"},
        {"CUTRACER_ANALYSIS": "first_nan", "CUTRACER_TRACE_FORMAT": "none"},
        {"CUTRACER_ANALYSIS": "deadlock_detection", "CUTRACER_TRACE_FORMAT": "native"},
        PROFILE,
    ],
    ids=lambda settings: "-".join(settings.values()),
)
def test_the_finishers_files_are_those_of_an_ordinary_end(traced, cli, stalled, settings):
    settings = stalled | settings | {"CUTRACER_CPU_CALLSTACK": "0"}
    for folder, ending, status in (("killed", KILL, -signal.SIGKILL), ("ended", "", 0)):
        command = traced.command(stalled_program(ending))
        traced.run_command(command, status, CUTRACER_OUTPUT_DIR=folder, **settings)
    assert last_launches(traced, cli, "killed") == last_launches(traced, cli, "ended") != {}
    killed, ended = (
        [entry | {"bytes": 0} for entry in traced.manifest(folder)]
        for folder in ("killed", "ended")
    )
    assert killed == ended
    assert not list(traced.folder.rglob("*.part"))


def test_the_finisher_knows_where_its_launches_came_from(traced, stalled):
    races = {"CUTRACER_INSTRUMENT": "", "CUTRACER_ANALYSIS": "data_race"}
    code = stalled_program(KILL).replace("gpu.passes = 3", "gpu.is_silent = False")
    traced.run(code, -signal.SIGKILL, warns="in add_up, launched from ", **stalled, **races)
    assert [each["occurrence"] for each in traced.manifest()[219:]] == [220, 1, 2]


def test_the_flight_recorder_still_leaves_no_trace_of_a_healthy_launch(traced, stalled):
    settings = stalled | {"CUTRACER_INSTRUMENT": "", "CUTRACER_ANALYSIS": "flight_recorder"}
    traced.run(stalled_program(KILL), -signal.SIGKILL, **settings)
    assert [(each["file"], each["incomplete"]) for each in traced.manifest()] == [
        (None, None)
    ] * 222


def test_a_launch_too_large_for_the_journal_is_waited_for(traced):
    code = f"""{MANY_WAITS}
        gpu.passes = 60
        launch(kernel, grid=128)
        wait()
        {KILL}
    """
    traced.run(
        code, -signal.SIGKILL, CUTRACER_INSTRUMENT="reg_trace", CUTRACER_TRACE_FORMAT="native"
    )
    first, *_, last = traced.manifest()
    assert (last["records"], last["incomplete"]) == (first["records"] * 60 * 128, None)


@pytest.mark.parametrize("pause", [0, 0.003, 0.03])
def test_a_kill_amid_many_waits_loses_and_repeats_nothing(traced, pause):
    code = f"""{MANY_WAITS}
        for number in range(220, 100_000):
            launch(kernel, grid=4)
            wait()
            print(number, flush=True)
    """
    with traced.start(code) as program:
        program.stdout.readline()
        time.sleep(pause)
        program.kill()
        waited = int(["220", *program.stdout.read().split()][-1]) + 1
        program.stderr.read()
    entries = traced.manifest()
    assert [entry["launch_id"] for entry in entries] == list(range(len(entries)))
    assert waited <= len(entries) <= waited + 1
    for entry in entries[220:waited]:
        traced.assert_whole(entry, range(4))


@pytest.mark.parametrize("place", ["here", "/dev/shm"])
def test_a_killed_ndjson_trace_holds_whole_lines_only(traced, place):
    """A kill ends even a single write at any page."""
    folder = traced.folder / place / f"cutracer-test-{os.getpid()}"
    code = "gpu.passes = 100_000; launch(function(start()), grid=64); wait()"
    with traced.start(code, CUTRACER_OUTPUT_DIR=str(folder)) as program:
        try:
            size = 0
            while size < 70 << 20 or size % 4096:  # so in the middle of a write
                assert program.poll() is None
                size = sum(path.stat().st_size for path in folder.glob("*.ndjson"))
                if size > 400 << 20:
                    break
        finally:
            program.kill()
        stderr = program.stderr.read()
    [entry] = traced.manifest(folder)
    text = (folder / entry["file"]).read_bytes()
    for path in folder.iterdir():
        path.unlink()
    folder.rmdir()
    assert (text[-2:], text.find(b"\0")) == (b"}\n", -1)
    assert (entry["records"], entry["bytes"]) == (text.count(b"\n") - 1, len(text))
    assert entry["incomplete"] == CUT_SHORT
    assert "before it had waited for 1 traced launch," in stderr


def test_a_launch_that_was_not_waited_for_is_marked(traced):
    code = f"""
        kernel = function(start())
        launch(kernel)
        wait()
        gpu.passes, gpu.stuck_warp = 2, 0
        launch(kernel)
        {KILL}
    """
    traced.run(code, -signal.SIGKILL, warns="marks as incomplete")
    assert [entry["incomplete"] for entry in traced.manifest()] == [None, CUT_SHORT]


@pytest.mark.usefixtures("forks_beside_threads")
def test_a_forked_child_that_lives_on_holds_nothing_up(traced, stalled):
    ending = f"os.fork() and {KILL}; os.close(2); input()"
    with traced.start(stalled_program(ending), **stalled) as program:
        assert program.stderr.read() == ""
        assert len(traced.manifest()) == 222
        program.stdin.write("\n")


def test_the_program_meets_no_new_child_handler_or_holder_of_its_pipes(traced):
    traced.run("""
        def caught():
            return int(open("/proc/self/status").read().split("SigCgt:")[1].split()[0], 16) % 2**31
        handlers, (source, sink) = caught(), os.pipe()
        os.set_inheritable(sink, True)
        launch(function(start()))
        wait()
        os.close(sink)
        assert os.read(source, 1) == b""
        assert caught() == handlers
        try:
            raise SystemExit(f"a child: {os.waitpid(-1, os.WNOHANG)}")
        except ChildProcessError:
            pass
    """)


def test_without_a_journal_every_wait_waits_for_the_files(traced):
    code = f"""
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))
        launch(function(start()), grid=2)
        wait()
        {KILL}
    """
    traced.run(code, -signal.SIGKILL)
    assert any("There is no journal" in line for line in traced.log())
    traced.assert_all_whole(2)


def profile_of(traced, name):
    profile = json.loads(only(traced.folder, f"*{name}*_profile.json").read_text())
    return profile["launches"], profile["instructions"][0]["warps"], profile["incomplete"]


@pytest.mark.parametrize("count", [3, 300])
@pytest.mark.threads
def test_a_profile_outlasts_a_kill(traced, count):
    code = f"""
        kernel, gpu.passes = function(start()), 5
        for _ in range({count}):
            launch(kernel, grid=2)
            wait()
        {KILL}
    """
    traced.run(code, -signal.SIGKILL, **PROFILE)
    assert profile_of(traced, "scale") == (count, count * 10, None)


def test_a_profile_says_that_it_lacks_launches_that_were_not_waited_for(traced):
    code = f"kernel = function(start()); launch(kernel); wait(); launch(kernel); {KILL}"
    traced.run(code, -signal.SIGKILL, warns="is incomplete: the process ended", **PROFILE)
    assert profile_of(traced, "scale")[:2] == (1, 1)


@pytest.mark.parametrize("ending", ["", "os.abort()"])
def test_a_profile_outlasts_a_fault(traced, ending):
    code = f"""{MANY_WAITS}
        faulty = function(module, ADD_UP)
        launch(faulty)
        wait()
        launch(faulty)
        gpu.wait_result = 700
        call("cuStreamSynchronize", 0, expect=700)
        {ending}
    """
    traced.run(code, ENDINGS.get(ending, 0), warns="after a kernel faults", **PROFILE)
    assert traced.stderr.count("WARNING") == 1
    assert profile_of(traced, "scale") == (220, 220, None)
    launches, warps, incomplete = profile_of(traced, "add_up")
    assert (launches, warps, "after a kernel faults" in incomplete) == (1, 1, True)


def test_a_profile_that_cannot_be_set_up_frees_its_counters(traced):
    code = """
        c_int32.in_dll(driver, "standin_pinning_result").value = OUT_OF_MEMORY
        launch(function(start()))
        assert c_int32.in_dll(driver, "standin_device_allocations").value == 0
    """
    [run] = traced.run(code, warns="runs untraced", **PROFILE)
    assert not run["twin"]


def test_a_reader_and_the_next_run_wait_for_the_finisher(traced, cli, stalled):
    with traced.start(stalled_program(KILL), **stalled) as program:
        program.wait()
        summaries = cli.json("analyze", "warp-summary", ".", "-f", "json")
    assert sorted(each["completed"]["count"] for each in summaries)[-2:] == [2, 200]

    shutil.rmtree(Path(stalled["XDG_CACHE_HOME"], "cutracer"))
    with traced.start(stalled_program(KILL), **stalled) as program:
        program.wait()
        cli.run("trace", "--cutracer-so", "/dev/null", "--", "true")
        program.communicate()
    assert not list(traced.folder.glob("kernel_*"))
    for earlier in traced.folder.glob("cutracer_earlier_*"):
        assert len(list(earlier.glob("*add_up*.ndjson"))) == 2
