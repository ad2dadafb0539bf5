"""The host events that analyses are given, as tests/example_analysis/host_log.c writes them."""

import textwrap

import pytest

from session_host import read_json_lines

PER_THREAD = 2
OPENING = """
kernel = function(start())
stream = get("cuStreamCreate", 1)
open("stream", "w").write(str(stream))

def given(value):
    return byref(c_uint64(value))
"""


@pytest.fixture
def library(tools):
    return tools / "example_analysis/library_with_hottest.so"


@pytest.fixture
def events(traced, library):
    """Runs the code, and returns those fields of each event. The program's stream is "own"."""

    def run(code, *fields, **settings):
        settings["LD_LIBRARY_PATH"] = f"{library.parent}:{traced.environment['LD_LIBRARY_PATH']}"
        traced.run(OPENING + textwrap.dedent(code), CUTRACER_ANALYSIS="host_log", **settings)
        found = read_json_lines(traced.folder / "host_log.jsonl")
        assert [each["number"] for each in found] == list(range(1, len(found) + 1))
        own = int((traced.folder / "stream").read_text())
        for each in found:
            each["stream"] = "own" if each["stream"] == own else each["stream"]
        return [tuple(each[field] for field in fields if field in each) for each in found]

    return run


def test_launches_come_with_their_streams_and_the_tracers_own_calls_do_not(events):
    code = """
        launch(kernel, stream=stream)
        launch(kernel, by="cuLaunchKernel_ptsz")
        wait(2)
        launch(function(load_module(), ADD_UP))
        launch(kernel, block=2048, expect=INVALID_VALUE)
    """
    fields = ("kind", "stream", "launch_id", "selected", "has_untraced")
    assert events(code, *fields, KERNEL_FILTERS="scale") == [
        ("launch", "own", 0),
        ("submit", "own", [0], False),
        ("launch", PER_THREAD, 1),
        ("submit", PER_THREAD, [1], False),
        ("sync_stream", PER_THREAD),
        ("submit", 0, [], True),
        ("launch", 0, 3),
        ("withdraw", 0, 3),
    ]


@pytest.mark.parametrize(
    ("edges", "has_branches"),
    [
        ("add_edge(graph, c, a); add_edge(graph, a, b)", False),
        ("add_edge(graph, a, b)", True),
        ("add_edge(graph, a, b); add_edge(graph, a, c)", True),
        ("add_edge(graph, a, c); add_edge(graph, b, c)", True),
        (
            "add_edge(graph, a, b); PROGRAMMATIC = given(1 << 16)\n"
            'call("cuGraphAddDependencies_v2", graph, given(b), given(c), PROGRAMMATIC, 1)',
            True,
        ),
    ],
    ids=["chain", "loose", "fork", "join", "overlap"],
)
def test_a_graph_is_one_submission(events, edges, has_branches):
    code = f"""graph, (a, b, c) = new_graph(*[kernel_node(kernel)] * 3)\n{edges}
call("cuGraphLaunch", instantiate(graph), stream)"""
    assert events(code, "kind", "selected", "has_branches") == [
        *[("launch",)] * 3,
        ("submit", [0, 1, 2], has_branches),
    ]


def test_calls_that_are_captured_or_fail_give_none(events):
    code = """
        call("cuStreamBeginCapture_v2", stream, 0)
        launch(kernel, stream=stream)
        call("cuMemAllocAsync", given(4096), 8, stream)
        call("cuMemsetD32Async", 4096, 0, 2, stream)
        call("cuMemcpyAsync", 4096, 8192, 8, stream)
        call("cuMemFreeAsync", 4096, stream)
        call("cuEventRecord", 9, stream)
        call("cuStreamWaitEvent", stream, 9, 0)
        call("cuStreamEndCapture", stream, given(0))
        gpu.wait_result = 600
        call("cuEventQuery", 9, expect=600)
        call("cuMemcpy", 4096, 8192, 8, expect=600)
        call("cuEventRecord", 7, stream)
    """
    assert events(code, "kind", "marker") == [("record", 7)]


def test_waits_and_ends(events):
    code = """
        call("cuEventRecord", 9, 0)
        call("cuStreamWaitEvent", stream, 9, 0)
        call("cuEventSynchronize", 9)
        call("cuEventQuery", 8)
        call("cuStreamQuery", stream)
        call("cuStreamQuery_ptsz", 0)
        call("cuCtxSynchronize_v2", 0)
        call("cuStreamDestroy_v2", stream)
        call("cuCtxDestroy_v2", new_context())
    """
    assert events(code, "kind", "stream", "marker", "began_after") == [
        ("record", 0, 9, 0),
        ("stream_wait", "own", 9, 0),
        ("sync_marker", 0, 9, 2),
        ("sync_marker", 0, 8, 3),
        ("sync_stream", "own", 0, 4),
        ("sync_stream", PER_THREAD, 0, 5),
        ("sync_context", 0, 0, 6),
        ("stream_end", "own", 0, 0),
        ("context_end", 0, 0, 0),
    ]


MEMORY_CALLS = {
    '"cuMemAllocManaged", given(4096), 10, 1': ("allocate", 0, [4096, 10, 0]),
    '"cuMemHostAlloc", given(4096), 11, 0': ("allocate", 0, [4096, 11, 0]),
    '"cuMemAllocPitch_v2", given(4096), given(512), 100, 3, 4': ("allocate", 0, [4096, 1536, 0]),
    '"cuMemHostRegister_v2", 4096, 12, 0': ("allocate", 0, [4096, 12, 0]),
    '"cuMemHostUnregister", 4096': ("free", 0, [4096, 0, 0]),
    '"cuMemAllocAsync", given(4096), 13, stream': ("allocate", "own", [4096, 13, 0]),
    '"cuMemAllocAsync_ptsz", given(4096), 14, 0': ("allocate", PER_THREAD, [4096, 14, 0]),
    '"cuMemAllocFromPoolAsync", given(64), 15, 7, stream': ("allocate", "own", [64, 15, 0]),
    '"cuMemAllocFromPoolAsync_ptsz", given(64), 16, 7, 0': ("allocate", PER_THREAD, [64, 16, 0]),
    '"cuMemFreeAsync", 64, stream': ("free", "own", [64, 0, 0]),
    '"cuMemFreeAsync_ptsz", 64, 0': ("free", PER_THREAD, [64, 0, 0]),
    '"cuMemCreate", given(5), 4096, 0, 0': ("create", 0, [0, 0, 5]),
    '"cuMemMap", 8192, 4096, 0, 5, 0': ("map", 0, [8192, 4096, 5]),
    '"cuMemExportToShareableHandle", 0, 5, 1, 0': ("share", 0, [0, 0, 5]),
    '"cuMemUnmap", 8192, 4096': ("free", 0, [8192, 4096, 0]),
    '"cuMulticastCreate", given(6), 0': ("share", 0, [0, 0, 6]),
    '"cuIpcGetMemHandle", 0, 8200': ("share", 0, [8192, 4096, 0]),
}


def test_memory(events):
    code = "\n".join(f"call({each})" for each in MEMORY_CALLS)
    assert events(code, "kind", "stream", "memory") == list(MEMORY_CALLS.values())


def test_memory_that_is_really_allocated_or_is_imported(events):
    code = """
        call("cuMemFree_v2", get("cuMemAlloc_v2", 24))
        call("cuMemFreeHost", get("cuMemAllocHost_v2", 40))
        call("cuMemPoolImportPointer", given(8192), 0, 0)
    """
    found = events(code, "kind", "memory")
    device, host = found[0][1][0], found[2][1][0]
    assert found == [
        ("allocate", [device, 24, 0]),
        ("free", [device, 0, 0]),
        ("allocate", [host, 40, 0]),
        ("free", [host, 0, 0]),
        ("allocate", [8192, 4096, 0]),
        ("share", [8192, 4096, 0]),
    ]


TO, FROM = 1 << 36, (1 << 36) + 2048
NOTHING = [0] * 6


def row(address, width=8):
    return [address, width, 1, 1, width, width]


# From the host, at x 1 and y 2 with a pitch of 100, to the device, at 3 and 4 with 200. In 3D also
# from z 5 with layers of 10 rows, to 6 with 20. The size is 7 by 8 by 9.
PLANES = "(c_uint64 * 16)(1, 2, 1, FROM, 0, 0, 100, 3, 4, 2, 0, TO, 0, 200, 7, 8)"
SOLIDS = (
    "(c_uint64 * 25)(1, 2, 5, 0, 1, FROM, 0, 0, 0, 100, 10,"
    " 3, 4, 6, 0, 2, 0, TO, 0, 0, 200, 20, 7, 8, 9)"
)
PLANE_BOXES = [TO + 803, 7, 8, 1, 200, 1600], [FROM + 201, 7, 8, 1, 100, 800]
SOLID_BOXES = [TO + 24803, 7, 8, 9, 200, 4000], [FROM + 5201, 7, 8, 9, 100, 1000]
TRANSFERS = {
    "cuMemcpy": ("TO, FROM, 8", row(TO), row(FROM)),
    "cuMemcpyPeer": ("TO, 5, FROM, 6, 8", row(TO), row(FROM)),
    **{f"cuMemcpy{w}_v2": ("TO, FROM, 8", row(TO), row(FROM)) for w in ("HtoD", "DtoH", "DtoD")},
    **{f"cuMemcpy{side}toA_v2": ("5, 6, FROM, 8", row(0), row(FROM)) for side in "HD"},
    **{f"cuMemcpyAto{side}_v2": ("TO, 5, 6, 8", row(TO), row(0)) for side in "HD"},
    **{f"cuMemcpy2D{form}_v2": (PLANES, *PLANE_BOXES) for form in ("", "Unaligned")},
    **{f"cuMemcpy3D{form}": (SOLIDS, *SOLID_BOXES) for form in ("_v2", "Peer")},
    **{f"cuMemsetD{8 * n}_v2": ("TO, 1, 3", row(TO, 3 * n), NOTHING) for n in (1, 2, 4)},
    **{
        f"cuMemsetD2D{8 * n}_v2": ("TO, 64, 1, 3, 5", [TO, 3 * n, 5, 1, 64, 320], NOTHING)
        for n in (1, 2, 4)
    },
}
WITHOUT_STREAM = ("cuMemcpyDtoA_v2", "cuMemcpyAtoD_v2", "cuMemcpy2DUnaligned_v2")
# The stand-in does make a few of them, so the program has real addresses in place of ours.
REAL_MEMORY = f"""
TO = get("cuMemAlloc_v2", 4096)
FROM = TO + {FROM - TO}
"""


def test_every_form_of_copy_and_fill(events):
    calls, expected = [], []
    for name, (arguments, *boxes) in TRANSFERS.items():
        kind = "copy" if "cpy" in name else "fill"
        forms = {f'"{name}", {arguments}': (0, 0), f'"{name}_ptds", {arguments}': (PER_THREAD, 0)}
        if name not in WITHOUT_STREAM:
            stem = name.removesuffix("_v2")
            queued = f"{stem}Async{name.removeprefix(stem) if kind == 'copy' else ''}"
            forms[f'"{queued}", {arguments}, stream'] = ("own", 1)
            forms[f'"{queued}_ptsz", {arguments}, 0'] = (PER_THREAD, 1)
        calls += [f"call({each})" for each in forms]
        to_device = name != "cuMemcpy" and "toH" not in name and "toA" not in name
        expected += [(kind, *place, *boxes, to_device) for place in forms.values()]
    for size in (4, 8):
        for form, stream, place in (("", "stream", "own"), ("_ptsz", 0, PER_THREAD)):
            calls.append(f'call("cuStreamWriteValue{8 * size}_v2{form}", {stream}, TO, 1, 0)')
            expected.append(("fill", place, 1, row(TO, size), NOTHING, True))
    fields = ("kind", "stream", "is_async", "to", "from", "to_device", "memory")
    code = REAL_MEMORY + "\n".join([*calls, 'call("cuMemFree_v2", TO)'])
    (*_, (real, _, _)), *found, _ = events(code, *fields)
    for box in (box for each in found for box in each[3:5] if box[0]):
        box[0] += TO - real
    assert found == expected


def test_a_batch_gives_an_event_for_each_copy(events):
    code = """
        batch = [(c_uint64 * 2)(*pair) for pair in ((100, 200), (300, 400), (5, 6))] + [2, 0, 0, 0]
        call("cuMemcpyBatchAsync", *batch, 0, stream)
        call("cuMemcpyBatchAsync_v2", *batch, stream)
        call("cuMemcpyBatchAsync_ptsz", *batch, given(0), 0)
        call("cuMemcpyBatchAsync_v2_ptsz", *batch, 0)
    """
    assert events(code, "stream", "to", "from") == [
        (stream, row(to, size), row(to + 200, size))
        for stream in ("own", "own", PER_THREAD, PER_THREAD)
        for to, size in ((100, 5), (200, 6))
    ]


@pytest.mark.parametrize(
    ("settings", "hooked"),
    [
        ({}, []),
        ({"CUTRACER_ANALYSIS": "flight_recorder"}, ["cuMemAllocPitch_v2", "cuMemMap"]),
        (
            {"CUTRACER_ANALYSIS": "deadlock_detection"},
            ["cuMemMap", "cuLaunchHostFunc", "cuMemsetD16_v2"],
        ),
        ({"CUTRACER_ANALYSIS": "deadlock_detection", "CUTRACER_CTAS": "0"}, []),
    ],
)
def test_calls_are_hooked_only_for_an_analysis_that_needs_them(traced, library, settings, hooked):
    code = """
        start()
        count = c_uint.in_dll(driver, "standin_callback_count")
        one, hooked = byref(c_uint64(1)), []
        for name in ("cuMemAllocPitch_v2", "cuMemMap", "cuLaunchHostFunc", "cuMemsetD16_v2"):
            count.value = 0
            call(name, *[0 if "Host" in name else one] * 5)
            hooked += [name] * (count.value > 0)
        open("hooked", "w").write(" ".join(hooked))
    """
    settings["LD_LIBRARY_PATH"] = f"{library.parent}:{traced.environment['LD_LIBRARY_PATH']}"
    traced.run_command(traced.command(code), 0, **settings)
    assert (traced.folder / "hooked").read_text().split() == hooked
