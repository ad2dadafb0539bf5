"""Runs threads, written as generators, in a random interleaving, and gives their `race_trace`.

A thread yields `(operation, address, *operands)` and is sent what the operation returns. Each is
the only live lane of its warp.
"""

import collections
import random

from command_line import metadata, record

BASE = 0x7F12_0000_0000
WORDS = {
    "load": "000ea2000c1e1900 0000000802007981",
    "store": "000fe2000c101904 0000000502007986",
    "volatile_load": "000ee2000c1f5900 0000000802007981",
    "volatile_store": "0001e2000c115908 0000000502007986",
    "wide_volatile_load": "000ee2000c1f5b00 0000000802007981",
    "wide_volatile_store": "0001e2000c115b08 0000000402007986",
    "add": "000ea200081ee1c8 00000005020079a8",
    "blind_add": "000ea200081ee1c8 0000000502ff79a8",
    "increment": "000ee200099ee1c8 00000005020079a8",
    "exchange": "000ea8000c1ee1c8 00000005020079a8",
    "blind_exchange": "000ea8000c1ee1c8 0000000502ff79a8",
    "swap": "000ea200001ee105 00000004020073a9",
    "fence": "000fec0000002000 0000000000007992",
    "block_fence": "0003ec0000000000 0000000000007992",
    "barrier": "000fec0000010000 0000000000007b1d",
    "exit": "000fea0003800000 000000000000794d",
    "invalidate": "000fe80002000000 00000000ff00798f",
    "compare": "000fe20003f05270 000000030000780c",
    "repeat": "000fea000383ffff fffffffc00f40947",
    "new_address": "000ea2000c1e1900 0000000802027981",
}
# The first instruction of each is the one that runs, and the rest only stand behind it.
CODE = {name: [name] for name in WORDS} | {
    "fence": ["fence", "invalidate"],
    "release": ["fence"],
    "poll": ["volatile_load", "compare", "repeat"],
    "acquire": ["volatile_load", "invalidate", "compare"],
    "swap": ["swap", "compare"],
    "exchange": ["exchange", "compare"],
}
LISTING = [(name, word) for name, words in CODE.items() for word in [*words, "new_address"]]
OPCODES = {name: [each for each, _ in LISTING].index(name) for name in CODE}
WRITES = {
    "store": lambda old, new: new,
    "exchange": lambda old, new: new,
    "add": lambda old, added: old + added,
    "increment": lambda old, top: 0 if old >= top else old + 1,
    "swap": lambda old, compared, new: new if old == compared else old,
}
RESULT = 255


def head(blocks, warps, weak_only):
    def binary(name):
        name = "compare" if weak_only and name not in ("load", "store", "exit") else name
        return int(WORDS[name].replace(" ", ""), 16).to_bytes(16, "little").hex()

    listed = {str(i): {"sass": word, "binary": binary(word)} for i, (_, word) in enumerate(LISTING)}
    modes = ["race_trace", "tma_trace"]
    facts = {"sm_family": 90, "instrument_modes": modes, "instructions": listed}
    return metadata(ctas=blocks, threads=32 * warps) | facts


def execute(memory, name, address=None, *operands):
    """The result, and the registers of the record."""
    if address is None:
        return None, {}
    old = memory[address]
    if write := WRITES.get(name.split("_")[-1]):
        memory[address] = write(old, *operands) % 2**32
    registers = {2: 4 * address, 3: BASE >> 32}
    registers |= zip(range(6 - len(operands), 6), (each % 2**32 for each in operands), strict=True)
    if name.startswith("wide") and operands:
        registers[4] = registers[5]
    has_result = name != "load" and not name.endswith("store") and not name.startswith("blind")
    return old, registers | ({RESULT: old} if has_result else {})


def run(thread, blocks, seed, warps=1, memory=None, traced=None, weak_only=False):
    """`thread` takes the warp's number in the grid. Records reach the host in any order."""
    chance = random.Random(seed)
    memory = collections.defaultdict(int, memory or {})
    threads = {warp: thread(warp) for warp in range(blocks * warps)}
    speeds = {warp: chance.uniform(0.2, 1) for warp in threads}
    results, records = {}, collections.defaultdict(list)
    barriers = collections.Counter()

    def note(warp, name, registers, lanes=1):
        rows = [[value] + [0] * 31 for value in registers.values()]
        fields = {"active_mask": hex(lanes), "regs": rows, "regs_indices": list(registers)}
        cta = [warp // warps, 0, 0]
        records[warp].append(record(warp, OPCODES[name], type="race_trace", cta=cta, **fields))

    for warp in threads:
        note(warp, "exit", {}, lanes=0xFFFF_FFFE)
    while threads:
        [warp] = chance.choices(list(threads), [speeds[each] for each in threads])
        first = warp // warps * warps
        block = [each for each in range(first, first + warps) if each in threads]
        if any(barriers[each] < barriers[warp] for each in block):
            continue
        try:
            name, *operands = threads[warp].send(results.get(warp))
        except StopIteration:
            name, operands = "exit", []
            del threads[warp]
        barriers[warp] += name == "barrier"
        results[warp], registers = execute(memory, name, *operands)
        note(warp, name, registers)

    kept = {w: iter(each) for w, each in records.items() if not traced or w // warps in traced}
    turns = [warp for warp in kept for _ in records[warp]]
    if seed % 2:
        chance.shuffle(turns)
    return [head(blocks, warps, weak_only), *(next(kept[warp]) for warp in turns)]
