"""`cutracer rewrite`, with nvdisasm as the judge of what it writes."""

import re
import struct

import pytest

from cubin_reader import Cubin
from libraries import library_sample
from nvidia_tools import compiled, triton_cubins
from rewriting import assert_accepted, assert_in_order, listing, rewrite

CORPUS_SAMPLE = 24
ELF_SM_BYTE = 49


@pytest.fixture
def reference(data):
    return data / "reference.cubin"


def test_the_report(cli, reference):
    kernels = rewrite(cli, reference)
    sections = Cubin(reference).sections
    sizes = {each.name[6:]: each.size // 16 for each in sections if each.name.startswith(".text.")}
    assert {kernel["name"]: kernel["instructions"] for kernel in kernels} == sizes
    for kernel in kernels:
        assert list(kernel) == ["name", "status", "reason", "instructions", "probes"]
        assert (kernel["status"], kernel["reason"]) == ("rewritten", None)
        assert 0 < kernel["probes"] < kernel["instructions"] / 2

    *lines, total = cli("rewrite", reference, "-i", "opcode_only").splitlines()
    line = "rewritten  {name}: {instructions} instructions, {probes} probes"
    assert lines == [line.format(**kernel) for kernel in kernels]
    assert total == f"{len(kernels)} rewritten, 0 declined"


def test_filters_match_either_name_and_leave_the_rest_alone(cli, standin_cubins):
    plain = standin_cubins / "plain"
    assert cli.run("rewrite", plain, "-i", "reg_trace", "-k", "x").stdout.startswith("0 rewritten")
    [kernel] = rewrite(cli, plain, "reg_trace", "-k", "_Z6add,add_up(long", "-o", "twin.cubin")
    assert kernel["name"] == "_Z6add_upPKll"
    assert Cubin(cli.folder / "twin.cubin").content(".text.scale") == Cubin(plain).content(
        ".text.scale"
    )


@pytest.mark.parametrize("options", [[], ["-i", "opcodes"], ["-i", ","]])
def test_bad_modes_are_usage_errors(cli, reference, options):
    assert re.search("instrument|opcodes", cli.error("rewrite", reference, *options, status=2))


def test_unusable_files_are_named_and_nothing_is_written(cli, reference):
    image = reference.read_bytes()
    corrupt = bytearray(image)
    struct.pack_into("<Q", corrupt, Cubin(reference).header_at(".symtab") + 24, 1 << 40)
    contents = [b"", b"not a cubin\n" * 9, image[:40], image[: len(image) // 2], bytes(corrupt)]
    for name in (cli.write(f"bad{n}", each) for n, each in enumerate(contents)):
        assert name in cli.error("rewrite", name, "-i", "opcode_only", "-o", "twin.cubin")
    assert not (cli.folder / "twin.cubin").exists()
    assert "missing" in cli.error("rewrite", "missing", "-i", "reg_trace", status=2)
    assert "bad0/" in cli.error("rewrite", reference, "-i", "reg_trace", "-o", "bad0/a/twin")
    assert "bad1" in cli.error("rewrite", "bad1", "-i", "reg_trace", "-o", "bad1", status=2)


def test_an_unknown_architecture_is_declined(cli, reference):
    image = bytearray(reference.read_bytes())
    image[ELF_SM_BYTE] = 70
    kernels = rewrite(cli, cli.write("volta.cubin", bytes(image)))
    verdicts = {(kernel["status"], kernel["reason"], kernel["probes"]) for kernel in kernels}
    assert verdicts == {("declined", "sm_70 is not supported", 0)}


def test_an_unknown_instruction_declines_only_its_kernel(cli, standin_cubins):
    cubin = Cubin(standin_cubins / "plain")
    image = bytearray(cubin.image)
    struct.pack_into("<QQ", image, cubin.section(".text.scale").offset + 0x20, 0xFFF, 0)
    kernels = rewrite(cli, cli.write("odd.cubin", bytes(image)))
    assert {kernel["name"]: kernel["reason"] for kernel in kernels} == {
        "scale": f"0x20: unknown instruction {0xFFF:032x}",
        "_Z6add_upPKll": None,
    }


def test_code_sections_that_name_no_symbol(cli, reference):
    """As in the cubins that cuBLAS makes at run time."""
    cubin = Cubin(reference)
    image = bytearray(cubin.image)
    names = [each.name for each in cubin.sections if each.name.startswith(".text.")]
    for name in names:
        info = cubin.section(name).info & 0xFF000000
        struct.pack_into("<I", image, cubin.header_at(name) + 44, info)
    odd = cli.write("odd.cubin", bytes(image))
    found = rewrite(cli, odd, "reg_trace", "-o", "odd_twin")
    assert found == rewrite(cli, reference, "reg_trace", "-o", "twin")
    twin, odd_twin = Cubin(cli.folder / "twin"), Cubin(cli.folder / "odd_twin")
    assert odd_twin.symbols == twin.symbols
    assert list(map(odd_twin.content, names)) == list(map(twin.content, names))


# What the twin of `add` must do, in this order. R and P stand for any register and predicate.
INTENDED = """
    @P ATOMG.E.ADD.STRONG.GPU PT, R, [R], R
    @P LDG.E.STRONG.SYS R, [R]
    @P R2UR UR0, R
    UIADD3 UR0, UR0, 0x20, URZ

    LOP3.LUT R, R, 0x1fff, RZ, 0xc0, !PT
    ISETP.GE.U32.OR P, PT, R, 0x1e60, !PT
    S2R R, SR_LANEID
    STG.E.STRONG.SYS [R.U32+UR0+0x20], R
    STG.E.STRONG.SYS [R.U32+UR0+0xa0], R
    VOTE.ANY R, PT, PT
    STG.E.64.STRONG.SYS [RZ.U32+UR0], R
    UIADD3 UR0, UR0, 0x1a0, URZ
    LDG.E R, desc[UR4][R.64]
    STG.E.STRONG.SYS [R.U32+UR0+-0x80], R

    MEMBAR.ALL.SYS
    @P ATOMG.E.ADD.STRONG.GPU PT, R, [R+0x80], R
    @P STG.E.STRONG.SYS [R+0x100000], R
    EXIT
"""


def test_nvdisasm_prints_the_original_and_the_probes_as_intended(cli, nvdisasm, reference):
    rewrite(cli, reference, "mem_value_trace", "-o", "twin.cubin")
    twins = listing(nvdisasm, cli.folder / "twin.cubin")
    for name, original in listing(nvdisasm, reference).items():
        pads, copy = twins[name][: len(original)], twins[name][len(original) :]
        assert all(pad.startswith("BRA ") for pad in pads)
        unlabelled = [
            [re.sub(r"`.*|\.reuse", "", line) for line in each] for each in (original, copy)
        ]
        assert_in_order(*unlabelled)

    shapes = [re.sub(r"\b([RP])\d+\b", r"\1", line) for line in twins["add"]]
    assert_in_order(filter(None, map(str.strip, INTENDED.splitlines())), shapes)


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("cubin_features", "-O3 -G"),
        ("rare_arithmetic", "-O3"),
        ("rare_matrices", "-O3"),
        ("rare_memory", "-O3"),
        ("rare_control", "-O3 -G -rdc=true"),
    ],
)
def test_own_kernels(cli, nvcc, nvdisasm, source, options):
    cubins = [compiled(nvcc, f"{source}.cu", "-arch=sm_90a", each) for each in options.split()]
    assert_accepted(cli, nvdisasm, cubins)


@pytest.mark.parametrize(("modes", "pauses"), [("opcode_only", True), ("tma_trace", False)])
def test_loops_that_wait_on_an_mbarrier_pause(cli, nvdisasm, data, modes, pauses):
    rewrite(cli, data / "tma_matmul.cubin", modes, "-o", "twin.cubin")
    [lines] = listing(nvdisasm, cli.folder / "twin.cubin").values()
    assert any(line.endswith("SR_GLOBALTIMERLO") for line in lines) == pauses


def test_linked_kernels(cli, nvdisasm, data):
    assert_accepted(cli, nvdisasm, [data / "cubin/linked.cubin"])


def test_triton_kernels(cli, nvdisasm):
    assert_accepted(cli, nvdisasm, triton_cubins())


def test_library_kernels(cli, nvdisasm, sanitized):
    cubins = sorted(library_sample(CORPUS_SAMPLE), key=lambda path: path.stat().st_size)
    with_kernels = [each for each in cubins if rewrite(cli, each)]
    assert with_kernels
    assert_accepted(cli, nvdisasm, with_kernels, disassembled=3, shares_modes=sanitized)


@pytest.mark.parametrize(
    ("options", "sign"),
    [(["--delay-mode=cluster"], "c[0x0][0x188]"), (["--delay-warpgroup-id=1"], ", 0xf0")],
)
def test_delays_at_every_instruction(cli, nvdisasm, data, options, sign):
    for cubin in [*library_sample(CORPUS_SAMPLE)[:8], data / "tma_matmul.cubin"]:
        words = ["reg_trace,random_delay", "--delay-patterns=*", *options, "-o", "twin.cubin"]
        kernels = rewrite(cli, cubin, *words)
        assert [kernel["reason"] for kernel in kernels if kernel["reason"]] == []
    [lines] = listing(nvdisasm, cli.folder / "twin.cubin").values()
    original = kernels[0]["instructions"]
    assert sum(line.endswith(sign) for line in lines) > 0.9 * original
    assert sum(line.endswith("SR_GLOBALTIMERLO") for line in lines) > 1.8 * original
