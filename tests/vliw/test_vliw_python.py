"""The cutracer.vliw module."""

import collections
import json
import os
import random
import signal
import subprocess
import sys

import pytest

import vliw_cases

if os.environ.get("BUILD_UNDER_TEST"):
    pytest.skip("test_python_sanitized.py runs this file on that build", allow_module_level=True)

from cutracer import vliw
from cutracer.vliw import CoreState, DebugInfo, Machine

NO_NAMES = DebugInfo({})


class SteppedMachine(Machine):
    """Overriding a method makes `run` go through Python, bundle by bundle."""

    def step(self, instr, core):
        super().step(instr, core)


either_way = pytest.mark.parametrize("kind", [Machine, SteppedMachine])


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_trace():
    with open("trace.json") as file:
        return json.load(file)


def as_tuples(value):
    return tuple(map(as_tuples, value)) if isinstance(value, list) else value


def load_case(kind, name):
    case = json.loads(vliw_cases.program_path(name).read_text())
    machine = kind(
        case["mem"],
        [{name: list(as_tuples(slots)) for name, slots in b.items()} for b in case["program"]],
        DebugInfo({int(at): tuple(entry) for at, entry in case.get("scratch_map", {}).items()}),
        n_cores=case.get("n_cores", 1),
        scratch_size=case.get("scratch_size", vliw.SCRATCH_SIZE),
        trace=True,
        value_trace=dict(as_tuples(case.get("value_trace", []))),
    )
    machine.enable_pause = case.get("enable_pause", True)
    machine.enable_debug = case.get("enable_debug", True)
    return machine


def run_to_end(machine):
    """Returns the state in the form of the expected files, and the exception or None."""
    runs, error = [], None
    try:
        while not runs or "PAUSED" in runs[-1]["states"]:
            machine.run()
            states = [core.state.name for core in machine.cores]
            pcs = [core.pc for core in machine.cores]
            runs.append({"cycles": machine.cycle, "states": states, "pcs": pcs})
    except (ArithmeticError, AssertionError, LookupError) as fault:
        error = fault
    machine.close()
    cores = [
        {
            "trace_buf": core.trace_buf,
            "scratch": {str(at): word for at, word in enumerate(core.scratch) if word},
        }
        for core in machine.cores
    ]
    return {"cycles": machine.cycle, "runs": runs, "mem": machine.mem, "cores": cores}, error


@either_way
@pytest.mark.parametrize("name", vliw_cases.NAMES)
def test_matches_the_original(kind, name):
    expected, events = vliw_cases.expected(name)
    fault = expected.pop("error")
    state, error = run_to_end(load_case(kind, name))
    assert state == expected
    assert type(error).__name__ == (fault["type"] if fault else "NoneType")
    if fault and "message" in fault:
        assert str(error) == fault["message"]
    if events:
        assert read_trace() == events


def random_bundle(rng):
    def word():
        return rng.randrange(200)

    choices = {
        "alu": lambda: (rng.choice(["+", "-", "*", "^", "<<", "<"]), word(), word(), word()),
        "valu": lambda: (rng.choice(["+", "|", ">>", "=="]), word(), word(), word()),
        "load": lambda: rng.choice(
            [
                ("const", word(), rng.randrange(-(2**40), 2**40)),
                ("vload", word(), 250),
                ("load_offset", word() + 5, 255, -5),
            ]
        ),
        "store": lambda: (rng.choice(["store", "vstore"]), 250, word()),
        "flow": lambda: rng.choice(
            [("vselect", word(), word(), word(), word()), ("coreid", 250), ("trace_write", word())]
        ),
    }
    return {
        engine: [choices[engine]() for _ in range(rng.randint(0, vliw.SLOT_LIMITS[engine]))]
        for engine in rng.sample(sorted(choices), rng.randint(0, 5))
    }


@pytest.mark.parametrize("seed", range(4))
def test_python_hooks_draw_what_the_core_draws(seed):
    rng = random.Random(seed)
    program = [random_bundle(rng) for _ in range(300)]
    names = DebugInfo({at: (f"v{at}", rng.randrange(12)) for at in rng.sample(range(260), 100)})
    image = [rng.getrandbits(32) for _ in range(12)]
    results = []
    for kind in Machine, SteppedMachine:
        machine = kind(image, program, names, n_cores=1 + seed % 2, scratch_size=256, trace=True)
        results.append((*run_to_end(machine), read_trace()))
    assert results[0][1] is None
    assert results[0] == results[1]


@either_way
def test_changes_between_runs_are_seen(kind):
    image, values = [0, 0], {}
    program = [{"flow": [("pause",)]}, {"debug": [("compare", 1, "later")]}, {"flow": [("halt",)]}]
    machine = kind(image, program, NO_NAMES, value_trace=values)
    mem, core = machine.mem, machine.cores[0]
    machine.run()

    values["later"] = core.scratch[1] = 1
    mem[0] = 40
    program[2] = {"load": [("load", 2, 0)]}
    program.append({"store": [("store", 1, 2)]})
    machine.run()
    assert (mem, image, machine.cycle, core.state) == ([40, 40], [0, 0], 3, CoreState.STOPPED)


@either_way
@pytest.mark.parametrize(
    ("bundle", "exception", "message"),
    [
        ({"alu": [("+", 0, None, 0)]}, TypeError, "bundle 1, alu slot 0: expected an integer, not"),
        ({"alu": ("+", 0, 0, 0)}, TypeError, "bundle 1, alu slot 0: expected a tuple of an opcode"),
        ({"valu": [("nop",)]}, NotImplementedError, "bundle 1, valu slot 0: no opcode"),
        ({"flow": [("halt",), ("halt",)]}, AssertionError, "bundle 1, flow slot 1: .* limit is 1"),
        ({"load": [("const", 2**70, 0)]}, IndexError, "bundle 1, load slot 0: address"),
        ({"debug": [("compare", 0, (1, "val"))]}, KeyError, r"\(1, 'val'\)"),
        ({"debug": [("vcompare", 0, ["k"] * 8)]}, AssertionError, r"^\[0, .* at pc=2 loc=0$"),
        ({"gpu": []}, KeyError, 'bundle 1: no engine is called "gpu"'),
        (None, TypeError, "bundle 1: expected a dict from engine to slots, not None"),
    ],
)
def test_faults_are_exceptions_once_they_are_reached(kind, bundle, exception, message):
    machine = kind([], [{"flow": [("pause",)]}, bundle], NO_NAMES, value_trace={"k": 1})
    machine.run()
    with pytest.raises(exception, match=message):
        machine.run()
    assert (machine.cycle, machine.cores[0].pc) == (1, 2)


def test_programs_may_use_other_containers_and_any_integer():
    bundle = collections.defaultdict(list)
    bundle["load"] += [["const", 0, 2**80 + 5], ("const", True, -(2**70) - 1)]
    machine = Machine([], [bundle], NO_NAMES)
    machine.run()
    assert machine.cores[0].scratch[:2] == [5, 2**32 - 1]


def test_a_word_that_does_not_fit_is_refused():
    with pytest.raises(ValueError, match=r"mem\[1\] is -1"):
        Machine([0, -1], [], NO_NAMES).run()


def test_a_signal_ends_an_endless_run():
    machine = Machine([], [{"flow": [("jump", 0)]}], NO_NAMES)
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
    with pytest.raises(KeyboardInterrupt):
        machine.run()
    signal.signal(signal.SIGVTALRM, previous)
    assert machine.cycle > 0


def test_overridden_hooks_add_their_events():
    class Annotated(Machine):
        def note(self, text):
            self.trace.write(f'{{"name": "{text}", "ph": "i", "ts": {self.cycle}}},\n')

        def setup_trace(self):
            super().setup_trace()
            self.note("set up")

        def trace_slot(self, core, slot, name, i):
            self.note(f"{name}-{i} sees {core.scratch[0]}")
            super().trace_slot(core, slot, name, i)

        def trace_post_step(self, instr, core):
            self.note(f"wrote {self.scratch_write}, has {self.scratch_map(core)}")

    program = [{"alu": []}, {"load": [("const", 0, 7)]}]
    Annotated([], program, DebugInfo({0: ("x", 1)}), trace=True).run()
    assert [(event["name"], event["ts"]) for event in read_trace()[-5:]] == [
        ("set up", 0),
        ("wrote {}, has {'x': [0]}", 0),
        ("load-0 sees 0", 1),
        ("const", 1),
        ("wrote {0: 7}, has {'x': [7]}", 1),
    ]


def test_a_hook_may_be_patched_in(monkeypatch):
    seen = []
    monkeypatch.setattr(Machine, "trace_slot", lambda self, core, slot, name, i: seen.append(slot))
    Machine([], [{"flow": [("halt",)]}], NO_NAMES, trace=True).run()
    assert seen == [("halt",)]


def test_setup_trace_may_open_a_file_of_its_own(tmp_path):
    class Elsewhere(Machine):
        def setup_trace(self):
            self.trace = (tmp_path / "mine.json").open("w")
            self.trace.write("[")

    Elsewhere([], [{"flow": [("halt",)]}], NO_NAMES, trace=True).run()
    text = (tmp_path / "mine.json").read_text()
    assert [event["name"] for event in json.loads(text.replace(",\n]", "]"))] == ["halt"]


def test_the_trace_appears_only_when_it_is_whole():
    machine = Machine([], [{"flow": [("halt",)]}], NO_NAMES, trace=True)
    machine.run()
    machine.trace.flush()
    assert not os.path.exists("trace.json")
    machine.trace.write("]")
    machine.trace.close()
    assert read_trace()[-1]["name"] == "halt"
    assert os.listdir() == ["trace.json"]


def test_the_trace_survives_an_uncaught_fault():
    script = (
        "from cutracer.vliw import *\n"
        "machine = Machine([], [{'alu': [('%', 0, 0, 0)]}], DebugInfo({}), trace=True)\n"
        "machine.run()"
    )
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert result.stderr.splitlines()[-1].startswith(b"ZeroDivisionError: bundle 0, alu slot 0")
    assert read_trace()[-1]["name"] == "%"


def test_prints_shows_the_variables_and_the_bundle(capsys):
    machine = Machine([], [{"load": [("const", 2, 7)]}], DebugInfo({2: ("x", 2)}))
    machine.prints = True
    machine.run()
    assert capsys.readouterr().out.splitlines() == [
        "{'x': [0, 0]}",
        "0 {'load': [('const', 2, 7)]} {'load': [('const', 'x', 7)]}",
    ]


def test_the_workload_has_its_known_result():
    hashes = [vliw.myhash(a) for a in (0, 1, 0xFFFFFFFF)]
    assert hashes == [0x6B4ED927, 0xB48681B6, 0xFE64C182]

    random.seed(123)
    tree = vliw.Tree.generate(10)
    batch = vliw.Input.generate(tree, 256, 16)
    image = vliw.build_mem_image(tree, batch)
    assert (len(image), image[:9]) == (
        2566,
        [16, 2047, 256, 10, 7, 2054, 2310, 112449971, 574832345],
    )

    trace = {}
    assert len(list(vliw.reference_kernel2(image, trace))) == 2
    vliw.reference_kernel(tree, batch)
    assert image[2054:] == batch.indices + batch.values
    assert batch.indices[:3] == [62, 35, 45]
    assert batch.values[:3] == [677941075, 2166718950, 1850294448]
    assert sum(batch.values) % 2**32 == 1406514393
    assert trace[15, 0, "hash_stage", 5] == trace[15, 0, "hashed_val"] == 677941075
