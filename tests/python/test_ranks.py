"""cutracer.dask.compare_ranks, on a recorded job and on made-up ones."""

import shutil

import pytest

import cutracer
from command_line import metadata, record
from cutracer.dask import Place, compare_ranks
from python_package import ordinary_build

pytestmark = [ordinary_build, pytest.mark.filterwarnings("error::cutracer.TraceWarning")]

PROGRAM = [
    "S2R R0, SR_TID.X ;",
    "FADD R1, R1, R0 ;",
    "FMUL R1, R1, R0 ;",
    "BAR.SYNC 0x0 ;",
    "EXIT ;",
]
EVERY_LANE = 0xFFFFFFFF
DEADLOCK = "the process was ended for a deadlock"
KILLED = "the process ended before the launch was written"


def steps(warp, *opcode_ids, lanes=EVERY_LANE):
    return [record(warp, number, active_mask=hex(lanes)) for number in opcode_ids]


USUAL = steps(0, 0, 1, 3, 4) + steps(1, 0, 1, 3, 4)
OTHER = steps(0, 0, 1, 3, 4) + steps(1, 0, 2, 3, 4)


def stopped(*opcode_ids, cause=DEADLOCK):
    return {"records": steps(0, 0, 1, 3, 4) + steps(1, *opcode_ids), "incomplete": cause}


@pytest.fixture
def job(cli, tmp_path):
    """Each argument is a rank's launches. A launch is a kernel's name, or that and its changes."""

    def write_launch(folder, number, kernel, records=USUAL, ctas=1, **logged):
        name = f"kernel_ab12_iter{number}_{kernel}.ndjson"
        head = metadata(*PROGRAM, ctas=ctas, threads=64)
        head |= {"mangled_name": kernel, "instrument_modes": ["opcode_only"]}
        if records is not None:
            cli.write(
                f"{folder}/{name}", [head, *(it | {"grid_launch_id": number} for it in records)]
            )
        return {
            "type": "launch",
            "launch_id": number,
            "mangled_name": kernel,
            "file": name,
        } | logged

    def write(*ranks, manifests=True):
        shutil.rmtree(tmp_path / "job", ignore_errors=True)
        for rank, launches in enumerate(ranks):
            folder = f"job/rank{rank}"
            pairs = [(each, {}) if isinstance(each, str) else each for each in launches]
            lines = [write_launch(folder, n, name, **more) for n, (name, more) in enumerate(pairs)]
            cli.write(f"{folder}/cutracer_main_20260101_000000_1.log", "")
            if manifests:
                cli.write(f"{folder}/cutracer_manifest_20260101_000000_1.jsonl", lines[::-1])
        return tmp_path / "job"

    return write


def brief(departures):
    return [(each.rank, each.kind, each.kernel, each.launch) for each in departures]


def check_recorded_job(report, root):
    source = (root / "examples/ranks/job.cu").read_text().splitlines()
    path, stuck = report.departures
    assert brief([path, stuck]) == [
        (1, "path", "_Z4clipPiiS_", 2),
        (3, "stuck", "_Z6gatherPiijPVKi", 5),
    ]
    assert 32 * path.warp + path.lane == 101
    assert "// another path" in source[path.instruction.line - 1]
    assert "// hangs here" in source[stuck.instruction.line - 1]
    assert (stuck.warp, report.splits, report.skipped) == (1, [], [])


def test_the_recorded_job(root):
    """Its ranks also differ in how long they waited, which must not count."""
    folder = root / "examples/ranks/recording"
    lengths = {each.logged["records"] for each in cutracer.launches(folder) if each.id == 1}
    assert len(lengths) > 2
    check_recorded_job(compare_ranks(folder), root)


def test_the_recorded_job_with_a_format_for_each_rank(root, cli, tmp_path):
    shutil.copytree(root / "examples/ranks/recording", tmp_path / "job")
    for rank, suffix in [(1, ".ndjson"), (3, ".ndjson.zst")]:
        for native in (tmp_path / f"job/rank{rank}").glob("*.cutrace"):
            cli.run("convert", native, "-o", native.with_suffix(suffix))
            native.unlink()
    check_recorded_job(compare_ranks(tmp_path / "job"), root)


def test_a_recorded_fault(data, cli, tmp_path):
    """The flight recorder leaves only a line in the manifest for a launch that ends."""
    (tmp_path / "rank1").mkdir()
    shutil.copy(data / "faults/null.ndjson.zst", tmp_path / "rank1/kernel_ab12_iter0_t.ndjson.zst")
    [launch] = cutracer.launches(tmp_path)
    line = {"type": "launch", "launch_id": launch.id, "mangled_name": launch.kernel}
    for rank, cause in enumerate([None, "a kernel faulted with CUDA_ERROR_ILLEGAL_ADDRESS", None]):
        cli.write(f"rank{rank}/cutracer_main_20260101_000000_1.log", "")
        manifest = f"rank{rank}/cutracer_manifest_20260101_000000_1.jsonl"
        cli.write(manifest, [line | {"incomplete": cause}])
    [found] = compare_ranks(tmp_path).departures
    assert (found.rank, found.kind, found.unlike) == (1, "faulted", (0, 2))
    assert "STG" in found.instruction.sass or "LDG" in found.instruction.sass


def test_ranks_that_agree_however_their_warps_and_lanes_took_turns(job):
    low, high = 0xFFFF, 0xFFFF0000
    together = steps(0, 0) + steps(0, 1, lanes=low) + steps(0, 2, lanes=high) + steps(0, 4)
    apart = steps(0, 0) + steps(0, 2, 4, lanes=high) + steps(0, 1, 4, lanes=low)
    orders = [together + USUAL[4:], USUAL[4:] + together, apart + USUAL[4:]]
    report = compare_ranks(job(*(["a", ("b", {"records": order})] for order in orders)))
    assert str(report) == "Compared 2 launches on ranks 0-2.\n\nNo rank differs."


def test_another_path_is_located(job):
    one_lane = USUAL[:5] + steps(1, 2, lanes=1 << 7) + steps(1, 1, lanes=EVERY_LANE ^ 1 << 7)
    odd = ("a", {"records": one_lane + USUAL[6:]})
    report = compare_ranks(job(["a"] * 3, ["a"] * 3, ["a", odd, odd], ["a"] * 3))
    [found] = report.departures
    assert (report.suspects, found.unlike, found.launch) == ([2], (0, 1, 3), 1)
    assert (found.warp, found.lane) == (1, 7)
    assert [found.after, found.instruction, found.expected] == [
        Place(16 * number, PROGRAM[number]) for number in (0, 2, 1)
    ]


@pytest.mark.parametrize(
    ("records", "instruction", "expected"),
    [
        (steps(0, 0, 3, 1, 4) + USUAL[4:], 0x30, 0x10),  # the same counts, in another order
        (steps(0, 0, 1, 1, 3, 4) + USUAL[4:], 0x10, 0x30),  # a longer loop
        (USUAL[4:], None, 0),  # a warp that never ran
        (USUAL + steps(2, 4), 0x40, None),
    ],
)
def test_kinds_of_other_path(job, records, instruction, expected):
    [found] = compare_ranks(job([("a", {"records": records})], ["a"], ["a"])).departures
    assert found.rank == 0
    assert (found.instruction and found.instruction.pc) == instruction
    assert (found.expected and found.expected.pc) == expected


def test_a_rank_that_is_stuck_while_the_others_wait_for_it(job):
    waits = ["work", ("all_reduce", stopped(0, 3)), ("next", stopped())]
    report = compare_ranks(job(waits, [("work", stopped(0, 1))], waits, waits))
    assert brief(report.departures) == [(1, "stuck", "work", 0)]
    assert (report.departures[0].warp, report.departures[0].instruction.pc) == (1, 0x10)
    assert brief(report.waiting) == [(rank, "stuck", "all_reduce", 1) for rank in (0, 2, 3)]
    assert "Waiting in all_reduce: ranks 0, 2-3\n  at 0x0030  BAR.SYNC 0x0 ;" in str(report)


@pytest.mark.parametrize(
    ("odd", "kind"),
    [
        ([], "missing"),
        (["a"], "finished"),
        ([("a", {"records": None})], "finished"),  # as under the flight recorder
        ([("a", stopped(0, *[1] * 100))], "stuck"),
        ([("a", stopped(0, *[1] * 100, cause=KILLED))], "stuck"),
        ([("a", stopped(0, 3, cause="a kernel faulted with CUDA_ERROR_ASSERT"))], "faulted"),
    ],
)
def test_the_rank_that_is_not_stuck_as_the_others_are(job, odd, kind):
    waits = [("a", stopped(0, 3))]
    report = compare_ranks(job(waits, waits, odd))
    assert brief(report.departures) == [(2, kind, "a", 0)]
    assert len(report.waiting) == 2


def test_ranks_that_are_all_stuck_alike(job):
    assert compare_ranks(job(*[[("a", stopped(0, 3))]] * 2)).suspects == [0, 1]


@pytest.mark.parametrize("killed", [stopped(0, 3), {"records": []}])
def test_a_process_that_was_killed_before_it_wrote_a_manifest(job, killed):
    report = compare_ranks(job(["a", "b"], [("a", killed)], ["a", "b"], manifests=False))
    assert [(each.rank, each.kind, each.kernel) for each in report.departures] == [
        (1, "stuck", "a")
    ]


def test_other_launches_and_shapes(job):
    folder = job(["log", "a", "b"], ["a", ("b", {"ctas": 2})], ["a", "b"], ["b"], ["a", "b"])
    assert sorted(brief(compare_ranks(folder).departures)) == [
        (0, "extra", "log", 0),
        (1, "shape", "b", 1),
        (3, "missing", "a", 1),
    ]
    assert compare_ranks(folder, "kernel!=log;rank!=3").suspects == [1]


def test_without_a_majority_nobody_is_blamed(job):
    report = compare_ranks(job(["a", "a"], [("a", {"records": OTHER})] * 2))
    assert (report.suspects, brief(report.splits)) == ([], [(1, "path", "a", 0)])
    assert report.splits[0].instruction.pc == 0x20
    assert compare_ranks(job(["a"], [("a", stopped(0))])).suspects == [1]


def test_a_trace_that_stops_early_is_no_departure(job):
    limited = ("a", stopped(0, cause="the size limit was reached"))
    folder = job(["a"], [limited], [("a", {"records": None, "declined": "too big"})], ["a"], ["a"])
    cut = next(folder.glob("rank4/kernel*"))
    cut.write_bytes(cut.read_bytes()[:-9])
    report = compare_ranks(folder)
    assert report.suspects == []
    assert report.skipped == [
        "launch 0 on rank 1: the size limit was reached",
        "launch 0 on rank 2: too big",
        "launch 0 on rank 4: it is cut off in line 9",
    ]


def test_folders_that_cannot_be_compared(job):
    folder = job(["a"], ["a"])
    with pytest.raises(cutracer.TraceError, match="two folders rank<r> to compare, not 1"):
        compare_ranks(folder / "rank0")
    with pytest.raises(cutracer.TraceError, match="may name rank, kernel, not 'warp'"):
        compare_ranks(folder, "warp=1")
    with pytest.raises(cutracer.TraceError, match="no launch to compare"):
        compare_ranks(folder, "kernel=b")

    shutil.copytree(folder / "rank0", folder / "rank1/pid7")
    with pytest.warns(cutracer.TraceWarning, match="only the first is compared"):
        assert compare_ranks(folder).launch_count == 1
    shutil.move(folder / "rank1/pid7", folder / "older/rank1")
    with pytest.raises(cutracer.TraceError, match="give the folder of one run"):
        compare_ranks(folder)

    shutil.rmtree(folder / "older")
    with next(folder.glob("rank1/kernel*")).open("a") as trace:
        trace.write('{"type":"opcode_only","warp":"x"}\n')
    with pytest.raises(cutracer.TraceError, match=r"rank1/kernel.*: line 10: the field 'warp'"):
        compare_ranks(folder)
    next(folder.glob("rank1/*.jsonl")).write_text('{"type":"launch"}\n')
    with pytest.raises(cutracer.TraceError, match=r"manifest.*: a launch lacks its launch_id"):
        compare_ranks(folder)


def test_a_rank_is_known_however_its_folder_is_named(job, monkeypatch):
    folder = job(["a"], ["a"])
    shutil.copytree(folder / "rank0", folder / "rank1/pid7")
    (folder / "rank9").symlink_to("rank0")
    monkeypatch.chdir(folder / "rank1")
    trace = "kernel_ab12_iter0_a.ndjson"
    paths = [".", "pid7/", "pid7/../../rank0/.", "../rank9", trace, f"pid7/{trace}"]
    ranks = [[launch.rank for launch in cutracer.launches(path)] for path in paths]
    assert ranks == [[1, 1], [1], [0], [9], [1], [1]]


def test_a_damaged_manifest(job):
    folder = job(["a", "b"])
    manifest = next(folder.glob("rank0/*.jsonl"))
    whole = manifest.read_text()
    manifest.write_text(whole[:-9])
    with pytest.warns(cutracer.TraceWarning, match=r"manifest.* is incomplete: it is cut off"):
        assert [bool(each.logged) for each in cutracer.launches(folder)] == [False, True]
    manifest.write_text("{oops}\n" + whole)
    with pytest.raises(cutracer.TraceError, match=r"manifest.*: line 1"):
        cutracer.launches(folder)
