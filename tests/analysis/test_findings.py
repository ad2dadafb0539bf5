"""`analyze memory`, `tma`, `mma` and `first-nan`, on recordings from a GPU."""

import functools
import json
import shutil
import tarfile

import pytest

import planted
from command_line import metadata, record

TILE_BYTES = 64 * 64 * 2


@pytest.fixture(scope="session")
def recordings(data, tmp_path_factory):
    """Each program's traces, by kernel."""
    traces = {}
    for archive in (data / "findings").glob("*.tar.xz"):
        folder = tmp_path_factory.mktemp("findings")
        with tarfile.open(archive) as tar:
            for member in tar:
                (folder / member.name).write_bytes(tar.extractfile(member).read())
        traces[archive.name.removesuffix(".tar.xz")] = {
            path.stem.partition("_iter0_")[2]: path for path in folder.glob("*.cutrace")
        }
    return traces


@pytest.fixture
def report(cli, recordings):
    def analyze(analysis, program, kernel):
        trace = recordings[program][kernel]
        return cli.json("analyze", analysis.replace("_", "-"), trace, "--format", "json")

    return analyze


def pick(finding, *names):
    return tuple(finding[name] for name in names)


@pytest.mark.parametrize(("program", "analysis"), planted.DEFECTS)
def test_planted_faults_are_found_and_sound_kernels_pass(recordings, report, program, analysis):
    reports = {kernel: report(analysis, program, kernel) for kernel in recordings[program]}
    assert planted.defects(reports) == planted.DEFECTS[program, analysis]
    assert len(reports) > len(planted.DEFECTS[program, analysis])


def test_nans_are_judged_by_what_is_stored(recordings, report):
    kernels = recordings["stored_nans"]
    planted.assert_stored_nans({each: report("first_nan", "stored_nans", each) for each in kernels})


def test_few_warps_of_a_crowd_send_what_they_pass_on(cli, recordings):
    records = cli.records(recordings["stored_nans"]["overflows_in_a_crowd"])
    assert 32 <= len({each["warp"] for each in records if "warp" in each}) <= 3 * 32 + 2


@pytest.mark.parametrize(
    ("kernel", "is_passed_on"),
    [("overflows_in_an_mma", True), ("takes_a_logarithm", False), ("softmax_naive", False)],
)
def test_only_a_finding_without_finite_operands_may_be_passed_on(report, kernel, is_passed_on):
    first = report("first_nan", "stored_nans", kernel)["findings"][0]
    assert first.get("may_be_passed_on", False) == is_passed_on


@pytest.mark.parametrize("analysis", ["memory", "tma", "mma"])
def test_tritons_matmuls_pass(recordings, report, analysis):
    reports = {kernel: report(analysis, "triton", kernel) for kernel in recordings["triton"]}
    assert len(reports) == 2
    assert planted.defects(reports) == {}
    kinds = {each["kind"] for found in reports.values() for each in found["findings"]}
    assert not kinds & {"unknown", "not_modelled"}


def test_sectors_and_conflicts_equal_the_worked_values(recordings, report):
    kernels = recordings["patterns"]
    planted.assert_worked_values({name: report("memory", "patterns", name) for name in kernels})


@pytest.mark.parametrize(
    ("kernel", "kind", "pattern", "stride"),
    [
        ("global_quads", "global_access", "contiguous", None),
        ("global_shifted", "global_access", "contiguous", None),
        ("global_broadcast", "global_access", "broadcast", None),
        ("global_stride33", "uncoalesced", "strided", 132),
        ("global_scattered", "uncoalesced", "irregular", None),
        ("shared_matrices", "bank_conflict", "strided", 128),
    ],
)
def test_patterns(report, kernel, kind, pattern, stride):
    first = report("memory", "patterns", kernel)["findings"][0]
    assert (first["kind"], first["pattern"], first.get("stride")) == (kind, pattern, stride)


def test_local_memory(report):
    found = report("memory", "patterns", "local_array")
    assert found["local"] == {"requests": 1, "bytes": 32 * 4}
    assert pick(found["findings"][0], "kind", "operation") == ("local_memory", "store")


def test_a_copy_counts_in_both_spaces(report):
    findings = report("memory", "triton", "pointer_matmul")["findings"]
    # Four blocks copy four tiles of each matrix, and then fill two with zeros.
    for side, tiles in [(("global", "load"), 4), (("shared", "store"), 4 + 2)]:
        copies = [
            each["bytes"]
            for each in findings
            if "LDGSTS" in each["sass"] and pick(each, "space", "operation") == side
        ]
        assert sum(copies) == 4 * tiles * 2 * (128 * 64 * 2)


def test_generic_accesses_are_parted_by_space(cli, data):
    done = cli.run("analyze", "memory", data / "recordings/neighbours.cutrace")
    assert "In global memory: 256 bytes in 4 requests" in done.stdout
    assert "In shared memory: 256 bytes in 4 requests" in done.stdout
    assert "no source lines" in done.stderr


def test_findings_carry_the_line_and_the_inline_stack(report):
    worst = report("memory", "transposes", "transpose_tiled")["findings"][0]
    [caller] = worst["inlined_at"]
    assert worst["file"].endswith("patterns.cu")
    assert (worst["line"], caller["line"]) == (118, 123)
    assert "transpose<32>" in worst["function"]


def test_findings_are_ordered_by_weight(report):
    weights = [each["weight"] for each in report("tma", "triton", "tma_matmul")["findings"]]
    assert weights == sorted(weights, reverse=True)
    assert weights[0] > weights[-1]


def test_a_transfer(report):
    [load] = report("tma", "pipelines", "crosses_the_edge")["findings"]
    assert pick(load, "tile", "tensor_shape", "data_type") == ([64, 64], [64, 384], "FLOAT16")
    assert pick(load, "transfers", "bytes", "barriers") == (2, 2 * TILE_BYTES, [0x4400])
    assert load["bytes_out_of_bounds"] == 2 * 48 * 64 * 2


@pytest.mark.parametrize(
    ("kernel", "expected"), [("expects_elements", 64 * 64), ("expects_too_much", 2 * TILE_BYTES)]
)
def test_expected_against_delivered_bytes(report, kernel, expected):
    error = report("tma", "pipelines", kernel)["findings"][0]
    assert pick(error, "expected_bytes", "delivered_bytes", "weight") == (expected, TILE_BYTES, 2)
    assert error["sass"].startswith("SYNCS.ARRIVE")
    assert error["related"][0]["sass"].startswith("UTMALDG")


def test_multicast_bulk_copies_and_remote_stores_all_deliver(report):
    found = report("tma", "pipelines", "mixed_deliveries")
    total = 4 * (TILE_BYTES + 256 + 4)
    assert pick(found, "checked_barriers", "expected_bytes", "delivered_bytes") == (4, total, total)


def test_a_mismatch_in_a_trace_that_is_cut_off_is_only_a_warning(cli, recordings):
    whole = recordings["pipelines"]["expects_too_much"].read_bytes()
    printed = cli.run("analyze", "tma", cli.write("cut.cutrace", whole[:-8])).stdout
    assert "The trace is incomplete" in printed
    assert "warning: byte_mismatch" in printed


@pytest.mark.parametrize(("kernel", "depth"), [("refills_in_time", 1), ("releases_in_time", 2)])
def test_depth_and_producers(report, kernel, depth):
    [mma] = report("mma", "pipelines", kernel)["findings"]
    [load] = report("tma", "pipelines", kernel)["findings"]
    operand = {"space": "shared", "buffers": 2, "producers": [load["opcode_id"]]}
    assert pick(mma, "groups_in_flight", "a", "b") == (depth, operand, operand)


def test_each_operand_is_traced_to_its_own_tensor(report):
    loads = report("tma", "triton", "tma_matmul")["findings"]
    tiles = {each["opcode_id"]: each["tile"] for each in loads}
    findings = report("mma", "triton", "tma_matmul")["findings"]
    assert len(findings) == 8
    for mma in findings:
        assert (mma["a"]["buffers"], mma["b"]["buffers"]) == (3, 3)
        assert [tiles[each] for each in mma["a"]["producers"]] == [[64, 128]] * 3
        assert [tiles[each] for each in mma["b"]["producers"]] == [[64, 64]] * 3


def test_an_early_release_names_the_mma_and_the_refill(report):
    error = report("mma", "pipelines", "releases_early")["findings"][0]
    related = {each["role"]: each["sass"].partition(".")[0] for each in error["related"]}
    assert related == {"mma": "HGMMA", "refill": "UTMALDG"}
    assert error["sass"].startswith("SYNCS.ARRIVE")


@pytest.fixture
def edited(cli, recordings):
    """The findings of a recording whose records `edit` has changed, one warp at a time."""

    def analyze(analysis, program, kernel, edit, **changes):
        head, *records = cli.records(recordings[program][kernel])
        warps = sorted({each["warp"] for each in records})
        lines = [line for n in warps for line in edit([r for r in records if r["warp"] == n])]
        trace = cli.write("edited.ndjson", [head | changes, *lines])
        return json.loads(cli.run("analyze", analysis, trace, "--format", "json").stdout)[
            "findings"
        ]

    return analyze


def kinds_of(findings):
    return {each["kind"] for each in findings}


def has(line, sass):
    return line["type"] != "mem_addr_trace" and sass in line["sass"]


def with_named_barriers(records, producer_waits=True):
    """__syncthreads takes the place of the mbarriers that say that a stage is empty."""
    barrier = next(each for each in records if has(each, "BAR.SYNC"))
    is_producer = any(has(each, "UTMALDG") for each in records)
    loads = 0
    for each in records:
        if has(each, "UTMALDG"):
            loads += 1
            yield from [barrier] * (loads > 2 and producer_waits)
        if has(each, "SYNCS.ARRIVE") and not is_producer:
            yield barrier
        elif not (is_producer and has(each, "PHASECHK")):
            yield each


def test_a_release_through_a_named_barrier_is_judged(edited):
    error, note = edited("mma", "pipelines", "releases_early", with_named_barriers)
    assert pick(error, "kind", "severity") == ("released_early", "error")
    assert error["sass"].startswith("BAR.SYNC")
    assert [each["role"] for each in error["related"]] == ["mma", "refill"]
    assert note["kind"] == "mma"
    assert kinds_of(edited("mma", "pipelines", "releases_in_time", with_named_barriers)) == {"mma"}


def test_a_refill_that_follows_no_barrier_is_not_called_clean(edited):
    edit = functools.partial(with_named_barriers, producer_waits=False)
    assert kinds_of(edited("mma", "pipelines", "releases_in_time", edit)) == {"mma", "not_modelled"}


@pytest.mark.parametrize(
    ("kernel", "kind"), [("tma_matmul", "released_early"), ("pointer_matmul", "not_modelled")]
)
def test_a_barrier_ahead_of_the_wait_frees_nothing_of_another_warpgroup(edited, kernel, kind):
    def wait_late(records):
        """The second warpgroup writes nothing, and waits only just ahead of its next MMA."""
        if records[0]["warp"] % 8 < 4:
            yield from records
            return
        held = []
        for each in records:
            if has(each, "HGMMA"):
                yield from held
                held.clear()
            if has(each, "DEPBAR.LE gsb0, 0x1"):
                held.append(each)
            elif each["type"] == "operand_trace":
                yield each

    # Two blocks of one warpgroup make one block of two.
    assert kinds_of(edited("mma", "triton", kernel, list, block=[256, 1, 1])) == {"mma"}
    assert kinds_of(edited("mma", "triton", kernel, wait_late, block=[256, 1, 1])) == {"mma", kind}


def test_a_barrier_ahead_of_the_mma_frees_nothing(edited):
    def meet_first(records):
        """Each step's __syncthreads comes before its MMA, and not after the wait for that."""
        barrier = next(each for each in records if has(each, "BAR.SYNC"))
        for each in records:
            yield from [barrier] * has(each, "HGMMA")
            yield from [each] * (not has(each, "BAR.SYNC"))

    sound, faulty = (
        kinds_of(edited("mma", "pipelines", "refills_in_time", edit, block=[256, 1, 1]))
        for edit in (list, meet_first)
    )
    assert (sound, faulty) == ({"mma"}, {"mma", "not_modelled"})


@pytest.mark.parametrize(("is_hasty", "kinds"), [(False, set()), (True, {"unknown"})])
def test_phases_are_compared_where_one_warp_expects_and_another_loads(edited, is_hasty, kinds):
    def share(records):
        """The fourth warp of a block does the producer's loads, and waits as that does."""
        if records[0]["warp"] % 5 != 4:
            return records if records[0]["warp"] % 5 == 0 else []
        loader = [each for each in records if has(each, "PHASECHK") or has(each, "UTMALDG")]
        if is_hasty:  # the first phase of a barrier gets the second's tile too
            first, _, third, *_ = (n for n, each in enumerate(loader) if has(each, "UTMALDG"))
            loader.insert(first + 1, loader.pop(third))
        expecter = [each for each in records if not has(each, "UTMALDG")]
        return expecter + [each | {"warp": each["warp"] - 1} for each in loader]

    assert kinds_of(edited("tma", "pipelines", "releases_in_time", share)) == {"transfer"} | kinds


@pytest.mark.parametrize(
    ("gate", "stride", "kind", "sectors"),
    [
        (None, 512, "unknown", 31),
        (None, 16, "global_access", 16),
        (0xFFFF_FFFF, 512, "uncoalesced", 31),
        (0x3, 512, "global_access", 1),
    ],
)
def test_lanes_that_fill_with_zeros_read_nothing(cli, gate, stride, kind, sectors):
    copy = 0x0003E80008141C56_0001000004097FAE.to_bytes(16, "little")  # LDGSTS.128 with P0
    code = {"0": {"sass": "LDGSTS", "binary": copy.hex()}}
    head = {"sm_family": 90, "instrument_modes": ["mem_addr_trace", "race_trace"]}
    lanes = {"active_mask": "0xffffffff"}
    facts = {"regs": [], "uregs": [gate], "uregs_indices": [129]}
    sources = [2**40, 2**40 + 16, *(2**40 + stride * lane for lane in range(2, 32))]
    lines = [
        metadata(threads=32) | head | {"instructions": code},
        *[record(type="race_trace", **facts, **lanes)] * (gate is not None),
        record(type="mem_addr_trace", addrs=list(range(0, 512, 16)), **lanes),
        record(type="mem_addr_trace", addrs=sources, **lanes),
    ]
    trace = cli.write("copy.ndjson", lines)
    done = cli.run("analyze", "memory", trace, "-f", "json")
    found = {each["space"]: each for each in json.loads(done.stdout)["findings"]}
    assert pick(found["global"], "kind", "sectors") == (kind, sectors)
    assert pick(found["shared"], "kind", "bytes") == ("shared_access", 512)


@pytest.mark.parametrize(
    ("kernel", "mnemonic", "inputs"),
    [
        ("softmax_naive", "MUFU.EX2", [100 * 1.44269504]),
        ("overwrites_its_input", "FMUL", [1e32, 1e32]),
        ("doubles", "DMUL", [100, 1e307]),
        ("narrows_a_double", "F2F.F32.F64", [1e39]),
        ("packs_halves", "F2FP.F16.F32.PACK_AB", [100_000]),
        ("multiplies_halves", "HMUL2", [400, 400]),
        ("multiplies_bfloats", "HFMA2.MMA.BF16_V2", [9.97277e19, 9.97277e19]),
        ("takes_a_root", "MUFU.RSQ", [-97]),
    ],
)
def test_the_first_bad_result_comes_with_its_operands(report, kernel, mnemonic, inputs):
    first = report("first_nan", "nans", kernel)["findings"][0]
    assert pick(first, "severity", "thread", "first_in_warps", "results") == ("error", 37, 1, 1)
    assert first["sass"].split()[0] == mnemonic
    assert [float(each["value"]) for each in first["inputs"]] == pytest.approx(inputs)


@pytest.mark.parametrize(
    ("kernel", "found"),
    [
        ("masks_scores", [("note", "mask"), ("note", "mask")]),
        ("root_of_zero", [("note", "discarded")]),
        ("masks_a_whole_row", [("error", "nan"), ("note", "mask")]),
        ("sigmoid_before_a_nan", [("error", "nan"), ("warning", "infinity")]),
    ],
)
def test_harmless_infinities_come_after_a_nan(report, kernel, found):
    findings = report("first_nan", "nans", kernel)["findings"]
    assert [pick(each, "severity", "kind") for each in findings] == found


@pytest.mark.parametrize(
    ("kernel", "count"),
    [("softmax_shifted", 0), ("only_passes_on", 0), ("guarded_off", 0), ("overflows_often", 100)],
)
def test_only_births_leave_the_device(cli, recordings, kernel, count):
    records = cli.records(recordings["nans"][kernel])
    assert sum(each["type"] == "nan_trace" for each in records) == count


def test_the_exit_code(cli, recordings):
    traces = recordings["transposes"]
    cli("analyze", "memory", traces["transpose_tiled"])
    cli("analyze", "memory", traces["transpose_padded"], "--error-exitcode", 7)
    printed = cli("analyze", "memory", traces["transpose_tiled"], "--error-exitcode", 7, status=7)
    assert printed.endswith("0 errors, 1 warning, 3 notes\n")


def test_a_trace_that_lacks_a_mode_gets_the_command_that_records_it(cli, recordings):
    done = cli.run("analyze", "first-nan", recordings["patterns"]["global_words"], status=1)
    assert "lacks nan_trace" in done.stderr
    assert "cutracer trace -a first_nan" in done.stderr


@pytest.mark.parametrize(
    ("analysis", "program", "kernel"),
    [("memory", "transposes", "transpose_tiled"), ("first-nan", "nans", "softmax_naive")],
)
def test_a_converted_trace_gives_the_same_report(cli, recordings, analysis, program, kernel):
    trace = recordings[program][kernel]
    shutil.copytree(trace.parent, cli.folder, dirs_exist_ok=True)
    cli.run("convert", trace, "-o", "converted.ndjson")
    cli("validate", "converted.ndjson")
    assert cli("analyze", analysis, "converted.ndjson") == cli("analyze", analysis, trace)


@pytest.mark.parametrize("analysis", ["memory", "tma", "mma", "first_nan"])
def test_the_live_report_equals_the_later_one(traced, cli, analysis):
    traced.run("launch(function(start(), ADD_UP), block=40)", CUTRACER_ANALYSIS=analysis)
    [live] = traced.folder.glob(f"*_{analysis}.json")
    [trace] = traced.folder.glob("*.cutrace")
    assert live.read_text() == cli("analyze", analysis.replace("_", "-"), trace, "-f", "json")
