"""A reader of native traces, written from docs/reference/native-format.md and not the product.

It shows that the page is enough to write one from. It leaves TMA descriptors undecoded.
"""

import io
import json
import math
import struct
from collections import namedtuple
from itertools import accumulate

import zstandard

LAUNCH, PLAN, EVENTS, LINES, INCOMPLETE, INDEX, END = range(1, 8)
SKIPPABLE, DELTA = 1, 2
AFTER, LOAD, WIDE, GENERIC, CLUSTER, IM2COL, MULTICAST = (1 << bit for bit in range(7))
MODES = [
    "opcode_only",
    "reg_trace",
    "mem_addr_trace",
    "mem_value_trace",
    "tma_trace",
    "random_delay",
    "gpu_time",
    "race_trace",
    "operand_trace",
    "nan_trace",
    "nan_store_trace",
    "bounds_trace",
]
CLUSTER_SOURCES = ["unknown", "launch_attribute", "required_function_attribute"]
NO_RANK = 2**32 - 1
LANES = range(32)
SPAN = "3Q3I4x"

Span = namedtuple("Span", "record_count first_index last_index first_warp last_warp types")
Chunk = namedtuple("Chunk", "offset kind span argument content")
Site = namedtuple("Site", "first_step step_count event_words")
Step = namedtuple(
    "Step",
    "opcode_id pc first_value address_offset type mask_word value_count uniform_count flags space "
    "address_scale access_size",
)
Value = namedtuple("Value", "word source number")


def take(stream, layout):
    return struct.unpack("<" + layout, stream.read(struct.calcsize("<" + layout)))


def words_of(content):
    return struct.unpack(f"<{len(content) // 4}I", content)


def checked(header):
    checksum = 0xCBF29CE484222325
    for byte in header[:-8]:
        checksum = (checksum ^ byte) * 0x100000001B3 % 2**64
    assert checksum == int.from_bytes(header[-8:], "little")
    return io.BytesIO(header)


def read_chunks(data):
    """The whole chunks of known kinds."""
    magic, version, offset, required = take(checked(data[:32]), "8s3I")
    assert (magic, version, required) == (b"\x89CUTRACE", 1, 0)
    while offset + 72 <= len(data):
        header = checked(data[offset : offset + 72])
        kind, flags, stored_size, content_size, *span, argument = take(header, f"4I{SPAN}Q")
        stored = data[offset + 72 : offset + 72 + stored_size]
        if len(stored) < stored_size:
            return
        if LAUNCH <= kind <= END:
            assert flags <= SKIPPABLE | DELTA
            content = zstandard.decompress(stored, content_size) if stored else b""
            if flags & DELTA:
                sums = accumulate(words_of(content))
                content = b"".join(struct.pack("<I", total % 2**32) for total in sums)
            yield Chunk(offset, kind, Span(*span), argument, content)
        else:
            assert flags & SKIPPABLE
        offset += 72 + stored_size


def read_index(content):
    return [(offset, Span(*span)) for offset, *span in struct.iter_unpack(f"<Q{SPAN}", content)]


def names_in(bits, names):
    return [name for bit, name in enumerate(names) if bits >> bit & 1]


def without_empty(**fields):
    return {key: value for key, value in fields.items() if value}


def read_launch(content):
    """The metadata line, and the fields that all records share."""
    stream = io.BytesIO(content)
    context, launch_id, checksum, address = take(stream, "4Q")
    grid, block, cluster = (list(take(stream, "3I")) for _ in range(3))
    source, dynamic, static, nregs, family, modes, categories, count, frames = take(stream, "9I")
    instructions = [take(stream, "16s16s16s3Bx") for _ in range(count)]
    strings = (text.decode() for text in stream.read().split(b"\0"))
    mangled, unmangled, cubin_path, stack_source = (next(strings) for _ in range(4))
    stack = [next(strings) for _ in range(frames)]
    metadata = {
        "type": "kernel_metadata",
        "mangled_name": mangled,
        "unmangled_name": unmangled,
        "kernel_checksum": f"{checksum:x}",
        "func_addr": hex(address),
        "nregs": nregs,
        "shmem_static": static,
        "shmem_dynamic": dynamic,
        "grid": grid,
        "block": block,
        "cluster_dim": cluster,
        "cluster_size": math.prod(cluster),
        "cluster_dim_source": CLUSTER_SOURCES[source],
        "sm_family": family,
        "instrument_modes": names_in(modes, MODES),
        "instr_categories": names_in(categories, ["mma", "tma", "sync"]) or None,
        "instructions": {
            str(number): {"sass": next(strings), "binary": binary.hex()}
            | without_empty(regs=list(regs[:used]), uregs=list(uregs[:uniforms_used]))
            for number, (binary, regs, uregs, used, uniforms_used, text) in enumerate(instructions)
            if text
        },
    } | without_empty(
        cubin_path=cubin_path, cpu_callstack=stack, cpu_callstack_source=stack and stack_source
    )
    return metadata, {"ctx": hex(context), "grid_launch_id": launch_id}


def read_plan(content):
    stream = io.BytesIO(content)
    site_count, step_count, value_count = take(stream, "3I4x")
    sites = [Site(*take(stream, "3I")) for _ in range(site_count)]
    steps = [Step(*take(stream, "3Ii8B")) for _ in range(step_count)]
    values = [Value(*take(stream, "H2B")) for _ in range(value_count)]
    return sites, steps, values


class Operands:
    """A step's values in one event."""

    def __init__(self, event, step, values):
        self.event = event
        self.step = step
        self.values = values[step.first_value : step.first_value + step.value_count]
        self.mask = event[step.mask_word]
        self.active = [lane for lane in LANES if self.mask >> lane & 1]

    def get(self, index, lane=0):
        word, source, _ = self.values[index]
        return self.event[word + (lane if source == 2 else 0)] if source else 0

    def pair(self, low, lane=0):
        return self.get(low + 1, lane) << 32 | self.get(low, lane)

    def lanes(self, index):
        return [self.get(index, lane) if lane in self.active else 0 for lane in LANES]


def register_fields(operands, step):
    split = step.value_count - step.uniform_count
    numbers = [value.number for value in operands.values]
    return {"regs": [operands.lanes(index) for index in range(split)]} | without_empty(
        regs_indices=numbers[:split],
        uregs=[operands.get(index) for index in range(split, step.value_count)],
        uregs_indices=numbers[split:],
    )


def memory_fields(operands, step):
    addresses = [0] * 32
    for lane in operands.active:
        address = operands.pair(0, lane) * step.address_scale + operands.pair(2)
        addresses[lane] = (address + step.address_offset) % 2 ** (64 if step.flags & WIDE else 32)
    return {"addrs": addresses, "ipoint": "A" if step.flags & AFTER else "B"}


def address_fields(operands, step):
    fields = memory_fields(operands, step)
    addresses = fields["addrs"]
    if step.flags & GENERIC:
        shared = [lane for lane in operands.active if addresses[lane] >> 32 == operands.get(4)]
    else:
        shared = operands.active if step.flags & CLUSTER else []
    return fields | {
        "static_memory_space": step.space,
        "cluster_attribution": "supported",
        "cluster_shared_mask": hex(sum(1 << lane for lane in shared)),
        "issuer_cluster_rank": operands.get(5) if shared else NO_RANK,
        "target_cluster_ranks": [
            addresses[lane] >> 24 & 255 if lane in shared else NO_RANK for lane in LANES
        ],
    }


def value_fields(operands, step):
    words = [operands.lanes(index) for index in range(4, step.value_count)]
    kept_bytes = 4 if step.flags & LOAD else step.access_size
    return memory_fields(operands, step) | {
        "mem_space": step.space,
        "is_load": bool(step.flags & LOAD),
        "access_size": step.access_size,
        "values": [[word[lane] % 256**kept_bytes for word in words] for lane in LANES],
    }


def tma_fields(operands, step):
    raw = operands.event[operands.values[0].word :][:32]
    side = {"data_address": operands.get(3)}
    if step.flags & LOAD:
        side["mbar_address"] = operands.get(4)
    coords = [(operands.get(index) ^ 2**31) - 2**31 for index in range(6, step.value_count)]
    return {
        "desc_addr": hex(operands.pair(1)),
        "desc_raw": [f"0x{raw[at + 1]:08x}{raw[at]:08x}" for at in range(0, 32, 2)],
        "tma_transfer_info": {
            "dst" if step.flags & LOAD else "src": side,
            "is_multicast": bool(step.flags & MULTICAST),
            "multicast_cta_mask": operands.get(5) >> 16,
            "tensor": {"coords": coords, "mode": "IM2COL" if step.flags & IM2COL else "TILED"},
        },
    }


def time_fields(operands, step):
    arrival = operands.get(2)
    departure = operands.get(5) + step.address_offset if step.value_count > 5 else arrival
    return {
        "gpu_ns": operands.pair(0),
        "gpu_cycles": arrival,
        "sm": operands.get(3),
        "guard_mask": hex(operands.get(4) if step.value_count > 4 else operands.mask),
        "probe_cycles": (departure - arrival) % 2**32,
    }


FIELDS_BY_TYPE = {
    "opcode_only": lambda *_: {},
    "reg_trace": register_fields,
    "mem_addr_trace": address_fields,
    "mem_value_trace": value_fields,
    "tma_trace": tma_fields,
    "gpu_time": time_fields,
    "race_trace": register_fields,
    "operand_trace": register_fields,
    "nan_trace": register_fields,
    "nan_store_trace": register_fields,
    "bounds_trace": register_fields,
}


def executed_steps(words, plan):
    sites, steps, values = plan
    at = 0
    while at < len(words):
        warp, run_end = words[at], at + 2 + words[at + 1]
        at += 2
        while at < run_end:
            site = sites[words[at] - 1]
            event = words[at : at + site.event_words]
            at += site.event_words
            for step in steps[site.first_step : site.first_step + site.step_count]:
                if event[step.mask_word]:
                    yield warp, Operands(event, step, values)


def expand(chunk, plan, metadata):
    width, height, _ = metadata["grid"]
    executed = executed_steps(words_of(chunk.content), plan)
    for index, (warp, operands) in enumerate(executed, chunk.span.first_index):
        step = operands.step
        cta = warp // math.ceil(math.prod(metadata["block"]) / 32)
        yield {
            "type": MODES[step.type],
            "cta": [cta % width, cta // width % height, cta // width // height],
            "warp": warp,
            "opcode_id": step.opcode_id,
            "pc": hex(step.pc),
            "active_mask": hex(operands.mask),
            "trace_index": index,
            "timestamp": chunk.argument,
        } | FIELDS_BY_TYPE[MODES[step.type]](operands, step)


def read_trace(data):
    """The lines of the trace as dictionaries, and why it is incomplete, or None."""
    lines = []
    reason = None
    for chunk in read_chunks(data):
        if chunk.kind == LAUNCH:
            metadata, common = read_launch(chunk.content)
            lines.append(metadata)
        elif chunk.kind == PLAN:
            plan = read_plan(chunk.content)
        elif chunk.kind == EVENTS:
            lines += [common | record for record in expand(chunk, plan, metadata)]
        elif chunk.kind == LINES:
            lines += map(json.loads, chunk.content.splitlines())
        elif chunk.kind == INCOMPLETE:
            reason = chunk.content.decode()
        elif chunk.kind == END:
            return lines, reason
    return lines, reason or "cut short"
