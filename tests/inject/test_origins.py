"""Where each launch came from. HOST_PYTHON chooses the interpreter for the `host` tests."""

import os
import signal
import subprocess
import textwrap

import pytest

LAUNCH = "nogil.driver_launch_selected()"
INDUCTOR_FILE = f"/tmp/cache/ab/cab{'x' * 49}.py"
RUNTIME = """
    void driver_launch_selected(void);
    int __cudaLaunchKernel(void) { driver_launch_selected(); return 0; }
    int cudaLaunchKernel(void) { driver_launch_selected(); return 0; }
"""
RUNTIME += "".join(
    f"long __cuda{name}(void) {{ return 0; }}\n"
    for name in (
        *("RegisterFatBinary", "RegisterFatBinaryEnd", "UnregisterFatBinary", "RegisterFunction"),
        *("InitModule", "GetKernel", "PushCallConfiguration", "PopCallConfiguration"),
    )
)


def places(traced):
    origins = traced.origins()
    return [origins[each["origin"]]["frames"][0] for each in traced.manifest()]


def test_a_launch_without_the_gil_names_its_line_and_is_counted_there(traced):
    code = """
        kernel, other = function(module := start()), function(module, ADD_UP)
        for _ in range(3):
            launch(kernel)
            for each in kernel, other: launch(each)
    """
    traced.run(code)
    assert places(traced) == [f"<string>:{line} in <module>" for line in (5, 6, 6)] * 3
    assert [each["occurrence"] for each in traced.manifest()] == [1] * 3 + [2] * 3 + [3] * 3
    assert len(traced.origins()) == 2


def test_a_replay_names_the_line_that_launched_the_graph(traced):
    code = """
        graph = instantiate(new_graph(kernel_node(function(start())))[0])
        call("cuGraphLaunch", graph, 0)
    """
    traced.run(code)
    assert places(traced) == ["<string>:4 in <module>"]


def test_only_selected_launches_have_origins_and_only_with_call_stacks(traced):
    code = "kernel = function(start())\nlaunch(kernel)\nlaunch(kernel)"
    traced.run(code, CUTRACER_LAUNCHES="1", CUTRACER_KERNEL_EVENTS="full")
    assert (places(traced), len(traced.origins())) == (["<string>:4 in <module>"], 1)
    traced.run(code, CUTRACER_CPU_CALLSTACK="0")
    assert not traced.origins()
    assert not any("origin" in each for each in traced.manifest())


def test_streams_are_numbered_by_first_use_whatever_their_handles(traced):
    code = """
        kernel = function(start())
        late, early = get("cuStreamCreate", 0), get("cuStreamCreate", 0)
        for stream in early, 0, late, early:
            launch(kernel, stream=stream)
        launch(kernel, by="cuLaunchKernel_ptsz")
        wait(late)
        call("cuStreamDestroy_v2", late)
        for _ in range(20):
            launch(kernel, stream=(stream := get("cuStreamCreate", 0)))
            wait(stream)
            call("cuStreamDestroy_v2", stream)
    """
    traced.run(code)
    assert [each["stream"] for each in traced.manifest()] == [1, 0, 2, 1, 0, *range(3, 23)]


def test_a_warning_names_the_launching_line(traced):
    code = "gpu.passes, gpu.stuck_warp = 2, 1\nkernel = function(start(), ADD_UP)\n"
    traced.run(
        f"{code}launch(kernel, grid=3); wait()",
        -signal.SIGTERM,
        warns="(add_up, launched from ",
        CUTRACER_KERNEL_TIMEOUT_S="1",
    )
    assert "application.py:" in traced.stderr


def launch_through(host, *files):
    """Each file calls the next from its second line. Returns the origin."""
    code = f"""
        inner = nogil.driver_launch_selected
        for file in reversed({files!r}):
            names = {{"inner": inner}}
            exec(compile("def call():\\n inner()", file, "exec"), names)
            inner = names["call"]
        import _thread, time
        _thread.start_new_thread(inner, ())
        while not any("manifest" in name and b"origin" in open(name, "rb").read()
                      for name in os.listdir()):
            time.sleep(0.01)
    """
    host.run(code)
    return host.origins()[1]


@pytest.mark.parametrize(
    ("files", "chosen"),
    [
        (["a.py", "/me/größe/模型😀.py", "/v/site-packages/x/y.py", "/v/lib/python3.12/os.py"], 1),
        (["/v/bin/serve", "/v/site-packages/app/m.py", "/v/dist-packages/torch/nn/x.py"], 1),
        (["/me/bin/a.py", INDUCTOR_FILE, "/v/site-packages/torch/_x.py", "<string>"], 0),
        (["/me/torch/a.py", "<eval_with_key>.3", "/src/torch/nn/functional.py"], 0),
        (["<frozen runpy>", "/v/site-packages/torch/a.py", "/v/site-packages/triton/b.py"], 2),
    ],
)
def test_the_users_line_is_the_innermost_outside_packages(host, files, chosen):
    origin = launch_through(host, *files)
    assert (origin["file"], origin["line"], origin["function"]) == (files[chosen], 2, "call")
    assert origin["frames"] == [f"{file}:2 in call" for file in files]


def test_inductors_line_is_kept_on_a_thread_with_no_code_of_the_users(host):
    files = "/v/site-packages/torch/a.py", INDUCTOR_FILE, "/v/site-packages/triton/b.py"
    assert launch_through(host, *files)["generated"] == {"file": INDUCTOR_FILE, "line": 2}


def test_frames_are_those_of_pythons_own_traceback(host):
    code = f"""
        import traceback
        def launch():
            return {LAUNCH}, traceback.extract_stack()
        def generator():
            yield launch()
        async def coroutine():
            return [each for each in generator()][0]
        class Made:
            def __init__(self):
                try:
                    coroutine().send(None)
                except StopIteration as done:
                    self.found = done.value
            @property
            def again(self):
                return next(map(lambda _: Made(), [0]))
        for _ in range(300):  # until the interpreter has specialised the calls
            origin, stack = Made().again.found
        print(origin, *("%s:%d in %s" % tuple(each)[:3] for each in stack), sep="\\n")
    """
    origin, *frames = host.run(code).stdout.splitlines()
    assert host.origins()[int(origin)]["frames"] == frames
    assert len(host.origins()) == 2


def test_new_code_at_an_old_address_is_not_taken_for_the_old(host):
    code = f"""
        for lines in range(200):
            exec(compile("x = 0\\n" * 99 + "\\n" * lines + "{LAUNCH}", "cell", "exec"))
    """
    host.run(code)
    assert [each["line"] for each in host.origins().values()] == list(range(100, 300))


def test_a_launch_does_not_wait_for_the_thread_that_holds_the_gil(host):
    """The main thread keeps the GIL in C until the other has launched."""
    code = """
        import threading
        def launch():
            nogil.driver_launch_when_let()
        thread = threading.Thread(target=launch)
        thread.start()
        nogil.driver_await_launcher()
        gil.driver_let_launch()
        thread.join()
    """
    host.run(code, CUTRACER_CPU_CALLSTACK="auto_gil")
    assert host.origins()[1]["function"] == "launch"


def test_other_threads_stop_reading_their_frames_before_shutdown_frees_them(host):
    code = f"""
        import atexit, threading
        go, done = threading.Semaphore(0), threading.Semaphore(0)
        def launch():
            while go.acquire():
                print({LAUNCH}, flush=True)
                done.release()
        def let_launch():
            go.release()
            done.acquire()
        atexit.register(let_launch)
        threading.Thread(target=launch, daemon=True).start()
        let_launch()
    """
    before, at_exit = map(int, host.run(code).stdout.split())
    assert host.origins()[before]["function"] == "launch"
    assert "frames" not in host.origins().get(at_exit, {})


def test_daemon_threads_may_go_on_launching_through_shutdown(host):
    code = """
        import threading
        begun = threading.Semaphore(0)
        def launch(depth):
            if depth:
                return launch(depth - 1)
            begun.release()
            nogil.driver_launch_for_ever()
        for _ in range(4):
            threading.Thread(target=launch, args=[900], daemon=True).start()
            begun.acquire()
        libc = ctypes.CDLL(None)
        libc.usleep(50000)
        libc["__cxa_atexit"](libc.usleep, 50000, None)  # lets them run on
    """
    host.run(code)
    assert len(host.origins()[1]["frames"]) == 100


def test_modules_are_named_by_their_classes(host):
    module = "class Module:\n def _wrapped_call_impl(self): self.forward()"
    code = f"""
        exec(compile({module!r}, "/v/site-packages/torch/nn/modules/module.py", "exec"))
        class Leaf(Module):
            def forward(self): {LAUNCH}
        class Other(Leaf): pass
        class Net(Module):
            def forward(self):
                for each in Leaf(), Other(): each._wrapped_call_impl()
        Net()._wrapped_call_impl()
    """
    host.run(code)
    assert [each["module"] for each in host.origins().values()] == ["Net > Leaf", "Net > Other"]


@pytest.mark.parametrize("flags", ["-g", "-g -O2", "-g -O2 -Xcompiler -no-pie", "-O0"])
def test_in_cpp_it_is_the_line_of_the_launch(host, root, nvcc, tmp_path_factory, flags):
    folder = tmp_path_factory.mktemp("program")
    source = root / "tests/session/launching_host.cu"
    runtime = ["cc", "-c", "-xc", "-", "-o", folder / "runtime.o"]
    subprocess.run(runtime, input=textwrap.dedent(RUNTIME), text=True, check=True)
    driver = [f"-L{host.build}", "-lsession_driver", f"-Xlinker=-rpath={host.build}"]
    inputs = [source, folder / "runtime.o", "-cudart=none", "-cudadevrt=none", *driver]
    subprocess.run([nvcc, *flags.split(), *inputs, "-o", folder / "program"], check=True)
    said = host.run_command([folder / "program"], PATH=os.environ["PATH"]).stdout.splitlines()

    lines = source.read_text().splitlines()
    expected = []
    for mark, function in ("// direct", "main"), ("// inlined", "step"):
        [line] = (number for number, text in enumerate(lines, 1) if mark in text)
        expected += [f"{source}:{line} in {function}" if "-g" in flags else function]
    assert said == [f", launched from {each}" for each in expected]
    assert [each["function"] for each in host.origins().values()] == ["main", "step"]
