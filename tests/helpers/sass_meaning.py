"""What nvdisasm's text says of ordering, barriers, atomics and floating-point results, beside what
the readers of modifiers in src/sass say. Each check yields (what, expected, decoded)."""

import re

# These follow the order of the enums of the same names.
SCOPES = ["weak", "block", "device"]
ATOMICS = ["none", "EXCH", "CAS", "ADD", "INC", "neutral at zero", "other"]
SYNCS = ["none", "named", "cluster", "init", "update", "test", "copy", "unknown"]
FORMATS = ["F32", "F64", "F64 high", "F16 low", "F16 high", "BF16 low", "BF16 high"]

SCOPED = {"LD", "LDG", "ST", "STG", "ATOM", "ATOMG", "REDG", "SUATOM", "SURED", "MEMBAR"}
SYNC_PATTERNS = {
    "named": r"BAR\.",
    "cluster": r"UCGABAR_(ARV|WAIT)",
    "init": r"SYNCS\.EXCH",
    "update": r"SYNCS\.ARRIVE|ARRIVES\S*\.(ARVCNT|TRANSCNT)",
    "test": r"SYNCS\.PHASECHK",
    "copy": r"STAS|REDAS|UBLK(CP|RED)\.S\.(?!\S*COUNTED)",
    "unknown": r"ARRIVES|ATOMS?(\.E)?\.ARRIVE|UTCBAR|UGETNEXTWORKID|U(BLK|TMALDG)\S*(COUNTED|2CTA)",
}
UNKNOWN_ORDERING = (
    r"UTC.MMA|UTCCP|UMEMSETS|USTGR|UREDGR|UTMA(LDG|STG)\S*\.(GATHER4|SCATTER4)"
    r"|UBLKCP\S*BYTE_MASK"
)
PAST_THE_END = {"R255": "RZ"}
NOT_FINITE = re.compile(r", [-+]?(INF|[QS]NAN)")


def operands_of(insn):
    text = insn.body.rstrip(" ;").partition(" ")[2].replace(".reuse", "")
    return [operand.strip() for operand in text.split(",")]


def expected_scope(insn):
    modifiers = set(insn.modifiers)
    if insn.op == "ATOMS":
        return "device"
    if insn.op not in SCOPED or (insn.op != "MEMBAR" and not modifiers & {"STRONG", "MMIO"}):
        return "weak"
    return "block" if modifiers & {"CTA", "SM"} else "device"


def expected_atomic(insn):
    if insn.op not in ("ATOM", "ATOMG", "ATOMS", "REDG"):
        return "none"
    operation = next(name for name in insn.modifiers[1:] if name != "E")
    is_float = any(re.match(r"B?F\d", name) for name in insn.modifiers)
    if operation in ("OR", "XOR") or (operation == "ADD" and is_float):
        return "neutral at zero"
    operation = operation.replace("CAST", "CAS")
    return operation if operation in ATOMICS else "other"


def check_ordering(insn, facts):
    yield "scope", expected_scope(insn), SCOPES[facts["scope"]]
    yield "atomic", expected_atomic(insn), ATOMICS[facts["atomic"]]
    is_unknown = SYNCS[facts["sync"]] == "unknown" or bool(re.match(UNKNOWN_ORDERING, insn.body))
    yield "unknown ordering", is_unknown, facts["ordering_is_unknown"]


def amount(operand):
    return str(int(operand, 16)) if operand.startswith("0x") else operand


def expected_amounts(insn, kind):
    modifiers, operands = set(insn.modifiers), operands_of(insn)
    if kind == "named":
        barrier, threads, *_ = *(each for each in operands if "P" not in each), "0"
        waits = "ARV" not in modifiers
        return {"barrier": amount(barrier), "threads": amount(threads), "waits": waits}
    if kind == "init":
        return {"negated_count": operands[-1]}
    if kind == "test":
        return {"parity": operands[-1]}
    if insn.op == "ARRIVES" and kind == "update":
        return {"arrivals": str(int("ARVCNT" in modifiers))}
    if kind == "update":
        mode = next((name for name in modifiers if re.fullmatch(r"A.T.", name)), "A1TR")
        return {
            "arrivals": operands[-1] if mode[1] == "R" else mode[1],
            "expected_bytes": operands[-1] if mode[3] == "R" else "0",
            "completed_bytes": operands[-1] if mode[3] == "X" else "0",
            "may_be_remote": "RED" in modifiers,
            "drops": "OPTOUT" in modifiers,
        }
    return {}


def check_sync(insn, facts):
    kinds = (kind for kind, pattern in SYNC_PATTERNS.items() if re.match(pattern, insn.body))
    kind = next(kinds, "none")
    yield "sync", kind, SYNCS[facts["sync"]]
    for key, value in expected_amounts(insn, kind).items():
        yield key, "0" if value in ("RZ", "URZ") else value, facts.get(key)
    if insn.op in ("UBLKCP", "UBLKRED"):
        yield "from shared", insn.modifiers[2] == "S", facts["from_shared"]
    if insn.op == "UBLKCP":
        yield "multicast", "MULTICAST" in insn.modifiers, facts["multicast"]


def number_in(operand, form, skip=0):
    """The register that holds the exponent and the format; None for a constant."""
    found = re.match(r"[-|]*(U?R)(\d+)", operand)
    name = found and f"{found[1]}{int(found[2]) + skip + (form == 'F64')}"
    return name and f"{PAST_THE_END.get(name, name)} {form}"


def half_in(operand, kind, half):
    if operand.endswith(".F32"):
        return number_in(operand, "F32")
    half = "low" if "H0_H0" in operand else "high" if "H1_H1" in operand else half
    return number_in(operand, f"{kind} {half}")


def float_in_pair(operand, index):
    skip = 0 if operand.endswith(".F32") or ".F32." in operand else index ^ ("LO_HI" in operand)
    return number_in(operand, "F32", skip)


def expected_results(insn):
    """For each result, its output and then its inputs."""
    modifiers, (result, *sources) = insn.modifiers, operands_of(insn)
    kind = "BF16" if any(name.startswith("BF16") for name in modifiers) else "F16"
    scalar = {"F": "F32", "D": "F64"}
    if re.fullmatch(r"[FD](ADD|MUL|FMA)", insn.op):
        return [[number_in(each, scalar[insn.op[0]]) for each in (result, *sources)]]
    if re.fullmatch(r"F(ADD|MUL|FMA)2", insn.op):
        return [[float_in_pair(each, index) for each in (result, *sources)] for index in (0, 1)]
    if insn.op in ("FHADD", "FHFMA"):
        halves = [half_in(each, kind, "high" if ".H1" in each else "low") for each in sources[:-1]]
        return [[number_in(result, "F32"), *halves, number_in(sources[-1], "F32")]]
    if insn.op in ("HADD2", "HMUL2", "HFMA2") and "F32" not in modifiers:
        return [[half_in(x, kind, half) for x in (result, *sources)] for half in ("low", "high")]
    if insn.op == "MUFU" and not any("F16" in name for name in modifiers):
        form = "F64 high" if modifiers[1].endswith("64H") else "F32"
        return [[number_in(result, form), number_in(sources[0], form)]]
    if types := re.match(r"F2F(?:\.FTZ)?\.(B?F16\.F(?:32|64)|F32\.F64)", insn.body):
        to, source = types[1].split(".")
        return [[number_in(result, to.replace("16", "16 low")), number_in(sources[0], source)]]
    if re.match(r"F2FP(\.RELU)?(\.B?F16)?(\.F32)?\.PACK_AB(\.RZ)? ", insn.body):
        packed = [
            [number_in(result, f"{kind} {half}"), number_in(source, "F32")]
            for half, source in zip(("low", "high"), reversed(sources), strict=True)
        ]
        return [each for each in packed if each[1]]
    return []


def expected_floats(insn):
    if NOT_FINITE.search(insn.body):
        return []
    results = [[number for number in each if number] for each in expected_results(insn)]
    is_variable = any(len(each) > 1 for each in results) or re.search(r"\bcx?\[", insn.body)
    return results if is_variable and operands_of(insn)[0] != "RZ" else []


def check_floats(insn, facts):
    """The reader may leave out what no compiler emits."""
    decoded = [[f"{reg} {FORMATS[form]}" for reg, form in each] for each in facts["floats"]]
    if decoded and not NOT_FINITE.search(insn.body):
        yield "floats", expected_floats(insn), decoded
