"""What the tracer does with modules, launches and graphs, on the stand-in driver."""

import re
import subprocess

import pytest


def column(rows, key):
    return [row[key] for row in rows]


def test_the_library_shows_only_its_entry_points_and_needs_only_libc(library, sanitized):
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", "-j", library], text=True)
    assert symbols.split() == [
        "InitializeInjection",
        "cutracer_flush",
        "cutracer_region_begin",
        "cutracer_region_end",
        "cutracer_regions_expect",
    ]
    dynamic = subprocess.check_output(["readelf", "-d", library], text=True)
    needed = set(re.findall(r"Shared library: \[([a-z]+)", dynamic))
    assert needed - {"ld", "libm"} == {"libc"} | ({"libasan", "libubsan"} if sanitized else set())
    assert "NODELETE" in dynamic


def test_a_traced_launch(traced, cli, standin_cubins):
    [run] = traced.run("launch(function(start(), ADD_UP), (7, 9), grid=3, block=40, shared=16)")
    assert (run["twin"], run["arguments"], run["shares_total"]) == (True, [7, 9], True)
    [entry] = traced.manifest()
    metadata = traced.assert_whole(entry, range(6))
    assert (metadata["grid"], metadata["block"]) == ([3, 1, 1], [40, 1, 1])
    assert metadata["unmangled_name"] == "add_up(long const*, long)"

    stem = f"kernel_{entry['kernel_checksum']}_"
    assert entry["file"] == f"{stem}iter0__Z6add_upPKll.ndjson"
    dumped = traced.folder / f"{stem}_Z6add_upPKll.cubin"
    assert dumped.read_bytes() == (standin_cubins / "plain").read_bytes()
    [line] = [line for line in traced.log() if " - LAUNCH - " in line]
    assert "launch id 0 - grid size 3,1,1 - block size 40,1,1" in line
    cli("validate", entry["file"])


THREE_ROUNDS = """
    module = start()
    for _ in range(3):
        launch(function(module))
        launch(function(module, ADD_UP))
"""


@pytest.mark.parametrize(
    ("settings", "selected"),
    [
        ({"KERNEL_FILTERS": "nothing,add_up(long"}, [1, 3, 5]),
        ({"CUTRACER_LAUNCHES": "2-3"}, [2, 3]),
        ({"CUTRACER_ITERATIONS": "1-", "KERNEL_FILTERS": "scale"}, [2, 4]),
        ({"KERNEL_FILTERS": "nothing"}, []),
        ({"CUTRACER_INSTRUMENT": ""}, []),
    ],
)
def test_only_selected_launches_run_twins_and_all_are_logged(traced, settings, selected):
    is_unmatched = "nothing" in settings.get("KERNEL_FILTERS", "")
    runs = traced.run(THREE_ROUNDS, warns=is_unmatched and "matched no kernel", **settings)
    assert column(runs, "twin") == [launch in selected for launch in range(6)]
    assert sum(" - LAUNCH - " in line for line in traced.log()) == 6
    assert len(list(traced.folder.glob("kernel_*.ndjson"))) == len(selected)


@pytest.mark.parametrize(
    ("ctas", "warps", "expected"),
    [("1-2", "0-", range(3, 9)), ("3-", "1-9", [10, 11]), ("4", "0", [])],
)
def test_blocks_and_warps_are_selected(traced, ctas, warps, expected):
    code = "launch(function(start()), grid=4, block=96)"
    traced.run(
        code, warns=not expected and "chose no warp", CUTRACER_CTAS=ctas, CUTRACER_WARPS=warps
    )
    traced.assert_whole(traced.manifest()[0], expected)


# Which cubin a kernel came from


def assert_told_apart(traced, runs, order):
    """`order` has a letter for each launch, naming its cubin."""
    assert all(column(runs, "twin"))
    sizes = column(runs, "instructions")
    assert [size == sizes[0] for size in sizes] == [letter == order[0] for letter in order]
    tables = column(traced.assert_all_whole(*[1] * len(order)), "instructions")
    assert [len(table) for table in tables] == sizes


def test_modules_with_the_same_kernel_names(traced):
    runs = traced.run("""
        first, second = start(), load_module("variant")
        for module in (first, second, first):
            launch(function(module))
    """)
    assert_told_apart(traced, runs, "aba")


TWO_LIBRARIES = """
    call("cuInit", 0)
    libraries = [load_library("plain"), load_library("variant")]
    kernels = [get("cuLibraryGetKernel", library, "scale") for library in libraries]
    new_context()
    for library, kernel in zip(libraries, kernels):
        {first_use}
    for kernel in (*kernels, kernels[0]):
        launch(kernel)
"""


@pytest.mark.parametrize(
    "first_use",
    [
        "pass",
        'get("cuKernelGetFunction", kernel)',
        'get("cuLibraryGetGlobal", 0, library, "total")',
        'call("cuKernelSetAttribute", 8, 1000, kernel, 0)',
    ],
)
def test_lazy_libraries_with_the_same_kernel_names(traced, first_use):
    assert_told_apart(traced, traced.run(TWO_LIBRARIES.format(first_use=first_use)), "aba")


def test_eager_libraries_with_the_same_kernel_names_are_never_guessed_at(traced):
    code = TWO_LIBRARIES.format(first_use="pass")
    runs = traced.run(code, warns="LAZY tells them apart", CUDA_MODULE_LOADING="EAGER")
    assert column(runs, "twin") == [False] * 3


def test_eager_copies_of_one_library_are_traced(traced):
    code = TWO_LIBRARIES.format(first_use="pass").replace("variant", "plain")
    assert_told_apart(traced, traced.run(code, CUDA_MODULE_LOADING="EAGER"), "aaa")


def test_handles_are_reused_after_an_unload(traced):
    runs = traced.run("""
        module = first = start()
        for image in ["variant", "plain"] * 40:
            launch(function(module))
            wait()
            call("cuModuleUnload", module)
            module = load_module(image)
            assert module == first
    """)
    assert_told_apart(traced, runs, "ab" * 40)


def test_handles_are_reused_after_a_context_ends(traced):
    runs = traced.run("""
        call("cuInit", 0)
        for image in ("plain", "variant", "plain"):
            context = new_context()
            launch(function(load_module(image)))
            call("cuCtxDestroy_v2", context)
    """)
    assert_told_apart(traced, runs, "aba")


# What a twin is given


def test_constants_and_attributes_follow_the_original(traced):
    runs = traced.run("""
        module = start()
        for value in (60_000, 90_000):
            set_factor(module, value)
            call("cuFuncSetAttribute", function(module), 8, value)
            launch(function(module), shared=value)
    """)
    assert [(run["twin"], run["factor"]) for run in runs] == [(True, 60_000), (True, 90_000)]


def test_a_lowered_limit_refuses_the_twin_too(traced):
    runs = traced.run("""
        kernel = function(start())
        call("cuFuncSetAttribute", kernel, 8, 90_000)
        launch(kernel, shared=90_000)
        call("cuFuncSetAttribute", kernel, 8, 60_000)
        launch(kernel, shared=90_000, expect=INVALID_VALUE)
    """)
    assert column(runs, "twin") == [True]


def test_kernels_cut_out_of_a_large_module_are_traced(traced):
    runs = traced.run("""
        module = start("large")
        set_factor(module, 7)
        launch(function(module))
        launch(function(module, ADD_UP))
    """)
    assert (runs[0]["factor"], runs[1]["shares_total"]) == (7, True)
    traced.assert_all_whole(1, 1)


def test_a_histogram_without_a_trace_needs_only_kernels_that_read_the_clock(traced, cli):
    code = """
        module = start("clocked")
        gpu.passes = 5
        launch(function(module), block=64)
        launch(function(module, ADD_UP))
    """
    histogram = {"CUTRACER_ANALYSIS": "proton_instr_histogram"}
    runs = traced.run(code, CUTRACER_TRACE_FORMAT="none", **histogram)
    assert column(runs, "twin") == [True, False]
    assert sum("add_up(long const*, long) reads no clock" in line for line in traced.log()) == 1
    [live] = [path.read_text() for path in traced.folder.glob("*_hist.csv")]

    assert column(traced.run(code), "twin") == [True, True]
    [trace] = traced.folder.glob("*_scale.ndjson")
    cli.run("analyze", "proton-instr-histogram", trace, "-o", traced.folder / "replayed.csv")
    assert live == (traced.folder / "replayed.csv").read_text()


WAYS_TO_LAUNCH = {
    "plain": "launch(kernel, (5, 6), grid=2, block=64)",
    "per thread": 'launch(kernel, (5, 6), grid=2, block=64, by="cuLaunchKernel_ptsz")',
    "cooperative": 'launch(kernel, (5, 6), grid=2, block=64, by="cuLaunchCooperativeKernel")',
    "extra": """
        values, size = (c_uint64 * 2)(5, 6), c_uint64(16)
        extra = (c_void_p * 5)(1, ctypes.addressof(values), 2, ctypes.addressof(size), 0)
        call("cuLaunchKernel", kernel, *shape(2, 64), 0, 0, extra)
    """,
    "extended": """
        cluster = (c_uint * 18)(4, 0, 2, 1, 1)
        config = LaunchConfig(shape(2, 64), None, cluster, 1)
        call("cuLaunchKernelEx", byref(config), kernel, pointers_to((5, 6)), 0)
    """,
    "old": """
        call("cuFuncSetBlockShape", kernel, 64, 1, 1)
        call("cuParamSetv", kernel, 8, byref(c_uint64(6)), 8)
        call("cuParamSeti", kernel, 0, 5)
        call("cuLaunchGrid", kernel, 2, 1)
    """,
}


@pytest.mark.parametrize("twin_fails", [False, True])
@pytest.mark.parametrize("way", WAYS_TO_LAUNCH)
def test_every_way_to_launch_runs_the_twin_or_else_the_original(traced, way, twin_fails):
    opening = f"kernel = function(start()); gpu.twins_start = OUT_OF_MEMORY * {twin_fails}"
    reason = "the launch of its twin failed with CUDA_ERROR_OUT_OF_MEMORY (2)"
    [run] = traced.run(
        f"{opening}\nif True:\n        {WAYS_TO_LAUNCH[way]}",
        warns=f"scale runs untraced: {reason}" if twin_fails else None,
    )
    assert (run["arguments"], run["grid"], run["block"]) == ([5, 6], [2, 1, 1], [64, 1, 1])
    assert (run["twin"], run["per_thread_stream"]) == (not twin_fails, way == "per thread")
    if twin_fails:
        assert [(each["declined"], each["file"]) for each in traced.manifest()] == [(reason, None)]
    else:
        [metadata] = traced.assert_all_whole(4)
        assert metadata["cluster_dim"] == [2 if way == "extended" else 1, 1, 1]


@pytest.mark.parametrize("mistake", ["block=2048", "grid=0"])
def test_a_launch_that_the_driver_refuses_leaves_no_trace(traced, mistake):
    traced.run(f"""
        kernel = function(start())
        launch(kernel, {mistake}, expect=INVALID_VALUE)
        launch(kernel)
    """)
    traced.assert_all_whole(1)


@pytest.mark.parametrize(
    ("fault", "settings", "reason"),
    [
        ("gpu.twins_load = OUT_OF_MEMORY", {}, "cuModuleLoadData failed with CUDA_ERROR_OUT_OF"),
        ("", {"STANDIN_MAJOR": "13"}, "this GPU is sm_130, which the tracer has no probes"),
    ],
)
def test_a_kernel_without_a_twin_runs_and_is_reported_once(traced, fault, settings, reason):
    code = f"{fault}\nkernel = function(start()); launch(kernel); launch(kernel)"
    runs = traced.run(code, warns=reason, **settings)
    assert column(runs, "twin") == [False, False]
    assert traced.stderr.count("runs untraced") == 1
    assert [reason in each["declined"] for each in traced.manifest()] == [True, True]


# Start-up


@pytest.mark.parametrize("trouble", ["old driver", "no CUPTI", "another tool"])
def test_the_program_runs_when_nothing_can_be_traced(traced, trouble):
    preloaded = traced.environment.get("LD_PRELOAD", "")
    opening, settings, reason = {
        "old driver": (
            "",
            {"LD_LIBRARY_PATH": f"{traced.build}/old_driver:{traced.build}/cupti"},
            "the driver has no cuFuncGetParamInfo",
        ),
        "no CUPTI": (
            "",
            {"LD_PRELOAD": f"{preloaded} {traced.build}/libno_cupti.so"},
            "found no usable CUPTI library",
        ),
        "another tool": (
            'ctypes.CDLL("libcupti.so.13").cuptiSubscribe(byref(c_void_p()), driver.cuInit, None)',
            {},
            "CUPTI takes one subscriber",
        ),
    }[trouble]
    code = f"{opening}\nlaunch(function(start()))"
    runs = traced.run(code, warns=f"nothing is traced: {reason}", **settings)
    assert column(runs, "twin") == [False]


def test_a_bad_setting_is_fatal(traced):
    code = "launch(function(start()))"
    assert traced.run(code, status=1, warns="FATAL: ", CUTRACER_TRACE_FORMAT="xml") == []


# Graphs


def test_a_captured_graph_is_traced_at_each_replay(traced):
    runs = traced.run("""
        module, stream = start(), get("cuStreamCreate", 0)
        call("cuStreamBeginCapture_v2", stream, 0)
        launch(function(module), (3, 4), stream, grid=2)
        launch(function(module, ADD_UP), (5, 6), stream, grid=3)
        graph = c_void_p()
        call("cuStreamEndCapture", stream, byref(graph))
        executable = instantiate(graph)
        for factor in range(3):
            set_factor(module, factor)
            call("cuGraphLaunch", executable, stream)
        call("cuGraphExecDestroy", executable)
    """)
    assert all(column(runs, "twin"))
    assert column(runs, "arguments") == [[3, 4], [5, 6]] * 3
    assert column(runs[::2], "factor") == [0, 1, 2]
    traced.assert_all_whole(*[2, 3] * 3)
    assert re.findall(r"iter(\d)_scale", str(traced.manifest())) == ["0", "1", "2"]


def test_the_programs_own_graph_keeps_its_originals(traced):
    traced.run("""
        kernel = function(start())
        graph, [node] = new_graph(kernel_node(kernel, (3, 4)))
        instantiate(graph)
        found = KernelNode()
        call("cuGraphKernelNodeGetParams_v2", node, byref(found))
        assert (found.function, found.pointers[0][0], found.pointers[1][0]) == (kernel, 3, 4)
    """)


def test_nodes_are_set_updated_and_disabled(traced):
    runs = traced.run("""
        module = start()
        scale, add_up = function(module), function(module, ADD_UP)
        graph, nodes = new_graph(kernel_node(scale, (1, 0)), kernel_node(scale, (2, 0), grid=2))
        executable = instantiate(graph)
        def after(name, *arguments, **options):
            call(name, executable, *arguments, **options)
            call("cuGraphLaunch", executable, 0)

        replacement = kernel_node(add_up, (3, 0), grid=3)
        after("cuGraphExecKernelNodeSetParams_v2", nodes[0], byref(replacement))
        assert replacement.function == add_up
        after("cuGraphExecUpdate_v2", new_graph(kernel_node(scale, grid=9))[0], 0, expect=910)
        update = kernel_node(scale, (4, 0), grid=4), kernel_node(add_up, (5, 0), grid=5)
        after("cuGraphExecUpdate_v2", new_graph(*update)[0], 0)
        after("cuGraphNodeSetEnabled", nodes[0], 0)
        after("cuGraphNodeSetEnabled", nodes[0], 1)
    """)
    expected = [3, 2, 3, 2, 4, 5, 5, 4, 5]
    assert [run["arguments"][0] for run in runs] == expected
    assert column(traced.assert_all_whole(*expected), "mangled_name") == column(runs, "name")


def test_replays_that_are_not_selected_are_dropped(traced):
    code = """
        executable = instantiate(new_graph(kernel_node(function(start()), grid=200))[0])
        for _ in range(4):
            call("cuGraphLaunch", executable, 0)
    """
    traced.run(code, CUTRACER_ITERATIONS="2", CUTRACER_CHANNEL_RECORDS="1")
    traced.assert_all_whole(200)
    assert column(traced.manifest(), "launch_id") == [2]


def test_a_graph_that_outlives_its_context_gets_the_drivers_error(traced):
    code = """
        call("cuInit", 0)
        context = new_context()
        executable = instantiate(new_graph(kernel_node(function(load_module())))[0])
        call("cuCtxDestroy_v2", context)
        call("cuGraphLaunch", executable, 0, expect=INVALID_CONTEXT)
    """
    assert traced.run(code) == []


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("flags = 4", "its graph can be launched from the device"),
        (
            'fill = (c_uint64 * 5)(get("cuModuleGetGlobal_v2", 0, module, "factor"), 0, 7);'
            'get("cuGraphAddMemsetNode", graph, 0, 0, fill, 0)',
            "its graph writes the constants that it reads",
        ),
    ],
)
def test_graphs_that_twins_cannot_serve_keep_the_originals(traced, change, reason):
    code = f"""
        module, flags = start(), 0
        graph, _ = new_graph(kernel_node(function(module)))
        {change}
        call("cuGraphLaunch", instantiate(graph, flags), 0)
    """
    assert column(traced.run(code, warns=reason), "twin") == [False]
