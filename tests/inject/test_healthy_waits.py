"""Which waits `deadlock_detection` spares, on the stand-in driver and with a fast clock."""

import json
import signal
import textwrap

import pytest

from session_host import only

TERMINATED = -signal.SIGTERM
PATIENCE = "The wait may go on for ten minutes"
# Every register of the stand-in's waiting warp holds 16, so that is each half of what it polls.
OPENING = """
import mmap, threading
POLLED, PAGE, FOR_EVER = 16 << 32, 4096, 2**32 - 1
module = start()
waiter, untraced = function(module), function(module, ADD_UP)
first, second = get("cuStreamCreate", 1), get("cuStreamCreate", 1)

def sleep(seconds):
    "Python's own sleeps until a time, which it would take from the fast clock."
    ctypes.CDLL(None).usleep(int(seconds * 1e6))

def variable(name, kind=c_void_p):
    return kind.in_dll(driver, f"standin_{name}")

def map_for_host(access=mmap.PROT_READ | mmap.PROT_WRITE):
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | 0x10
    assert ctypes.CDLL(None).mmap(c_void_p(POLLED), PAGE, access, flags, -1, c_void_p()) == 0

def spin(stream=first):
    gpu.passes, gpu.still_passes = FOR_EVER, FOR_EVER - 16
    launch(waiter, stream=stream)

def work_in(stream):
    variable("busy_stream").value = stream
    launch(untraced, stream=stream)

def keep_writing(stream):
    def write():
        while True:
            call("cuStreamWriteValue32_v2", stream, POLLED, 16, 0)
            sleep(0.05)
    threading.Thread(target=write, daemon=True).start()

def keep_asking(name, *arguments):
    def ask():
        while True:
            getattr(driver, name)(*map(c_void_p, arguments))
    threading.Thread(target=ask, daemon=True).start()

def await_log(text):
    [log] = (name for name in os.listdir() if name.startswith("cutracer_main"))
    while text not in open(log).read():
        sleep(0.02)
"""


@pytest.fixture
def run(traced):
    def run_fast(code, status, warns, rate=4, **settings):
        preloaded = f"{traced.build}/libfast_clock.so"
        settings |= {
            "LD_PRELOAD": f"{traced.environment.get('LD_PRELOAD', '')} {preloaded}",
            "CLOCK_RATE": str(rate),
            "CUTRACER_ANALYSIS": "deadlock_detection",
            "CUTRACER_INSTRUMENT": "",
            "CUTRACER_CHANNEL_RECORDS": "1",
            "CUTRACER_NO_DATA_TIMEOUT_S": "0",
            "KERNEL_FILTERS": "scale,await_flag",
        }
        traced.run(OPENING + textwrap.dedent(code), status, warns, **settings)
        return traced

    return run_fast


EXPORT = 'call("cuMemExportToShareableHandle", 0, 5, 1, 0)'
MAP = 'call("cuMemMap", POLLED, PAGE, 0, 5, 0)'
BEHIND_EVENT = 'call("cuEventRecord", 9, first); call("cuStreamWaitEvent", second, 9, 0)'
IDLE_HOST = "the host, which is not waiting for it"
HEALTHY = {
    "host memory": ("map_for_host(); spin()", "the host, whose memory it reads"),
    "an idle host": ("spin()", IDLE_HOST),
    "a host that has waited before": ("wait(first); spin(); wait(second)", IDLE_HOST),
    "a peer's memory": ('variable("memory_device", c_int32).value = 1; spin()', "another GPU"),
    "exported": ('call("cuIpcGetMemHandle", 0, POLLED + 512); spin()', "another process"),
    "exported mapping": (f"{MAP}; {EXPORT}; spin()", "another process"),
    "untraced kernel": ("spin(); work_in(second)", "untraced work"),
    "a host that keeps writing": ("spin(); keep_writing(second)", "untraced work"),
    "ahead of an event": (f"work_in(second); spin(); {BEHIND_EVENT}", "untraced work"),
    "behind an old event": (f"{BEHIND_EVENT}; spin(); work_in(second)", "untraced work"),
    "host function": (
        'spin(); variable("busy_stream").value = second; call("cuLaunchHostFunc", second, 0, 0)',
        "untraced work",
    ),
    "declined kernel": (
        'variable("busy_stream").value = second; gpu.twins_start = OUT_OF_RESOURCES\n'
        "launch(waiter, stream=second); gpu.twins_start = 0; spin()",
        "untraced work",
    ),
}
HOPELESS = {
    "reserved for the device": "map_for_host(0); spin()",
    "other memory is exported": 'call("cuIpcGetMemHandle", 0, POLLED + PAGE); spin()',
    "private mapping": f"{MAP}; spin()",
    "no longer mapped": f'{MAP}; {EXPORT}; call("cuMemUnmap", POLLED, PAGE); spin()',
    "same stream": "work_in(first); spin(); work_in(first)",
    "behind an event": f"spin(); {BEHIND_EVENT}; work_in(second)",
    "behind the legacy stream": (
        'variable("blocking_stream").value = second; spin(first := 0); work_in(second)'
    ),
    "queued writes": "spin(); keep_writing(first)",
    "has ended": "launch(untraced, stream=second); spin()",
    "was waited for": "work_in(second); wait(second); spin()",
}


@pytest.mark.parametrize(("code", "hope"), HEALTHY.values(), ids=HEALTHY)
def test_a_wait_that_can_end_is_explained_and_spared(run, code, hope):
    ending = f"""
        waiting = threading.Thread(target=wait, args=[first])
        if {hope != IDLE_HOST}:
            waiting.start()
        await_log("The wait may go on")
        assert any(name.endswith("_hang.json") for name in os.listdir())
        sleep(0.3)
        variable("releases_warps", c_uint).value = 1
        waiting.join() if waiting.ident else wait(first)
    """
    traced = run(code + textwrap.dedent(ending), 0, f"its wait may yet be ended by {hope}")
    assert "has ended after its wait" in traced.stderr
    assert not any(entry["incomplete"] for entry in traced.manifest())
    assert not list(traced.folder.glob("*_hang.json"))


@pytest.mark.parametrize("code", HOPELESS.values(), ids=HOPELESS)
def test_a_wait_that_nothing_can_end_is_ended_at_once(run, code):
    run(f"{code}; wait(first)", TERMINATED, "Deadlock sustained for 3 checks")


@pytest.mark.parametrize(
    "ending",
    [
        "",
        "launch(waiter, stream=first)",
        "threading.Thread(target=wait, args=[first]).start()",
        'variable("busy_stream").value = first; keep_asking("cuStreamQuery", first); sleep(9)',
    ],
    ids=["exit", "launch into a full queue", "another thread", "polling"],
)
def test_any_wait_of_the_host_leaves_no_hope(run, ending):
    run(f"spin(); {ending}", TERMINATED, "Deadlock sustained for 3 checks")


@pytest.mark.threads
def test_a_wait_is_ended_once_the_host_waits_too(run):
    traced = run('spin(); await_log("The wait may go on"); wait(first)', TERMINATED, IDLE_HOST)
    assert cause_in(traced) == "the process was ended for a deadlock"


def test_an_idle_host_is_no_hope_for_a_warp_that_reads_nothing(run):
    code = "gpu.passes, gpu.stuck_warp = 2, 0; launch(waiter, stream=first); sleep(9)"
    run(code, TERMINATED, "Deadlock sustained for 3 checks")


def cause_in(traced):
    return json.loads(only(traced.folder, "*_hang.json").read_text())["cause"]


@pytest.mark.threads
def test_a_wait_is_ended_once_the_untraced_kernel_has(run):
    code = """
        spin(); work_in(second)
        await_log("The wait may go on")
        variable("busy_stream").value = None
        wait(first)
    """
    assert cause_in(run(code, TERMINATED, PATIENCE)) == "the process was ended for a deadlock"


def test_hope_outlasts_a_stop_of_the_process(run):
    code = """
        spin(); work_in(second)
        (waiting := threading.Thread(target=wait, args=[first])).start()
        await_log("The wait may go on")
        os.system("kill -STOP $PPID; /bin/sleep 1.5; kill -CONT $PPID")
        sleep(0.6)
        variable("releases_warps", c_uint).value = 1
        waiting.join()
    """
    run(code, 0, "has ended after its wait")


def test_a_wait_that_counts_its_tries_is_explained_once_and_spared(run):
    code = """
        gpu.passes = FOR_EVER
        launch(function(load_module("polling"), "await_flag"))
        await_log("Such a wait is never ended")
        assert any(name.endswith("_hang.json") for name in os.listdir())
        sleep(0.5)
        variable("releases_warps", c_uint).value = 1
        wait()
    """
    hope = "may yet be ended by a count of tries or a clock"
    traced = run(code, 0, "has ended after its wait", rate=20, CUTRACER_TRACE_FORMAT="none")
    assert traced.stderr.count(hope) == 1
    assert not list(traced.folder.glob("*_hang.json"))


def test_a_long_loop_that_stores_is_no_wait(run):
    code = """
        gpu.passes = FOR_EVER
        launch(function(load_module("polling"), "await_flag"), stream=first)
        launch(waiter, stream=second)
        wait(second)
    """
    limits = {"CUTRACER_KERNEL_TIMEOUT_S": "30", "CUTRACER_TRACE_FORMAT": "none"}
    assert "may yet be ended" not in run(code, TERMINATED, "timeout", rate=10, **limits).stderr


def test_a_warp_between_two_chunks_is_still_waiting(run):
    code = """
        map_for_host(); spin()
        await_log("The wait may go on")
        for is_held, seconds in (1, 0.5), (0, 1.5):
            variable("holds_warps_between_chunks", c_uint).value = is_held
            sleep(seconds)
        variable("releases_warps", c_uint).value = 1
        wait(first)
    """
    assert run(code, 0, "has ended after its wait").stderr.count(PATIENCE) == 1


def test_hope_lasts_ten_minutes(run):
    traced = run("map_for_host(); spin(); wait(first)", TERMINATED, "for 599 checks", rate=200)
    assert cause_in(traced) == "the process was ended after a wait of ten minutes"
    assert traced.stderr.count(PATIENCE) == 1


def test_the_kernel_timeout_takes_the_place_of_the_ten_minutes(run):
    code = "map_for_host(); spin(); wait(first)"
    traced = run(code, TERMINATED, "timeout of 9 seconds", CUTRACER_KERNEL_TIMEOUT_S="9")
    assert cause_in(traced) == "the process was ended by the kernel timeout"
