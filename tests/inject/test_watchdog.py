"""The timeouts, the verdict of deadlock and the flight recorder, on the stand-in driver."""

import json
import signal

import pytest

from session_host import only, read_json_lines

DEADLOCK = {"CUTRACER_ANALYSIS": "deadlock_detection", "CUTRACER_INSTRUMENT": ""}
RECORDER = {"CUTRACER_ANALYSIS": "flight_recorder", "CUTRACER_INSTRUMENT": ""}
STUCK = "gpu.passes, gpu.stuck_warp = 2, 1; launch(function(start()), grid=3)"
FOR_EVER = 2**32 - 1
TERMINATED = -signal.SIGTERM


def test_an_unchanged_loop_is_folded_and_ends_the_process(traced, cli):
    code = f"gpu.passes = gpu.still_passes = {FOR_EVER}; launch(function(start()), grid=2); wait()"
    traced.run(code, TERMINATED, warns="Deadlock sustained for 3 checks", **DEADLOCK)
    assert traced.stderr.count("Possible kernel hang: launch_id=0 ") == 3
    [entry] = traced.manifest()
    assert entry["incomplete"] == "the process was ended for a deadlock"
    assert entry["folded_loops"] == 2
    assert entry["records"] < 1000 < entry["folded_records"]
    report = json.loads(only(traced.folder, "*_hang.json").read_text())
    assert report["folded_records"] == entry["folded_records"]
    assert len(read_json_lines(only(traced.folder, "*_warp_status_summary.ndjson"))) == 3
    cli.validate_cut_short(entry["file"])


def hang_after_work(traced, passes_of_work, **settings):
    code = f"""
        gpu.passes, gpu.still_passes = {FOR_EVER}, {FOR_EVER - passes_of_work}
        launch(function(start()), grid=8)
        wait()
    """
    limits = {"CUTRACER_KERNEL_TIMEOUT_S": "1", "CUTRACER_HANG_LIMIT_MB": "1"}
    traced.run(code, TERMINATED, warns="of each unfinished warp", **DEADLOCK | limits | settings)
    assert sum(path.stat().st_size for path in traced.folder.iterdir()) < 2**20
    return json.loads(only(traced.folder, "*_hang.json").read_text())["excerpts"]


def test_a_large_hang_is_cut_to_the_end_of_each_warp(traced, cli):
    chosen = hang_after_work(traced, 50)[0]
    [entry] = traced.manifest()
    assert (chosen["file"], chosen["has_every_warp"]) == (entry["file"], True)
    assert chosen["whole_bytes"] > 2**20 > entry["bytes"]
    assert entry["incomplete"].endswith("only the end of each unfinished warp was kept")
    warps = traced.read(entry)[1]
    assert sorted(warps) == list(range(8))
    for records in warps.values():
        assert 0 < len(records) <= chosen["last_steps"]
        passes = {value for each in records for lanes in each["regs"] for value in lanes} - {0}
        assert 40 < min(passes) <= max(passes) == 50
    cli.validate_cut_short(entry["file"])


def test_a_native_trace_that_was_cut_explains_nothing_falsely(traced, cli):
    [native] = hang_after_work(traced, FOR_EVER, CUTRACER_TRACE_FORMAT="native")
    assert "_hang.json" in cli.run("analyze", "deadlock", native["file"], status=1).stderr


@pytest.mark.parametrize(("still_passes", "folded_loops"), [(0, None), (400, 2)])
def test_only_whole_passes_that_change_nothing_are_dropped(traced, still_passes, folded_loops):
    code = f"gpu.passes, gpu.still_passes = 500, {still_passes}; launch(function(start()), grid=2)"
    traced.run(code, **DEADLOCK)
    [entry] = traced.manifest()
    assert entry.get("folded_loops") == folded_loops
    warps = traced.read(entry)[1]
    passes = sum(record["opcode_id"] == 0 for record in warps[0])
    assert 100 < passes < 110 if still_passes else passes == 500
    traced.assert_whole(entry, [0, 1], passes)
    assert not list(traced.folder.glob("*_hang.json"))


@pytest.mark.parametrize(
    ("variable", "message"),
    [
        ("CUTRACER_KERNEL_TIMEOUT_S", "Kernel timeout: running for 1 seconds (limit: 1 seconds)"),
        ("CUTRACER_NO_DATA_TIMEOUT_S", "no trace data received for 1 seconds (limit: 1 seconds)"),
    ],
)
def test_a_timeout_leaves_a_trace_that_decodes(traced, cli, variable, message):
    settings = {variable: "1", "CUTRACER_TRACE_FORMAT": "zstd"}
    traced.run(f"{STUCK}; wait()", TERMINATED, warns=message, **settings)
    assert any(message in line for line in traced.log())
    [entry] = traced.manifest()
    assert "timeout" in entry["incomplete"]
    assert entry["records"] > 0
    verdict = cli.validate_cut_short(entry["file"])
    assert verdict["record_count"] == entry["records"]


def test_with_text_traces_the_warp_status_goes_to_the_log(traced):
    settings = DEADLOCK | {"CUTRACER_KERNEL_TIMEOUT_S": "1", "CUTRACER_TRACE_FORMAT": "text"}
    traced.run(f"{STUCK}; wait()", TERMINATED, warns="ended by the kernel timeout", **settings)
    assert "==> WARP STATISTICS for kernel_launch_id=0:" in traced.log()
    assert "  Total: 3 warps" in traced.log()
    assert not list(traced.folder.glob("*_warp_status_summary.ndjson"))


def test_the_kernel_timeout_needs_no_mode_and_outlasts_a_handler(traced):
    code = f"import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN); {STUCK}; wait()"
    settings = {"CUTRACER_KERNEL_TIMEOUT_S": "1", "CUTRACER_INSTRUMENT": ""}
    traced.run(code, -signal.SIGKILL, warns="Process still alive after SIGTERM", **settings)
    assert not list(traced.folder.glob("kernel_*"))


def test_work_on_the_host_is_not_timed(traced):
    code = "import time; kernel = function(start()); launch(kernel); time.sleep(2); launch(kernel)"
    traced.run(code, CUTRACER_KERNEL_TIMEOUT_S="1", CUTRACER_NO_DATA_TIMEOUT_S="1")
    traced.assert_all_whole(1, 1)


def test_silence_counts_only_if_records_are_expected(traced):
    code = f"import time; {STUCK}; time.sleep(2.2); gpu.stuck_warp = -1; wait()"
    traced.run(code, CUTRACER_NO_DATA_TIMEOUT_S="1", CUTRACER_INSTRUMENT="mem_addr_trace")
    assert traced.manifest()[0]["incomplete"] is None


def test_time_for_which_the_process_is_stopped_is_no_silence(traced):
    code = f"""
        import subprocess, time
        {STUCK}
        time.sleep(0.6)
        subprocess.run(["/bin/sh", "-c", "kill -STOP $PPID; /bin/sleep 2.2; kill -CONT $PPID"])
        time.sleep(0.3)
        gpu.stuck_warp = -1
    """
    traced.run(code, CUTRACER_NO_DATA_TIMEOUT_S="2")
    assert traced.manifest()[0]["incomplete"] is None


def test_the_flight_recorder_writes_only_the_end_of_a_launch_that_faults(traced, cli):
    code = """
        kernel = function(start())
        launch(kernel, grid=2)
        wait()
        gpu.passes, gpu.stuck_warp = 2, 1
        launch(kernel, grid=3)
        gpu.wait_result = 700
        call("cuStreamSynchronize", 0, expect=700)
        os._exit(7)
    """
    traced.run(code, 7, warns="a kernel faulted with CUDA_ERROR_ILLEGAL_ADDRESS", **RECORDER)
    healthy, faulted = traced.manifest()
    assert (healthy["file"], healthy["incomplete"]) == (None, None)
    assert list(traced.read(faulted)[1]) == [1]
    assert json.loads(only(traced.folder, "*_fault.json").read_text())["launch_id"] == 1
    cli.validate_cut_short(faulted["file"])


def test_the_flight_recorder_keeps_little_of_a_long_run(traced):
    code = f"gpu.passes = {FOR_EVER}; launch(function(start()), grid=2); wait()"
    traced.run(code, TERMINATED, warns="Kernel timeout", CUTRACER_KERNEL_TIMEOUT_S="1", **RECORDER)
    warps = traced.read(traced.manifest()[0])[1]
    assert sorted(warps) == [0, 1]
    # 8 to 32 KiB, at about 16 bytes a record.
    assert all(400 < len(records) < 2048 for records in warps.values())


@pytest.mark.parametrize("settings", [{}, DEADLOCK], ids=["alone", "with the analysis"])
@pytest.mark.threads
def test_the_timeout_names_the_stuck_launch_and_sums_up_the_queue(traced, settings):
    code = """
        module = start()
        queue = [kernel_node(function(module, ADD_UP))] * 6
        graph, _ = new_graph(kernel_node(function(module), grid=3), *queue)
        gpu.passes, gpu.stuck_warp = 2, 1
        call("cuGraphLaunch", instantiate(graph), 0)
    """
    traced.run(code, TERMINATED, warns="Kernel timeout", CUTRACER_KERNEL_TIMEOUT_S="1", **settings)
    lines = traced.stderr.splitlines()
    assert lines[1] == "cutracer: The launch that ran over is launch 0, scale."
    assert [line for line in lines if "add_up" in line] == [lines[-1]]
    assert "launch 1 (add_up(long const*, long)) and 5 more had not begun" in lines[-1]
    assert all("timeout" in entry["incomplete"] for entry in traced.manifest())


@pytest.mark.parametrize(
    ("result", "name"),
    [
        (214, "ECC_UNCORRECTABLE"),
        (220, "NVLINK_UNCORRECTABLE"),
        (226, "CONTAINED"),
        (721, "TENSOR_MEMORY_LEAK"),
        (810, "MPS_CLIENT_TERMINATED"),
        (911, "EXTERNAL_DEVICE"),
    ],
)
def test_every_error_that_ends_a_context_is_a_fault(traced, result, name):
    code = f"""
        {STUCK}
        gpu.wait_result = {result}
        call("cuStreamSynchronize", 0, expect={result})
        os._exit(7)
    """
    traced.run(code, 7, warns=f"a kernel faulted with CUDA_ERROR_{name}", **RECORDER)
    assert only(traced.folder, "*_fault.json")


def test_a_fault_is_noticed_in_a_copy_from_an_array(traced):
    code = f"""
        {STUCK}
        gpu.wait_result = 700
        call("cuMemcpyAtoH_v2", 0, 0, 0, 0, expect=700)
        os._exit(7)
    """
    traced.run(code, 7, warns="a kernel faulted with CUDA_ERROR_ILLEGAL_ADDRESS", **RECORDER)
    assert only(traced.folder, "*_fault.json")


def test_full_device_memory_is_no_fault(traced):
    code = "launch(function(start())); gpu.wait_result = OUT_OF_MEMORY"
    settings = {"CUTRACER_ANALYSIS": "instr_profile", "CUTRACER_INSTRUMENT": ""}
    traced.run(code, warns="since device memory is full", **settings)
    assert "fault" not in traced.stderr


def test_the_timeout_names_the_older_of_two_stuck_launches(traced):
    code = """
        import time
        module = start()
        gpu.passes, gpu.stuck_warp = 2, 0
        for name in ADD_UP, "scale":
            launch(function(module, name), stream=get("cuStreamCreate", 1))
            time.sleep(0.3)
        time.sleep(30)
    """
    traced.run(code, TERMINATED, warns="Kernel timeout", CUTRACER_KERNEL_TIMEOUT_S="2")
    assert "The launch that ran over is launch 0, add_up" in traced.stderr
