"""The main log, the manifest and the output folder."""

import os
import re
import socket

import pytest

from session_host import only, read_json_lines

LAUNCH_LINE = (
    "CUTracer: CTX 0x00005594816fac80 - LAUNCH - Kernel pc 0x00007f5c177ced00"
    " - Kernel name void add<float>(float*) - kernel hash 0xf912d774e56b113 - {} launch id {}"
    " - grid size 2147483647,2,3 - block size 64,4,1 - nregs 32 - shmem 1040"
    " - cuda stream id 18446744073709551615"
)

# Says where it writes, then keeps its claim until stdin closes.
HOLD_FOLDER = """
    gil.driver_start()
    print(gil.driver_shown_path(b"trace").decode(), flush=True)
    sys.stdin.read()
"""
PRINT_PATH = 'print(gil.driver_shown_path(b"trace").decode())'


def launch_lines(host):
    return [line for line in host.log() if " - LAUNCH - " in line]


def test_the_log_has_the_settings_then_the_launches(host):
    result = host.run(
        "gil.driver_launch(0, False); gil.driver_launch(1, True)",
        CUTRACER_INSTRUMENT="reg_trace",
        CUTRACER_TRACE_FORMAT="1",
    )
    log = host.log()
    assert log[0] == "CUTRACER_INSTRUMENT = reg_trace (What to record)"
    assert "CUTRACER_TRACE_FORMAT = zstd (Format of the traces)" in log
    assert "CUTRACER_DUMP_CUBIN = enabled (auto)" in log
    assert log[-2:] == [LAUNCH_LINE.format("kernel", 0), LAUNCH_LINE.format("grid", 1)]
    assert (result.stdout, result.stderr) == ("", "")
    (name,) = os.listdir(host.folder)
    assert re.fullmatch(r"cutracer_main_\d{8}_\d{6}_\d+\.log", name)


@pytest.mark.parametrize(
    ("verbose", "first_shown", "first_logged"), [(0, 2, 1), (1, 1, 1), (2, 0, 0)]
)
def test_verbosity_chooses_what_reaches_stderr(host, verbose, first_shown, first_logged):
    lines = ["level debug", "level info", "level notice", "WARNING: level warning"]
    result = host.run("gil.driver_log_levels()", TOOL_VERBOSE=str(verbose))
    shown = result.stderr.splitlines()
    assert all(line.startswith("cutracer: ") for line in shown)
    assert [line[10:] for line in shown if line[10:] in lines] == lines[first_shown:]
    assert [line for line in host.log() if line in lines] == lines[first_logged:]
    assert result.stdout == ""


def test_warnings_about_settings_reach_stderr_and_the_log(host):
    result = host.run(CUTRACER_ZSTD_LEVEL="30", CUTRACER_DELAY_NS="5")
    warnings = [
        "WARNING: CUTRACER_ZSTD_LEVEL: 30 is above 22; using 9",
        "WARNING: nothing is delayed without CUTRACER_ANALYSIS=random_delay",
    ]
    assert result.stderr.splitlines() == [f"cutracer: {line}" for line in warnings]
    assert host.log()[-2:] == warnings


def test_a_fatal_setting_leaves_no_file(host):
    result = host.run(status=1, CUTRACER_TRACE_FORMAT="xml", CUTRACER_OUTPUT_DIR="out")
    assert result.stderr.startswith("FATAL: CUTRACER_TRACE_FORMAT: 'xml' is not one of text,")
    assert os.listdir(host.folder) == []


def test_threads_write_whole_lines(host):
    host.run("""
        import threading
        def launch(first):
            for id in range(first, first + 500):
                nogil.driver_launch(id, False)
        for first in range(0, 4000, 500):
            threading.Thread(target=launch, args=[first]).start()
    """)
    assert sorted(launch_lines(host)) == sorted(
        LAUNCH_LINE.format("kernel", i) for i in range(4000)
    )


def test_a_closed_stderr_pipe_does_not_kill_the_program(host):
    result = host.run("""
        import signal
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        reader, writer = os.pipe()
        os.dup2(writer, 2)
        os.close(reader)
        gil.driver_log_levels()
        print(signal.pthread_sigmask(signal.SIG_BLOCK, []), signal.sigpending())
    """)
    assert result.stdout == "set() set()\n"
    assert "WARNING: level warning" in host.log()


def test_at_the_file_size_limit_the_logs_stay_whole_and_the_program_goes_on(host):
    code = """
        import resource, signal
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
        gil.driver_start()
        for id in range(100):
            gil.driver_launch(id, False)
    """
    result = host.run_command(host.command(code), CUTRACER_KERNEL_EVENTS="nostack")
    (warning,) = result.stderr.splitlines()
    assert re.match(r"cutracer: WARNING: cannot write cutracer_main_\S+: File too large", warning)
    assert host.log()[-1] == LAUNCH_LINE.format("kernel", len(launch_lines(host)) - 1)
    assert 0 < len(host.events()) < 100


def test_a_full_disk_is_said_once(host):
    result = host.run(
        """
        full = os.open("/dev/full", os.O_WRONLY)
        for fd in range(3, 64):
            if "cutracer_" in os.path.realpath(f"/proc/self/fd/{fd}"):
                os.dup2(full, fd)
        for id in range(3):
            gil.driver_launch(id, False)
        """,
        CUTRACER_KERNEL_EVENTS="nostack",
    )
    (warning,) = result.stderr.splitlines()
    assert "No space left on device; the logs are incomplete, and the program goes on" in warning


def test_the_manifest_describes_the_process_and_each_launch(host):
    code = r"""
        gil.driver_start()
        assert not [name for name in os.listdir("rank3") if "manifest" in name]
        gil.driver_note_trace(4, b"a.ndjson", b"size limit", None)
        gil.driver_note_trace(5, None, None, b'bad "code"\n')
        print(os.getpid())
    """
    command = [*host.command(code), "", "naïve \\ arg"]
    pid = int(host.run_command(command, RANK="3").stdout)
    process, traced, declined = read_json_lines(
        only(host.folder / "rank3", f"cutracer_manifest_*_{pid}.jsonl")
    )
    assert re.fullmatch(r"\d+\.\d+\.\d+", process.pop("tracer_version"))
    assert process == {
        "type": "process",
        "lines": 3,
        "version": 1,
        "pid": pid,
        "rank": 3,
        "host": socket.gethostname(),
        "command": command[:1],
    }
    assert traced == {
        "type": "launch",
        "launch_id": 4,
        "mangled_name": "_Z3addIfEvPT_",
        "kernel_checksum": "f912d774e56b113",
        "device": 1,
        "device_uuid": "GPU-0123",
        "stream": 0,
        "file": "a.ndjson",
        "records": 5000000000,
        "bytes": 700,
        "incomplete": "size limit",
        "declined": None,
    }
    changes = {"launch_id": 5, "file": None, "incomplete": None, "declined": 'bad "code"\n'}
    assert declined == traced | changes


def test_a_missing_folder_is_created_and_survives_a_change_of_directory(host):
    result = host.run(
        f'os.chdir("/"); gil.driver_note_trace(0, None, None, None); {PRINT_PATH}',
        CUTRACER_OUTPUT_DIR="new/deep %s/",
    )
    assert result.stdout == "new/deep %s/trace\n"
    folder = host.folder / "new/deep %s"
    assert "INFO: Created the output directory" in only(folder, "*.log").read_text()
    assert read_json_lines(only(folder, "*.jsonl"))[0]["rank"] is None


@pytest.mark.parametrize(
    ("folder", "cause"),
    [("file", "file is not a directory"), ("file/below", "Not a directory"), ("/proc", "/proc/")],
)
def test_an_unusable_folder_is_fatal(host, folder, cause):
    (host.folder / "file").touch()
    result = host.run(status=1, CUTRACER_OUTPUT_DIR=folder)
    assert result.stderr.startswith("FATAL: CUTRACER_OUTPUT_DIR: ")
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("variables", "path"),
    [
        ({"RANK": "0"}, "rank0/trace"),
        ({"OMPI_COMM_WORLD_RANK": "12"}, "rank12/trace"),
        ({"PMI_RANK": "2"}, "rank2/trace"),
        ({"SLURM_PROCID": "1", "SLURM_NTASKS": "2"}, "rank1/trace"),
        ({"SLURM_PROCID": "1", "RANK": "9"}, "rank9/trace"),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "1"}, "trace"),
        ({"RANK": "../up"}, "trace"),
        ({"RANK": "-1"}, "trace"),
    ],
)
def test_a_rank_has_its_own_folder(host, variables, path):
    assert host.run(PRINT_PATH, **variables).stdout == path + "\n"


@pytest.mark.parametrize(("variables", "prefix"), [({}, ""), ({"RANK": "1"}, "rank1/")])
def test_live_processes_never_share_a_folder(host, variables, prefix):
    processes = [host.start(HOLD_FOLDER, **variables) for _ in range(4)]
    paths = [process.stdout.readline().strip() for process in processes]
    assert paths.count(f"{prefix}trace") == 1
    for process, path in zip(processes, paths, strict=True):
        _, stderr = process.communicate()
        if path != f"{prefix}trace":
            assert path == f"{prefix}pid{process.pid}/trace"
            assert f"this one writes to {prefix}pid{process.pid}/" in stderr
    files = [path for path in host.folder.rglob("*") if path.is_file()]
    assert [path.suffix for path in files] == [".log"] * 4


def test_a_repeated_process_id_gets_a_new_folder(host):
    holder = host.start(HOLD_FOLDER)
    holder.stdout.readline()
    code = f'os.mkdir(f"pid{{os.getpid()}}"); gil.driver_start(); {PRINT_PATH}'
    assert re.fullmatch(r"pid\d+_2/trace\n", host.run_command(host.command(code)).stdout)
    holder.communicate()


def test_the_claim_ends_with_a_killed_process_though_its_child_lives(host):
    holder = host.start("""
        gil.driver_start()
        if os.fork() == 0:
            print("forked", flush=True)
        sys.stdin.read()
    """)
    assert holder.stdout.readline() == "forked\n"
    assert host.run(PRINT_PATH).stdout.startswith("pid")
    holder.kill()
    holder.wait()
    assert host.run(PRINT_PATH).stdout == "trace\n"
    holder.communicate()


def test_a_forked_child_writes_nothing(host):
    result = host.run(
        f"""
        if os.fork() == 0:
            gil.driver_launch(7, False)
            gil.driver_log_levels()
            gil.driver_note_trace(7, None, None, None)
            {PRINT_PATH}
            sys.exit()
        assert os.wait()[1] == 0
        gil.driver_launch(0, False)
        """,
        CUTRACER_KERNEL_EVENTS="dedup",
    )
    assert (result.stdout, result.stderr) == ("trace: this process has no output folder\n", "")
    assert launch_lines(host) == [LAUNCH_LINE.format("kernel", 0)]
    assert [event["type"] for event in host.events()] == ["callstack_def", "kernel_launch"]
    assert not list(host.folder.glob("*manifest*"))
