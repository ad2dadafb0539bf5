"""The decoder against nvdisasm, on library code, our own kernels and random encodings."""

import os
import random
import subprocess
from pathlib import Path

import pytest

import corpus
from kernels import triton_kernels
from sass_oracle import ASYNC, NO_SCOREBOARD, Oracle, differences, field, functions_of, target_of

CORPUS_SAMPLE = int(os.environ.get("DECODER_SAMPLE", 60))
MUTANTS_OF_EACH = int(os.environ.get("DECODER_MUTANTS", 24))

# An architecture is tested if it has a table of encodings. Choose one with `-k sm80`.
TABLES = {
    int(path.name.removeprefix("sm").partition("_")[0]): path
    for path in Path(__file__).parent.glob("data/sm*_encodings.txt")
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
    return {insn.op for insn, _ in pairs}


def test_library_kernels(oracle):
    paths = corpus.cubins(CORPUS_SAMPLE, sm=oracle.sm)
    if not paths:
        pytest.skip("cuBLAS and cuDNN are not installed")
    assert check_compiled(oracle, paths) >= {"LDG", "BRA", "FFMA"}


@pytest.mark.parametrize(
    ("name", "builds", "rare"),
    [
        ("arithmetic", ["-O3", "-G"], "VABSDIFF4 I2IP BMSK VIMNMX3 SGXT"),
        ("matrices", ["-O3"], "BMMA IMMA DMMA BGMMA IGMMA QGMMA"),
        ("memory", ["-O3", "-G"], "TXD TLD4 SURED REDAS UBLKRED UTMAREDG LDGMC RPCMOV"),
        ("control", ["-O3", "-G", "-rdc=true"], "BRX BPT LEPC MATCH ELECT BMOV USETMAXREG"),
    ],
)
def test_own_kernels(oracle, nvcc, root, tmp_path, name, builds, rare):
    source = root / f"tests/kernels/rare_{name}.cu"
    paths = [tmp_path / f"{i}.cubin" for i in range(len(builds))]
    for option, path in zip(builds, paths, strict=True):
        command = [nvcc, "-cubin", f"-arch={target_of(oracle.sm)}", option, source, "-o", path]
        subprocess.run(command, check=True, capture_output=True)
    seen = check_compiled(oracle, paths)
    assert oracle.sm != 90 or seen >= set(rare.split())


def test_triton_kernels(oracle, tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    paths = []
    for cubin in triton_kernels.cubins(oracle.sm):
        paths.append(tmp_path / f"{len(paths)}.cubin")
        paths[-1].write_bytes(cubin)
    seen = check_compiled(oracle, paths)
    assert oracle.sm != 90 or seen >= {"UTMALDG", "UTMAREDG", "HGMMA", "QGMMA"}


def test_table_of_encodings(oracle):
    encodings = encodings_of(oracle.sm)
    encodings = [(word, text) for word, text in encodings if not oracle.keeps_quiet_about(word)]
    pairs = oracle.ask([word for word, _ in encodings])
    assert [insn.text.rstrip(" ;") for insn, _ in pairs] == [text for _, text in encodings]
    assert_agreement(pairs)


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
    seeds = [word for sm in sorted({oracle.sm, 90}) for word, _ in encodings_of(sm)]
    words = seeds + [mutate(word, generator) for word in seeds for _ in range(MUTANTS_OF_EACH)]
    known = [pair for pair in oracle.ask(words) if pair[1]["op"] != "UNKNOWN"]
    assert len(known) > len(words) / 3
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
