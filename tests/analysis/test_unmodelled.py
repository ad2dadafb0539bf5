"""What the analyses say of other GPUs' instructions, and of traces that leave instructions out.

No recording comes from such a GPU. The traces are Hopper's with an instruction added, or made up.
"""

import copy
import json
import tarfile

import pytest

from command_line import metadata, parse_lines, record

ENCODINGS = {
    "EXIT": "000fea0003800000 000000000000794d",
    "STG.E desc[UR4][R2.64], R5": "000fe2000c101904 0000000502007986",
    "STG.256 [R22.64], R8, R12": "0001e4000f121812 f8000008160c797f",
    "LDG.256 R14, R12, [R18.64], 0x4a": "000f22000812180e 94000008120c797e",
    "LDTM R8, tmem[UR6]": "000ea40008120000 00000006000879ee",
    "ATOMS.ARRIVE": "0010a2000c80043f 0000000007027f8c",
    "UTCBAR": "0003e20008000809 000000ff0e0073e9",
    "UTCHMMA": "0003e2000b800011 00ff1e060c0079ea",
    "UTMALDG.2CTA": "0011e20008200000 00000008040075b4",
    "UTMALDG.3D.IM2COL": "0033de0008051804 000006080e0073b4",
    "UGETNEXTWORKID": "000fec0008000100 00000000040073ca",
    "UREDGR": "0011e2000808e000 0000000a04007378",
    "WARPGROUP.WAIT": "000fe20000008000 00000000000079c5",
    "TEX": "00321e00099e0f0c e0000409040a8f60",
    "SUST": "0033de000810a300 1000040406008f9b",
    "LDGMC": "00321e000a81457f 00000000080879a4",
    "LDSM.2": "00321e0000004100 000000000606783b",
    "LDGSTS.ZFILL, P0": "0003e80008141c56 0001000004097fae",
    "LD.E R0, desc[UR4][R2.64]": "000ea2000c101900 0000000402007980",
    "VIADD R1, R1, UR5": "008fca0008000000 0000000501017c36",
    "FFMA2": "040fe20001000004 0000003842047249",
}
ADDRESS = 0x7F12_0000_0000


def instruction(sass):
    word = int(ENCODINGS[sass].replace(" ", ""), 16)
    return {"sass": sass, "binary": word.to_bytes(16, "little").hex()}


def kernel(sm, modes, *sass, threads=32):
    listed = {str(number): instruction(text) for number, text in enumerate(sass)}
    facts = {"sm_family": sm, "instrument_modes": modes, "instructions": listed}
    return metadata(threads=threads) | facts


@pytest.fixture
def analyze(cli):
    def run(analysis, lines):
        trace = cli.write("trace.ndjson", lines)
        return json.loads(cli.run("analyze", analysis, trace, "--format", "json").stdout)

    return run


@pytest.fixture
def kinds(analyze):
    return lambda *arguments: {finding["kind"] for finding in analyze(*arguments)["findings"]}


@pytest.fixture
def lines_of(cli, data):
    def read(archive, name):
        with tarfile.open(data / archive) as tar:
            member = next(each for each in tar if each.name.endswith(f"_iter0_{name}.cutrace"))
            trace = cli.write("recorded.cutrace", tar.extractfile(member).read())
        return parse_lines(cli.run("query", trace, "-a", "--format", "ndjson").stdout)

    return read


def moved(lines, sm, *sass):
    listed = lines[0]["instructions"]
    added = {str(len(listed) + number): instruction(text) for number, text in enumerate(sass)}
    return [lines[0] | {"sm_family": sm, "instructions": listed | added}, *lines[1:]]


def without_syncs(lines):
    """As with the category tma alone."""
    kept = [
        line for line in lines[1:] if "SYNCS" not in line["sass"] and "DEPBAR" not in line["sass"]
    ]
    return [lines[0] | {"instr_categories": ["tma", "mma"]}, *kept]


@pytest.mark.parametrize("sass", ["UTMALDG.2CTA", "UGETNEXTWORKID"])
def test_tma_checks_no_barrier_that_may_get_unknown_bytes(kinds, lines_of, sass):
    lines = lines_of("findings/pipelines.tar.xz", "expects_too_much")
    assert kinds("tma", moved(lines, 100, "UTCBAR")) == {"byte_mismatch", "transfer"}
    assert kinds("tma", moved(lines, 100, sass)) == {"not_modelled", "transfer"}


def test_tma_says_that_an_im2col_load_leaves_barriers_unchecked(kinds, lines_of):
    lines = moved(
        lines_of("findings/pipelines.tar.xz", "expects_too_much"), 90, "UTMALDG.3D.IM2COL"
    )
    assert kinds("tma", lines) == {"byte_mismatch", "not_modelled", "transfer"}


@pytest.mark.parametrize("analysis", ["tma", "mma"])
def test_no_error_comes_of_leaving_the_waits_out(analyze, lines_of, analysis):
    lines = without_syncs(lines_of("findings/triton.tar.xz", "tma_matmul"))
    findings = analyze(analysis, lines)["findings"]
    assert {finding["severity"] for finding in findings} == {"note"}
    assert "unknown" in {finding["kind"] for finding in findings}


@pytest.mark.parametrize(("analysis", "sass"), [("mma", "UTCHMMA"), ("first-nan", "FFMA2")])
def test_what_is_not_followed_is_named(analyze, analysis, sass):
    modes = ["mem_addr_trace", "tma_trace", "operand_trace", "nan_trace"]
    [finding] = analyze(analysis, [kernel(100, modes, "EXIT", sass)])["findings"]
    assert (finding["kind"], finding["opcode_id"]) == ("not_modelled", 1)


def test_no_phase_is_blamed_where_tensor_cores_may_arrive(cli, data, analyze):
    [trace] = (data / "hangs/tma_bytes").glob("*.cutrace")
    lines = parse_lines(cli.run("query", trace, "-a", "--format", "ndjson").stdout)
    assert '"lacks": "bytes"' in json.dumps(analyze("deadlock", moved(lines, 100)))
    report = json.dumps(analyze("deadlock", moved(lines, 100, "UTCBAR")))
    assert '"lacks": "unknown"' in report
    assert '"lacks": "bytes"' not in report


def race_record(warp, opcode_id, registers):
    rows = [[value] + [0] * 31 for value in registers.values()]
    fields = {"active_mask": "0x1", "regs": rows, "regs_indices": list(registers)}
    return record(warp, opcode_id, type="race_trace", **fields)


def pointer(first, address):
    return {first: address % 2**32, first + 1: address >> 32}


def two_warps(sm, *sass):
    return kernel(sm, ["race_trace", "tma_trace"], "STG.E desc[UR4][R2.64], R5", *sass, threads=64)


def word_store(warp, offset, value):
    return race_record(warp, 0, pointer(2, ADDRESS + offset) | {5: value})


@pytest.mark.parametrize(
    ("sm", "sass"), [(80, "ATOMS.ARRIVE"), (100, "UTCBAR"), (100, "UTMALDG.2CTA"), (100, "UREDGR")]
)
def test_no_race_is_declared_beside_unknown_synchronisation(kinds, sm, sass):
    stores = [word_store(0, 0, 1), word_store(1, 0, 2)]
    assert kinds("data-race", [two_warps(sm), *stores]) == {"race"}
    assert kinds("data-race", [two_warps(sm, sass), *stores]) == {"unknown", "not_modelled"}


@pytest.mark.parametrize(
    ("offset", "value", "found"), [(24, 14, {"same_value"}), (24, 10, {"race"}), (32, 0, set())]
)
def test_a_store_of_32_bytes_has_two_runs_of_registers(kinds, offset, value, found):
    wide = race_record(1, 1, {n: n for n in range(8, 16)} | pointer(22, ADDRESS))
    lines = [two_warps(100, "STG.256 [R22.64], R8, R12"), word_store(0, offset, value), wide]
    assert kinds("data-race", lines) == found


def test_the_words_that_a_wide_load_skips_do_not_race(kinds):
    head = two_warps(100, "LDG.256 R14, R12, [R18.64], 0x4a")
    load = race_record(1, 1, pointer(18, ADDRESS))
    racy = [n for n in range(8) if kinds("data-race", [head, word_store(0, 4 * n, 1), load])]
    assert racy == [1, 3, 6]


def access(sm, sass, first, step):
    addresses = [first + step * lane for lane in range(32)]
    return [
        kernel(sm, ["opcode_only", "mem_addr_trace"], sass),
        record(active_mask="0xffffffff"),
        record(type="mem_addr_trace", active_mask="0xffffffff", addrs=addresses),
    ]


def test_memory_counts_accesses_of_32_bytes(analyze):
    [finding] = analyze("memory", access(100, "STG.256 [R22.64], R8, R12", ADDRESS, 32))["findings"]
    assert (finding["sectors"], finding["ideal_sectors"], finding["bytes"]) == (32, 32, 1024)


def test_an_address_in_tensor_memory_is_not_judged(analyze, kinds):
    lines = access(100, "LDTM R8, tmem[UR6]", 0x20_0001, 0)
    assert kinds("memory", lines) == set()
    assert not analyze("fault", lines)["is_known"]


def test_a_warpgroup_wait_that_never_runs_excuses_no_race(kinds):
    stores = [word_store(0, 0, 1), word_store(1, 0, 2)]
    assert kinds("data-race", [two_warps(90, "WARPGROUP.WAIT"), *stores]) == {"race"}


@pytest.mark.parametrize(
    ("analysis", "sass"),
    [("data-race", "TEX"), ("data-race", "SUST"), ("data-race", "LDGMC"), ("memory", "TEX")],
)
def test_accesses_without_records_are_named(kinds, analysis, sass):
    head = kernel(90, ["race_trace", "tma_trace", "mem_addr_trace"], "EXIT", sass)
    assert kinds(analysis, [head]) == {"not_modelled"}


@pytest.fixture
def multicast(lines_of):
    """A trace of one multicast, the mbarriers that it reports to, and another cluster's store."""
    head, *records = lines_of("findings/pipelines.tar.xz", "mixed_deliveries")
    load = next(each for each in records if each["type"] == "tma_trace")
    assert load["tma_transfer_info"]["is_multicast"]
    assert load["cta"] == [1, 0, 0]
    init = next(each for each in records if each["sass"].startswith("SYNCS.EXCH.64 URZ, [UR8+"))
    [head] = moved([head], 90, "STG.E desc[UR4][R2.64], R5")
    head["instrument_modes"] = ["race_trace", "tma_trace"]

    def trace(offset, descriptor_bits=0, mbarriers=1):
        words = [int(word, 16) for word in load["desc_raw"]]
        changed = [
            hex(word | descriptor_bits >> 64 * i & 2**64 - 1) for i, word in enumerate(words)
        ]
        store = race_record(0, len(head["instructions"]) - 1, pointer(2, words[0] + offset))
        lines = [head, store | {"cta": [2, 0, 0]}]
        for i in range(mbarriers):
            place = {"cta": load["cta"], "uregs": [0x400 + 8 * i], "uregs_indices": [8]}
            info = copy.deepcopy(load["tma_transfer_info"])
            info["dst"]["mbar_address"] += 8 * i
            lines.append(race_record(load["warp"], init["opcode_id"], {}) | place)
            lines.append(load | {"desc_raw": changed, "tma_transfer_info": info})
        return lines

    return trace


EVERY_OTHER_ROW, INTERLEAVED = 1 << 419, 1 << 75


@pytest.mark.parametrize(
    ("row", "descriptor_bits", "found"),
    [
        (63, 0, {"race"}),
        (64, 0, set()),
        (62, EVERY_OTHER_ROW, {"race"}),
        (63, EVERY_OTHER_ROW, set()),
        (64, INTERLEAVED, {"not_modelled"}),
    ],
)
def test_a_multicast_races_only_with_a_store_to_its_tile(
    kinds, multicast, row, descriptor_bits, found
):
    assert kinds("data-race", multicast(128 * row, descriptor_bits)) == found


@pytest.mark.parametrize("count", [64, 65])
def test_more_mbarriers_than_are_told_apart_are_named(kinds, multicast, count):
    assert ("not_modelled" in kinds("data-race", multicast(-16, mbarriers=count))) == (count > 64)


def test_a_generic_access_to_the_stack_is_not_called_global(kinds):
    lines = access(90, "LD.E R0, desc[UR4][R2.64]", ADDRESS + 0xFF_FDC0, 0)
    assert kinds("memory", lines) == {"global_access"}
    assert kinds("memory", moved(lines, 90, "VIADD R1, R1, UR5")) == {"unknown"}


def test_the_rows_of_a_matrix_load_are_judged(analyze):
    lines = access(90, "LDSM.2", 0, 16)
    lines[2]["addrs"][16] = 1 << 20  # a lane that names no row
    assert not analyze("fault", lines)["is_known"]
    lines[2]["addrs"][15] = 8
    [suspect] = analyze("fault", lines)["suspects"]
    assert (suspect["kind"], suspect["lanes"]) == ("misaligned", ["15"])


def test_the_target_of_a_zero_filling_copy_is_judged(analyze):
    def copy(target):
        lines = access(90, "LDGSTS.ZFILL, P0", target, 16)
        return [*lines, lines[2] | {"addrs": [0] * 32}]

    assert not analyze("fault", copy(0))["is_known"]
    assert analyze("fault", copy(1 << 20))["suspects"][0]["kind"] == "outside_shared"


def shift_expected_bytes(lines):
    """From the first phase of a barrier to its second, in warp 4. Returns the second's record."""
    first, _, second, *_ = (
        line
        for line in lines[1:]
        if (line["type"], line["warp"]) == ("operand_trace", 4) and "ARRIVE" in line["sass"]
    )
    first["regs"][0][0] -= 4096
    second["regs"][0][0] += 4096
    return second


def test_tma_finds_two_phases_whose_errors_cancel(analyze, lines_of):
    lines = lines_of("findings/pipelines.tar.xz", "releases_in_time")
    shift_expected_bytes(lines)
    error = analyze("tma", lines)["findings"][0]
    assert (error["kind"], error["severity"]) == ("byte_mismatch", "error")
    assert (error["expected_bytes"], error["delivered_bytes"]) == (4096, 8192)


def test_tma_says_so_where_it_cannot_tell_phases_apart(kinds, lines_of):
    lines = lines_of("findings/pipelines.tar.xz", "releases_in_time")
    shift_expected_bytes(lines)["warp"] = 3
    assert kinds("tma", lines) == {"transfer", "unknown"}


def test_tma_says_that_a_cluster_lacks_a_block(kinds, lines_of):
    head, *records = lines_of("findings/pipelines.tar.xz", "mixed_deliveries")
    assert "unknown" in kinds("tma", [head, *(each for each in records if each["cta"][0] != 1)])


def stores_of(lines):
    return [
        each for each in lines[1:] if each["type"] == "mem_addr_trace" and "STS" in each["sass"]
    ]


@pytest.mark.parametrize(
    ("offset", "is_read"), [(128 + 16, True), (63 * 128 + 96, True), (64, False)]
)
def test_mma_knows_all_of_an_operand(kinds, lines_of, offset, is_read):
    """The MMA reads 32 bytes from each of 64 swizzled rows of 128."""
    lines = lines_of("findings/pipelines.tar.xz", "stores_early")
    for store in stores_of(lines):
        store["addrs"] = [0x400 + offset] * 32
    assert ("refilled_early" in kinds("mma", lines)) == is_read


def test_mma_says_that_a_producers_stores_are_not_judged(kinds, lines_of):
    lines = lines_of("findings/pipelines.tar.xz", "stores_early")
    lines[0]["block"] = [256, 1, 1]
    for store in stores_of(lines):
        store["warp"] = 15
    assert kinds("mma", lines) == {"mma", "not_modelled"}
