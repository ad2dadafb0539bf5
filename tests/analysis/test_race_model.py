"""data_race on what the PTX memory model says of lanes, scopes, proxies and volatile data.

race_cases.tar.xz holds Hopper's traces of small kernels like those of races/memory_model.cuh,
and race_idioms.tar.xz those of races/library_idioms.cuh.
"""

import json
import random
import tarfile

import pytest

from command_line import metadata, parse_lines, record
from race_suite import IDIOMS, kinds_of

PAIRS = {
    "converged_lanes": "warp_barrier",
    "counter_reset": "device_fence",
    "heap_reuse": "device_fence",
    "own_lock": "device_fence",
    "no_acquire": "acquire_fence",
    "partial_barrier": "block_barrier",
    "same_instruction": "one_writer",
    "volatile_data": "device_fence",
}
RACY = {"global_fence": "proxy_fence", "narrow_scope": "atomic_scope", "wait_for_read": "bulk_wait"}


@pytest.fixture
def lines_of(data):
    def read(name):
        with tarfile.open(data / "race_cases.tar.xz") as tar:
            return parse_lines(tar.extractfile(f"{name}.ndjson").read().decode())

    return read


@pytest.fixture
def findings(cli):
    def analyse(lines):
        done = cli.run("analyze", "data-race", cli.write("case.ndjson", lines), "--format", "json")
        return json.loads(done.stdout)["findings"]

    return analyse


@pytest.mark.parametrize(("name", "missing"), (PAIRS | RACY).items())
def test_a_race_says_what_is_missing(findings, lines_of, name, missing):
    found = findings(lines_of(f"{name}_racy"))
    assert {each["missing"] for each in found if each["severity"] != "note"} == {missing}


@pytest.mark.parametrize("name", PAIRS)
def test_its_twin_passes(findings, lines_of, name):
    assert kinds_of(findings(lines_of(f"{name}_fixed"))) <= {"polling", "same_value", "heap_reuse"}


@pytest.fixture
def idiom(cli, data):
    def read(name):
        with tarfile.open(data / "race_idioms.tar.xz") as tar:
            trace = cli.write("idiom.cutrace", tar.extractfile(f"{name}.cutrace").read())
        return parse_lines(cli.run("query", trace, "-a", "--format", "ndjson").stdout)

    return read


@pytest.mark.parametrize("name", IDIOMS)
def test_an_idiom_of_libraries_is_no_error_but_its_racy_twin_is(findings, idiom, name):
    missing, kind = IDIOMS[name]
    errors = [each for each in findings(idiom(f"{name}_racy")) if each["severity"] == "error"]
    assert {each["missing"] for each in errors} == {missing}
    assert kinds_of(findings(idiom(f"{name}_fixed"))) - {"polling"} == {kind} - {None}


@pytest.mark.parametrize(
    ("name", "evidence"),
    [("written_back", "put back the value"), ("plain_flag", "works as a flag")],
)
def test_a_harmless_race_is_a_note_only_in_a_library(findings, idiom, name, evidence):
    head, *records = idiom(f"{name}_fixed")
    [own] = findings([head, *records])
    [theirs] = findings([head | {"mangled_name": "cudnn_generated_kernel"}, *records])
    assert (own["severity"], theirs["severity"], theirs["library"]) == ("warning", "note", "cuDNN")
    assert evidence in own["message"]
    assert evidence in theirs["message"]


@pytest.mark.parametrize("is_reversed", [False, True])
def test_a_write_back_hides_no_race_with_the_store_before_it(findings, idiom, is_reversed):
    head, *records = idiom("written_back_fixed")
    kept = [each for each in records if "BAR" not in each["sass"]]
    kept.sort(key=lambda each: each["warp"], reverse=is_reversed)
    assert kinds_of(findings([head, *kept])) == {"race", "written_back"}


def test_memory_that_malloc_hands_out_again_gets_a_note(findings, lines_of):
    assert "heap_reuse" in kinds_of(findings(lines_of("heap_reuse_fixed")))


def test_a_barrier_that_some_warps_skip_is_named(findings, lines_of):
    [race] = findings(lines_of("partial_barrier_racy"))
    [barrier] = [each for each in race["related"] if each["role"] == "barrier"]
    assert barrier["sass"].startswith("@!P0 BAR.SYNC")
    assert "Only some warps reach" in race["message"]


def test_a_sum_of_float_atomics_gets_a_note(findings, lines_of):
    [note] = findings(lines_of("float_sum"))
    assert (note["kind"], note["severity"]) == ("float_order", "note")


def test_lanes_that_all_store_one_value_may_read_it_back(findings, lines_of):
    head, store, load, *rest = lines_of("converged_lanes_racy")
    for each in (store, load):
        each["regs"] = [[0] * 32 for _ in each["regs"]]
    assert findings([head, store, load, *rest]) == []


def test_a_store_over_what_another_lane_has_read_is_a_warning(findings, lines_of):
    head, store, load, *rest = lines_of("converged_lanes_racy")
    load["regs"][0].reverse()
    [warning] = findings([head, load, store, *rest])
    assert (warning["kind"], warning["severity"]) == ("in_step", "warning")


@pytest.mark.parametrize(
    ("name", "kind"), [("partial_barrier", "library_race"), ("own_lock", "race")]
)
def test_a_library_is_blamed_unless_its_caller_may_be_the_cause(findings, lines_of, name, kind):
    head, *records = lines_of(f"{name}_racy")
    found = findings([head | {"mangled_name": "cudnn_generated_kernel"}, *records])
    assert {(each["kind"], each["library"]) for each in found if "missing" in each} == {
        (kind, "cuDNN")
    }


def scripted(words, threads, steps):
    """Each step is a warp, an instruction, and the fields that give its operands."""
    listed = {
        str(i): {"sass": "-", "binary": int(word, 16).to_bytes(16, "little").hex()}
        for i, word in enumerate(words)
    }
    facts = {"sm_family": 90, "instrument_modes": ["race_trace", "tma_trace"]}
    return [
        metadata(threads=threads) | facts | {"instructions": listed},
        *(record(w, i, type="race_trace", active_mask="0x1", **fields) for w, i, fields in steps),
    ]


def registers(**values):
    rows = [[value] + [0] * 31 for value in values.values()]
    return {"regs": rows, "regs_indices": [int(name[1:]) for name in values]}


@pytest.mark.parametrize(("cell", "found"), [(1, {"race"}), (3, {"race"}), (4, set())])
def test_a_sparse_wgmma_reads_twice_as_much_of_b(findings, cell, found):
    sparse_multiply, store = "000fe6000b800a1804001f081c187df3", "004fe20000000800000000000b007388"
    start, stride = 0x400, 128
    descriptor = {"uregs": [start // 16 | stride // 16 << 16, 0], "uregs_indices": [10, 11]}
    steps = [(warp, 0, registers() | descriptor) for warp in range(4)]
    steps.append((4, 1, registers(r0=1, r11=start + cell * stride)))
    assert kinds_of(findings(scripted([sparse_multiply, store], 160, steps))) == found


@pytest.mark.parametrize(("is_tested", "found"), [(True, {"polling"}), (False, {"race"})])
def test_a_load_may_decide_whether_to_try_an_atomic(findings, is_tested, found):
    load, add = "000ea2000c1e19000000000802007981", "000ea200081ee1c800000005020779a8"
    between = (
        "000fe20003f05270000000030000780c" if is_tested else "000fc000000000000000000000007918"
    )
    steps = [(0, 0, registers(r2=64, r3=1)), (1, 2, registers(r2=64, r3=1, r5=1, r255=0))]
    assert kinds_of(findings(scripted([load, between, add], 64, steps))) == found


def random_accesses(seed, lane_order):
    """Whole warps load and store runs of 1 to 16 bytes a lane, in global or in shared memory."""
    chance = random.Random(seed)
    forms = [("000ea2000c1e1{}000000000802087981", 8), ("000fe2000c101{}040000000402007986", 8)]
    if seed % 2:
        forms = [("000e280000000{}000000000002087984", 0), ("000fe80000000{}000000000402007388", 0)]
    sizes = {1: 0, 2: 4, 4: 8, 8: 10, 16: 12}
    kinds = [(form, size, code) for form, code in forms for size in sizes]
    chosen = [chance.choice(kinds) for _ in range(5)]
    words = [form.format(f"{sizes[size] | bool(code):x}") for form, size, code in chosen]
    head, *_ = scripted(words, 64, [])
    records = []
    for index, (_, size, _) in enumerate(chosen):
        start, value = chance.choice([0, 0, 16, 128]), chance.choice([0, 0, 1])
        rows = [[start + size * lane for lane in lane_order], [0] * 32]
        rows += [[value * (lane + word) for lane in lane_order] for word in range(4)]
        fields = {"active_mask": "0xffffffff", "regs": rows, "regs_indices": list(range(2, 8))}
        records.append(record(chance.choice([0, 0, 1]), index, type="race_trace", **fields))
    return [head, *records]


@pytest.mark.parametrize("seed", range(60))
def test_lanes_in_order_get_the_verdicts_of_lanes_in_reverse(findings, seed):
    def verdicts(lane_order):
        found = findings(random_accesses(seed, lane_order))
        pairs = {(each["opcode_id"], each["related"][0]["opcode_id"]) for each in found}
        return pairs, kinds_of(found) - {"same_value"}

    assert verdicts(range(32)) == verdicts(range(31, -1, -1))
