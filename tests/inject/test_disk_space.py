"""Traces leave room on the disk, and say when they grow large. On the stand-in driver."""

import shutil
import subprocess
import tarfile

import pytest

from session_host import only

LOW = "recording stopped to leave room on the disk"
DISK_BYTES = 40 << 20
# In a mount namespace of its own, with the results copied out before that ends.
ON_SMALL_DISK = [
    *("unshare", "--map-root-user", "--mount", "sh", "-c"),
    f'mount -t tmpfs -o size={DISK_BYTES} none small && "$@" && cp small/* .',
    "sh",
]


@pytest.fixture
def small_disk(traced):
    (traced.folder / "small").mkdir()
    probe = subprocess.run([*ON_SMALL_DISK, "touch", "small/x"], cwd=traced.folder)
    if probe.returncode != 0:
        pytest.skip("this user may not mount a small file system")


@pytest.mark.usefixtures("small_disk")
def test_a_disk_that_fills_up_does_not_end_a_program_with_a_journal(traced):
    code = """
        kernel, gpu.is_silent = function(start()), True
        launch(kernel)
        wait()
        assert any("journal" in name for name in os.listdir("small"))
        ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).cutracer_flush()
        filler = os.open("small/filler", os.O_CREAT | os.O_WRONLY)
        os.write(filler, bytes(64 << 20))
        for gpu.passes in (10, 1000):
            launch(kernel, grid=64)
            wait()
        os.remove("small/filler")
    """
    settings = {"CUTRACER_OUTPUT_DIR": "small", "PATH": "/usr/bin:/bin"}
    traced.run_command([*ON_SMALL_DISK, *traced.command(code)], **settings)
    assert [bool(entry["incomplete"]) for entry in traced.manifest()] == [False, True, True]


@pytest.mark.usefixtures("small_disk")
def test_a_flood_leaves_the_program_room(traced, cli):
    code = f"""
        kernel, gpu.passes, gpu.is_silent = function(start()), 500, True
        for _ in range(3):
            launch(kernel, grid=64)
        wait()
        assert ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).cutracer_flush()
        with open("small/checkpoint", "wb") as checkpoint:
            checkpoint.write(bytes({DISK_BYTES // 20}))
    """
    settings = {"CUTRACER_OUTPUT_DIR": "small", "PATH": "/usr/bin:/bin"}
    done = traced.run_command([*ON_SMALL_DISK, *traced.command(code)], **settings)
    assert done.stderr.count("WARNING") == done.stderr.count(LOW) == 1
    entries = traced.manifest()
    assert [entry["incomplete"] for entry in entries] == [LOW] * 3
    assert sum(entry["bytes"] for entry in entries) > DISK_BYTES * 0.8
    traced.read(entries[0])


@pytest.mark.usefixtures("small_disk")
@pytest.mark.parametrize(("sample", "room"), [("races", 0), ("races", 4096), ("profile", 0)])
def test_a_journal_is_kept_until_there_is_room(traced, cli, data, sample, room):
    with tarfile.open(data / "journal_1.tar.xz") as archive:
        archive.extractall(traced.folder, filter="data")
    script = f"""
        cp {sample}/* small
        cat /dev/zero > small/filler
        truncate -s -{room} small/filler
        "$0" query small 2> refusal
        rm small/filler
        "$0" query small
        exit 0
    """
    subprocess.run([*ON_SMALL_DISK, "sh", "-c", script, cli.program], cwd=traced.folder, check=True)
    assert "cannot be written: there is no room" in (traced.folder / "refusal").read_text()

    subprocess.run([cli.program, "query", traced.folder / sample])
    for expected in (traced.folder / sample).iterdir():
        if expected.suffix in (".json", ".jsonl"):
            lines = (traced.folder / expected.name).read_text().splitlines()
            assert sorted(lines) == sorted(expected.read_text().splitlines())
    assert not list(traced.folder.glob("cutracer_[ij]*"))


def test_analyses_see_every_record_when_no_trace_fits(traced):
    code = "gpu.passes = 3; launch(function(start()), grid=4)"
    settings = {"CUTRACER_ANALYSIS": "memory"}
    traced.run(code, CUTRACER_OUTPUT_DIR="roomy", **settings)
    everything = str(shutil.disk_usage(traced.folder).total >> 20)
    traced.run(code, warns=LOW, CUTRACER_DISK_RESERVE_MB=everything, **settings)
    [entry] = traced.manifest()
    assert (entry["file"], entry["incomplete"]) == (None, LOW)
    assert not list(traced.folder.glob("*.ndjson"))
    whole = only(traced.folder / "roomy", "*_memory.json")
    assert only(traced.folder, "*_memory.json").read_text() == whole.read_text()


def test_the_first_gigabyte_says_how_to_record_less(traced):
    code = "gpu.passes = 1200; launch(function(start()), grid=128); wait()"
    traced.run(code, warns="The traces have reached 1 GB", CUTRACER_INSTRUMENT="reg_trace")
    [entry] = traced.manifest()
    (traced.folder / entry["file"]).unlink()
    assert traced.stderr.count("--launches") == 1
    assert entry["incomplete"] is None


def test_a_trace_that_runs_into_zeros_ends_there(cli, traced):
    """Version 0.1.0 could leave such holes in a file on tmpfs when it was killed."""
    traced.run("gpu.passes = 40; launch(function(start()), grid=4)")
    trace = only(traced.folder, "*.ndjson")
    lines = trace.read_bytes().splitlines(keepends=True)
    trace.write_bytes(b"".join([*lines[:2000], lines[2000][:9], bytes(1 << 20), *lines[2001:]]))
    done = cli.run("query", trace, "--all-lines", "--format=ndjson", "-f", "warp>=0")
    assert len(done.stdout.splitlines()) == 1999
    assert "is incomplete" in done.stderr
