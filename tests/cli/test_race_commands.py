"""`cutracer reduce -c -t` and `cutracer stress`, against scripted commands."""

import json
import os
import select
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from session_host import read_json_lines

SCRIPT = [sys.executable, "-S", str(Path(__file__).parents[1] / "helpers/scripted_race.py")]


@pytest.fixture
def sample(data):
    return json.loads((data / "delays/version1.json").read_text())


@pytest.fixture
def config(cli, sample):
    return cli.write("delays.json", json.dumps(sample))


def many_points(cli, count):
    points = {
        str(pc): {"pc": pc, "sass": "LDS R4, [R2] ;", "delay": 5, "on": True}
        for pc in range(0, 16 * count, 16)
    }
    kernels = {"k_1": {"kernel_name": "k", "instrumentation_points": points}}
    return cli.write("many.json", json.dumps({"version": "1.0", "delay_ns": 5, "kernels": kernels}))


def shows_if(condition, hidden=1):
    return shlex.join([*SCRIPT, condition, "0", str(hidden)])


def fails_if(condition):
    return ["--", *SCRIPT, condition, "7", "0"]


def read(cli, name):
    return json.loads((cli.folder / name).read_text())


def runs(cli):
    return read_json_lines(cli.folder / "runs.jsonl")


def essential(cli):
    points = read(cli, "reduce_report.json")["essential_delay_points"]
    return [int(point["pc_offset"]) for point in points]


def test_linear_reduction_of_a_version_1_file(cli, data, sample, library):
    path, test = str(data / "delays/version1.json"), shows_if("416 in on")
    printed = cli("reduce", "-c", path, "-t", test, "-k", "stage", "-m", "out/least.json")
    assert "stage(int*), pc 0x1a0, 2500 ns\n    @!P0 STS [R2], R5 ;" in printed
    assert "the test speaks" not in printed
    assert [run["on"] for run in runs(cli)] == [[32, 416, 48], [416, 48], [48], [416]]

    report = read(cli, "reduce_report.json")
    assert report["metadata"].pop("timestamp").startswith("20")
    assert report == {
        "metadata": {
            "config_file": path,
            "test_script": shlex.join(SCRIPT[::2]),
            "source_file": None,
        },
        "summary": {"total_points": 3, "essential_points": 1, "iterations": 3},
        "essential_delay_points": [
            {
                "kernel_key": "_Z5stagePi_9f3b2c41d07e5a68",
                "kernel_name": "_Z5stagePi",
                "pc_offset": "416",
                "sass": "@!P0 STS [R2], R5 ;",
                "delay_ns": 2500,
                "source": [],
            }
        ],
        "minimal_config_path": "out/least.json",
    }
    for kernel in sample["kernels"].values():
        for point in kernel["instrumentation_points"].values():
            point["on"] = point["pc"] == 416
    assert (cli.folder / "out/least.json").read_text() == json.dumps(sample, indent=2) + "\n"

    env = runs(cli)[0]["env"]
    assert Path(env["CUDA_INJECTION64_PATH"]) == library
    assert (env["CUTRACER_ANALYSIS"], env["CUTRACER_DELAY_NS"]) == ("random_delay", "10000")
    assert (env["CUTRACER_DELAY_MODE"], env["KERNEL_FILTERS"]) == ("cluster", "stage")
    assert not Path(env["CUTRACER_OUTPUT_DIR"]).exists()


@pytest.mark.parametrize("needed", [[592], [0, 1008], [16, 480, 496]])
def test_bisection(cli, needed):
    test = shows_if(f"set({needed}) <= set(on)")
    cli("reduce", "-c", many_points(cli, 64), "-t", test, "-s", "bisect")
    assert essential(cli) == needed
    iterations = read(cli, "reduce_report.json")["summary"]["iterations"]
    assert iterations == len(runs(cli)) - 1
    assert len(needed) > 1 or iterations <= 12


def test_a_majority_outvotes_a_flaky_run(cli):
    test = shows_if("(48 in on) != (run % 3 == 0)")
    cli("reduce", "-c", many_points(cli, 8), "-t", test, "-s", "bisect", "--confidence-runs", 3)
    assert essential(cli) == [48]


def test_a_race_that_needs_no_delay(cli, config):
    printed = cli("reduce", "-c", config, "-t", shows_if("True"), "-v")
    assert "The race shows with no delay at all" in printed
    assert printed.count("the test speaks") == 4
    assert essential(cli) == []


def test_an_error_keeps_the_progress(cli, config):
    done = cli.run("reduce", "-c", config, "-t", shows_if("416 in on", hidden=5), status=1)
    assert "the test exited with status 5; it must exit with 0 if the race shows" in done.stderr
    assert "  | the test speaks" in done.stdout
    assert json.dumps(read(cli, "minimal_config.json")).count('"on": true') == 2


@pytest.mark.parametrize(
    ("test", "status", "message"),
    [
        ("false", 1, "delays.json does not trigger the race"),
        ("sh -c 'kill -KILL $$'", 1, "the test was killed by signal 9"),
        ("./absent", 1, "cannot run ./absent: No such file"),
        ("echo 'open", 2, "--test: a ' is never closed"),
        (" ", 2, "--test: it is empty"),
    ],
)
def test_unusable_commands(cli, config, test, status, message):
    assert message in cli.error("reduce", "-c", config, "-t", test, status=status)
    assert not (cli.folder / "reduce_report.json").exists()


def test_the_command_is_split_but_not_expanded(cli, config):
    test = r"""printf <%s> a\ b "c \"d\" \n" '$HOME\'"" '' *;"""
    assert r"""<a b><c "d" \n><$HOME\><><*;>""" in cli("reduce", "-c", config, "-t", test, "-v")


@pytest.mark.parametrize("cause", ["timeout", "signal"])
def test_no_process_is_left_behind(cli, cutracer, config, cause):
    os.mkfifo(cli.folder / "alive")
    (cli.folder / "temporary").mkdir()
    timeout = "1" if cause == "timeout" else "300"
    test = "sh -c 'sleep 100 > alive & wait'"
    process = subprocess.Popen(
        [cutracer, "reduce", "-c", config, "-t", test, "--timeout", timeout],
        cwd=cli.folder,
        env=os.environ | {"TMPDIR": "temporary"},
        stderr=subprocess.PIPE,
        text=True,
    )
    with open(cli.folder / "alive") as alive:
        if cause == "signal":
            process.send_signal(signal.SIGTERM)
        message = process.communicate(timeout=30)[1]
        # The pipe ends when its last writer does, a moment after the signal.
        assert select.select([alive], [], [], 30)[0]
    assert ("timed out after 1 s" if cause == "timeout" else "interrupted") in message
    assert (process.returncode, os.listdir(cli.folder / "temporary")) == (1, [])


KERNEL = "kernel '_Z5stagePi_9f3b2c41d07e5a68': "


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"1.0"', '"2.0"', "its version is '2.0', and this program reads 1.x"),
        ('"delay_ns": 10000,', "", "'delay_ns' is missing"),
        ('"seed": 7', '"seed": -7', "'seed' is -7, not from 0 to 4294967295"),
        ('"seed": 7,', '"seed": 7', "line 5: JSON decode error"),
        ('"cluster"', "1", "settings: 'CUTRACER_DELAY_MODE' is 1, not a string"),
        ('"9f3b2c41d07e5a68"', '"xyz"', KERNEL + "'kernel_checksum' is 'xyz', not a 64-bit"),
        ('"416"', '"0x1a0"', KERNEL + "point '0x1a0': its key is not an instruction's offset"),
        ('"pc": 416', '"pc": 432', KERNEL + "point '416': 'pc' is 432, which is not its key"),
        ("2500", "2.5", KERNEL + "point '416': 'delay' is 2.5, not a whole number"),
        ("false", '"no"', KERNEL + "point '1024': 'on' is \"no\", not true or false"),
        ("true", "false", "no delay point is on"),
    ],
)
def test_a_malformed_file_is_refused_with_the_place(cli, sample, old, new, message):
    name = cli.write("bad.json", json.dumps(sample, indent=2).replace(old, new))
    assert cli.error("reduce", "-c", name, "-t", "true").startswith(f"bad.json: {message}")


def test_a_file_as_windows_saves_it(cli, sample):
    text = "\ufeff" + json.dumps(sample, indent="\t").replace("\n", "\r\n")
    cli("reduce", "-c", cli.write("saved.json", text), "-t", shows_if("48 in on"))
    assert essential(cli) == [48]


def test_the_schema_check_can_be_skipped(cli):
    kernel = {"kernel_checksum": "1", "instrumentation_points": {"16": {"on": True, "delay": 9}}}
    words = ["reduce", "-c", cli.write("bare.json", json.dumps({"kernels": {"k": kernel}}))]
    assert "'version' is missing" in cli.error(*words, "-t", "true")
    cli(*words, "-t", shows_if("on"), "--no-validate-schema")
    assert (essential(cli), runs(cli)[0]["env"]["CUTRACER_DELAY_NS"]) == ([16], "9")


@pytest.mark.parametrize("words", [[], ["-t", "true"], ["delays.json", "-c", "delays.json"]])
def test_reduce_does_one_job_at_a_time(cli, config, words):
    assert "either TRACE..., or both" in cli.error("reduce", *words, status=2)


def test_stress_tries_every_combination(cli):
    printed = cli("stress", "--runs", 12, "--delay-seed", 40, *fails_if("False"))
    assert printed.endswith("The command passed all 12 runs\n")
    plain, *delayed = (run["env"] for run in runs(cli))
    assert "CUDA_INJECTION64_PATH" not in plain
    assert [int(env["CUTRACER_DELAY_SEED"]) for env in delayed] == list(range(40, 52))
    assert {(env["CUTRACER_DELAY_MODE"], env["CUTRACER_DELAY_NS"]) for env in delayed} == {
        (mode, ns)
        for mode in ("random", "fixed", "cluster_fixed")
        for ns in ("2000", "20000", "200000")
    }
    for env in delayed:
        assert bool(env["CUTRACER_DELAY_WARP_MASK"]) == (env["CUTRACER_DELAY_MODE"] == "fixed")
    assert not (cli.folder / "stress_config.json").exists()


def test_stress_holds_what_the_user_chose(cli):
    env = {"CUTRACER_DELAY_WARPGROUP_ID": "1", "CUTRACER_ANALYSIS": "proton_instr_histogram"}
    cli("stress", "-n", 4, "--delay-ns", 77, *fails_if("False"), env=env)
    for env in (run["env"] for run in runs(cli)[1:]):
        assert (env["CUTRACER_DELAY_NS"], env.get("CUTRACER_DELAY_MODE")) == ("77", None)
        assert env["CUTRACER_ANALYSIS"] == "proton_instr_histogram,random_delay"


def test_stress_keeps_and_reduces_the_delays_that_fail(cli):
    command = fails_if("{32, 160} <= set(on) and env['CUTRACER_DELAY_MODE'] == 'fixed'")
    done = cli.run("stress", "--reduce", "--delay-seed", 1, *command, status=3)
    assert "exited with status 7\n  | the test speaks\n" in done.stdout
    failed = [run for run in runs(cli) if "CUTRACER_DELAY_DUMP_PATH" in run["env"]][-1]
    points = read(cli, "stress_config.json")["kernels"]["k_1"]["instrumentation_points"]
    assert [point["pc"] for point in points.values() if point["on"]] == failed["on"]
    assert essential(cli) == [32, 160]

    replay = shlex.split(done.stdout.splitlines()[-1])
    assert replay[-len(command) :] == command
    cli.run(*replay[1:], status=7)
    assert runs(cli)[-1]["on"] == [32, 160]


def test_stress_still_reports_a_failure_that_does_not_repeat(cli):
    done = cli.run("stress", "-r", "--delay-seed", 1, *fails_if("run in (0, 2)"), status=3)
    assert "stress_config.json does not trigger the race again" in done.stderr
    assert "--delay-load-path stress_config.json" in done.stdout


def test_stress_refuses_to_prove_nothing(cli):
    assert "failed 3 times without any delay" in cli.error("stress", *fails_if("True"))
    assert cli.error("stress", "true").startswith("nothing was delayed")
    assert "needs CUTRACER_DELAY_NS" in cli.error("stress", "--delay-ns", 0, "true")
    assert "--delay-ns: 'x'" in cli.error("stress", "--delay-ns", "x", "true", status=2)


def test_stress_names_the_source_line(traced, cutracer, library, nvcc, root, tmp_path):
    """With the real library, on the stand-in driver. The test fails if a store was delayed."""
    source = root / "tests/kernels/standin.cu"
    (tmp_path / "cubins").mkdir()
    command = [nvcc, "-cubin", "-arch=sm_90", "-lineinfo", source, "-o", tmp_path / "cubins/plain"]
    subprocess.run(command, check=True)
    code = """
        if path := os.getenv("CUTRACER_DELAY_LOAD_PATH", os.getenv("CUTRACER_DELAY_DUMP_PATH")):
            import json
            launch(function(start(), ADD_UP))
            [kernel] = json.load(open(path))["kernels"].values()
            points = kernel["instrumentation_points"].values()
            assert not any(point["on"] and "STG" in point["sass"] for point in points)
    """
    stress = [cutracer, "stress", "-r", "--delay-seed", "1", "--cutracer-so", library, "--"]
    done = traced.run_command([*stress, *traced.command(code)], 3, CUBINS=str(tmp_path / "cubins"))
    line = source.read_text().splitlines().index("    total += values[index];") + 1
    assert f"    at {source}:{line}\n" in done.stdout
    [point] = json.loads((tmp_path / "reduce_report.json").read_text())["essential_delay_points"]
    assert point["source"] == [f"{source}:{line}"]
