"""`cutracer check`, on the stand-in driver.

Its warps all use the same addresses, so `scale` races with two warps and is clean with one. They
send every site's event in each pass, so with no pass a launch has nothing to say.
"""

import json
import signal
import subprocess

import pytest

from checked_jobs import Checked, causes, checked
from session_host import only

FOR_EVER = 2**32 - 1
ILLEGAL_ADDRESS = 700
STUCK_OUTSIDE_SAMPLE = "gpu.passes, gpu.stuck_warp = 2, 50"


@pytest.fixture
def check(traced, cutracer):
    return Checked(traced, cutracer)


def test_a_clean_job_leaves_only_counts(check, cli):
    report = check("""
        gpu.is_silent = False
        for _ in range(5):
            launch(kernel, (7, 8))
        wait()
    """)
    ran = [json.loads(line) for line in check.stdout.splitlines()]
    assert [(each["twin"], each["arguments"]) for each in ran] == [(1, [7, 8])] * 5
    assert report["findings"] == []
    assert checked(report) == {
        "first_nan": (5, 0),
        "data_race": (1, 0),
        "deadlock_detection": (1, 4),
        "flight_recorder": (1, 4),
        "bounds": (0, 5),
    }
    unbounded, repeated = report["coverage"]["not_checked"]
    assert unbounded.startswith("the bounds of some accesses in 5 launches")
    assert repeated.startswith("races in 4 repeated")
    assert check.lines("manifest", "launch") == []
    assert not list(check.folder.glob("kernel_*"))
    assert check.stderr == cli("report", "out")
    assert (check.folder / "report.sarif").exists()


def test_files_and_memory_stay_flat(check):
    code = """
        import resource
        gpu.passes = 0
        for step in range({}):
            for grid in range(1, 20):
                launch(kernel, grid=grid)
            wait()
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    """
    # A small channel has all its pages in use from the start.
    check.traced.environment["CUTRACER_CHANNEL_RECORDS"] = "1"
    check(code.format(100))
    size, kilobytes = check.size(), int(check.stdout)
    assert check(code.format(500))["coverage"]["launches"] == 500 * 19
    assert abs(check.size() - size) < 100
    if "LD_PRELOAD" not in check.traced.environment:  # a sanitizer keeps what is freed
        assert int(check.stdout) - kilobytes < 2000


def test_a_race_is_told_at_once_and_at_the_end(check):
    report = check("launch(kernel)\nlaunch(kernel, block=64)\nwait()", status=1)
    assert set(causes(report)) == {("race", "error", 1, 4)}
    live, summary = check.stderr.split("\n", 1)
    assert "data_race found" in live
    assert f"launched from {check.program}:4" in live
    assert summary.startswith("error: race in scale (launch 1)")


def test_a_lost_or_damaged_file_is_not_taken_for_a_clean_launch(check, cli):
    check("launch(kernel, block=64)", status=1)
    only(check.folder, "*_data_race.json").unlink()
    assert "the folder lacks the findings of 1 launch" in cli("report", "out")
    counts = only(check.folder, "cutracer_counts_*")
    whole = counts.read_text()
    for damaged in whole[:-20], whole.replace("started", "other"), whole.replace("  1,", " -1,"):
        counts.write_text(damaged)
        printed = cli("report", "out", status=3)
        assert "Nothing was checked" in printed
        assert counts.name in printed


@pytest.mark.parametrize(
    ("file", "lacks"), [("main", "lacks the main log"), ("counts", "lacks the counts")]
)
def test_a_folder_says_which_of_its_files_is_gone(check, cli, file, lacks):
    check("launch(kernel, block=64); launch(kernel, block=64); wait()", status=1)
    only(check.folder, f"cutracer_{file}_*").unlink()
    printed = cli("report", "out", status=1)
    assert lacks in printed
    assert ("2 launches" in printed) == (file == "main")


@pytest.mark.threads
def test_thorough_checks_every_launch_and_writes_a_repeat_once(check):
    code = "for _ in range(40):\n launch(kernel, block=64); wait()"
    report = check(code, "--thorough", status=1)
    assert {each["count"] for each in report["findings"]} == {40}
    assert checked(report)["data_race"] == (40, 0)
    [unbounded] = report["coverage"]["not_checked"]
    assert unbounded.startswith("the bounds of some accesses in 40 launches")
    assert len(list(check.folder.glob("kernel_*"))) < 10


@pytest.mark.threads
def test_a_large_launch_is_sampled_twice(check):
    for count, (light, sampled) in enumerate([(0, 1), (0, 2), (1, 2)], 1):
        report = check(f"gpu.passes = 0\nfor _ in range({count}): launch(kernel, grid=100)")
        assert check.counts("light", "sampled", "whole") == [light, sampled, 0]
        assert checked(report)["first_nan"] == (count, 0)
        assert checked(report)["data_race"] == (0, sampled)
        assert "a sample of the blocks" in report["coverage"]["not_checked"][1]


def test_the_samples_are_the_first_blocks_and_the_last(check):
    report = check("launch(kernel, grid=100)\nlaunch(kernel, grid=100)", status=1)
    blocks = []
    for path in sorted(check.folder.glob("*_data_race.json")):
        [first, *_] = json.loads(path.read_text())["findings"]
        blocks.append({first["access"]["block"], first["other_access"]["block"]})
    assert blocks[0] <= {0, 1, 2, 3}
    assert blocks[1] <= {96, 97, 98, 99}
    assert report["findings"][0]["count"] == 2


def test_grids_of_about_one_size_are_one_shape(check):
    check("gpu.passes = 0\nfor grid in range(33, 65): launch(kernel, grid=grid)")
    assert check.counts("shapes", "deep_shapes", "whole", "light") == [1, 1, 1, 31]


def test_deep_launches_stop_when_their_time_is_spent(check):
    code = """
        gpu.passes = 3000
        for block in range(1, 33):
            launch(kernel, block=block); wait()
    """
    report = check(code, "--only", "race", rate=2000, status=1)
    shapes, deep = check.counts("shapes", "deep_shapes")
    assert 0 < deep < shapes == 32
    omitted = f"races in any launch of {32 - deep} of 32 kernel shapes: scale"
    assert omitted in report["coverage"]["not_checked"]


@pytest.mark.parametrize(
    ("ending", "status"),
    [("os._exit(0)", 1), ("exit(7)", 7), ("os.abort()", 134), ("os.kill(os.getpid(), 9)", 137)],
)
def test_findings_and_counts_survive_any_ending(check, ending, status):
    code = f"""
        launch(kernel); launch(kernel); wait()
        launch(kernel, block=64); wait()
        {ending}
    """
    report = check(code, status=status)
    assert {kind for kind, *_ in causes(report)} == {"race"}
    assert checked(report)["first_nan"] == (3, 0)
    assert report["coverage"]["incomplete"] == 0
    unbounded, repeated = report["coverage"]["not_checked"]
    assert ("in 3 launches" in unbounded, "in 1 repeated" in repeated) == (True, True)


def test_a_launch_that_was_not_waited_for_is_not_taken_for_clean(check):
    code = """
        launch(kernel); wait()
        gpu.passes, gpu.stuck_warp = 2, 0
        launch(kernel)
        os._exit(0)
    """
    report = check(code, "--only", "race,hang")
    assert report["coverage"]["incomplete"] == 1
    assert "at least 1 launch could not be followed" in check.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_reaches_the_job_and_the_report_is_written(check, number):
    code = "import time; launch(kernel, block=64); wait(); print(flush=True); time.sleep(60)"
    traced = check.traced
    with subprocess.Popen(
        check.command(code), cwd=traced.folder, env=traced.environment, stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.send_signal(number)
    assert process.returncode == 128 + number
    assert check.report()["summary"]["errors"] > 0


def test_the_job_does_not_outlive_a_command_that_is_killed(cutracer, tmp_path):
    command = [cutracer, "check", "--", "sh", "-c", "echo; exec sleep 60"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.kill()
        assert process.communicate(timeout=30)[0] == b""


@pytest.mark.parametrize("grid", [2, 100])
def test_a_first_launch_that_deadlocks_is_explained(check, grid):
    code = f"""
        gpu.passes = gpu.still_passes = {FOR_EVER}
        launch(kernel, grid={grid}); wait()
    """
    flags = ["--only", "hang", "--kernel-timeout-s", "8"]
    [hang] = check(code, *flags, status=143, rate=4)["findings"]
    assert (hang["kind"], hang["severity"], hang["origin"]["line"]) == ("hang", "error", 4)
    assert "pc" in hang


LATER_STALL = """
    import glob
    launch(kernel); wait()
    gpu.stuck_warp = 0; gpu.passes = 2
    launch(kernel)
    while '"stall"' not in open(glob.glob("out/*manifest*")[0]).read():
        usleep(50_000)
"""


@pytest.mark.parametrize(
    ("ending", "status", "cause"),
    [
        ("os.kill(os.getpid(), 9)", 137, ("hang", "error", 1, 6)),
        ("exit()", 1, ("hang", "error", 1, 6)),
        ("gpu.stuck_warp = -1; wait()", 0, ("stall", "warning", 1, 6)),
    ],
)
@pytest.mark.threads
def test_a_light_launch_that_stalls_is_named(check, ending, status, cause):
    report = check(f"{LATER_STALL}    {ending}", status=status, rate=20)
    assert causes(report) == [cause]
    assert f"launch 1 (scale, launched from {check.program}:6" in check.stderr
    assert "has not ended after 10 seconds" in check.stderr


def test_the_timeout_ends_a_light_launch(check):
    code = "launch(kernel); wait()\ngpu.stuck_warp = 0; gpu.passes = 2\nlaunch(kernel); wait()"
    report = check(code, "--kernel-timeout-s", "1", status=143)
    assert causes(report) == [("hang", "error", 1, 5)]


def test_a_fault_in_a_light_launch_is_named(check):
    code = f"""
        launch(kernel); wait()
        gpu.stuck_warp = 0; gpu.passes = 2
        launch(kernel)
        gpu.wait_result = {ILLEGAL_ADDRESS}
        call("cuStreamSynchronize", 0, expect={ILLEGAL_ADDRESS})
        os.abort()
    """
    assert causes(check(code, status=134)) == [("fault", "error", 1, 5)]


def test_a_fault_is_not_blamed_on_a_launch_that_was_queued(cli):
    stopped = {"type": "launch", "incomplete": "a kernel faulted with CUDA_ERROR_ILLEGAL_ADDRESS"}
    queued = {"launch_id": 0, "mangled_name": "queued", "has_begun": False}
    running = {"launch_id": 1, "mangled_name": "running"}
    lines = [{"type": "process", "version": 1}, stopped | queued, stopped | running]
    cli.write("out/cutracer_manifest_20260101_000000_1.jsonl", lines)
    assert "error: fault in running (launch 1)" in cli("report", "out", status=1)


@pytest.mark.threads
def test_a_fault_outside_the_sample_is_blamed_on_its_launch(check):
    code = f"""
        import time
        {STUCK_OUTSIDE_SAMPLE}
        launch(kernel, grid=100)
        time.sleep(0.5)
        gpu.wait_result = {ILLEGAL_ADDRESS}
        call("cuStreamSynchronize", 0, expect={ILLEGAL_ADDRESS})
        os._exit(0)
    """
    report = check(code, "--skip", "race", status=1)
    assert causes(report) == [("fault", "error", 0, 5)]
    assert report["coverage"]["incomplete"] == 1


def test_a_hang_outside_the_sample_is_blamed_on_its_launch(check):
    code = f"{STUCK_OUTSIDE_SAMPLE}\nlaunch(kernel, grid=100); wait()"
    report = check(code, "--skip", "race", "--kernel-timeout-s", "1", status=143)
    assert causes(report) == [("hang", "error", 0, 4)]


def test_a_long_wait_outside_the_sample_is_spared(check):
    code = f"""
        {STUCK_OUTSIDE_SAMPLE}
        launch(kernel, grid=100); usleep(2_000_000)
        gpu.stuck_warp = -1; wait()
    """
    assert causes(check(code, "--skip", "race", rate=20)) == [("stall", "warning", 0, 4)]


@pytest.mark.threads
def test_a_replay_is_light_and_names_the_line_that_was_captured(check):
    code = f"""
        stream = get("cuStreamCreate", 1)
        call("cuStreamBeginCapture_v2", stream, 0)
        launch(kernel, stream=stream)
        graph = c_void_p(); call("cuStreamEndCapture", stream, byref(graph))
        graph = instantiate(graph.value)
        for _ in range(3): call("cuGraphLaunch", graph, 0); wait()
        gpu.stuck_warp = 0; gpu.passes = 2
        call("cuGraphLaunch", graph, 0)
        gpu.wait_result = {ILLEGAL_ADDRESS}
        call("cuStreamSynchronize", 0, expect={ILLEGAL_ADDRESS})
    """
    report = check(code, status=1)
    assert causes(report) == [("fault", "error", 3, 5)]
    assert check.counts("light", "shapes", "deep_shapes") == [3, 1, 0]


def test_a_kernel_that_is_declined_is_written_once(check):
    code = "gpu.twins_start = OUT_OF_RESOURCES\nfor _ in range(9): launch(kernel)"
    report = check(code, status=3)
    assert (report["coverage"]["launches"], report["coverage"]["declined"]) == (9, 9)
    assert len(check.lines("manifest", "launch")) == 1
    assert "Not checked: scale ran untraced" in check.stderr


def test_checks_and_kernels_can_be_left_out(check):
    code = "launch(kernel, block=64); launch(function(module, ADD_UP)); wait()"
    assert set(checked(check(code, "--skip", "race", "--skip", "hang"))) == {
        "first_nan",
        "flight_recorder",
        "bounds",
    }
    assert checked(check(code, "--only", "nan")) == {"first_nan": (2, 0)}
    assert "narrowed by CUTRACER_CHECKS = nan" in check.stderr
    assert check(code, "--exclude", "scale")["coverage"]["unselected"] == 1
    assert check(code, "-k", "add_up", "--skip", "memory")["coverage"]["not_checked"] == []
    check(code, "--exclude", "scale", "--exclude", "add_up", status=3)
    (check.traced.folder / "known.txt").write_text("kind:race kernel:scale\n")
    assert check(code, "--suppressions", "known.txt")["summary"]["suppressed"] > 0


def test_a_long_run_shows_its_progress(check):
    check("launch(kernel); wait(); usleep(1_000_000)", "--only", "nan", rate=100)
    assert check.stderr.count("cutracer: checked 1 launch so far\n") == 1


def test_a_program_without_kernels_is_not_called_clean(cli):
    assert "Nothing was checked" in cli.run("check", "--", "true", status=3).stderr
    assert (cli.folder / "cutracer-check/report.html").exists()
    cli.run("check", "--", "sh", "-c", "exit 5", status=5)
    assert "cannot run no-such" in cli.run("check", "--", "no-such", status=127).stderr


@pytest.mark.parametrize(
    ("flags", "variables", "message"),
    [
        (["--only", "nans"], {}, "--only: "),
        (["--only", "nan", "--skip", "nan"], {}, "leave no check"),
        (["--kernel-timeout-s", "soon"], {}, "--kernel-timeout-s: "),
        ([], {"CUTRACER_CTAS": "0"}, "they take no modes"),
    ],
)
def test_bad_usage_is_refused_before_the_program_runs(cli, flags, variables, message):
    done = cli.run("check", *flags, "--", "touch", "ran", status=2, env=variables)
    assert message in done.stderr
    assert not (cli.folder / "ran").exists()


def test_a_deep_launch_that_sends_too_much_is_cut_off(check):
    if "LD_PRELOAD" in check.traced.environment:
        pytest.skip("half a gigabyte of events takes too long under a sanitizer")
    code = """
        gpu.passes = 2**31
        launch(kernel)
        import glob
        while "too much" not in open(glob.glob("out/*manifest*")[0]).read():
            usleep(50_000)
        c_uint.in_dll(driver, "standin_releases_warps").value = 1
        wait(); launch(kernel); wait()
    """
    report = check(code, "--only", "nan,fault")
    assert report["findings"] == []
    assert checked(report)["first_nan"] == (1, 0)
    assert "too much to be checked in depth" in report["coverage"]["not_checked"][0]


NANS = """
    halves = function(load_module("halves"))
    for step in range(60):
        gpu.passes = int(step >= 50)
        gpu.first_value = 0x7E000A00  # a finite float, whose high half is a NaN
        launch(halves); launch(kernel); wait()
"""


@pytest.mark.parametrize(("ending", "status"), [("pass", 1), ("os.kill(os.getpid(), 9)", 137)])
def test_a_nan_in_light_launches_is_one_cause_with_a_count(check, ending, status):
    report = check(f"{NANS}    {ending}", "--skip", "race", status=status)
    assert causes(report) == [("nan", "error", 100, 7)]
    assert report["findings"][0]["count"] == 10
    assert check.stderr.count("first_nan found") == len(list(check.folder.glob("kernel_*"))) < 3
    assert checked(report)["first_nan"] == (120, 0)


def test_a_nan_that_was_waited_for_is_written_by_the_finisher(check, stalled):
    """Once waits have cost enough, they leave a launch to the journal."""
    code = """
        gpu.passes = 0
        for shape in range(300):
            launch(kernel, block=1 + shape % 32, grid=1 + shape // 32); wait()
        halves = function(load_module("halves"))
        open("stall", "w").close()
        gpu.passes, gpu.first_value = 1, 0x7E000A00
        launch(halves, grid=100); wait()
        assert not [name for name in os.listdir("out") if name.startswith("kernel_")]
        os.kill(os.getpid(), 9)
    """
    report = check(code, "--skip", "race", status=137, **stalled)
    assert causes(report) == [("nan", "error", 300, 9)]
    assert checked(report)["first_nan"] == (301, 0)
