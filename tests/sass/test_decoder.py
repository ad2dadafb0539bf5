"""The decoder against nvdisasm, on library code, our own kernels and random encodings."""

import os
import random
import subprocess
from pathlib import Path

import pytest

from libraries import library_sample
from nvidia_tools import compiled, triton_cubins
from sass_comparison import ASYNC, differences
from sass_meaning import expected_floats
from sass_oracle import NO_SCOREBOARD, Oracle, field, functions_of, target_of

# Hopper gets a larger share by default: it has most of the rows that the others use.
CORPUS_SAMPLE = int(os.environ.get("DECODER_SAMPLE", 0))
MUTANTS_OF_EACH = int(os.environ.get("DECODER_MUTANTS", 0))
LITTLE_CHANGED = {86, 89, 103, 110, 121}
ONLY_WHEN_THOROUGH = "set DECODER_SAMPLE to check this on every architecture"

# What our own kernels must contain, and the architectures on which they must.
RARE = {
    range(75, 200): "IMMA TXD TLD4 SURED BRX BPT LEPC MATCH",
    range(80, 200): "DMMA LDGSTS ARRIVES REDUX",
    range(89, 90): "QMMA",
    range(90, 200): "REDAS UBLKRED UTMAREDG LDGMC ELECT USETMAXREG",
    range(100, 200): "LDCU FHFMA UGETNEXTWORKID UMEMSETS",
    range(100, 111): "USTGR UREDGR",
    range(100, 110): "FFMA2 FMNMX3 CREDUX",
    range(100, 120): "LDTM STTM UTCHMMA UTCQMMA UTCOMMA UTCBAR UTCCP UTCSHIFT UTCATOMSWS",
    range(120, 200): "IADD QMMA OMMA UFFMA UIMNMX",
    range(90, 91): "VABSDIFF4 BMSK I2IP VIMNMX3 SGXT BMMA BGMMA IGMMA QGMMA RPCMOV BMOV",
}

OPCODE_BITS = 0xFFF | 1 << 91
SOURCE_CHOICES = [low << 9 | high << 91 for low in range(8) for high in range(2)]

# Asynchronous, but seldom with a result to wait for.
SELDOM_AWAITED = {"ARRIVES", "BAR", "BMOV", "CCTL", "CGAERRBAR", "ERRBAR", "MEMBAR", "SUST"}
# On some architectures these take a scoreboard, but so rarely that a sample may have none.
SELDOM_AWAITED |= {"HADD2", "HFMA2", "HMUL2", "HSET2", "HSETP2", "HMMA", "IMMA", "UGETNEXTWORKID"}

AWAITED_AFTER_CUDA_13_0 = {100: {"DADD", "DMUL", "DFMA", "DSETP"}}

# Blackwell's compiler spaces out the work of a slow unit, whenever its operands are ready.
RATIONED = {"DADD", "DMUL", "DFMA", "DSETP", "DMMA", "F2F", "F2I", "I2F", "FRND", "IMMA"}

# An architecture is tested if it has a table of encodings. Choose one with `-k sm80`.
TABLES = {
    int(path.name.removeprefix("sm").partition("_")[0]): path
    for path in Path(__file__).parents[1].glob("data/sm*_encodings.txt")
}


@pytest.fixture(scope="module", params=sorted(TABLES), ids="sm{}".format)
def oracle(request, nvdisasm, nvcc, tools, tmp_path_factory):
    return Oracle(nvdisasm, nvcc, tools, tmp_path_factory.mktemp("oracle"), request.param)


def encodings_of(sm):
    """The words of a table of encodings, with their text."""
    lines = TABLES[sm].read_text().splitlines()
    rows = [line.split(" | ") for line in lines if not line.startswith("#")]
    return [(int(word.replace(" ", ""), 16), text) for word, text, _, _ in rows]


def sets_scoreboard(word):
    return field(word, 110, 3) != NO_SCOREBOARD or field(word, 113, 3) != NO_SCOREBOARD


def one_of_each_shape(paths):
    """Words of one shape differ only in their guard, registers, immediate and schedule."""
    shapes = {}
    for path in paths:
        for words in functions_of(path).values():
            for word in words:
                shapes[field(word, 0, 12), field(word, 72, 33), sets_scoreboard(word)] = word
    return list(shapes.values())


def assert_agreement(pairs):
    found = [difference for insn, facts in pairs for difference in differences(insn, facts)]
    assert not found, "\n".join(found[:40])


def check_compiled(oracle, paths):
    """Returns the mnemonics that were seen."""
    words = [word for word in one_of_each_shape(paths) if not oracle.keeps_quiet_about(word)]
    pairs = oracle.ask(words)
    assert len(pairs) == len(words)
    assert_agreement(pairs)
    scheduled = [(insn, facts) for insn, facts in pairs if sets_scoreboard(insn.word)]
    assert [insn.text for insn, facts in scheduled if not facts["flags"] & ASYNC] == []
    assert [
        insn.text for insn, facts in pairs if expected_floats(insn) and not facts["floats"]
    ] == []
    return {insn.op for insn, _ in pairs}


@pytest.fixture
def is_thorough(oracle, sanitized):
    if sanitized and oracle.sm != 90:
        pytest.skip("the other architectures run no other code")
    return oracle.sm == 90 or CORPUS_SAMPLE > 0


@pytest.fixture
def library_cubins(oracle, is_thorough):
    if oracle.sm == 110 and not is_thorough:  # NCCL takes long to search
        pytest.skip(ONLY_WHEN_THOROUGH)
    return library_sample(CORPUS_SAMPLE or (60 if is_thorough else 20), oracle.sm)


def test_library_kernels(oracle, library_cubins):
    assert check_compiled(oracle, library_cubins) >= {"LDG", "BRA", "IMAD"}


def test_library_schedules(oracle, tools, library_cubins):
    """Scoreboards go with INSN_ASYNC, and no result is awaited for longer than its latency."""
    report = subprocess.check_output([tools / "sass_schedule", *library_cubins], text=True)
    lines = [line.split() for line in report.splitlines()]
    rows = [(line[1], *map(int, line[3:])) for line in lines if line[0] == "row"]
    gaps = [(*line[1:3], *map(int, line[3:])) for line in lines if line[0] == "gap"]
    assert [line for line in lines if line[0] == "unknown"] == []
    assert [op for op, is_async, _, scoreboards in rows if scoreboards and not is_async] == []

    common = [row for row in rows if row[2] >= 2000 and row[0] not in SELDOM_AWAITED]
    unawaited = {op for op, is_async, _, scoreboards in common if is_async and not scoreboards}
    assert unawaited <= AWAITED_AFTER_CUDA_13_0.get(oracle.sm, set())
    assert len(gaps) > 20
    gaps = [gap for gap in gaps if oracle.sm < 100 or gap[1] not in RATIONED]
    assert [gap for gap in gaps if gap[3] > gap[2] and gap[4] >= 5] == []


def test_own_kernels(oracle, is_thorough, nvcc, root):
    if oracle.sm in LITTLE_CHANGED and not is_thorough:
        pytest.skip(ONLY_WHEN_THOROUGH)
    builds = [(source.name, "-O3") for source in sorted(root.glob("tests/kernels/rare_*.cu"))]
    if is_thorough:
        builds += [(name, "-G") for name, _ in builds if name != "rare_matrices.cu"]
        builds.append(("rare_control.cu", "-rdc=true"))
    target = f"-arch={target_of(oracle.sm)}"
    paths = [compiled(nvcc, name, target, option) for name, option in builds]
    expected = {op for sms, ops in RARE.items() if oracle.sm in sms for op in ops.split()}
    assert expected - check_compiled(oracle, paths) == set()


def test_triton_kernels(oracle, is_thorough):
    if not is_thorough:
        pytest.skip(ONLY_WHEN_THOROUGH)
    if oracle.sm == 110:
        pytest.skip("Triton's assembler does not know it")
    paths = triton_cubins(oracle.sm)
    expected = {90: {"UTMALDG", "UTMAREDG", "HGMMA", "QGMMA"}, 100: {"UTCHMMA", "UTCQMMA", "LDTM"}}
    assert check_compiled(oracle, paths) >= expected.get(oracle.sm, {"MUFU"})


def test_table_of_encodings(oracle):
    encodings = encodings_of(oracle.sm)
    encodings = [(word, text) for word, text in encodings if not oracle.keeps_quiet_about(word)]
    pairs = oracle.ask([word for word, _ in encodings])
    assert [insn.text.rstrip(" ;") for insn, _ in pairs] == [text for _, text in encodings]
    assert_agreement(pairs)


@pytest.mark.usefixtures("is_thorough")  # which skips it under the sanitizers
def test_no_row_is_for_an_opcode_that_the_architecture_lacks(oracle):
    words = [word for sm in TABLES for word, _ in encodings_of(sm)]
    words = [word & ~(7 << 9) ^ choice for word in words for choice in SOURCE_CHOICES]
    decoded = zip(words, oracle.decode(words), strict=True)
    examples = {word & OPCODE_BITS: word for word, facts in decoded if facts["op"] != "UNKNOWN"}

    # nvdisasm gives the same error for some modifiers, so each opcode gets several tries.
    generator = random.Random(oracle.sm)
    lacking = list(examples)
    for tries in 0, 2000:
        changes = [0] + [generator.getrandbits(35) << 56 for _ in range(tries)]
        words = [examples[opcode] ^ change for opcode in lacking for change in changes]
        recognised = set(words) - set(oracle.unrecognised(words))
        lacking = sorted(set(lacking) - {word & OPCODE_BITS for word in recognised})
    assert [f"{examples[opcode]:032x}" for opcode in lacking] == []


def mutate(word, generator):
    for _ in range(generator.choice([1, 2, 3, 5])):
        word ^= 1 << generator.choice([generator.randrange(12, 91), generator.randrange(72, 91)])
    if generator.random() < 0.15:
        word |= 0xFF << generator.choice([16, 24, 32, 64])  # RZ
    if generator.random() < 0.4:
        # These bits choose between register, immediate, constant and uniform sources.
        word ^= generator.getrandbits(3) << 9 | generator.getrandbits(1) << 91
    return word


def test_random_encodings(oracle):
    """The decoder may decline what no compiler emits, but must be right about all it accepts."""
    generator = random.Random(oracle.sm)
    count = MUTANTS_OF_EACH or (20 if oracle.sm == 90 else 4)
    seeds = [word for sm in sorted(TABLES) for word, _ in encodings_of(sm)]
    words = seeds + [mutate(word, generator) for word in seeds for _ in range(count)]
    known = [pair for pair in oracle.ask(words) if pair[1]["op"] != "UNKNOWN"]
    assert len(known) > len(words) / 5
    assert_agreement(known)


@pytest.mark.parametrize(
    ("key", "mistake"),
    [
        ("uses", "R2 UR4 UR5"),
        ("defs", "R4 R5 R6"),
        ("text", "@P0 LDG R4, desc[UR4][R2.64+0x10] ;"),
        ("text", "LDG R4, desc[UR4][R2.64+0x20] ;"),
        ("flow", 1),
        ("memory", []),
        ("scope", 2),
        ("atomic", 1),
        ("sync", 1),
        ("floats", [[["R4", 0]]]),
    ],
)
def test_comparison_notices_a_mistake(wide_load, key, mistake):
    insn, facts = wide_load
    assert differences(insn, facts) == []
    assert differences(insn, facts | {key: mistake}) != []


@pytest.fixture(scope="module")
def wide_load(nvdisasm, nvcc, tools, tmp_path_factory):
    oracle = Oracle(nvdisasm, nvcc, tools, tmp_path_factory.mktemp("oracle"), 90)
    [(insn, facts)] = oracle.ask([0x000EA2000C1E1B00_0000100402047981])
    assert insn.text == "LDG.E.64 R4, desc[UR4][R2.64+0x10] ;"
    return insn, facts
