"""What data_race must say about each kernel of tests/gpu/programs/races.cu."""

import re
from pathlib import Path

# For each planted race, the ordering that it lacks.
MISSING = {
    "block_barrier": "block_barrier",
    "reuse_in_loop": "block_barrier",
    "two_writers": "block_barrier",
    "warp_barrier": "warp_barrier",
    "named_barrier": "block_barrier",
    "early_arrival": "block_barrier",
    "global_in_block": "block_barrier",
    "overlapping_blocks": "device_fence",
    "counter": "device_fence",
    "atomic_scope": "atomic_scope",
    "shared_atomic": "block_barrier",
    "missing_fence": "device_fence",
    "fence_scope": "device_fence",
    "last_block": "device_fence",
    "grid_barrier": "device_fence",
    "cluster_barrier": "cluster_barrier",
    "remote_arrival": "cluster_barrier",
    "remote_store": "mbarrier_wait",
    "arrival_count": "block_barrier",
    "stale_phase": "block_barrier",
    "barrier_token": "block_barrier",
    "copy_group": "cp_async_wait",
    "copy_without_barrier": "cp_async_wait",
    "copy_arrival": "cp_async_wait",
    "tma_load": "mbarrier_wait",
    "tma_refill": "mbarrier_wait",
    "transaction_count": "mbarrier_wait",
    "proxy_fence": "proxy_fence",
    "tma_store_reuse": "bulk_wait",
    "bulk_stores": "device_fence",
    "wgmma_operand": "proxy_fence",
    "wgmma_refill": "wgmma_wait",
}

# The same for races/memory_model.cuh, which races.tar.xz does not hold.
MODEL_MISSING = {
    "volatile_counter": "device_fence",
    "store_scope": "atomic_scope",
    "missing_acquire": "acquire_fence",
    "own_lock": "device_fence",
    "same_instruction": "one_writer",
    "lanes_in_step": "warp_barrier",
    "wait_for_read": "bulk_wait",
}

# The same for races/library_idioms.cuh, with the kind of finding that the harmless twin gets.
IDIOMS = {
    "same_matrices": ("block_barrier", "same_value"),
    "written_back": ("block_barrier", "written_back"),
    "plain_flag": ("device_fence", "plain_flag"),
    "peeked_flag": ("device_fence", "plain_flag"),
    "stale_flag": ("device_fence", None),
    "im2col_load": ("mbarrier_wait", None),
    "im2col_source": ("device_fence", None),
    "freed_by_multiply": ("mbarrier_wait", None),
}

# For each kernel without a twin, the kinds of its findings.
KINDS = {
    "same_value": {"same_value"},
    "spin_lock": set(),
    "shared_flag": {"polling", "same_value"},
    "float_atomics": {"polling"},
    "generic_pointers": set(),
    "early_exit": set(),
}


def marked_lines(sources, name):
    """The files and lines that the source marks as racing."""
    pattern = re.compile(rf"^TWINS\({name},.*?^}}", re.MULTILINE | re.DOTALL)
    [(path, body)] = [
        (path, body) for path in sources for body in pattern.finditer(path.read_text())
    ]
    lines = enumerate(body[0].splitlines(), body.string.count("\n", 0, body.start()) + 1)
    return {(path.name, number) for number, line in lines if line.endswith("// racing")}


def lines_of(instruction):
    places = [instruction, *instruction["inlined_at"]]
    return {(Path(place["file"]).name, place["line"]) for place in places}


def kinds_of(findings):
    return {finding["kind"] for finding in findings}


def check_racy(sources, name, missing, findings_of):
    marked = marked_lines(sources, name)
    races = [finding for finding in findings_of(f"{name}_racy") if finding["kind"] == "race"]
    assert races, name
    for race in races:
        assert (lines_of(race) | lines_of(race["related"][0])) & marked == marked, race
        assert race["missing"] == missing, race


def check_twins(sources, name, findings_of):
    check_racy(sources, name, (MISSING | MODEL_MISSING)[name], findings_of)
    assert kinds_of(findings_of(f"{name}_fixed")) <= {"polling"}, name


def check_idiom(source, name, findings_of):
    missing, kind = IDIOMS[name]
    check_racy([source], name, missing, findings_of)
    assert kinds_of(findings_of(f"{name}_fixed")) - {"polling"} == {kind} - {None}, name
