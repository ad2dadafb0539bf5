"""`cutracer timeline`, on recordings from a GPU and on traces made from them."""

import csv
import json
import os
import random
import re
import shutil

import pytest

import timelines
from command_line import metadata, record

WARP = "CTA 0,0,0 warp 0"
MARKUP = 'k<"a\\b">(\t</script>)'
EPOCH = 1_798_200_000_000_000_000


@pytest.fixture
def recordings(data):
    return data / "recordings/timeline"


@pytest.fixture
def draw(cli):
    return lambda *words: timelines.tracks_of(json.loads(cli("timeline", *words, "-o", "-")))


class Matmul:
    """Makes traces of the TMA matmul's code, with paths and times of a test's choosing."""

    def __init__(self, cli, recording):
        self.cli = cli
        self.metadata = cli.records(recording)[0]
        del self.metadata["cubin_path"]

    def find(self, text):
        listed = self.metadata["instructions"].items()
        return sorted(int(number) for number, each in listed if text in each["sass"])

    def write(self, records):
        return self.cli.write("made.ndjson", [self.metadata, *records])


def timed(opcode_id, ns, cycles, warp=0, sm=0, probe=0, guard="0xffffffff"):
    clocks = {"gpu_ns": EPOCH + ns, "gpu_cycles": cycles % 2**32, "probe_cycles": probe}
    return record(warp, opcode_id, type="gpu_time", sm=sm, guard_mask=guard, **clocks)


@pytest.fixture
def matmul(cli, recordings):
    return Matmul(cli, recordings / "tma_matmul.cutrace")


@pytest.mark.parametrize("name", ["late_warp", "late_warp_brief"])
def test_barrier_waits(draw, recordings, name):
    timelines.check_late_warp(draw(recordings / f"{name}.cutrace"))


def test_regions_leave_the_probes_out(draw, recordings):
    timelines.check_timed_regions(draw(recordings / "timed_regions.cutrace"), untraced_cycles=399)


def test_a_tma_matmul_with_its_source_lines(draw, recordings):
    tracks = draw(recordings / "tma_matmul.cutrace")
    timelines.check_tma_matmul(tracks)
    (warp,) = tracks["CTA 1,1,0 warp 0"]
    (loop,) = warp.find("loop")
    line_of_for = int(loop.name.rpartition(":")[2])
    load = loop.find("TMA issue")[0]
    assert load.args["sass"] == "@UP2 UTMALDG.2D [UR16], [UR14] ;"
    assert load.args["source"].endswith(f"workloads.py:{line_of_for + 1}")


def test_regions_agree_with_proton(draw, recordings, cli):
    drawn = cli.run("timeline", recordings / "add_kernel.cutrace", "-o", "-")
    assert drawn.stderr.startswith("Warning: source lines are left out: ")
    tracks = timelines.tracks_of(json.loads(drawn.stdout))
    errors = timelines.proton_errors(tracks, recordings / "add_kernel.chrome_trace")
    assert max(errors.values()) < 0.1


def test_every_format_with_metadata_draws_the_same(cli, draw, recordings):
    shutil.copytree(recordings, cli.folder, dirs_exist_ok=True)
    cli.run("convert", "late_warp.cutrace", "-o", "copy.ndjson.zst")
    assert draw("copy.ndjson.zst") == draw("late_warp.cutrace")
    cli.run("convert", "late_warp.cutrace", "-o", "copy.log")
    assert "which text traces lack" in cli.error("timeline", "copy.log")


def test_a_cubin_of_other_code_gives_no_source_lines(cli, recordings):
    shutil.copy(recordings / "tma_matmul.cutrace", cli.folder)
    (cubin,) = recordings.glob("*_tma_matmul.cubin")
    image = bytearray(cubin.read_bytes())
    first = bytes.fromhex(cli.records("tma_matmul.cutrace")[0]["instructions"]["3"]["binary"])
    image[image.index(first) + 2] ^= 1
    cli.write(cubin.name, bytes(image))
    drawn = cli.run("timeline", "tma_matmul.cutrace", "-o", "-")
    assert "it differs from the traced code at 0x30" in drawn.stderr
    assert '"source"' not in drawn.stdout


@pytest.mark.parametrize("timer_step", [32, 1024])
def test_unaligned_wrapping_counters_and_a_coarse_timer_make_one_axis(draw, matmul, timer_step):
    barrier = matmul.find("BAR.SYNC")[0]
    records = []
    for sm, (first_cycles, gigahertz) in enumerate([(2**32 - 90_000, 1.98), (12345, 1.93)]):
        for start in range(0, 300_000, 700):
            for opcode_id, ns in [(barrier, start), (barrier + 1, start + 150)]:
                cycles = first_cycles + round(ns * gigahertz)
                records.append(timed(opcode_id, ns - ns % timer_step, cycles, warp=sm, sm=sm))
    first, second = (warp.find("barrier") for (warp,) in draw(matmul.write(records)).values())
    tolerance = timer_step / 10 + 30
    for number, (a, b) in enumerate(zip(first, second, strict=True)):
        assert abs(a.start - b.start) < tolerance
        assert abs(a.start - first[0].start - 700 * number) < tolerance
        assert abs(a.end - a.start - 150) < tolerance
        assert abs(a.cycles - 297) <= 1


def test_a_wait_that_outlasts_the_counter(draw, matmul):
    barrier = matmul.find("BAR.SYNC")[0]
    times = [(0, 0), (1, 20_000), (barrier, 40_000), (barrier + 1, 5 * 10**9)]
    trace = matmul.write([timed(opcode_id, ns, 2 * ns) for opcode_id, ns in times])
    (wait,) = draw(trace)[WARP][0].find("barrier")
    assert wait.end == pytest.approx(5 * 10**9, abs=10)
    assert wait.cycles == pytest.approx(10**10, rel=0.001)


def test_retries_are_one_wait_and_a_wait_with_no_end_says_so(draw, matmul):
    first, retry = matmul.find("SYNCS.PHASECHK")
    path = [first, retry, retry, matmul.find("WARPGROUP.ARRIVE")[0]]
    records = [timed(opcode_id, 1000 * at, 2000 * at) for at, opcode_id in enumerate(path)]
    records += [timed(first, 0, 0, warp=1), timed(0, 9000, 18000, warp=2)]
    tracks = draw(matmul.write(records))
    assert [wait.cycles for wait in tracks[WARP][0].find("wait")] == [6000]
    (stuck,) = tracks["CTA 0,0,0 warp 1"][0].find("wait")
    assert (stuck.name, stuck.end) == ("mbarrier wait (unfinished)", pytest.approx(9000, abs=5))


def test_a_slow_probe_is_the_tracer_unless_it_follows_a_wait(draw, matmul):
    barrier = matmul.find("BAR.SYNC")[0]
    steps = [(0, 0, 100), (barrier, 200, 4000), (barrier + 1, 4210, 3100), (barrier + 9, 8000, 100)]
    records = [timed(at, (cycles + probe) // 2, cycles, probe=probe) for at, cycles, probe in steps]
    (warp,) = draw(matmul.write(records))[WARP]
    assert [each.name for each in warp.children] == ["tracer", "barrier"]
    assert warp.children[1].cycles == 3010


@pytest.mark.parametrize("seed", range(8))
def test_slices_nest_whatever_the_path(draw, cli, recordings, seed):
    """Loops, regions and waits in any order, with clocks that jump back and forth."""
    chance = random.Random(seed)
    name = ["tma_matmul", "timed_regions"][seed % 2]
    made = Matmul(cli, recordings / f"{name}.cutrace")
    places = sorted({line["opcode_id"] for line in cli.records(recordings / f"{name}.cutrace")[1:]})
    records = [
        timed(
            chance.choice(places),
            ns + chance.randrange(2000),
            2 * ns + chance.randrange(500),
            sm=chance.randrange(2),
            probe=chance.choice([0, 100, 1500]),
        )
        for ns in range(0, 1_000_000, 1000)
    ]
    for flags in [[], ["--time=300-600"]]:
        (warp,) = draw(made.write(records), *flags)[WARP]
        assert warp.find("iteration")


def test_filters(draw, cli, recordings):
    trace = recordings / "late_warp.cutrace"
    chosen = draw(trace, "--ctas=1-", "--warps=2")
    assert list(chosen) == ["CTA 1,0,0 warp 2", "CTA 2,0,0 warp 2"]

    whole, part = (draw(trace, "--ctas=0", *flags)[WARP][0] for flags in [[], ["--time=7-10"]])
    assert (part.start, part.end) == (7000, 10000)
    overlapping = [each for each in whole.find(None) if each.end >= 7000 and each.start < 10000]
    assert 2 < len(overlapping) < len(whole.find(None))
    assert [(each.name, each.args) for each in part.find(None)] == [
        (each.name, each.args) for each in overlapping
    ]
    assert cli.error("timeline", trace, "--ctas=3").endswith("the chosen CTAs, warps and time")


@pytest.mark.parametrize(
    ("limit", "advice"),
    [(500, "--ctas 5-5"), (200, "--ctas 5 --warps 0-1"), (60, r"--ctas 5 --warps 0 --time 0-\d+")],
)
def test_too_many_events_name_a_filter_that_works(cli, draw, recordings, limit, advice):
    command = [recordings / "tma_matmul.cutrace", f"--max-events={limit}"]
    cli.write("trace.json", "earlier")
    message = cli.error("timeline", *command)
    given = re.search(f"more than {limit} events: draw a part of it with ({advice}), or", message)
    assert given, message
    assert (cli.folder / "trace.json").read_text() == "earlier"
    assert draw(*command, *given[1].split())


def test_without_clocks_it_draws_instructions_in_order(cli, data):
    trace = data / "recordings/regions.cutrace"
    drawn = cli.run("timeline", trace, "-o", "new/order.json")
    assert "in instruction order (no GPU clocks), written to new/order.json" in drawn.stderr
    (warp,) = timelines.tracks_of(json.loads((cli.folder / "new/order.json").read_text()))[WARP]
    assert warp.process == "CTA 0,0,0 (instruction order, not time)"

    ran = cli.records(trace, "--filter=warp=0", "--filter=type=opcode_only")
    steps = [each for each in warp.find(None) if "instructions" not in each.args]
    assert [(each.start, each.args["pc"]) for each in steps] == [
        (1000 * number, line["pc"]) for number, line in enumerate(ran)
    ]


def test_a_cutracer_trace_has_the_regions_of_its_histogram(cli, draw, data):
    """It holds no encodings, so they come from its cubin."""
    shutil.copytree(data / "traces/proton", cli.folder / "run")
    shutil.copy(
        data / "proton_add.cubin", cli.folder / "run/kernel_4fd3fca4a47fc24_add_kernel.cubin"
    )
    (histogram,) = (cli.folder / "run").glob("*_hist.csv")
    rows = [row for row in csv.DictReader(histogram.open()) if row["warp_id"] == "0"]
    counts = [sum(int(row["count"]) for row in rows if row["region_id"] == n) for n in "01"]
    regions = draw("run", "--ctas=0")[WARP][0].find("region")
    assert [int(region.args["instructions"]) for region in regions] == counts


def test_registers_become_tracks_of_their_values(cli, draw):
    def step(mask, lanes, **uniforms):
        fields = {"active_mask": hex(mask), "regs": [lanes], "regs_indices": [4]}
        return record(type="reg_trace", **fields, **uniforms)

    minus_two = 0xC0000000
    steps = [
        step(0b101, [1] * 32),
        step(2**32 - 1, [minus_two] * 32, uregs=[7], uregs_indices=[4]),
        step(2**32 - 1, [minus_two] * 32),
        step(0b10, [0] * 32, uregs=[8], uregs_indices=[4]),
    ]
    trace = cli.write("k.ndjson", [metadata("NOP ;"), *steps])

    def values(register, *flags):
        track = draw(trace, "--registers=R4,UR4,R9", *flags)[f"{WARP} {register}"]
        return [(each.start // 1000, each.end // 1000, each.name) for each in track]

    assert values("UR4") == [(1, 3, "0x7"), (3, 4, "0x8")]
    assert values("R4", "--values=int")[:2] == [(0, 1, "1, -, 1"), (1, 3, f"{-(2**30)}")]
    assert values("R4", "--values=float")[2] == (3, 4, "-2, 0" + 30 * ", -2")


def test_registers_lie_on_the_gpu_time_axis(draw, recordings):
    tracks = draw(recordings / "timed_registers.cutrace", "--registers=R7")
    (warp,), values = tracks[WARP], tracks[f"{WARP} R7"]
    assert warp.process == values[0].process
    for region in warp.find("region"):
        inside = [value for value in values if region.start <= value.start < region.end]
        assert 99 <= len(inside) <= 101
    assert len(warp.find("region")) == 3


def test_names_stay_text(cli, draw):
    trace = cli.write("k.ndjson", [metadata(MARKUP) | {"unmangled_name": MARKUP}, record()])
    (warp,) = draw(trace)[WARP]
    assert warp.name == warp.children[0].args["sass"] == MARKUP


def test_a_folder_stands_for_its_newest_trace_and_prefers_gpu_clocks(cli, draw, recordings):
    def write(name, seconds):
        path = cli.folder / cli.write(f"runs/{name}", [metadata(name), record()])
        os.utime(path, (seconds, seconds))

    def drawn():
        return cli.run("timeline", "runs", "-o", "-").stdout

    write("b/kernel_1.ndjson", 100)
    write("a/kernel_1.ndjson", 200)
    assert "a/kernel_1.ndjson" in drawn()
    native = shutil.copy(recordings / "late_warp.cutrace", cli.folder / "runs/a/kernel_1.cutrace")
    os.utime(native, (199.5, 199.5))
    assert "late_warp" in drawn()
    os.utime(native, (150, 150))
    assert "late_warp" in drawn()


@pytest.mark.parametrize(
    ("flag", "status", "message"),
    [
        ("--ctas=3-1", 2, "--ctas: '3-1' ends before it starts"),
        ("--time=1.5-2", 2, "--time: '1.5-2' is not of the form"),
        ("--time=4", 2, "--time: give a start and a later end"),
        ("--registers=R1,P0", 2, "'P0' is not one of R0 to R254 or UR0 to UR62"),
        ("--registers=" + 17 * "R1,", 2, "--registers takes at most 16"),
        ("--registers=R1", 1, "it holds no registers"),
        ("--output=kernel.cutrace", 2, "names a trace or a folder"),
        ("--output=/dev/full", 1, "No space left on device"),
    ],
)
def test_bad_requests(cli, recordings, flag, status, message):
    assert message in cli.error("timeline", recordings / "late_warp.cutrace", flag, status=status)
