"""`pytest --cutracer`, on the stand-in driver.

Its warps all use the same addresses, so a kernel that loads and stores races with two warps and is
clean with one.
"""

import os
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

OPENING = """
import subprocess, sys, warnings
import pytest
from application import *

kernel = function(start("variant"))
gpu.is_silent = True
"""
RACES = """
@pytest.fixture
def racy_fixture():
    launch(kernel, block=64)

def test_clean():
    launch(kernel)

def test_racy_and_not_awaited():
    gpu.passes = 50
    launch(kernel, block=64)
    gpu.passes = 1

def test_clean_afterwards():
    launch(kernel)

def test_with_racy_fixture(racy_fixture):
    pass

def test_racy_and_wrong():
    launch(kernel, block=64)
    assert 1 == 2

def test_racy_child():
    code = "from application import *; launch(function(start('variant')), block=64)"
    subprocess.run([sys.executable, "-c", code], check=True)

@pytest.mark.xfail(strict=True)
def test_known_race():
    launch(kernel, block=64)

@pytest.mark.no_cutracer
def test_left_out():
    launch(kernel, block=64)
"""
HANGS = """
def test_before():
    launch(kernel)
    warnings.warn("passed on")

def test_hang():
    gpu.passes = gpu.still_passes = 2**32 - 1
    launch(kernel, grid=2)
    wait()

def test_wrong():
    assert [1] == [2]

@pytest.mark.skip(reason="not today")
def test_skipped():
    pass

def test_crash():
    os._exit(7)

def test_after():
    launch(kernel)
"""
XDIST = ["-p", "xdist", "-n", "1"]
# Sooner than the verdict on a deadlock, and explained alike.
TIMEOUT = {"CUTRACER_KERNEL_TIMEOUT_S": "1"}


@pytest.fixture
def run_pytest(traced, root, sanitized):
    if sanitized:
        pytest.skip("the plugin is Python, and takes the library of the ordinary build")
    del traced.environment["CUDA_INJECTION64_PATH"], traced.environment["CUTRACER_INSTRUMENT"]
    traced.environment["PYTHONPATH"] += f":{root / 'python'}"
    traced.environment |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "CUTRACER_OUTPUT_DIR": "out"}

    def run(source, *options, status=1, within=(), **variables):
        (traced.folder / "test_it.py").write_text(source)
        command = [sys.executable, "-m", "pytest", "-p", "cutracer.pytest_plugin", *options]
        done = traced.run_command([*within, *command, "--junitxml=junit.xml"], status, **variables)
        return done.stdout + done.stderr

    return run


def outcomes(traced):
    """Each test's outcome, and the text that goes with it."""
    found = {}
    for case in ElementTree.parse(traced.folder / "junit.xml").iter("testcase"):
        found[case.get("name")] = (case[0].tag, case[0].text) if len(case) else ("passed", "")
    return found


def kinds(results):
    return {name: kind for name, (kind, _) in results.items()}


CHECKED = """
def test_clean():
    for _ in range(3):
        launch(kernel)

@pytest.mark.parametrize("block", [64, 96])
def test_racy(block):
    launch(kernel, block=block)

def test_hang():
    gpu.passes, gpu.stuck_warp = 2, 0
    launch(kernel)
    wait()

def test_after():
    launch(kernel)
"""


@pytest.mark.parametrize("options", [[], ["test_it.py"], XDIST], ids=["alone", "path", "xdist"])
def test_with_no_value_the_option_runs_all_checks(traced, run_pytest, options):
    output = run_pytest(OPENING + CHECKED, "--cutracer", *options, **TIMEOUT)
    results = outcomes(traced)
    assert kinds(results) == {
        "test_clean": "passed",
        "test_racy[64]": "failure",
        "test_racy[96]": "failure",
        "test_hang": "error" if options == XDIST else "failure",
        "test_after": "passed",
    }
    assert "Nothing orders" in results["test_racy[96]"][1]
    assert "launch 5 (scale, launched from" in results["test_hang"][1]
    assert "cutracer: checked 6 launches; 1 more ran untraced or are incomplete" in output
    assert "cutracer: not checked: races in 2 " in output


@pytest.mark.parametrize("options", [[], XDIST], ids=["alone", "xdist"])
def test_a_race_fails_the_test_that_had_it(traced, run_pytest, options):
    output = run_pytest(OPENING + RACES, "--cutracer", "data_race", *options)
    results = outcomes(traced)
    assert kinds(results) == {
        "test_clean": "passed",
        "test_racy_and_not_awaited": "failure",
        "test_clean_afterwards": "passed",
        "test_with_racy_fixture": "error",
        "test_racy_and_wrong": "failure",
        "test_racy_child": "failure",
        "test_known_race": "skipped",
        "test_left_out": "passed",
    }
    finding = results["test_racy_and_not_awaited"][1]
    assert re.search(
        r"data_race found \d+ errors? in scale, launched from .*\n\n  Nothing", finding
    )
    assert (traced.folder / finding.rpartition("The whole report is ")[2]).is_file()
    [page] = traced.folder.glob("**/cutracer-pytest-*/report.html")
    assert "race in <code>scale</code>" in page.read_text()
    assert "the folder lacks" not in page.read_text()
    assert "assert 1 == 2" in results["test_racy_and_wrong"][1]
    assert re.search("Captured cutracer call -+\ndata_race found", output)
    assert "data_race checked 7 launches; its files are in" in output
    assert len(list(traced.folder.rglob("*_data_race.json"))) == 5


def test_a_hang_fails_its_test_and_the_rest_still_run(traced, run_pytest):
    output = run_pytest(OPENING + HANGS, "--cutracer=deadlock_detection", "-rs")
    results = outcomes(traced)
    assert kinds(results) == {
        "test_before": "passed",
        "test_hang": "failure",
        "test_wrong": "failure",
        "test_skipped": "skipped",
        "test_crash": "failure",
        "test_after": "passed",
    }
    assert "Deadlock sustained for 3 checks" in results["test_hang"][1]
    assert "scale: the process was ended for a deadlock\n  " in results["test_hang"][1]
    assert "assert [1] == [2]" in results["test_wrong"][1]
    assert "ended with status 7" in results["test_crash"][1]
    assert "UserWarning: passed on" in output
    assert "not today" in output
    assert output.count("test session starts") == 1


@pytest.mark.parametrize(("options", "count"), [(["--maxfail=2"], 3), (XDIST, 6)])
def test_a_timeout_is_explained_too(traced, run_pytest, options, count):
    run_pytest(OPENING + HANGS, "--cutracer=deadlock_detection", *options, **TIMEOUT)
    results = outcomes(traced)
    assert "the process was ended by the kernel timeout" in results["test_hang"][1]
    assert len(results) == count


def test_a_clean_run_leaves_nothing(traced, run_pytest):
    output = run_pytest(OPENING + RACES, "--cutracer=data_race", "-k", "test_clean", status=0)
    assert "cutracer: data_race checked 2 launches\n" in output
    assert not list((traced.folder / "out").iterdir())


@pytest.mark.parametrize("options", [[], XDIST], ids=["alone", "xdist"])
@pytest.mark.parametrize("place", ["test_it.py", "conftest.py"])
def test_a_race_at_import_fails_the_run_and_no_test(traced, run_pytest, options, place):
    sources = {"test_it.py": OPENING + "def test_it():\n    launch(kernel)\n", "conftest.py": ""}
    sources[place] += OPENING + "launch(kernel, block=64)"
    (traced.folder / "conftest.py").write_text(sources["conftest.py"])
    output = run_pytest(sources["test_it.py"], "--cutracer=data_race", *options)
    assert "FAILED: while modules were imported: data_race found" in output
    assert kinds(outcomes(traced)) == {"test_it": "passed"}


def test_a_hang_at_import_is_explained(run_pytest):
    source = OPENING + HANGS + "test_hang()"
    output = run_pytest(source, "--cutracer=deadlock_detection", status=-15, **TIMEOUT)
    assert "the process was ended by the kernel timeout" in output


def test_a_declined_kernel_fails_its_test(traced, run_pytest):
    source = OPENING + "def test_it():\n    launch(kernel, block=64)"
    output = run_pytest(source, "--cutracer=data-race", STANDIN_MAJOR="5")
    assert "Not checked: scale ran untraced: " in outcomes(traced)["test_it"][1]
    assert "checked 0 launches; 1 more ran untraced" in output


FILL_DISK = """
def fill_disk():
    import resource, signal
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    launch(kernel, block=64)
    wait()
    ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).cutracer_flush()
    resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
"""


def test_no_test_passes_once_the_logs_are_lost(traced, run_pytest):
    tests = "def test_first():\n    fill_disk()\ndef test_later():\n    launch(kernel, block=64)"
    run_pytest(OPENING + FILL_DISK + tests, "--cutracer=data_race")
    for name in ("test_first", "test_later"):
        assert "Not checked: the tracer could not write its logs" in outcomes(traced)[name][1]


@pytest.mark.parametrize("limits", ["size=1m", "size=1m,nr_inodes=64"])
def test_a_racy_test_fails_on_a_disk_that_is_full(traced, run_pytest, limits):
    (traced.folder / "out").mkdir()
    mount = f'mount -t tmpfs -o {limits} none out && "$@"'
    small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if subprocess.run([*small_disk, "true"], cwd=traced.folder).returncode != 0:
        pytest.skip("this user may not mount a small file system")
    tests = """
def test_filling():
    subprocess.run("for i in $(seq 300); do head -c 65536 /dev/zero >out/$i; done", shell=True)

@pytest.mark.parametrize("number", range(40))
def test_racy(number):
    launch(kernel, block=64)

def test_racy_child():
    code = "from application import *; launch(function(start('variant')), block=64)"
    subprocess.run([sys.executable, "-c", code], check=True)
"""
    run_pytest(OPENING + tests, "--cutracer=data_race", within=small_disk, PATH=os.environ["PATH"])
    results = kinds(outcomes(traced))
    del results["test_filling"]
    assert len(results) == 41
    assert "passed" not in results.values()


def test_a_child_that_loses_its_logs_fails_only_its_own_test(traced, run_pytest):
    child = f"from application import *; kernel = function(start('variant')){FILL_DISK}fill_disk()"
    tests = f"def test_child():\n    subprocess.run([sys.executable, '-c', {child!r}], check=True)"
    run_pytest(OPENING + tests + "\ndef test_later():\n    launch(kernel)", "--cutracer=data_race")
    assert kinds(outcomes(traced)) == {"test_child": "failure", "test_later": "passed"}


@pytest.mark.parametrize(
    ("body", "variables", "words"),
    [
        ("pass", {}, "FAILED: no launch was traced"),
        ("launch(kernel)", {"KERNEL_FILTERS": "scael"}, "matched no kernel; nearest: 'scale'"),
        ("launch(kernel)", {"KERNEL_FILTERS": "scale,x"}, "FAILED: the kernel filter 'x' matched"),
        ("launch(kernel)", {"CUTRACER_CTAS": "3"}, "FAILED: --ctas and --warps chose no warp"),
        ("launch(kernel)", {"INSTR_END": "3"}, "Not checked: data_race could not check all of"),
    ],
)
def test_a_run_that_checked_less_than_it_was_asked_fails(run_pytest, body, variables, words):
    source = OPENING + f"def test_it():\n    {body}"
    assert words in run_pytest(source, "--cutracer=data_race", **variables)


def test_a_run_in_the_working_directory_stays(traced, run_pytest, library):
    traced.run(
        "launch(function(start()))", CUDA_INJECTION64_PATH=str(library), CUTRACER_OUTPUT_DIR="."
    )
    run_pytest(
        OPENING + RACES,
        "--cutracer=data_race",
        "-k",
        "test_clean",
        status=0,
        CUTRACER_OUTPUT_DIR=".",
    )
    assert not list(traced.folder.glob("cutracer_earlier_*"))


def test_a_tracer_that_cannot_start_fails_the_run(run_pytest, tools):
    source = OPENING + "def test_it():\n    launch(kernel)"
    old_driver = f"{tools}/standin/old_driver:{tools}/standin/cupti"
    output = run_pytest(source, "--cutracer=data_race", LD_LIBRARY_PATH=old_driver)
    assert "Not checked: nothing is traced: the driver has no" in output


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"CUTRACER_CTAS": "many"}, "CUTRACER_CTAS"),
        ({"CUDA_INJECTION64_PATH": "/opt/other.so"}, "names another tool, /opt/other.so"),
    ],
)
def test_a_bad_setting_is_a_usage_error(run_pytest, variables, message):
    assert message in run_pytest("", "--cutracer=data_race", status=4, **variables)


def test_a_debugger_is_refused_under_the_hang_analysis(run_pytest):
    assert "cannot follow" in run_pytest("", "--cutracer=deadlock_detection", "--pdb", status=4)


def test_ids_that_vary_stop_the_run(run_pytest):
    source = "import os, pytest\n@pytest.mark.parametrize('n', [os.getpid()])\ndef test_it(n): pass"
    output = run_pytest(source, "--cutracer=deadlock_detection", status=2)
    assert "test ids must not vary" in output


def test_without_the_option_nothing_is_injected(run_pytest):
    source = "import os\ndef test_it():\n    assert 'CUDA_INJECTION64_PATH' not in os.environ"
    assert "cutracer:" not in run_pytest(source, status=0)
