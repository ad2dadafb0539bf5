"""From a warp's events to the disk, and the ways that a process ends, on the stand-in driver."""

import os
import pty
import select
import subprocess
import time

import pytest

from session_host import only

SMALLEST = {"CUTRACER_CHANNEL_RECORDS": "1"}
RING_SLOTS = 1 << 18


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_nothing_is_lost_or_reordered_with_the_smallest_channel(traced):
    code = "gpu.passes, gpu.parked_warp = 12, 0; launch(function(start()), grid=40, block=64)"
    traced.run(code, CUTRACER_INSTRUMENT="reg_trace", **SMALLEST)
    assert "Channel buffer: 128 chunks of 8192 bytes" in traced.log()
    [entry] = traced.manifest()
    traced.assert_whole(entry, range(80), passes=12)
    for records in traced.read(entry)[1].values():
        passes = [record["regs"][0][0] for record in records if record["opcode_id"] == 1]
        assert passes == list(range(12))


@pytest.mark.parametrize("channel", [{}, SMALLEST])
@pytest.mark.threads
def test_nothing_is_lost_or_reordered_when_the_workers_empty_the_chunks(traced, cli, channel):
    code = """
        call("cuInit", 0)
        context, gpu.passes = new_context(), 30
        launch(get("cuLibraryGetKernel", load_library(), "scale"), grid=40, block=64)
        wait()
        call("cuCtxDestroy_v2", context)
    """
    traced.run(code, CUTRACER_INSTRUMENT="reg_trace", CUTRACER_TRACE_FORMAT="native", **channel)
    [entry] = traced.manifest()
    cli.run("convert", entry["file"], "-o", "whole.ndjson")
    entry["file"] = "whole.ndjson"
    traced.assert_whole(entry, range(80), passes=30)
    for records in traced.read(entry)[1].values():
        passes = [record["regs"][0][0] for record in records if record["opcode_id"] == 1]
        assert passes == list(range(30))


def test_the_rings_wrap_around_a_parked_warp(traced):
    warps = RING_SLOTS + 4096
    code = f"""
        kernel = function(start())
        launch(kernel)
        gpu.parked_warp = 0
        launch(kernel, grid={warps})
        wait()
    """
    traced.run(code, CUTRACER_TRACE_FORMAT="native", **SMALLEST)
    one, many = traced.manifest()
    assert (many["records"], many["incomplete"]) == (warps * one["records"], None)


def test_a_stuck_warps_records_reach_the_disk_and_are_not_repeated(traced):
    def records_on_disk():
        return sum(p.read_text().count('"trace_index"') for p in traced.folder.glob("*.ndjson"))

    with traced.start("""
        gpu.passes, gpu.stuck_warp, gpu.is_silent = 2, 0, True
        launch(function(start()))
        input()
        gpu.stuck_warp = -1
        wait()
    """) as program:
        try:
            wait_until(records_on_disk)
            while_stuck = records_on_disk()
        finally:
            assert program.communicate("\n", timeout=30) == ("", "")
    [entry] = traced.manifest()
    traced.assert_whole(entry, [0], passes=2)
    assert while_stuck == entry["records"] / 2


def test_a_kernel_that_waits_holds_up_no_other_stream(traced):
    traced.run("""
        module, other = start(), get("cuStreamCreate", 0)
        gpu.stuck_warp = 2
        launch(function(module), grid=3)
        launch(function(module, ADD_UP), stream=other, grid=2)
        wait(other)
        gpu.stuck_warp = -1
    """)
    traced.assert_all_whole(3, 2)


@pytest.mark.threads
def test_exit_with_a_kernel_still_running(traced, cli):
    code = "gpu.passes, gpu.stuck_warp = 2, 1; launch(function(start()), grid=3)"
    traced.run(code, warns="is incomplete: the kernel had faulted, or was still running")
    [entry] = traced.manifest()
    assert "still running" in entry["incomplete"]
    _, warps = traced.read(entry)
    assert len(warps[0]) == len(warps[2]) == 2 * len(warps[1]) > 0
    cli.validate_cut_short(entry["file"])


@pytest.mark.parametrize(
    ("opening", "settings", "reason"),
    [
        ("", {"CUTRACER_TRACE_SIZE_LIMIT_MB": "1"}, "the size limit was reached"),
        ("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2 << 20,) * 2)", {}, "large"),
    ],
)
def test_a_trace_that_cannot_grow_stays_readable(traced, cli, opening, settings, reason):
    code = f"""
        {opening}
        kernel, gpu.passes = function(start()), 2000
        launch(kernel, grid=64)
        gpu.passes = 1
        launch(kernel)
    """
    traced.run(code, warns=reason, **SMALLEST, **settings)
    cut, later = traced.manifest()
    assert reason in cut["incomplete"]
    assert len(traced.read(cut)[1]) > 0
    cli.validate_cut_short(cut["file"])
    traced.assert_whole(later, [0])


def test_a_full_disk(traced):
    traced.run("launch(function(start()))")
    code = f"""
        module, gpu.passes = start(), 2000
        os.symlink("/dev/full", {only(traced.folder, "*.ndjson").name!r})
        launch(function(module), grid=64)
        wait()
    """
    traced.run(code, warns="No space left on device", **SMALLEST)
    assert "No space left on device" in traced.manifest()[0]["incomplete"]


@pytest.mark.parametrize("ending", ["sys.exit", "os._exit"])
@pytest.mark.usefixtures("forks_beside_threads")
def test_a_forked_child_writes_nothing_of_its_parents(traced, ending):
    traced.run(f"""
        import sys
        kernel, gpu.stuck_warp = function(start()), 0
        launch(kernel, grid=2)
        if (child := os.fork()) == 0:
            {ending}(0)
        assert os.waitpid(child, 0)[1] == 0
        gpu.stuck_warp = -1
        launch(kernel)
    """)
    traced.assert_all_whole(2, 1)
    assert sum(" - LAUNCH - " in line for line in traced.log()) == 2


def test_a_worker_that_skips_exit_handlers_leaves_whole_traces(traced):
    traced.run("""
        if (child := os.fork()) == 0:
            launch(function(start()), grid=50)
            wait()
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
    """)
    traced.assert_all_whole(50)


THREADS = """
    import threading
    call("cuInit", 0)
    kernel = get("cuLibraryGetKernel", load_library(), "scale")
    shared, barrier = new_context(), threading.Barrier(8)
    def work():
        barrier.wait()
        context = {context}
        call("cuCtxPushCurrent_v2", context)
        for _ in range(5):
            launch(kernel, grid=3, by="cuLaunchKernel_ptsz")
        wait(2)
        if context != shared:
            call("cuCtxDestroy_v2", context)
    threads = [threading.Thread(target=work) for _ in range(8)]
    for step in ("start", "join"):
        for thread in threads:
            getattr(thread, step)()
"""


@pytest.mark.parametrize("context", ["new_context()", "shared"])
@pytest.mark.threads
def test_eight_threads_make_their_first_launches_together(traced, context):
    traced.run(THREADS.format(context=context), **SMALLEST)
    traced.assert_all_whole(*[3] * 40)
    assert len({entry["file"] for entry in traced.manifest()}) == 40


def test_memory_stays_flat_over_many_launches(traced, sanitized):
    if sanitized:
        pytest.skip("the sanitizer has its own heap")
    code = """
        class Heap(Structure):
            _fields_ = (("figures", c_uint64 * 10),)
        heap = ctypes.CDLL(None).mallinfo2
        heap.restype = Heap

        def in_use_after(launches):
            for _ in range(launches // 2):
                launch(kernel)
                call("cuGraphLaunch", executable, 0)
            wait()
            figures = heap().figures
            return figures[4] + figures[7]

        # A forked process writes everything out whenever it waits.
        if (child := os.fork()) == 0:
            kernel, gpu.is_silent = function(start()), True
            executable = instantiate(new_graph(kernel_node(kernel))[0])
            early, late = in_use_after(1000), in_use_after(10_000)
            print(late - early, flush=True)
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
    """
    [growth] = traced.run(code, CUTRACER_TRACE_FORMAT="none")
    assert growth < 10_000 * 16  # less than the smallest allocation for each launch
    assert len(traced.manifest()) == 11_000


@pytest.mark.threads
def test_launches_wait_for_slow_writers_but_not_for_a_running_kernel(traced, nvdisasm, tmp_path):
    slow = tmp_path / "nvdisasm"
    slow.write_text(f'#!/bin/sh\nsleep 3; exec {nvdisasm} "$@"')
    slow.chmod(0o755)
    code = """
        kernel, gpu.is_silent = function(start()), True
        gpu.passes, gpu.stuck_warp = 2, 1
        launch(kernel, grid=2, stream=get("cuStreamCreate", 1))
        [manifest] = [name for name in os.listdir() if "manifest" in name]
        for count in range(1, 3001):
            launch(kernel)
            if count % 100 == 0:
                print(count - open(manifest).read().count('"launch"'), flush=True)
        wait()
        os._exit(0)
    """
    settings = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "XDG_CACHE_HOME": str(tmp_path / "c")}
    backlogs = traced.run(code, warns="before it had waited for 1 traced launch,", **settings)
    assert max(backlogs) < 520
    assert [entry["incomplete"] for entry in traced.manifest()[1:]] == [None] * 3000


def test_progress_shows_on_a_terminal(traced):
    code = """
        import select
        kernel, gpu.is_silent = function(start()), True
        while not select.select([0], [], [], 0.1)[0]:
            launch(kernel)
    """
    terminal, its_end = pty.openpty()
    options = {"cwd": traced.folder, "env": traced.environment, "stdin": subprocess.PIPE}
    with subprocess.Popen(traced.command(code), stderr=its_end, **options) as program:
        os.close(its_end)
        shown = os.read(terminal, 100) if select.select([terminal], [], [], 30)[0] else b""
    assert program.returncode == 0
    assert shown.startswith(b"cutracer: 0.0 million records\033[K\r")
    assert (shown + os.read(terminal, 1000)).endswith(b"\r\033[K\r")
    os.close(terminal)
