"""Kernel events, and the call stacks in them."""

import re

import pytest

from session_host import only

EVENT = {
    "type": "kernel_launch",
    "kernel_launch_id": 0,
    "kernel_name": "void add<float>(float*)",
    "kernel_checksum": "f912d774e56b113",
    "grid": [2147483647, 2, 3],
    "block": [64, 4, 1],
    "nregs": 32,
    "shmem": 1040,
    "stream_id": 2**64 - 1,
}
IMPORT_TORCH = 'ctypes.CDLL(os.path.dirname(gil._name) + "/libtorch_cpu.so")\n'


def stack_id(frames):
    value = 0xCBF29CE484222325
    for byte in b"".join(frame.encode() + b"\xff" for frame in frames):
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return f"{value:x}"


def run_native(host, *depths, **variables):
    host.run_command([host.build / "native_host", *map(str, depths)], **variables)
    return host.events()


def run_python(host, code, mode):
    result = host.run(code, CUTRACER_KERNEL_EVENTS="full", CUTRACER_CPU_CALLSTACK=mode)
    assert result.stderr == ""
    return host.events()


def test_nostack_has_the_launch_alone_under_both_names(host):
    assert run_native(host, 1, CUTRACER_KERNEL_EVENTS="nostack") == [EVENT]
    link = only(host.folder, "kernel_events_*.ndjson")
    assert str(link.readlink()) == f"cutracer_{link.name}"
    assert link.exists()


def test_dedup_defines_each_stack_once_ahead_of_its_use(host):
    first_def, first, second_def, second, again = run_native(
        host, 1, 2, 1, CUTRACER_KERNEL_EVENTS="1"
    )
    for definition, event in [(first_def, first), (second_def, second), (first_def, again)]:
        frames = definition["frames"]
        identity = {"callstack_id": stack_id(frames)}
        assert definition == identity | {
            "type": "callstack_def",
            "source": "backtrace",
            "frames": frames,
        }
        assert event == EVENT | identity
    assert len(second_def["frames"]) == len(first_def["frames"]) + 1


def test_dedup_holds_across_threads(host):
    host.run(
        """
        import threading
        def launch(depth):
            return launch(depth - 1) if depth else nogil.driver_launch(0, False)
        for _ in range(8):
            threading.Thread(target=lambda: [launch(depth) for depth in range(30)]).start()
        """,
        CUTRACER_KERNEL_EVENTS="dedup",
        CUTRACER_CPU_CALLSTACK="auto_gil",
    )
    events = host.events()
    defined = set()
    for event in events:
        assert (event["callstack_id"] in defined) == (event["type"] == "kernel_launch")
        defined.add(event["callstack_id"])
    assert (len(defined), len(events)) == (30, 30 + 8 * 30)


@pytest.mark.parametrize(("mode", "extra"), [("dedup", {"callstack_id": None}), ("full", {})])
def test_events_go_on_with_call_stacks_off(host, mode, extra):
    events = run_native(host, 1, CUTRACER_KERNEL_EVENTS=mode, CUTRACER_CPU_CALLSTACK="0")
    assert events == [EVENT | extra]
    assert any("WARNING: CUTRACER_KERNEL_EVENTS" in line for line in host.log())


@pytest.mark.parametrize("mode", ["backtrace", "auto", "auto_gil"])
def test_native_frames_are_innermost_first_without_the_tracer(host, mode):
    shallow, cached, deep = run_native(
        host, 2, 2, 100, CUTRACER_KERNEL_EVENTS="full", CUTRACER_CPU_CALLSTACK=mode
    )
    assert shallow["cpu_callstack_source"] == "backtrace"
    frames = [
        re.fullmatch(r"(.+)\+0x[0-9a-f]+ \((.+)\)", f).groups() for f in shallow["cpu_callstack"]
    ]
    program = str(host.build / "native_host")
    assert frames[:3] == [("app::descend(long)", program)] * 2 + [("??", program)]
    assert cached == shallow
    assert len(deep["cpu_callstack"]) == 64


@pytest.mark.parametrize(
    ("mode", "has_torch", "caller", "source"),
    [
        ("pytorch", True, "gil", "pytorch"),
        ("pytorch", True, "nogil", "pytorch"),
        ("pytorch", False, "gil", None),
        ("auto", True, "gil", "pytorch"),
        ("auto", True, "nogil", "pytorch"),
        ("auto", False, "gil", "backtrace"),
        ("auto_gil", False, "gil", "cpython_gil"),
        ("auto_gil", False, "nogil", "cpython_gil"),
        ("backtrace", True, "gil", "backtrace"),
    ],
)
def test_each_mode_picks_its_source(host, mode, has_torch, caller, source):
    code = IMPORT_TORCH * has_torch + f"{caller}.driver_launch(0, False)"
    (event,) = run_python(host, code, mode)
    assert event.get("cpu_callstack_source") == source


@pytest.mark.parametrize(("mode", "caller"), [("pytorch", "gil"), ("auto_gil", "nogil")])
def test_python_frames_are_outermost_first(host, mode, caller):
    script = f"def größe():\n  {caller}.driver_launch(0, False)\ndef outer():\n\n  größe()\nouter()"
    name = 'a "b"\udcff.py'
    (event,) = run_python(host, f"{IMPORT_TORCH}exec(compile({script!r}, {name!r}, 'exec'))", mode)
    shown = 'a "b"\\udcff.py'
    assert event["cpu_callstack"][1:] == [
        f"{shown}:6 in <module>",
        f"{shown}:5 in outer",
        f"{shown}:2 in größe",
    ]


def test_a_capture_leaves_the_interpreter_as_it_was(host):
    code = """
        import gc, weakref
        class Local: pass
        def launch():
            local = Local()
            gil.driver_launch(0, False)
            return weakref.ref(local)
        before = sys.getrefcount(launch.__code__)
        assert launch()() is None and gc.isenabled()
        gc.disable()
        assert launch()() is None and not gc.isenabled()
        after = sys.getrefcount(launch.__code__)
        assert before == after
        try:
            gil.driver_launch_while_raising()
        except ValueError as error:
            assert str(error) == "still pending"
        else:
            sys.exit("the exception was lost")
    """
    events = run_python(host, code, "auto_gil")
    assert [event["cpu_callstack_source"] for event in events] == ["cpython_gil"] * 3


@pytest.mark.parametrize("call", ["driver_launch_from_new_thread", "driver_launch_at_exit"])
def test_a_thread_that_python_does_not_know_gets_native_frames(host, call):
    (event,) = run_python(host, f"gil.{call}()", "auto_gil")
    assert event["cpu_callstack_source"] == "backtrace"


def test_a_daemon_thread_may_launch_through_shutdown(host):
    code = """
        import threading
        launched = threading.Event()
        def launch():
            while True:
                nogil.driver_launch(0, False)
                launched.set()
        threading.Thread(target=launch, daemon=True).start()
        launched.wait()
    """
    assert run_python(host, code, "auto_gil")[0]["cpu_callstack_source"] == "cpython_gil"
