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
        "cutracer_allocated",
        "cutracer_flush",
        "cutracer_freed",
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


# Loading, and what a twin inherits


@pytest.mark.parametrize("setting", ["CUTRACER_LAUNCHES", "CUTRACER_ITERATIONS"])
def test_a_kernel_that_has_run_needs_no_load_later(traced, setting):
    code = """
        kernel = function(start("many"), "filler_99")
        launch(kernel)
        gpu.twins_load = OUT_OF_MEMORY
        launch(kernel)
    """
    assert column(traced.run(code, **{setting: "1-"}), "twin") == [False, True]


@pytest.mark.parametrize(
    "lookup",
    [
        'function(load_module("many"))',
        'get("cuKernelGetFunction", get("cuLibraryGetKernel", load_library("many"), "scale"))',
    ],
)
def test_a_kernel_that_has_been_looked_up_needs_no_load_later(traced, lookup):
    runs = traced.run(f"""
        start()
        kernel = {lookup}
        gpu.twins_load = OUT_OF_MEMORY
        launch(kernel)
    """)
    assert column(runs, "twin") == [True]


def test_a_preloaded_kernel_is_declined_rather_than_kept_waiting(traced):
    code = """
        start()
        library = load_library("many")
        for _ in range(30):
            load_module("many")
        kernel = get("cuLibraryGetKernel", library, "filler_99")
        busy = c_void_p.in_dll(driver, "standin_busy_stream")
        busy.value = get("cuStreamCreate", 0)
        launch(kernel)
        busy.value = None
        launch(kernel)
    """
    runs = traced.run(code, warns="they may be waiting for it", CUDA_MODULE_LOADING="EAGER")
    assert column(runs, "twin") == [False, True]


def test_eager_loading_brings_all_twins_together(traced):
    code = """
        call("cuInit", 0)
        other, library = load_library(), load_library("many")
        new_context()
        launch(get("cuLibraryGetKernel", other, "scale"))
        gpu.twins_load = OUT_OF_MEMORY
        launch(get("cuLibraryGetKernel", library, "filler_99"))
    """
    assert column(traced.run(code, CUDA_MODULE_LOADING="EAGER"), "twin") == [True, True]


def test_a_twin_has_the_cache_configuration(traced):
    runs = traced.run("""
        start()
        kernel = get("cuLibraryGetKernel", load_library(), "scale")
        launch(kernel)
        call("cuKernelSetCacheConfig", kernel, 2, 0)
        launch(kernel)
        call("cuFuncSetCacheConfig", get("cuKernelGetFunction", kernel), 1)
        launch(kernel)
    """)
    assert [(run["twin"], run["cache"]) for run in runs] == [(1, 0), (1, 2), (1, 1)]


@pytest.mark.parametrize("block", [1, 64])
def test_the_grid_of_a_kernel_with_a_fixed_block_counts_clusters(traced, block):
    runs = traced.run(f'launch(function(start("sized")), grid=3, block={block})')
    assert column(runs, "twin") == [True]
    (metadata,) = traced.assert_all_whole(3 * 2 * 2)
    assert (metadata["grid"], metadata["block"]) == ([6, 1, 1], [64, 1, 1])


def test_a_launch_on_several_devices_is_declined(traced):
    code = """
        node = kernel_node(function(start()))
        entry = DeviceLaunch(node.function, node.shape, 0, node.pointers)
        call("cuLaunchCooperativeKernelMultiDevice", byref(entry), 1, 0)
    """
    assert column(traced.run(code, warns="scale runs untraced"), "twin") == [False]
    assert "cuLaunchCooperativeKernelMultiDevice" in traced.manifest()[0]["declined"]


# Footprint


def test_the_kernels_of_a_module_share_one_dump(traced, standin_cubins):
    traced.run("""
        module = start("many")
        for name in "scale", "filler_10", "filler_11":
            launch(function(module, name))
    """)
    dumps = list(traced.folder.glob("*.cubin"))
    assert len(dumps) == 3
    assert len({path.stat().st_ino for path in dumps}) == 1
    assert dumps[0].read_bytes() == (standin_cubins / "many").read_bytes()


@pytest.mark.threads
def test_a_module_that_has_been_idle_is_traced_from_its_compressed_copy(traced, standin_cubins):
    runs = traced.run("""
        import time
        first = start("many")
        for _ in range(50):
            load_module("many")
        set_factor(first, 7)
        time.sleep(0.5)  # the compression is on other threads
        launch(function(first))
    """)
    assert (runs[0]["twin"], runs[0]["factor"]) == (True, 7)
    traced.assert_all_whole(1)
    assert 50 * (standin_cubins / "many").stat().st_size > 16 << 20
    (dump,) = traced.folder.glob("*.cubin")
    assert dump.read_bytes() == (standin_cubins / "many").read_bytes()
