"""`cutracer vliw run`."""

import json
import os
import resource
import signal
import subprocess

import pytest

import vliw_cases
from command_line import wait_for_draft

FOREVER = [{"flow": [["jump", 0]]}]


@pytest.fixture
def run(cutracer, tmp_path):
    """Runs a program given as a list of bundles, or as the file's bytes."""

    def run(program, *flags, preexec_fn=None, **members):
        if isinstance(program, list):
            program = json.dumps({"program": program, "mem": [0] * 8, **members}).encode()
        (tmp_path / "p.json").write_bytes(program)
        command = [cutracer, "vliw", "run", "p.json", *flags]
        return subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, preexec_fn=preexec_fn
        )

    return run


@pytest.fixture
def read(tmp_path):
    return lambda name: json.loads((tmp_path / name).read_text())


def test_all_twelve_cases_are_found():
    assert len(vliw_cases.NAMES) == 12


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize("name", vliw_cases.NAMES)
def test_matches_the_original(run, read, name, traced):
    state, events = vliw_cases.expected(name)
    flags = ["--trace", "trace.json"] if traced else []
    result = run(vliw_cases.program_path(name).read_bytes(), "--state", "state.json", *flags)
    assert result.returncode == (1 if state["error"] else 0)
    assert read("state.json") == state
    if traced:
        trace = read("trace.json")
        assert events is None or trace == events


def test_report_names_idle_slots_and_the_bounding_engine(run):
    bundle = {"alu": [["+", 0, 0, 0]] * 11, "load": [["const", 1, 1]] * 2}
    result = run([bundle, bundle, {"load": [["const", 1, 1]]}, {"alu": []}])
    assert result.stdout.splitlines() == [
        "Cycles: 4",
        "",
        "Engine   Slots used   Slots idle    Busy  Fewest cycles  Never used",
        "alu              22           26   45.8%              2  alu-11",
        "valu              0           24    0.0%              0  valu-0 to valu-5",
        "load              5            3   62.5%              3",
        "store             0            8    0.0%              0  store-0 to store-1",
        "flow              0            4    0.0%              0  flow-0",
        "",
        "Bound by load: no schedule of these slots takes fewer than 3 of the 4 cycles.",
    ]


def test_an_empty_program_takes_no_cycles(run):
    result = run([], mem=[])
    assert (result.returncode, result.stdout) == (0, "Cycles: 0\n")


@pytest.mark.parametrize(
    ("bundle", "exception", "message"),
    [
        ({"alu": [["+", 0, 0, 0], ["**", 0, 0, 0]]}, "NotImplementedError",
         'alu slot 1: no opcode is called "**"'),
        ({"alu": [["const", 0, 0]]}, "NotImplementedError",
         'alu slot 0: "const" belongs to the load engine'),
        ({"alu": [["+", 0, 0]]}, "TypeError", 'alu slot 0: "+" takes 3 operands, not 2'),
        ({"flow": [["jump"]]}, "NotImplementedError", 'flow slot 0: "jump" takes 1 operand, not 0'),
        ({"load": [["const", 0, 0]] * 3}, "AssertionError",
         "load slot 2: the load engine's limit is 2 a bundle"),
        ({"fpu": []}, "KeyError", 'no engine is called "fpu"'),
        ({"alu": [["+", 1536, 0, 0]]}, "IndexError",
         "alu slot 0: address 1536 is outside the 1536 words of scratch"),
        ({"alu": [["+", 0, -1, 0]]}, "IndexError", "alu slot 0: address -1 is outside"),
        ({"load": [["vload", 8, 0]]}, "IndexError",
         "load slot 0: the vector at 1 does not fit in the 8 words of memory"),
        ({"load": [["load_offset", 2**62, 0, 2**62]]}, "IndexError", "load slot 0: address"),
        ({"flow": [["cond_jump_rel", 0, -3]]}, "IndexError", "flow slot 0: jump to bundle -1"),
        ({"valu": [["%", 8, 0, 0]]}, "ZeroDivisionError",
         "valu slot 0: division by the zero at scratch address 1"),
        ({"debug": [["comment"], ["compare", 0, ["it's"]]]}, "KeyError",
         """debug slot 1: ("it's",) is not in the value trace"""),
        ({"debug": [["vcompare", 0, [5] * 8]]}, "AssertionError",
         "debug slot 0: [1, 0, 0, 0, 0, 0, 0, 0] != [1, 1, 1, 1, 1, 1, 1, 1] "
         "for [5, 5, 5, 5, 5, 5, 5, 5] at pc=2 loc=0"),
    ],
)  # fmt: skip
def test_a_fault_names_its_bundle_and_slot(run, read, bundle, exception, message):
    program = [{"load": [["const", 0, 1]]}, {"store": [["store", 0, 0]], **bundle}]
    result = run(program, "--state", "state.json", value_trace=[[5, 1]])
    assert result.returncode == 1
    assert result.stderr.startswith("Error: p.json: cycle 1, bundle 1")
    assert message in result.stderr
    state = read("state.json")
    assert (state["error"]["type"], state["error"]["bundle"]) == (exception, 1)
    assert state["mem"] == [0] * 8


def test_a_fault_names_its_core(run):
    program = [{"flow": [["coreid", 0]]}, {"load": [["vload", 0, 0]]}]
    assert "core 1, bundle 1, load slot 0" in run(program, n_cores=2).stderr


def test_bad_code_that_never_runs_is_only_a_warning(run):
    program = [{"flow": [["select", 0, 0, 99999, 0]]}, {"flow": [["halt"]]}, {"alu": [["nop"]]}]
    result = run(program)
    assert result.returncode == 0
    assert 'bundle 2, alu slot 0 (not executed): no opcode is called "nop"' in result.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "line 1: expected an object, but the file ends"),
        (b'{"mem": []}', '"program" is missing'),
        (b'{"program": [], "mem": []} x', "expected the end of the file, not 'x'"),
        (b'{"program": [], "memory": []}', 'unknown key "memory"; the keys are program, mem,'),
        (b'{"mem": [], "mem": []}', '"mem" is there twice'),
        (b'{"program": [{},\n[]]}', "line 2: program: bundle 1: expected an object, not '['"),
        (b'{"program": [{"alu": [["+", 0, 0, 0], 7]}]}', "bundle 0, alu slot 1: a slot is an"),
        (b'{"program": [{"alu": [["+", 0, "x", 0]]}]}',
         'bundle 0, alu slot 0: operand 2 of "+": expected an integer, not "x"'),
        (b'{"program": [{"load": [["const", 0, 1.5]]}]}', "expected an integer, not 1.5"),
        (b'{"program": [{"load": [["const", 0, 99999999999999999999]]}]}', "2^63"),
        (b'{"program": [{"load": [["const", 0, -99999999999999999999]]}]}', "2^63"),
        (b'{"program": [{"flow": [["halt\\u0000"]]}]}', "holds a NUL"),
        (b'{"program": [{"load": [["const", 0', "bundle 0, load slot 0: the file ends too early"),
        (b'{"program": [{"load": [["const" 0]]}]}', "bundle 0, load slot 0: not JSON"),
        (b'{"program": [{"debug": [["vcompare", 0, [1]]]}]}', "an array of 8 keys"),
        (b'{"program": [{"debug": [' + b"[" * 100_000, "nested deeper than the limit of 32"),
        (b'{"program": [{"debug": [["' + b"x" * 70_000 + b'"]]}]}', "the limit of 65536 bytes"),
        (b'{"mem": [0, 4294967296]}', "mem: word 1: 4294967296 is not from 0 to 4294967295"),
        (b'{"scratch_map": {"x": ["x", 1]}}', 'the key "x" is not an address'),
        (b'{"scratch_map": {"1": ["x", 1], "01": ["y", 1]}}', "address 1 has two names"),
        (b'{"n_cores": 0}', "n_cores: 0 is not from 1 to 256"),
        (b'{"enable_debug": "no"}', "enable_debug: expected true or false"),
        ('{"program": []}'.encode("utf-16"), "must be JSON in UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)  # fmt: skip
def test_a_malformed_file_is_refused_and_nothing_is_written(run, tmp_path, text, message):
    result = run(text, "--trace", "trace.json", "--state", "state.json")
    assert result.returncode == 1
    assert message in result.stderr
    assert os.listdir(tmp_path) == ["p.json"]


def test_a_file_as_editors_save_it(run, read):
    members = json.loads(vliw_cases.program_path("04_pause_debug").read_text())
    text = json.dumps(dict(reversed(members.items())), indent="\t").replace("\n", "\r\n")
    assert run(text.encode("utf-8-sig"), "--state", "state.json").returncode == 0
    assert read("state.json") == vliw_cases.expected("04_pause_debug")[0]


@pytest.mark.parametrize("name", ['<b>"it\'s"</b>', "it's", "a\\b\n\x01", "größe"])
def test_names_stay_text(run, read, name):
    run([{"load": [["const", 3, -1]]}], "--trace", "trace.json", scratch_map={3: [name, 1]})
    *_, track, slot, _ = read("trace.json")
    assert track["args"]["name"] == f"{name}-1"
    assert slot["args"] == {"slot": "('const', 3, -1)", "named": repr(("const", name, -1))}


def test_the_cycle_limit_is_exact(run, read):
    program = [{"alu": []}, {"alu": []}, {"debug": []}]
    assert run(program, "--max-cycles", "2").returncode == 0
    assert "still running at --max-cycles 1" in run(program, "--max-cycles", "1").stderr

    result = run(FOREVER, "--max-cycles=20000", "--state=state.json", "--trace=trace.json")
    assert result.returncode == 1
    assert read("state.json")["error"] == {"type": "TimeoutError", "core": 0, "bundle": 0}
    assert read("trace.json")[-1]["ts"] == 19999


def test_the_trace_appears_whole_even_after_ctrl_c(cutracer, tmp_path, read):
    # The free bundles slow the loop down, so that the trace stays small.
    program = [{"flow": [["pause"]]}, *[{}] * 2000, *FOREVER]
    (tmp_path / "p.json").write_text(json.dumps({"program": program, "mem": []}))
    (tmp_path / "trace.json").write_text("[]")
    command = [cutracer, "vliw", "run", "p.json", "--trace=trace.json", "--max-cycles=5000000"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        wait_for_draft(process)
        assert read("trace.json") == []
        process.send_signal(signal.SIGINT)
        assert "interrupted at cycle" in process.stderr.read()
    assert read("trace.json")[-1]["name"] in ("jump", "pause")
    assert sorted(os.listdir(tmp_path)) == ["p.json", "trace.json"]


def test_a_failed_write_keeps_the_old_trace(run, tmp_path, read):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    (tmp_path / "trace.json").write_text("[]")
    result = run(FOREVER, "--trace", "trace.json", preexec_fn=limit_file_size)
    assert result.returncode == 1
    assert "trace.json: File too large" in result.stderr
    assert read("trace.json") == []
    assert sorted(os.listdir(tmp_path)) == ["p.json", "trace.json"]


@pytest.mark.parametrize("flag", ["--trace", "--state"])
def test_outputs_get_their_folders(run, read, flag):
    assert run([], flag, "new/out.json").returncode == 0
    assert read("new/out.json")


@pytest.mark.parametrize("flag", ["--trace", "--state"])
def test_outputs_do_not_replace_the_program(run, read, flag):
    assert run([], flag, "./p.json").returncode == 2
    assert read("p.json")["program"] == []
