"""Each architecture's probes, against what ptxas emits for it and what nvdisasm reads in them."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from libraries import library_sample
from nvidia_tools import compiled, triton_cubins
from rewriting import ALL_MODES, OTHER_MODES, assert_accepted, assert_in_order, listing, rewrite

CORPUS_SAMPLE = 5
LIKE_ANOTHER = {86, 89, 103}
ASYNC_MMAS = {90: "wgmma", 100: "tcgen05", 103: "tcgen05"}

# Their encodings are the same everywhere, and the decoder's tests hold them against nvdisasm.
ARITHMETIC = re.compile(
    r"NOP|MOV|U?IADD3|U?IMAD|SHF|LOP3|PLOP3|ISETP|VOTEU?|UPOPC|P2R|R2UR|C?S2R|BRA|RET|F\w+"
    r"|MUFU"
)


@pytest.fixture(scope="module", params=[75, 80, 86, 89, 90, 100, 103, 120], ids="sm{}".format)
def sm(request, sanitized):
    if sanitized and request.param in LIKE_ANOTHER:
        pytest.skip("it runs the same code as a neighbour, on other figures")
    return request.param


@pytest.fixture(scope="module")
def by_ptxas(sm, nvcc, nvdisasm):
    return listing(nvdisasm, compiled(nvcc, "probe_forms.cu", f"-arch=sm_{sm}"))


@pytest.fixture(scope="module")
def self_test(sm, nvcc, root, tmp_path_factory):
    """The self-test's modules, compiled as the driver would."""
    folder = tmp_path_factory.mktemp("self_test")
    sources = root / "src/self_test/ptx"
    targets = {"plain": 75, "linked": 75} | ({"tiles": 90} if sm >= 90 else {})
    if sm in ASYNC_MMAS:
        targets[ASYNC_MMAS[sm]] = f"{sm}a"
    for name, target in targets.items():
        is_async = name in ASYNC_MMAS.values()
        parts = ["common", *["async"] * is_async, name]
        text = "".join((sources / f"{part}.ptx").read_text() for part in parts)
        version = {"100a": 8.6, "103a": 8.8}.get(target, 8.0)
        (folder / "in.ptx").write_text(
            f".version {version}\n.target sm_{target}\n.address_size 64\n{text}"
        )
        steps = [["ptxas", "in.ptx", "-o", name]]
        if name == "linked":
            steps = [
                ["ptxas", "-c", "in.ptx", "-o", "in.cubin"],
                ["nvlink", "in.cubin", "-o", name],
            ]
        for tool, *words in steps:
            command = [Path(nvcc).with_name(tool), f"-arch=sm_{target if is_async else sm}", *words]
            # ptxas says so if it drops setmaxnreg or serialises the MMAs.
            assert subprocess.check_output(command, cwd=folder, stderr=subprocess.STDOUT) == b""
    return {name: folder / name for name in targets}


@pytest.fixture
def twin_of(cli, nvdisasm):
    def functions(cubin, modes, *options):
        assert not any(
            each["reason"] for each in rewrite(cli, cubin, modes, "-o", "twin", *options)
        )
        return listing(nvdisasm, cli.folder / "twin")

    return functions


def bank0_offsets(lines):
    found = re.findall(r"c\[0x0\]\[(?:R\d+\+)?(0x\w+|U?RZ)\]", " ".join(lines))
    return {0 if "RZ" in offset else int(offset, 16) for offset in found}


def mnemonics(functions):
    return {
        re.sub(r"^@\S+ ", "", line).split()[0] for lines in functions.values() for line in lines
    }


def shapes(lines):
    """R and P stand for any register and predicate. Generations print some operands or not."""
    lines = [re.sub(r"\b([RP])\d+\b", r"\1", line) for line in lines]
    return [re.sub(r"RZ\.U32\+|(?<=IADD3 UR0, )UPT, UPT, ", "", line) for line in lines]


def test_launch_facts_lie_where_ptxas_reads_them(sm, by_ptxas, tools):
    ours = json.loads(subprocess.check_output([tools / "bank0_layout", str(sm)]))
    common = bank0_offsets(by_ptxas["stack_pointer"])
    [stack_pointer] = bank0_offsets(by_ptxas["stack_pointer"][:1])
    step = re.search(r"IMAD \w+, \w+, -(0x\w+)", " ".join(by_ptxas.get("cluster_size", [])))
    theirs = {"stack_pointer": stack_pointer, "cluster_shape_step": int(step[1], 16) if step else 0}
    for fact in ours.keys() - theirs.keys():
        theirs[fact] = min(bank0_offsets(by_ptxas[fact]) - common) if fact in by_ptxas else 0
    assert ours == theirs


def test_a_twin_can_both_count_and_send_events(cli, nvdisasm, self_test):
    def twins(modes):
        kernels = rewrite(cli, self_test["plain"], modes, "-o", "twin.cubin")
        declined = {each["name"]: each["reason"] for each in kernels if each["reason"]}
        return declined, listing(nvdisasm, cli.folder / "twin.cubin")["paths"]

    declined, both = twins(f"instr_profile,{ALL_MODES}")
    assert list(declined) == ["prints"]
    assert "run instr_profile by itself" in declined["prints"]

    def bases(lines, opcode):
        """The uniform registers that hold the addresses of such accesses."""
        return set(re.findall(rf"\b{opcode}\S*STRONG\S* \S*\[\S*?(UR\d+)[]+]", "\n".join(lines)))

    [counters], [cursor] = bases(both, "RED"), bases(both, "STG")
    assert counters != cursor


def test_probes_use_only_what_ptxas_emits(sm, by_ptxas, self_test, twin_of, nvdisasm):
    cubin = self_test["tiles" if sm >= 90 else "plain"]
    inserted = set()
    for modes in (f"{ALL_MODES},random_delay,race_trace", "instr_profile", "timeline"):
        inserted |= mnemonics(twin_of(cubin, modes, "--delay-mode=cluster"))
    inserted -= mnemonics(listing(nvdisasm, cubin))
    particular = {name for name in inserted if not ARITHMETIC.fullmatch(name.split(".")[0])}
    assert {"MEMBAR.ALL.SYS", "STG.E.64.STRONG.SYS", "ATOMG.E.ADD.STRONG.GPU"} <= particular
    assert particular - mnemonics(by_ptxas) <= {"LDC", "LDC.64", "ULDC", "LDCU"}


def intended(sm):
    """What the twin of `crowded` must do, in this order."""
    elect = ["ELECT P, URZ, PT"]
    if sm < 90:
        elect = ["S2R R, SR_LTMASK", "VOTE.ANY R, PT, PT", "ISETP.EQ.U32.OR P, PT, R, RZ, !PT"]
    prologue = [
        "R2UR UR3, R",
        *elect,
        "@P ATOMG.E.ADD.STRONG.GPU PT, R, [R], R",
        "@P LDG.E.STRONG.SYS R, [R]",
        "@P R2UR UR0, R",
        "UIADD3 UR0, UR0, 0x20, URZ",
    ]
    spilling_probe = [
        "STL.64 [R+-0x8], R",
        "S2R R, SR_LANEID",
        "STG.E.STRONG.SYS [R.U32+UR0+0x20], R",
        "STG.E.64.STRONG.SYS [UR0], R",
        "LDL.64 R, [R+-0x8]",
    ]
    retirement = [
        "MEMBAR.ALL.SYS",
        "ERRBAR",
        *(["CGAERRBAR"] if sm >= 90 else []),
        *elect,
        "@P ATOMG.E.ADD.STRONG.GPU PT, R, [R+0x80], R",
        "@P STG.E.STRONG.SYS [R+0x100000], R",
        "EXIT",
    ]
    return prologue + spilling_probe + retirement


def test_nvdisasm_prints_the_probes_as_intended(sm, self_test, twin_of):
    twins = twin_of(self_test["plain"], "reg_trace")
    assert_in_order(intended(sm), shapes(twins["crowded"]))
    assert ("IMAD.WIDE R, R, 0x1, R" in shapes(twins["prints"])) == (sm < 90)

    dispatch = r"@P0 CALL\.ABS\.NOINC " + (r"UR\d+" if sm >= 100 else r"c\[0x0\]\[0x\w+\]")
    lines = twin_of(self_test["linked"], "opcode_only")["pointers"]
    assert sum(bool(re.fullmatch(dispatch, line)) for line in lines) == 2


def test_the_self_tests_kernels_are_accepted(self_test, cli):
    for modes in [ALL_MODES, *OTHER_MODES]:
        for cubin in self_test.values():
            assert [each["reason"] for each in rewrite(cli, cubin, modes) if each["reason"]] == []


def test_the_self_test_uses_the_gpus_own_mmas(sm, self_test, nvdisasm):
    wanted = {"HMMA"} | {90: {"HGMMA"}}.get(sm, set())
    if ASYNC_MMAS.get(sm) == "tcgen05":
        wanted |= {"UTCHMMA", "UTCBAR", "LDTM", "STTM"}
    if sm in ASYNC_MMAS:
        wanted.add("USETMAXREG")
    cubins = [self_test[name] for name in ("plain", ASYNC_MMAS.get(sm)) if name]
    found = {name for cubin in cubins for name in mnemonics(listing(nvdisasm, cubin))}
    assert wanted <= {name.split(".")[0] for name in found}


def test_the_torture_probe_traps_as_ptxas_does(self_test, twin_of):
    assert "BPT.TRAP 0x1" in shapes(twin_of(self_test["linked"], "torture")["pointers"])


def test_triton_kernels(sm, cli, nvdisasm):
    assert_accepted(cli, nvdisasm, triton_cubins(sm), disassembled=0)


def test_library_kernels(sm, cli, nvdisasm, sanitized):
    cubins = sorted(library_sample(CORPUS_SAMPLE, sm), key=lambda path: path.stat().st_size)
    with_kernels = [each for each in cubins if rewrite(cli, each)]
    assert with_kernels
    assert_accepted(cli, nvdisasm, with_kernels, shares_modes=sanitized)
