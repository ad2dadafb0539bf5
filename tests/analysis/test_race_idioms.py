"""data_race on the compiled kernels of race_idioms.cu, with made-up records of one lane a warp."""

import json
import re

import pytest

import nvidia_tools
from command_line import metadata, record

WORD = 0x7F12_0000_0000
INSTRUCTION = re.compile(r"/\*\w{4}\*/ +(.*?;) +/\* 0x(\w{16}) \*/\n +/\* 0x(\w{16}) \*/")


@pytest.fixture(scope="module")
def listings(nvcc, nvdisasm):
    cubin = nvidia_tools.compiled(nvcc, "race_idioms.cu", "-arch=sm_90a")
    sections = nvidia_tools.disassembly(nvdisasm, cubin, "-hex").split("\n.text.")[1:]
    return {section.split(":")[0]: INSTRUCTION.findall(section) for section in sections}


def operands(sass):
    """Global accesses go to WORD, shared ones to 0, and a bulk copy from the one to the other."""
    if found := re.match(r"UBLKCP\S+ \[UR(\d+)\], \[UR(\d+)\], UR(\d+)", sass):
        target, source, size = map(int, found.groups())
        return {}, {target: 128, source: WORD % 2**32, source + 1: WORD >> 32, size: 1}
    base = re.search(r"\[R(\d+)", sass)
    return {int(base[1]): WORD % 2**32, int(base[1]) + 1: WORD >> 32} if base else {}, {}


@pytest.fixture
def verdicts(cli, listings):
    def judge(name, *scripts, warps=1, cluster=1):
        """A warp's script names the first instruction that matches each of its words."""
        listing = listings[name]
        listed = {
            str(i): {"sass": sass, "binary": int(high + low, 16).to_bytes(16, "little").hex()}
            for i, (sass, low, high) in enumerate(listing)
        }
        lines = [
            metadata(ctas=len(scripts) // warps, threads=32 * warps)
            | {"sm_family": 90, "instrument_modes": ["race_trace", "tma_trace"]}
            | {"instructions": listed, "cluster_dim": [cluster, 1, 1]}
        ]
        for warp, script in enumerate(scripts):
            for word in [*script.split(), "^EXIT"]:
                index = next(i for i, each in enumerate(listing) if re.search(word, each[0]))
                registers, uniforms = operands(listing[index][0])
                if data := re.search(r"\], R(\d+) ;", listing[index][0]):
                    registers[int(data[1])] = warp + 1
                fields = {
                    "active_mask": "0xffffffff" if re.search("BAR|EXIT", word) else "0x1",
                    "cta": [warp // warps, 0, 0],
                    "regs": [[value] + [0] * 31 for value in registers.values()],
                    "regs_indices": list(registers),
                    "uregs": list(uniforms.values()),
                    "uregs_indices": list(uniforms),
                }
                lines.append(record(warp, index, type="race_trace", **fields))
        trace = cli.write("idiom.ndjson", lines)
        report = json.loads(cli.run("analyze", "data-race", trace, "--format", "json").stdout)
        return {each.get("missing", each["kind"]) for each in report["findings"]}

    return judge


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("waits", "polling"),
        ("works_until_told", "polling"),
        ("tests_then_fences", "polling"),
        ("tests_once", "unknown"),
        ("searches", "unknown"),
        ("raises_maximum", "device_fence"),
    ],
)
def test_a_compared_volatile_load_polls_only_if_it_waits_or_acquires(verdicts, name, verdict):
    assert verdicts(name, "LDG.*STRONG", "STG.*STRONG") == {verdict}


@pytest.mark.parametrize(
    ("name", "verdict"), [("retries_swap", "polling"), ("reads_beside_swap", "device_fence")]
)
def test_a_plain_load_may_meet_a_swap_only_on_its_way_to_one(verdicts, name, verdict):
    assert verdicts(name, "LDG", "CAS") == {verdict}


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("own_block", "heap_reuse"),
        ("common_block", "unknown"),
        ("either_block", "unknown"),
        ("freed_block", "unknown"),
        ("prints", "device_fence"),
    ],
)
def test_an_address_is_reused_only_if_each_thread_got_it_from_malloc(verdicts, name, verdict):
    assert verdicts(name, r"ST\.E.*64\]", r"ST\.E.*64\]") == {verdict}


def test_a_block_from_malloc_may_serve_a_whole_cluster(verdicts):
    owner = r"BRA STS BAR LDS ST\.E BAR LDS.64.R4"
    assert verdicts("block_of_the_cluster", owner, owner) == {"heap_reuse"}


def test_warps_that_share_a_block_from_malloc_race_in_it(verdicts):
    scripts = r"BRA STS BAR LDS ST\.E BAR LDS.64.R4", r"BAR LDS ST\.E BAR"
    assert verdicts("block_of_the_cluster", *scripts, warps=2) == {"block_barrier"}


@pytest.mark.parametrize(("name", "found"), [("releases", set()), ("relaxes", {"release_fence"})])
def test_a_relaxed_barrier_hands_no_store_to_another_block(verdicts, name, found):
    barrier = "MEMBAR " * (name == "releases") + "UCGABAR_ARV UCGABAR_WAIT"
    assert verdicts(name, f"STG {barrier}", f"{barrier} LDG", cluster=2) == found


@pytest.mark.parametrize(
    ("name", "found"),
    [("fences_global", set()), ("fences_all", set()), ("fences_shared", {"proxy_fence"})],
)
def test_a_transfer_needs_a_proxy_fence_to_read_a_global_store(verdicts, name, found):
    assert verdicts(name, "SYNCS STG FENCE UBLKCP") == found


def test_a_proxy_fence_ahead_of_the_global_store_is_too_early(verdicts):
    assert verdicts("fences_global", "SYNCS FENCE STG UBLKCP") == {"proxy_fence"}


@pytest.mark.parametrize("name", ["fences_global", "fences_shared"])
def test_a_transfer_races_with_another_blocks_store(verdicts, name):
    assert verdicts(name, "STG FENCE", "SYNCS FENCE UBLKCP") == {"device_fence"}
