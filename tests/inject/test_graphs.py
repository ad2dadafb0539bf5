"""What the tracer does with graphs, on the stand-in driver."""

import json
import re

import pytest


def column(rows, key):
    return [row[key] for row in rows]


def firsts(runs):
    return [run["arguments"][0] for run in runs]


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


def test_replays_that_are_not_selected_run_the_original(traced):
    code = """
        executable = instantiate(new_graph(kernel_node(function(start()), grid=200))[0])
        for _ in range(4):
            call("cuGraphLaunch", executable, 0)
    """
    runs = traced.run(code, CUTRACER_ITERATIONS="2", CUTRACER_CHANNEL_RECORDS="1")
    assert column(runs, "twin") == [False, False, True, False]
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
            'call("cuGraphKernelNodeSetAttribute", node, 13, (c_uint64 * 8)(1))',
            "its graph can be changed from the device",
        ),
        ("add_fill(graph, factor)", "its graph writes the constants that it reads"),
        ("add_node(graph, WAIT_NODE)", "its graph waits for other work"),
        ("gpu.twins_start = OUT_OF_RESOURCES", "cuGraphExecKernelNodeSetParams"),
    ],
)
def test_graphs_that_twins_cannot_serve_keep_the_originals(traced, change, reason):
    code = f"""
        module, flags = start(), 0
        graph, [node] = new_graph(kernel_node(function(module)))
        factor = get("cuModuleGetGlobal_v2", 0, module, "factor")
        {change}
        call("cuGraphLaunch", instantiate(graph, flags), 0)
    """
    assert column(traced.run(code, warns=reason), "twin") == [False]
    assert reason in traced.manifest()[0]["declined"]


def test_a_destroyed_graph_lasts_as_long_as_its_executables(traced):
    code = """
        graph, _ = new_graph(kernel_node(function(start())))
        executables = instantiate(graph), instantiate(graph)
        call("cuGraphDestroy", graph)
        for executable in executables:
            call("cuGraphLaunch", executable, 0)
            call("cuGraphLaunch", executable, 0)
            call("cuGraphExecDestroy", executable)
        assert c_int32.in_dll(driver, "standin_graph_count").value == 0
    """
    assert column(traced.run(code, CUTRACER_LAUNCHES="1-2"), "twin") == [False, True, True, False]


@pytest.mark.parametrize(
    "destruction",
    [
        'executable = instantiate(child); replay(); call("cuGraphDestroyNode", inner)',
        'executable = instantiate(child_of(outer)); replay(); call("cuGraphDestroy", graph)',
    ],
)
def test_a_node_without_a_handle_goes_back_to_its_original(traced, destruction):
    code = f"""
        child, [inner] = new_graph(kernel_node(function(start())))
        graph, _ = new_graph()
        outer = get("cuGraphAddChildGraphNode", graph, 0, 0, child)
        replay = lambda: call("cuGraphLaunch", executable, 0)
        {destruction}
        replay()
    """
    assert column(traced.run(code, warns="destroyed the node"), "twin") == [True, False]


def test_an_update_pairs_nodes_by_their_edges(traced):
    runs = traced.run("""
        module = start()
        scale, add_up = function(module), function(module, ADD_UP)
        graph, [first, second] = new_graph(kernel_node(scale), kernel_node(add_up))
        add_edge(graph, first, second)
        late, early = kernel_node(add_up, (3, 0), grid=3), kernel_node(scale, (2, 0), grid=2)
        update, nodes = new_graph(late, early)
        add_edge(update, nodes[1], nodes[0])
        executable = instantiate(graph)
        call("cuGraphExecUpdate_v2", executable, update, 0)
        replacement = kernel_node(scale, (5, 0), grid=5)
        call("cuGraphExecKernelNodeSetParams_v2", executable, first, byref(replacement))
        call("cuGraphLaunch", executable, 0)
    """)
    assert firsts(runs) == [5, 3]
    traced.assert_all_whole(5, 3)


@pytest.mark.parametrize("seed", range(3))
def test_random_updates_run_what_they_run_untraced(traced, seed):
    code = f"""
        import random
        chance = random.Random({seed})
        kernel = function(start())
        def build(order, edges, base):
            graph, made = new_graph(*(kernel_node(kernel, (base + n, 0)) for n in order))
            nodes = dict(zip(order, made))
            for early, late in edges:
                add_edge(graph, nodes[early], nodes[late])
            return graph
        for _ in range(10):
            edges = [(a, b) for b in range(6) for a in range(b) if chance.random() < 0.3]
            chance.shuffle(edges)
            sinks = [n for n in range(6) if all(n != early for early, _ in edges)]
            order = chance.sample(range(6), 6)
            places = [place for place in range(6) if order[place] in sinks]
            for place, sink in zip(places, sinks):
                order[place] = sink
            executable = instantiate(build(range(6), edges, 0))
            call("cuGraphExecUpdate_v2", executable, build(order, edges, 10), 0)
            call("cuGraphLaunch", executable, 0)
    """
    runs = traced.run(code)
    assert all(column(runs, "twin"))
    assert firsts(runs) == list(range(10, 16)) * 10


def test_sinks_whose_order_is_in_doubt_are_left_to_the_driver(traced):
    code = """
        kernel = function(start())
        executable = instantiate(new_graph(kernel_node(kernel), kernel_node(kernel))[0])
        update, nodes = new_graph(kernel_node(kernel, (3, 0)), kernel_node(kernel, (4, 0)))
        add_edge(update, *nodes)
        add_edge(update, *nodes, by="cuGraphRemoveDependencies_v2")
        call("cuGraphExecUpdate_v2", executable, update, 0)
        call("cuGraphLaunch", executable, 0)
    """
    runs = traced.run(code, warns="which node took which kernel is not certain")
    assert (firsts(runs), column(runs, "twin")) == ([4, 3], [False, False])


@pytest.mark.parametrize(
    "change",
    [
        'call("cuGraphExecChildGraphNodeSetParams", executable, outer, update)',
        'call("cuGraphExecNodeSetParams", executable, outer, node_parameters(GRAPH_NODE, update))',
    ],
)
def test_a_child_graph_is_replaced(traced, change):
    runs = traced.run(f"""
        kernel = function(start())
        graph, _ = new_graph(kernel_node(kernel, (1, 0)))
        child, _ = new_graph(kernel_node(kernel, (2, 0), grid=2))
        update, _ = new_graph(kernel_node(kernel, (3, 0), grid=3))
        outer = get("cuGraphAddChildGraphNode", graph, 0, 0, child)
        executable = instantiate(graph)
        call("cuGraphLaunch", executable, 0)
        {change}
        call("cuGraphLaunch", executable, 0)
    """)
    assert firsts(runs) == [1, 2, 1, 3]
    traced.assert_all_whole(1, 2, 1, 3)


def test_a_fill_that_is_pointed_at_the_constants_later_is_seen(traced):
    code = """
        module = start()
        graph, _ = new_graph()
        fill = add_fill(graph, get("cuMemAlloc_v2", 8))
        get("cuGraphAddKernelNode_v2", graph, 0, 0, byref(kernel_node(function(module))))
        executable = instantiate(graph)
        call("cuGraphLaunch", executable, 0)
        factor = get("cuModuleGetGlobal_v2", 0, module, "factor")
        call("cuGraphExecMemsetNodeSetParams", executable, fill, fill_of(factor), 0)
        call("cuGraphLaunch", executable, 0)
    """
    runs = traced.run(code, warns="its graph writes the constants")
    assert [(run["twin"], run["factor"]) for run in runs] == [(True, 0), (False, 7)]


def test_a_kernel_that_is_given_the_constants_may_write_them(traced):
    code = """
        module = start()
        writer = kernel_node(
            function(module, ADD_UP), (get("cuModuleGetGlobal_v2", 0, module, "factor"), 0)
        )
        call("cuGraphLaunch", instantiate(new_graph(writer, kernel_node(function(module)))[0]), 0)
    """
    runs = traced.run(code, warns="is given the address of the constants")
    assert column(runs, "twin") == [True, False]


@pytest.mark.parametrize("has_address", [False, True])
def test_an_earlier_kernel_may_write_constants_whose_address_is_known(traced, has_address):
    code = f"""
        module = start()
        if {has_address}:
            get("cuModuleGetGlobal_v2", 0, module, "factor")
        writer, reader = kernel_node(function(module, ADD_UP)), kernel_node(function(module))
        graph, nodes = new_graph(writer, reader)
        add_edge(graph, *nodes)
        call("cuGraphLaunch", instantiate(graph), 0)
    """
    runs = traced.run(code, warns="an earlier kernel of its graph" if has_address else None)
    assert column(runs, "twin") == [True, not has_address]


def test_an_update_keeps_twins_out_of_a_graph_for_the_device(traced):
    code = """
        graph, _ = new_graph(kernel_node(function(start())))
        executable = instantiate(graph, 4)
        call("cuGraphExecUpdate_v2", executable, graph, 0)
        call("cuGraphLaunch", executable, 0)
    """
    assert column(traced.run(code, warns="launched from the device"), "twin") == [False]


def test_a_profile_counts_only_the_replays_that_are_selected(traced):
    code = """
        executable = instantiate(new_graph(kernel_node(function(start())))[0])
        for _ in range(4):
            call("cuGraphLaunch", executable, 0)
    """
    settings = {"CUTRACER_INSTRUMENT": "", "CUTRACER_ANALYSIS": "instr_profile"}
    done = traced.run_command(traced.command(code), 0, CUTRACER_ITERATIONS="1-2", **settings)
    assert [json.loads(line)["twin"] for line in done.stdout.splitlines()] == [0, 1, 1, 0]
    (report,) = traced.folder.glob("*profile.json")
    assert json.loads(report.read_text())["launches"] == 2


@pytest.mark.parametrize("count", [0, 3])
@pytest.mark.threads
def test_each_run_of_a_conditional_body_is_a_launch(traced, count):
    runs = traced.run(f"""
        node = kernel_node(function(start()), grid=2)
        launch(node.function, grid=2)
        graph, _ = new_graph()
        get("cuGraphAddKernelNode_v2", add_conditional(graph), 0, 0, byref(node))
        executable = instantiate(graph)
        c_uint32.in_dll(driver, "standin_body_runs").value = {count}
        call("cuGraphLaunch", executable, 0)
        call("cuGraphLaunch", executable, 0)
        call("cuGraphExecDestroy", executable)
        wait()
    """)
    assert column(runs, "twin") == [True] * (1 + 2 * count)
    traced.assert_all_whole(2, *[2] * 2 * count)


@pytest.mark.parametrize("has_edge", [False, True])
def test_a_kernel_that_races_its_conditional_node_is_not_slowed(traced, has_edge):
    code = f"""
        graph, [setter] = new_graph(kernel_node(function(start()), (1, CONDITION)))
        add_conditional(graph, after=[setter] * {has_edge})
        call("cuGraphLaunch", instantiate(graph), 0)
    """
    runs = traced.run(code, warns=None if has_edge else "does not depend on it")
    assert column(runs, "twin") == [has_edge]
