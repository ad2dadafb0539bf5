"""`cutracer.region` and the profiler's calls, on the stand-in driver."""

import os
import subprocess
import sys

import pytest

OPENING = "import cutracer\nkernel = function(start())\n"
FORESEEN = "uses cutracer.region(), so only launches inside regions are traced"
PROFILED = """
kernel = function(start())
launch(kernel)
call("cuProfilerStart"); call("cuProfilerStart")
launch(kernel)
call("cuProfilerStop")
launch(kernel)
call("cuProfilerStop"); call("cuProfilerStart")
launch(kernel)
"""


@pytest.fixture(autouse=True)
def _with_the_package(traced, root):
    traced.environment["PYTHONPATH"] += f":{root / 'python'}"


def traced_ids(traced):
    entries = traced.manifest() if any(traced.folder.glob("cutracer_manifest_*")) else []
    for entry in entries:
        traced.assert_whole(entry, [0])
    return [entry["launch_id"] for entry in entries]


def test_a_script_with_regions_needs_no_setting(traced):
    code = """
def step():
    with cutracer.region():
        launch(kernel)
        with cutracer.region():
            launch(kernel)
        launch(kernel)
launch(kernel); step(); launch(kernel); step(); launch(kernel)
"""
    ran = traced.run(OPENING + code, warns=FORESEEN)
    assert len(ran) == 9
    assert traced_ids(traced) == [1, 2, 3, 5, 6, 7]
    assert "WARNING" not in traced.stderr


def test_a_region_may_open_before_cuda_starts_and_closes_on_an_exception(traced):
    code = """
from cutracer import region
@region()
def first():
    global kernel
    kernel = function(start())
    launch(kernel)
    raise KeyError
try:
    first()
except KeyError:
    launch(kernel)
"""
    traced.run(code, warns=FORESEEN)
    assert traced_ids(traced) == [0]


@pytest.mark.threads
def test_a_region_covers_every_thread_and_lasts_until_the_last_one_leaves(traced):
    code = """
import threading
entered, may_leave = threading.Event(), threading.Event()
def hold():
    with cutracer.region():
        entered.set()
        may_leave.wait()
holder = threading.Thread(target=hold)
with cutracer.region():
    holder.start()
    entered.wait()
launch(kernel)
may_leave.set()
holder.join()
launch(kernel)
"""
    traced.run(OPENING + code, warns=FORESEEN)
    assert traced_ids(traced) == [0]


def test_a_graph_is_traced_in_the_replays_that_are_inside(traced):
    code = """
graph = instantiate(new_graph(kernel_node(kernel))[0])
for step in range(4):
    with cutracer.region(step == 2):
        call("cuGraphLaunch", graph, 0)
"""
    assert len(traced.run(OPENING + code, warns=FORESEEN)) == 4
    assert traced_ids(traced) == [2]


def test_iterations_count_from_the_region(traced):
    code = "launch(kernel)\nwith cutracer.region():\n for _ in range(3): launch(kernel)"
    traced.run(OPENING + code, CUTRACER_REGIONS="1", CUTRACER_ITERATIONS="1")
    assert traced_ids(traced) == [2]


def test_a_region_that_comes_unforeseen_says_what_to_add(traced):
    (traced.folder / "late.py").write_text(
        "import cutracer\ndef run(step):\n    with cutracer.region():\n        step()"
    )
    code = """
kernel = function(start())
launch(kernel)
import late
late.run(lambda: launch(kernel))
launch(kernel)
"""
    traced.run(code, warns="were traced too. To skip them, add --regions")
    assert traced_ids(traced) == [0, 1]


def test_importing_the_package_alone_limits_nothing(traced):
    traced.run(OPENING + "# with cutracer.region():\nlaunch(kernel)")
    assert traced_ids(traced) == [0]


@pytest.mark.parametrize(
    "code",
    [
        "import cutracer, types\nargs = types.SimpleNamespace(region=1)\nargs.region",
        "import cutracer\nregion = 'eu'\nstr(region)",
        "import cutracer\ndef later(cutracer): return cutracer.region",
        "from cutracer import region",
        "from cutracer import region\ndef later(region): return lambda: region",
        "import cutracer\ndef later():\n from cloud import region\n region()",
    ],
)
def test_another_thing_called_region_limits_nothing(traced, code):
    traced.run(f"{code}\nlaunch(function(start()))")
    assert traced_ids(traced) == [0]


@pytest.mark.parametrize(
    "code",
    [
        "import cutracer as ct\ndef step():\n with ct.region(): launch(kernel)",
        "from cutracer import region as only\ndef step():\n with only(): launch(kernel)",
        "from cutracer import *\ndef step():\n with region(): launch(kernel)",
        "import cutracer.vliw\nstep = cutracer.region()(lambda: launch(kernel))",
        "import cutracer\ndef step():\n import cutracer as ct\n with ct.region(): launch(kernel)",
        "try: import cutracer\nexcept ImportError: cutracer = None\n"
        "def step():\n with cutracer.region(): launch(kernel)",
    ],
)
def test_a_region_is_foreseen_under_any_name(traced, sanitized, code):
    if sanitized and ("*" in code or "vliw" in code):
        pytest.skip("these load the C half of the ordinary build")
    traced.run(f"{code}\nkernel = function(start())\nlaunch(kernel)\nstep()", warns=FORESEEN)
    assert traced_ids(traced) == [1]


def test_regions_can_be_switched_off(traced):
    code = "launch(kernel)\nwith cutracer.region(): launch(kernel)\nlaunch(kernel)"
    traced.run(OPENING + code, CUTRACER_REGIONS="0")
    assert traced_ids(traced) == [0, 1, 2]


def test_a_run_that_reaches_no_region_says_so(traced):
    traced.run("launch(function(start()))", warns="opened none", CUTRACER_REGIONS="1")
    assert traced_ids(traced) == []


@pytest.mark.parametrize(("setting", "ids"), [("1", [1, 3]), ("", [0, 1, 2, 3])])
def test_the_profilers_calls_count_only_on_request(traced, setting, ids):
    traced.run(PROFILED, CUTRACER_REGIONS=setting)
    assert traced_ids(traced) == ids


@pytest.mark.parametrize("injected", ["", "/absent/cutracer.so", "libm.so.6"])
def test_a_region_is_harmless_without_the_tracer(root, injected):
    code = "import cutracer\nwith cutracer.region():\n    print('ran')"
    variables = {"PYTHONPATH": str(root / "python"), "CUDA_INJECTION64_PATH": injected}
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "ran\n", "")
