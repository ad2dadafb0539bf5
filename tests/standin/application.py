"""What a test's program imports to play a CUDA application on the stand-in driver."""

import ctypes
import os
from ctypes import POINTER, Structure, byref, c_int32, c_uint, c_uint32, c_uint64, c_void_p

driver = ctypes.CDLL("libcuda.so.1")
INVALID_VALUE, OUT_OF_MEMORY, INVALID_CONTEXT, OUT_OF_RESOURCES = 1, 2, 201, 701
GRAPH_NODE, WAIT_NODE, CONDITIONAL_NODE = 4, 6, 13
CONDITION = 0xC0DE0000
ADD_UP = "_Z6add_upPKll"


class Behaviour(Structure):
    _fields_ = (
        ("passes", c_uint32),
        ("parked_warp", c_int32),
        ("stuck_warp", c_int32),
        ("is_silent", c_uint32),
        ("twins_load", c_uint32),
        ("twins_start", c_uint32),
        ("still_passes", c_uint32),
        ("wait_result", c_uint32),
        ("first_value", c_uint32),
        ("stray_offset", c_uint32),
        ("marked_wait", c_uint32),
    )


class KernelNode(Structure):
    _fields_ = (
        ("function", c_void_p),
        ("shape", c_uint * 7),
        ("pointers", POINTER(POINTER(c_uint64))),
        ("rest", c_void_p * 3),
    )


class DeviceLaunch(Structure):
    _fields_ = (
        ("function", c_void_p),
        ("shape", c_uint * 7),
        ("stream", c_void_p),
        ("pointers", POINTER(POINTER(c_uint64))),
    )


class LaunchConfig(Structure):
    _fields_ = (
        ("shape", c_uint * 7),
        ("stream", c_void_p),
        ("attributes", POINTER(c_uint)),
        ("attribute_count", c_uint),
    )


gpu = Behaviour.in_dll(driver, "standin_behaviour")


def call(name, *arguments, expect=0):
    def convert(argument):
        if isinstance(argument, int):
            return c_void_p(argument)
        return argument.encode() if isinstance(argument, str) else argument

    result = getattr(driver, name)(*map(convert, arguments))
    assert result == expect, f"{name} returned {result}"


def get(name, *arguments):
    """For the calls that return a handle through their first argument."""
    handle = c_void_p()
    call(name, byref(handle), *arguments)
    return handle.value


images = {
    name: ctypes.create_string_buffer(open(f"{os.environ['CUBINS']}/{name}", "rb").read())  # noqa: SIM115
    for name in os.listdir(os.environ["CUBINS"])
}


def new_context():
    return get("cuCtxCreate_v4", 0, 0, 0)


def load_module(image="plain"):
    return get("cuModuleLoadData", images[image])


def load_library(image="plain"):
    return get("cuLibraryLoadData", images[image], 0, 0, 0, 0, 0, 0)


def function(module, name="scale"):
    return get("cuModuleGetFunction", module, name)


def start(image="plain"):
    """The usual opening. Returns a module."""
    call("cuInit", 0)
    new_context()
    return load_module(image)


def pointers_to(values):
    return (POINTER(c_uint64) * len(values))(*(ctypes.pointer(c_uint64(v)) for v in values))


def shape(grid=1, block=32, shared=0):
    return (grid, 1, 1, block, 1, 1, shared)


def launch(handle, arguments=(1, 2), stream=0, expect=0, by="cuLaunchKernel", **sizes):
    call(by, handle, *shape(**sizes), stream, pointers_to(arguments), 0, expect=expect)


def wait(stream=0):
    call("cuStreamSynchronize", stream)


def kernel_node(handle, arguments=(1, 2), **sizes):
    return KernelNode(handle, shape(**sizes), pointers_to(arguments))


def new_graph(*nodes):
    """Returns the graph and the handles of its nodes."""
    graph = get("cuGraphCreate", 0)
    return graph, [get("cuGraphAddKernelNode_v2", graph, 0, 0, byref(node)) for node in nodes]


def add_edge(graph, early, late, by="cuGraphAddDependencies_v2"):
    call(by, graph, byref(c_void_p(early)), byref(c_void_p(late)), 0, 1)


def fill_of(address):
    return (c_uint64 * 5)(address, 0, 7)


def add_fill(graph, address):
    return get("cuGraphAddMemsetNode", graph, 0, 0, fill_of(address), 0)


def node_parameters(kind, *words):
    return (c_uint64 * 32)(kind, 0, *words)


def add_node(graph, kind, *words, after=()):
    """Returns the node's parameters, as the driver has left them."""
    parameters = node_parameters(kind, *words)
    get("cuGraphAddNode_v2", graph, (c_void_p * len(after))(*after), 0, len(after), parameters)
    return parameters


def add_conditional(graph, after=()):
    """Returns its body."""
    parameters = add_node(graph, CONDITIONAL_NODE, CONDITION, 1 << 32, after=after)
    return c_void_p.from_address(parameters[4]).value


def child_of(node):
    child = c_void_p()
    call("cuGraphChildGraphNodeGetGraph", node, byref(child))
    return child.value


def instantiate(graph, flags=0):
    return get("cuGraphInstantiateWithFlags", graph, flags)


def set_factor(module, value):
    c_int32.from_address(get("cuModuleGetGlobal_v2", 0, module, "factor")).value = value
