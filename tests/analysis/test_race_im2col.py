"""data_race on im2col loads.

Each line of im2col.ndjson has a tensor map and a load's operands, and the 16-byte cells of the
tensor that an H200 put in shared memory for them.
"""

import json
from pathlib import Path

import pytest

from command_line import metadata, parse_lines, record

LOADS = parse_lines((Path(__file__).parents[1] / "data/im2col.ndjson").read_text())
STORE, SHARED_STORE = "000fe2000c101d040000000402007986", "000fe800000008000000000402007388"
CODE = {
    "init": "000064000800010000000004093f75b2",
    "load": "0001f20008058004000000080e0073b4",
    "loaded": STORE,
    "other": STORE,
    "last_word": SHARED_STORE,
    "next_word": SHARED_STORE,
}
BARRIER, BUFFER, OFFSETS_FACT = 0x400, 0x800, 135


def step(block, name, addresses=(0,), uniforms=None):
    lanes = [*addresses, *[0] * (32 - len(addresses))]
    fields = {
        "active_mask": hex(2 ** len(addresses) - 1),
        "regs": [[each % 2**32 for each in lanes], [each >> 32 for each in lanes]],
        "regs_indices": [2, 3],
        "uregs": list((uniforms or {}).values()),
        "uregs_indices": list(uniforms or {}),
    }
    return record(block, list(CODE).index(name), type="race_trace", cta=[block, 0, 0], **fields)


def trace_of(load, has_offsets=True):
    """One block loads and then stores around the buffer's end. Another overwrites the tensor."""
    raw = bytes.fromhex(load["map"]).ljust(128, b"\0")
    words = [int.from_bytes(raw[at : at + 8], "little") for at in range(0, 128, 8)]
    width = 16 // len(load["offsets"])
    offsets = sum(offset << width * i for i, offset in enumerate(load["offsets"]))
    transfer = {
        "src_memspace": "GLOBAL",
        "dst": {"data_address": BUFFER, "mbar_address": BARRIER},
        "tensor": {"coords": load["coords"], "mode": "IM2COL"},
    }
    listed = {
        str(i): {"sass": name, "binary": int(word, 16).to_bytes(16, "little").hex()}
        for i, (name, word) in enumerate(CODE.items())
    }
    facts = {"sm_family": 90, "instrument_modes": ["race_trace", "tma_trace"]}
    lines = [
        metadata(ctas=2) | facts | {"instructions": listed},
        step(0, "init", uniforms={9: BARRIER}),
        step(0, "load", uniforms={OFFSETS_FACT: offsets} if has_offsets else {}),
        record(0, 1, type="tma_trace", active_mask="0x1", desc_addr="0x0")
        | {"desc_raw": list(map(hex, words)), "tma_transfer_info": transfer},
        step(0, "last_word", [BUFFER + load["bytes"] - 4]),
        step(0, "next_word", [BUFFER + load["bytes"]]),
    ]
    others = sorted(set(range(load["elements"] // 4)) - set(load["loaded"]))
    for name, cells in ("loaded", load["loaded"]), ("other", others):
        for at in range(0, len(cells), 32):
            lines.append(step(1, name, [words[0] + 16 * cell for cell in cells[at : at + 32]]))
    return lines


def findings_of(cli, lines):
    trace = cli.write("im2col.ndjson", lines)
    return json.loads(cli.run("analyze", "data-race", trace, "--format", "json").stdout)["findings"]


@pytest.mark.parametrize("load", LOADS)
def test_a_load_uses_the_bytes_that_it_does_on_the_gpu(cli, load):
    found = findings_of(cli, trace_of(load))
    assert {each["related"][0]["sass"]: each["weight"] for each in found} == {
        "last_word": 1,
        "loaded": len(load["loaded"]),
    }


def test_a_trace_without_the_offsets_leaves_the_source_unchecked(cli):
    race, note = findings_of(cli, trace_of(LOADS[0], has_offsets=False))
    assert (race["related"][0]["sass"], note["kind"]) == ("last_word", "not_modelled")
