"""data_race on recordings from a Hopper GPU.

races.tar.xz holds races.cu as it was then, its cubin, a trace of each of its kernels, and the first
block of the two Triton matmuls of tests/gpu/workloads.py at N=512.
"""

import json
import random
import tarfile

import pytest

from race_suite import KINDS, MISSING, check_twins, kinds_of


@pytest.fixture(scope="module")
def recordings(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("races")
    with tarfile.open(data / "races.tar.xz") as archive:
        for member in archive:
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    for trace in folder.glob("*.cutrace"):
        cubin = trace.with_suffix(".cubin").name.replace("_iter0", "")
        (folder / cubin).symlink_to("races.cubin")
    return folder


@pytest.fixture
def trace_of(recordings):
    def find(kernel):
        (trace,) = [*recordings.glob(f"*_iter0_{kernel}.cutrace"), *recordings.glob(f"{kernel}.*")]
        return trace

    return find


@pytest.fixture
def findings_in(cli):
    def analyse(trace):
        report = json.loads(cli.run("analyze", "data-race", trace, "--format", "json").stdout)
        assert report["accesses"] > 0
        return report["findings"]

    return analyse


@pytest.fixture
def edited(cli, trace_of):
    """Writes the kernel's trace anew, with the records that `edit` makes of its own."""

    def write(kernel, edit):
        cli.run("convert", trace_of(kernel), "-o", "whole.ndjson")
        lines = (cli.folder / "whole.ndjson").read_text().splitlines()
        metadata, *records = map(json.loads, lines)
        for record in records:
            record["sass"] = metadata["instructions"][str(record["opcode_id"])]["sass"]
        return cli.write("edited.ndjson", [metadata, *edit(records)])

    return write


@pytest.mark.parametrize("name", MISSING)
def test_a_planted_race_is_found_and_its_twin_is_clean(recordings, trace_of, findings_in, name):
    check_twins([recordings / "races.cu"], name, lambda kernel: findings_in(trace_of(kernel)))


@pytest.mark.parametrize("name", KINDS)
def test_what_is_no_race_is_classed_apart(trace_of, findings_in, name):
    assert kinds_of(findings_in(trace_of(name))) == KINDS[name]


@pytest.mark.parametrize("kernel", ["tma_matmul", "pointer_matmul"])
def test_triton_matmuls_are_clean(trace_of, findings_in, kernel):
    assert findings_in(trace_of(kernel)) == []


@pytest.mark.parametrize(
    ("kernel", "dropped", "missing"),
    [
        ("tma_matmul", "WARPGROUP.DEPBAR", "wgmma_wait"),
        ("tma_matmul", "SYNCS.PHASECHK", "mbarrier_wait"),
        ("tma_matmul", "FENCE", "proxy_fence"),
        ("pointer_matmul", "DEPBAR.LE SB", "cp_async_wait"),
        ("pointer_matmul", "BAR.SYNC", "block_barrier"),
    ],
)
def test_a_matmul_races_without_its_synchronisation(edited, findings_in, kernel, dropped, missing):
    trace = edited(kernel, lambda records: [r for r in records if dropped not in r["sass"]])
    assert missing in {finding.get("missing") for finding in findings_in(trace)}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "kernel", ["tma_matmul", "tma_refill_fixed", "remote_store_fixed", "grid_barrier_fixed"]
)
def test_the_order_of_warps_does_not_matter(edited, findings_in, kernel, seed):
    def warp_by_warp(records):
        warps = sorted({record["warp"] for record in records})
        random.Random(seed).shuffle(warps)
        return sorted(records, key=lambda record: warps.index(record["warp"]))

    assert kinds_of(findings_in(edited(kernel, warp_by_warp))) <= {"polling"}


@pytest.mark.parametrize("is_reversed", [False, True])
@pytest.mark.parametrize("name", MISSING)
def test_a_race_is_found_whichever_warp_is_heard_first(edited, findings_in, name, is_reversed):
    def warp_by_warp(records):
        return sorted(records, key=lambda record: record["warp"], reverse=is_reversed)

    findings = findings_in(edited(f"{name}_racy", warp_by_warp))
    assert {each["missing"] for each in findings if each["kind"] == "race"} == {MISSING[name]}


def test_a_stale_wait_is_not_assumed_in_a_trace_that_stops_early(edited, findings_in):
    def producer_first_without_exits(records):
        kept = [record for record in records if record["sass"] != "EXIT ;"]
        return sorted(kept, key=lambda record: record["warp"])

    trace = edited("stale_phase_racy", producer_first_without_exits)
    assert kinds_of(findings_in(trace)) == {"unknown"}


def test_a_wait_is_not_stale_for_a_warp_that_has_seen_the_phase_end(edited, findings_in):
    def without_the_second_arrival(records):
        arrivals = [r for r in records if r["warp"] == 1 and "ARRIVE" in r["sass"]]
        return [record for record in records if record is not arrivals[1]]

    trace = edited("tma_refill_fixed", without_the_second_arrival)
    assert kinds_of(findings_in(trace)) == {"unknown"}


def test_a_wait_on_the_wrong_parity_is_not_saved_by_a_later_phase(edited, findings_in):
    def with_a_second_phase(records):
        producer = [record for record in records if record["warp"] == 0]
        arrival = next(i for i, record in enumerate(producer) if "ARRIVE" in record["sass"])
        producer.insert(arrival, producer[arrival])
        return producer + [record for record in records if record["warp"] == 1]

    assert kinds_of(findings_in(edited("stale_phase_racy", with_a_second_phase))) == {"race"}


def test_the_races_of_one_source_line_are_one_finding(edited, trace_of, findings_in):
    def weights(trace):
        return [each["weight"] for each in findings_in(trace) if each["kind"] == "race"]

    apart = weights(edited("counter_racy", lambda records: records))
    assert len(apart) > 1
    assert weights(trace_of("counter_racy")) == [sum(apart)]


def test_a_wait_that_cannot_be_replayed_gives_unknown(edited, findings_in):
    trace = edited(
        "stale_phase_fixed", lambda records: [r for r in records if "ARRIVE" not in r["sass"]]
    )
    findings = findings_in(trace)
    assert kinds_of(findings) == {"unknown"}
    assert {finding.get("space") for finding in findings} == {"shared", None}


def test_a_race_or_an_unknown_fails_the_command(cli, trace_of, edited):
    words = ["analyze", "data-race", "--error-exitcode", "3"]
    assert "Missing: fence.proxy.async" in cli(*words, trace_of("proxy_fence_racy"), status=3)
    stuck = edited(
        "stale_phase_fixed", lambda records: [r for r in records if "ARRIVE" not in r["sass"]]
    )
    text = cli.run(*words, stuck, status=3).stdout
    assert "warning: unknown" in text
    assert "Not all of this launch was checked" in text
    cli(*words, trace_of(next(name for name, kinds in KINDS.items() if kinds == {"same_value"})))


def test_another_trace_is_refused_with_the_command_to_record_one(cli, data):
    done = cli.run("analyze", "data-race", data / "recordings/add.cutrace", status=1)
    assert "lacks" in done.stderr
    assert "cutracer trace -a data_race" in done.stderr


@pytest.mark.parametrize("kernel", ["tma_matmul", "remote_store_fixed", "grid_barrier_fixed"])
@pytest.mark.parametrize("seed", range(4))
def test_scrambled_records_still_get_a_report(edited, findings_in, kernel, seed):
    chance = random.Random(seed)

    def scramble(records):
        for record in records:
            if chance.random() < 0.1:
                record["active_mask"] = hex(chance.getrandbits(32))
            if chance.random() < 0.1 and "uregs" in record:
                record["uregs"] = [chance.getrandbits(32) for _ in record["uregs"]]
            if chance.random() < 0.05:
                record["opcode_id"] = chance.choice(records)["opcode_id"]
        return records

    kinds = kinds_of(findings_in(edited(kernel, scramble)))
    assert kinds <= {"race", "unknown", "same_value", "polling"}
