"""Origins in real PyTorch, on the CPU. TORCH_PYTHON names an interpreter that has it."""

import importlib.util
import json
import os
import sys

import pytest

from session_host import Host

PYTHON = os.environ.get("TORCH_PYTHON") or (importlib.util.find_spec("torch") and sys.executable)
pytestmark = pytest.mark.skipif(not PYTHON, reason="PyTorch is not installed")

PROGRAM = """\
import contextlib, ctypes, json, sys, threading
import torch

driver, allocator = map(ctypes.CDLL, sys.argv[1:])
driver.driver_start()
count = ctypes.c_uint32.in_dll(allocator, "allocator_launches")
origins = (ctypes.c_uint32 * 2**16).in_dll(allocator, "allocator_origins")
hook = ctypes.c_void_p.in_dll(allocator, "allocator_launch")
launched = {}

@contextlib.contextmanager
def part(name):
    count.value, hook.value = 0, ctypes.cast(driver.driver_launch_selected, ctypes.c_void_p).value
    yield
    launched[name], hook.value = origins[: count.value], None

class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(4, 4)
    def forward(self, x):
        x = self.linear(x)  # linear
        return x.log()  # log

class Twice(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x + x  # twice
    @staticmethod
    def backward(context, gradient):
        return gradient + gradient  # own backward

def formula(x):
    y = x @ x  # compiled
    return y.log()

net, x = torch.nn.Sequential(Block()), torch.ones(4, 4, requires_grad=True)
for _ in range(2):
    with part("forward"):
        y = Twice.apply(net(x))
        y = y[1:]
        torch.zeros(3).cos()
        y = torch.nn.functional.layer_norm(y, [4])  # norm
        loss = y.sum(0).sum()
    with part("backward"):
        thread = threading.Thread(target=loss.backward)
        thread.start()
        thread.join()

compiled = torch.compile(formula)
compiled(x).sum().backward()
with part("compiled"):
    y = compiled(x)
y = y.sum()
with part("its backward"):
    y.backward()
driver.driver_describe.restype = ctypes.c_char_p
said = {id: driver.driver_describe(id).decode() for ids in launched.values() for id in ids}
print(json.dumps({name: [(id, said[id]) for id in ids] for name, ids in launched.items()}))
"""


def line_of(mark):
    [line] = (n for n, text in enumerate(PROGRAM.splitlines(), 1) if text.endswith(f"# {mark}"))
    return line


@pytest.fixture(scope="module")
def parts(tools, sanitized, tmp_path_factory):
    """The origins of each part's launches."""
    if sanitized:
        pytest.skip("the sanitizer has an allocator of its own")
    host = Host(tools / "session", tmp_path_factory.mktemp("pytorch"), sanitized)
    (host.folder / "train.py").write_text(PROGRAM)
    allocator = str(host.build / "liblaunching_allocator.so")
    command = [PYTHON, "train.py", host.build / "libsession_driver.so", allocator]
    cache = os.environ.get("TORCHINDUCTOR_CACHE_DIR", str(host.folder / "cache"))
    variables = os.environ | {"LD_PRELOAD": allocator, "TORCHINDUCTOR_CACHE_DIR": cache}
    done = host.run_command(command, timeout=600, **variables)
    origins = host.origins()
    return {
        name: [origins[id] | {"said": said} for id, said in launches]
        for name, launches in json.loads(done.stdout).items()
    }


def summary(site):
    assert site["file"].endswith("train.py")
    return site["line"], site.get("operator"), site.get("module")


def test_an_operator_has_its_line_and_module(parts):
    found = set(map(summary, parts["forward"]))
    assert (line_of("linear"), "aten::linear", "Sequential > Block > Linear") in found
    assert (line_of("log"), "aten::log", "Sequential > Block") in found
    assert (line_of("norm"), "aten::layer_norm", None) in found
    assert {operator for line, operator, _ in found if line > line_of("norm")} == {"aten::sum"}


def test_a_backward_pass_has_its_forward_line(parts):
    def forward_of(node):
        origins = [each for each in parts["backward"] if each.get("backward") == node]
        [site] = {summary(each["forward"]) if "forward" in each else None for each in origins}
        return site

    assert forward_of("LogBackward0") == (line_of("log"), "aten::log", "Sequential > Block")
    assert forward_of("AddmmBackward0")[:2] == (line_of("linear"), "aten::linear")
    assert forward_of("NativeLayerNormBackward0")[0] == line_of("norm")
    assert forward_of("autograd.Function") == (line_of("twice"), None, None)
    own = f"train.py:{line_of('own backward')} in Twice.backward, of "
    assert any(own in each["said"] for each in parts["backward"])
    assert forward_of("SliceBackward0") is None, "a view launches nothing, and so has no line"


def test_compiled_code_has_the_models_line(parts):
    place = f"train.py:{line_of('compiled')} in formula"
    forward, backward = ([each["said"] for each in parts[n]] for n in ("compiled", "its backward"))
    assert place in forward[0], forward
    assert any("backward pass" in each and place in each for each in backward), backward
