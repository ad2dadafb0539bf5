"""Lists where the decoder's facts differ from what nvdisasm says. Each check yields (what,
expected, decoded)."""

import re

from sass_meaning import check_floats, check_ordering, check_sync
from sass_oracle import CONTROL, WORD_BYTES

ASYNC, WGMMA, WGMMA_WAIT, YIELDS, CONDITIONAL, PARTIAL_WRITE = (1 << bit for bit in range(6))
COLLECTIVE_BEGIN, COLLECTIVE_END, CLOCK_READ, RELEASE, ACQUIRE = (1 << bit for bit in range(6, 11))
RPC_SAVE, RPC_RESTORE, OWN_ADDRESS, WGMMA_FENCE = 1 << 11, 1 << 12, 1 << 13, 1 << 15
OFFSET_NONE = 0

# In the order of enum sass_flow, from 1.
FLOWS = [
    r"BRA\b",
    r"BRXU?\b",
    r"CALL\.REL\S* (!?P\w, )?-?0x",
    r"CALL\.REL\S* (!?P\w, )?U?R",
    r"CALL\.ABS",
    r"RET\.REL",
    r"RET\.ABS",
    r"JM[PX]",
    r"EXIT",
]
FLAG_PATTERNS = {
    WGMMA: r"[HIBQ]GMMA",
    WGMMA_WAIT: r"WARPGROUP\.DEPBAR",
    WGMMA_FENCE: r"WARPGROUP\.ARRIVE",
    COLLECTIVE_BEGIN: r"WARPSYNC\.COLLECTIVE",
    COLLECTIVE_END: r"ENDCOLLECTIVE",
    CLOCK_READ: r".* SR_CLOCKLO",
    RPC_SAVE: r"RPCMOV\S* Rpc",
    RPC_RESTORE: r"RPCMOV.*, Rpc",
    OWN_ADDRESS: r"LEPC \w+ ?;",
    RELEASE: r"USETMAXREG\.DEALLOC",
    ACQUIRE: r"USETMAXREG\.TRY_ALLOC",
    CONDITIONAL: r"(BRA|BRXU)\S*\.(U|DIV|CONV)\b|(BR[AX]|CALL|RET|JM[PX]|EXIT)\S* !?P",
}
MUST_YIELD = r"BSYNC|BREAK|WARPSYNC|BAR\.|YIELD|NANOSLEEP|SYNCS.*TRYWAIT|UCGABAR_WAIT|ACQBULK|BPT"

LOCAL, GENERIC, GLOBAL, SHARED, DISTRIBUTED = 1, 2, 3, 4, 9
SPACES = {
    **dict.fromkeys(["LDL", "STL"], (LOCAL,)),
    **dict.fromkeys(["LD", "ST", "ATOM"], (GENERIC,)),
    **dict.fromkeys(["LDG", "STG", "ATOMG", "REDG", "LDGMC", "USTGR", "UREDGR"], (GLOBAL,)),
    **dict.fromkeys(["LDS", "STS", "ATOMS", "LDSM", "STSM", "SYNCS", "ARRIVES"], (SHARED,)),
    **dict.fromkeys(["STAS", "REDAS"], (DISTRIBUTED,)),
    "LDGSTS": (SHARED, GLOBAL),
}
SIZES = {
    1: r"[US]8",
    2: r"[US]16",
    8: r"S?64|F64|B?F16x4|F32x2|E\dM\dx8|2|TRANS64",
    16: r"128|B?F16x8|F32x4|E\dM\dx16|4",
    32: r"256",
}

REGISTER = re.compile(r"(?<![\w.])([-~!]?)\|?(U?R(?:\d+|Z)|U?P[0-6T]|U?PR)\b")
NUMBER = re.compile(r"-?0x[0-9a-f]+")
DECIMAL = re.compile(r", [-+]?(\d[\d.e+-]*|INF|[QS]NAN)[ ,.]")
FULL_MASK = re.compile(r"PR, [\w.]+ ?;")  # 0xff, which is not printed
ADDRESS = re.compile(r"(?:desc\[(\w+)\])?\[([^]]*)\]")

# nvdisasm's life ranges leave out any operand that starts at one of these.
UNTRACKED = re.compile(r"UR([0-3]|6[3-9]|7\d)\b")
HIGH_UNIFORMS = {f"UR{number}" for number in range(63, 256)}

# On Blackwell they also leave out some registers that compiled code passes to these or gets back.
UNDERCOUNTED = r"TEX|TLD|TXD|SU"


def registers_in(text):
    """Leaves out what may or may not be printed: true predicates, and RZ as an address or count."""
    text = re.sub(r"\[(RZ\.\w+\+)?U?RZ(\.\w+)?", "[", text).replace(".U32+URZ", "")
    text = re.sub(r"(BAR\S* 0x\w), RZ", r"\1", text)
    found = [sign.replace("~", "-") + name for sign, name in REGISTER.findall(text)]
    return [name for name in found if name not in ("PT", "UPT")]


def numbers_in(text):
    return [int(number, 16) % 2**32 for number in NUMBER.findall(text)]


def check_operands(insn, facts):
    yield "mnemonic", insn.op, facts["op"]
    guard = re.compile(r"(@\S+)?")
    yield "guard", guard.match(insn.text)[0], guard.match(facts["text"])[0]
    text = facts["text"].replace("+URZ", "") if ".U32+URZ" in insn.text else facts["text"]
    yield "registers", registers_in(insn.text), registers_in(text)
    if facts["offset_kind"] != OFFSET_NONE:
        printed = int((NUMBER.findall(insn.text) or ["0"])[-1], 16)
        origin = 0 if insn.op.startswith("BRX") else insn.address + WORD_BYTES
        yield "offset", printed - origin, facts["offset"]
    elif not DECIMAL.search(insn.text) and not FULL_MASK.search(insn.text):
        # nvdisasm prints some numbers that are modifiers to us, so ours need only be among them.
        printed = iter(numbers_in(insn.text) + [0xFF] * ("256" in insn.modifiers))
        ours = [number for number in numbers_in(facts["text"]) if number]
        yield "numbers", ours, [number for number in ours if number in printed]


def masked_predicates(insn):
    """What PR stands for; nvdisasm's life ranges leave it out."""
    mask = re.search(r", (-?0x\w+) ?;", insn.text)
    prefix = "UP" if insn.op.startswith("U") else "P"
    return {f"{prefix}{i}" for i in range(7) if not mask or int(mask[1], 16) >> i & 1}


def named_by_control(insn):
    """Every register that control flow names is read, but for the pair that LEPC writes."""
    names = [name.lstrip("-!") for name in registers_in(insn.text)]
    names = {name for name in names if not name.endswith(("Z", "T"))}
    if insn.op not in ("BRA", "WARPSYNC"):
        pairs = (re.fullmatch(r"(U?R)(\d+)", name) for name in names)
        names |= {f"{pair[1]}{int(pair[2]) + 1}" for pair in pairs if pair} - {"R255", "UR63"}
    defs = {name for name in names if "R" in name and insn.op.endswith("LEPC")}
    return defs, names - defs


def expected_sets(insn):
    if insn.op in CONTROL:
        return named_by_control(insn)
    defs, uses = set(insn.defs), set(insn.uses)
    if insn.op in ("P2R", "UP2UR"):
        uses |= masked_predicates(insn)
    if insn.op in ("R2P", "UR2UP"):
        defs |= masked_predicates(insn)
    if insn.op in ("LD", "LDG", "LDGSTS"):
        # nvdisasm takes a load's trailing predicate to be written as well as read.
        leading = re.findall(r"\bP\d", insn.body.partition("[")[0])
        defs = {name for name in defs if name.startswith("R") or name in leading}
    if base := re.search(r"LDGSTS.*\[R(\d+)\.U32", insn.text):
        # It also takes this one register to be a pair.
        uses -= {f"R{int(base[1]) + 1}"} - set(registers_in(insn.text))
    return defs, uses


def check_sets(insn, facts):
    if not UNTRACKED.search(insn.text):
        defs, uses = expected_sets(insn)
        our_defs, our_uses = set(facts["defs"].split()), set(facts["uses"].split())
        if insn.sm >= 100 and re.match(UNDERCOUNTED, insn.op):
            our_defs, our_uses = our_defs & defs, our_uses & uses
        if insn.sm >= 100:
            our_defs, our_uses = our_defs - HIGH_UNIFORMS, our_uses - HIGH_UNIFORMS
            defs, uses = defs - HIGH_UNIFORMS, uses - HIGH_UNIFORMS
        yield "defs", defs, our_defs
        yield "uses", uses, our_uses


def check_behaviour(insn, facts):
    flow = next((i for i, pattern in enumerate(FLOWS, 1) if re.match(pattern, insn.body)), 0)
    yield "flow", flow, facts["flow"]
    for flag, pattern in FLAG_PATTERNS.items():
        yield pattern, bool(re.match(pattern, insn.body)), bool(facts["flags"] & flag)
    if re.match(MUST_YIELD, insn.body):
        yield "yields", True, bool(facts["flags"] & YIELDS)
    if not facts["flags"] & (ASYNC | WGMMA):
        yield "has a latency", True, facts["latency"] > 0


def parse_address(descriptor, terms):
    base = re.match(r"R\w+", terms)
    uniform = re.search(r"UR\w+", terms)
    scale = re.search(r"R\d+\.X(\d+)", terms)
    offset = NUMBER.search(terms)
    return {
        "base": base[0] if base else "RZ",
        "uniform": uniform[0] if uniform else "URZ",
        "descriptor": descriptor or "URZ",
        "scale": int(scale[1]) if scale else 1,
        "offset": (int(offset[0], 16) + 2**31) % 2**32 - 2**31 if offset else 0,
    }


def check_memory(insn, facts):
    spaces = () if "CCTL" in insn.modifiers else SPACES.get(insn.op, ())
    yield "spaces", spaces, tuple(memory["space"] for memory in facts["memory"])
    sizes = (n for n, name in SIZES.items() for m in insn.modifiers if re.fullmatch(name, m))
    size = next(sizes, 4) * (2 if "MT1616" in insn.modifiers else 1)
    for memory, (descriptor, terms) in zip(
        facts["memory"], ADDRESS.findall(insn.text), strict=False
    ):
        address = parse_address(descriptor, terms)
        yield "address", address, {key: memory[key] for key in address}
        yield "size", size, memory["size"]
        is_pointer = memory["space"] in (GLOBAL, GENERIC) and "E" in insn.modifiers
        if address["base"] != "RZ":
            yield "64-bit base", is_pointer and ".U32" not in terms, memory["base_is_pair"]
        if address["uniform"] != "URZ":
            yield "64-bit uniform", is_pointer, memory["uniform_is_pair"]

    if len(facts["memory"]) == 1 and insn.op not in ("SYNCS", "ARRIVES"):
        yield from check_data(insn, *facts["memory"])


def check_data(insn, memory):
    before, after = (
        re.findall(r"\bU?R(?:\d+|Z)\b", part) for part in re.split(r"\[.*\]", insn.body)
    )
    loads, stores = not re.match("U?ST", insn.op), not insn.op.startswith("LD")
    data = (after if stores else before) or ["RZ"]
    result = before if loads and stores and before else ["RZ"]
    yield "direction", (loads, stores), (memory["loads"], memory["stores"])
    if "256" in insn.modifiers:
        yield "halves", data[::-1] if loads else data, [memory["data"], memory["upper_data"]]
        mask = re.search(r", (0x\w+)", insn.body)
        yield "skipped", 0xFF - int(mask[1], 16) if mask else 0, memory["skipped_words"]
    else:
        yield "data", (data[-1], result[0]), (memory["data"], memory["result"])


def check_tma(insn, facts):
    yield "is TMA", insn.op in ("UTMALDG", "UTMASTG", "UTMAREDG"), "tma" in facts
    if "tma" in facts:
        shared, descriptor, *rest = re.findall(r"UR\w+", insn.body)
        multicast = "MULTICAST" in insn.modifiers
        expected = {
            "is_load": insn.op == "UTMALDG",
            "is_im2col": bool({"IM2COL", "W", "W128"} & set(insn.modifiers)),
            "is_gather": bool({"GATHER4", "SCATTER4"} & set(insn.modifiers)),
            "is_multicast": multicast,
            "rank": int(insn.modifiers[1][0]),
            "descriptor": descriptor,
            "shared": shared,
            "multicast": rest[0] if multicast else "URZ",
        }
        yield "TMA", expected, facts["tma"]


def differences(insn, facts):
    if facts["op"] == "UNKNOWN":
        return [f"{insn.word:032x} {insn.text} is unknown"]
    checks = check_operands, check_sets, check_behaviour, check_memory, check_tma
    checks += check_ordering, check_sync, check_floats
    return [
        f"{insn.word:032x} {insn.text} {what}: expected {theirs}, decoded {ours}"
        for check in checks
        for what, theirs, ours in check(insn, facts)
        if theirs != ours
    ]
