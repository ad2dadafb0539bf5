"""The model's line, from a cache laid out as Inductor's. It needs no PyTorch."""

import pickle
import random

import pytest

KEY = "cab" + "x" * 49
MODEL = "def model(call):\n    call()\n    y = x.log()\n    return y + 1\n"
CODE = "def call():\n    pass\n    launch()\n"


@pytest.fixture
def describe(host):
    """Runs the model, whose compiled code launches from its third line."""
    (host.folder / "[c]/fxgraph/ab/cd").mkdir(parents=True)
    (host.folder / "[c]/ab").mkdir()

    def run(graph, model=MODEL, code=CODE):
        (host.folder / "[c]/fxgraph/ab/cd/graph").write_bytes(graph)
        (host.folder / f"[c]/ab/{KEY}.py").write_text(code)
        (host.folder / "model.py").write_text(model)
        program = f"""
            def launch():
                gil.driver_describe.restype = ctypes.c_char_p
                print(gil.driver_describe(nogil.driver_launch_selected()).decode())
            for file in "[c]/ab/{KEY}.py", "model.py":
                exec(compile(open(file).read(), file, "exec"))
            class x: log = int
            model(call)
        """
        return host.run(program).stdout.strip().removeprefix(", launched from ")

    return run


def traceback(line, source, file="model.py"):
    inner = '  File "/v/site-packages/torch/nn/x.py", line 9, in f\n    f()\n'
    return f'  File "{file}", line {line}, in model\n    {source}\n{inner}'


LOG, ADD = traceback(3, "y = x.log()"), traceback(4, "return y + 1")


def graph(*pairs):
    members = {"cache_key": KEY, "source_code": "x" * 70000, "cache_linemap": list(pairs)}
    return pickle.dumps(members | {"next": [(1, ADD)]}, 4)


@pytest.mark.parametrize(
    ("pairs", "line"),
    [
        ([(2, LOG), (4, ADD)], 3),
        ([(1, LOG), (2, ADD), (3, LOG)], 3),
        ([(0, f"{n}" * 99) for n in range(1000)] + [(3, ADD), (300, LOG)], 4),
        ([(3, ADD)], 4),
        ([(2, LOG), (3, None)], 2),
        ([(4, LOG)], 2),
        ([], 2),
        ([(3, traceback(3, "y = x.log()", "another.py"))], 2),
        ([(3, traceback(3, "y = x.exp()"))], 2),
    ],
)
def test_it_is_the_mapped_line_or_else_the_compiled_functions(describe, pairs, line):
    assert describe(graph(*pairs)) == f"model.py:{line} in model"


def test_a_line_that_has_moved_is_followed_unless_it_has_a_twin(describe):
    assert describe(graph((3, LOG)), "\n\n" + MODEL) == "model.py:5 in model"
    assert describe(graph((3, LOG)), f"\n\n{MODEL}    y = x.log()") == "model.py:4 in model"


def test_a_partition_does_not_take_the_line_of_what_precedes_its_call(describe):
    code = "def partition_0():\n    launch()\ndef call():\n    pass\n    partition_0()\n"
    assert describe(graph((4, LOG)), code=code) == "model.py:2 in model"


def test_a_damaged_cache_does_no_harm(describe):
    whole = pickle.dumps({"cache_key": KEY, "cache_linemap": [(2, LOG), (4, ADD)]}, 4)
    chance = random.Random(1)
    for _ in range(10):
        damaged = bytearray(whole[: chance.randrange(100, 2 * len(whole))])
        damaged[chance.randrange(80, len(damaged))] = chance.randrange(256)
        assert describe(damaged).startswith("model.py:")
