"""Delays last as long as they are set to, change no result, and expose the planted races."""

import json
import shlex
import statistics
from concurrent.futures import ThreadPoolExecutor

import pytest
from gpu_programs import RACES
from test_relocation import CASES
from tracing import EVERY_MODE, WORKLOADS, run

WARPS = 8
NS = 100_000
SLACK = 3000  # for the probe's own instructions, and the timer's steps
QUICK_SEED = 239  # with nvcc 13.0, `stress` finds each planted race within three runs
EVERYWHERE = {"analysis": "random_delay", "delay_patterns": "*", "delay_enable_prob": 1}


@pytest.fixture
def stopwatch(trace, program):
    """The times of each warp's stores, with the store as the only delay point."""

    def measure(cluster=1, lanes=32, visits=9, **settings):
        usual = {"delay_ns": NS, "delay_patterns": "STS", "delay_enable_prob": 1}
        command = [program("stopwatch"), cluster, lanes, visits]
        traced = trace(*command, analysis="random_delay", **usual | settings)
        traced.assert_whole()
        return [list(map(int, line.split())) for line in traced.process.stdout.splitlines()]

    return measure


def delayed(times, ns=NS):
    """The warps that were delayed. Another process's time slice can only add to a time."""
    shortest = list(map(min, times))
    assert all(time < SLACK or ns <= time < ns + SLACK for time in shortest), shortest
    return [warp for warp, time in enumerate(shortest) if time >= ns]


@pytest.mark.parametrize("ns", [5000, 1_100_000])
def test_fixed(stopwatch, ns):
    assert delayed(stopwatch(delay_mode="fixed", delay_ns=ns), ns) == list(range(2 * WARPS))


def test_a_guard_that_fails_in_every_lane_spares_the_warp(stopwatch):
    assert delayed(stopwatch(lanes=0, delay_mode="fixed")) == []


@pytest.mark.parametrize(
    ("settings", "warps"),
    [
        ({"delay_warp_mask": "0x46"}, [1, 2, 6, 9, 10, 14]),
        ({"delay_warpgroup_id": 1}, [4, 5, 6, 7, 12, 13, 14, 15]),
        ({"delay_mode": "fixed", "ctas": "1", "warps": "6-"}, [14, 15]),
    ],
)
def test_warp_targeting(stopwatch, settings, warps):
    assert delayed(stopwatch(**settings)) == warps


@pytest.mark.parametrize(("size", "rank"), [(1, 0), (2, 1), (3, 5), (16, 11)])
def test_cluster_rank(stopwatch, size, rank):
    times = stopwatch(cluster=size, delay_mode="cluster_fixed", cluster_cta_id=rank)
    chosen = [n for n in range(2 * size * WARPS) if size > 1 and n // WARPS % size == rank % size]
    assert delayed(times) == chosen


def test_cluster_seed_and_random_lengths(stopwatch, tmp_path):
    dump = tmp_path / "dump.json"
    times = stopwatch(
        cluster=4, lanes=1, delay_mode="cluster", delay_min_ns=NS // 2, delay_dump_path=dump
    )
    [point] = points_of(json.loads(dump.read_text()))
    for warp, own in enumerate(times):
        if warp // WARPS % 4 == point["cluster_seed"] % 4:
            assert NS // 2 <= min(own) < NS
        else:
            assert min(own) < SLACK


def test_random_lengths_are_uniform_and_repeat_with_the_seed(stopwatch, tmp_path):
    def lengths(lanes=1, **settings):
        times = stopwatch(lanes=lanes, visits=50, delay_ns=30_000, delay_min_ns=10_000, **settings)
        return [time for own in times for time in own]

    def share_alike(first, second):
        return statistics.mean(abs(a - b) < 500 for a, b in zip(first, second, strict=True))

    first = lengths(delay_seed=1, delay_dump_path=tmp_path / "dump.json")
    assert min(first) >= 10_000
    assert statistics.quantiles(first) == pytest.approx([15_500, 20_500, 25_500], abs=1800)
    assert share_alike(first, lengths(delay_load_path=tmp_path / "dump.json")) > 0.8
    assert share_alike(first, lengths(delay_seed=2)) < 0.2
    # A whole warp waits for the longest of 32 draws.
    assert 29_000 < statistics.median(lengths(lanes=32)) < 30_000 + SLACK


@pytest.mark.parametrize("case", CASES)
def test_results_are_unchanged(trace_unchanged, program, case):
    trace_unchanged(program("control"), case, delay_ns=200, **EVERYWHERE)


def test_delays_beside_every_record(trace_unchanged, program):
    settings = {"instrument": EVERY_MODE, "trace_format": "none", "delay_warp_mask": 2}
    trace_unchanged(program("control"), "branches", delay_ns=200, **settings, **EVERYWHERE)


def test_library_output_is_bit_identical(trace_unchanged):
    command = [*WORKLOADS, "softmax", "sort", "bf16_gemm", "attention", "tma_matmul"]
    trace_unchanged(*command, environment={"N": "512"}, delay_ns=200, **EVERYWHERE)


def points_of(document):
    kernels = document["kernels"].values()
    return [point for kernel in kernels for point in kernel["instrumentation_points"].values()]


@pytest.fixture
def stress(cutracer, library, tmp_path):
    def run_stress(*words):
        options = ["--cutracer-so", library, "--delay-seed", QUICK_SEED]
        return run([cutracer, "stress", *options, *words], tmp_path)

    return run_stress


@pytest.mark.parametrize("race", ["shared_memory", "tma_pipeline", "cluster"])
def test_a_planted_race_is_found_reduced_and_replayed(
    stress, program, cutracer, library, tmp_path, race
):
    found = stress("--reduce", "--", program(f"race_{race}"))
    print(found.stdout, found.stderr)
    assert (found.returncode, found.stderr) == (3, "")
    assert found.stdout.startswith("Without delays: passed")

    source = (RACES / f"{race}.cu").read_text().splitlines()
    [guilty] = (number for number, line in enumerate(source, 1) if "late here" in line)
    [point] = json.loads((tmp_path / "reduce_report.json").read_text())["essential_delay_points"]
    assert point["source"][0].endswith(f"{race}.cu:{guilty}")

    words = shlex.split(found.stdout.splitlines()[-1].replace("minimal_config", "stress_config"))
    replay = [cutracer, "trace", "--cutracer-so", library, *words[2:]]
    with ThreadPoolExecutor(5) as pool:
        outputs = list(pool.map(run, [replay] * 10, [tmp_path] * 10))
    failures = sum(done.returncode == 1 and "are wrong" in done.stdout for done in outputs)
    print(f"{failures} of 10 replays failed")
    assert failures >= 9


@pytest.mark.parametrize("race", ["shared_memory", "tma_pipeline", "cluster"])
def test_a_fixed_twin_never_fails(stress, program, race):
    done = stress("--runs", 8, "--", program(f"race_{race}"), "fixed")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("key", ["checksum", "timestamp"])
def test_a_file_of_cutracers_replays_and_reduces(trace, program, cutracer, library, tmp_path, key):
    race = program("race_shared_memory")
    dump = tmp_path / "dump.json"
    settings = {"analysis": "random_delay", "delay_ns": NS}
    trace(race, delay_enable_prob=0, delay_dump_path=dump, **settings).assert_whole()

    # Its checksums differ from ours, or are missing, and it has no seed.
    [kernel] = json.loads(dump.read_text())["kernels"].values()
    del kernel["kernel_checksum"]
    name = f"add_rows_{kernel['timestamp']}"
    if key == "checksum":
        name, kernel["kernel_checksum"] = "add_rows_1234abcd", "1234abcd"
    for point in kernel["instrumentation_points"].values():
        point["on"] = "ST" in point["sass"]
    dump.write_text(json.dumps({"version": "1.0", "delay_ns": NS, "kernels": {name: kernel}}))

    test = shlex.join(["sh", "-c", f"! {race}"])
    command = [cutracer, "reduce", "-c", dump, "-t", test, "--cutracer-so", library]
    reduced = run(command, tmp_path, {"CUTRACER_DELAY_MODE": "fixed"})
    assert reduced.returncode == 0, reduced.stdout + reduced.stderr
    [point] = json.loads((tmp_path / "reduce_report.json").read_text())["essential_delay_points"]
    assert (point["kernel_key"], "STS" in point["sass"]) == (name, True)
    assert "shared_memory.cu:" in point["source"][0]
