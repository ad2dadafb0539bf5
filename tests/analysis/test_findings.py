"""`analyze memory`, `tma`, `mma` and `first-nan`, on recordings from a GPU."""

import shutil
import tarfile

import pytest

import planted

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


@pytest.mark.parametrize("analysis", ["memory", "tma", "mma"])
def test_tritons_matmuls_pass(recordings, report, analysis):
    reports = {kernel: report(analysis, "triton", kernel) for kernel in recordings["triton"]}
    assert len(reports) == 2
    assert planted.defects(reports) == {}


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
    for side in [("global", "load"), ("shared", "store")]:
        copies = [
            each["bytes"]
            for each in findings
            if "LDGSTS" in each["sass"] and pick(each, "space", "operation") == side
        ]
        # Four blocks copy four tiles of each matrix, and then two that are all zeros.
        assert sum(copies) == 4 * (4 + 2) * 2 * (128 * 64 * 2)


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
