"""Recorded addresses, values and TMA fields against the host's own arithmetic."""

import pytest
from tracing import EVERY_MODE, WORKLOADS, by_warp, lanes_of, run

LANES = range(32)
NO_RANK = 2**32 - 1


def word_at(index):
    return (index * 2654435761 & 0xFFFFFFFF) >> 8


def records_of(traced, kernel, mode, mnemonic):
    return traced.records(kernel, "-f", f"type={mode}", "-f", f"sass~{mnemonic}")


@pytest.fixture
def spaces(trace, program):
    traced = trace(program("accesses"), "spaces", instrument=EVERY_MODE)
    traced.assert_whole()
    return traced


def test_addresses_in_each_space(spaces):
    def accesses(mnemonic):
        records = records_of(spaces, "spaces", "mem_addr_trace", mnemonic)
        return [(record["static_memory_space"], record["addrs"]) for record in records]

    data, tile = spaces.printed["data"], 0x400
    assert accesses("LDG.E.128") == [(3, [data + 48 * n for n in LANES])]
    assert accesses("STS.128") == [(4, [tile + 16 * n for n in LANES])]
    assert accesses("LDGSTS") == [
        (6, [tile + 512 + 8 * n for n in LANES]),
        (6, [data + 4000 + 24 * n for n in LANES]),
    ]
    assert accesses("LDSM") == [(4, [tile + 16 * (n % 8) for n in LANES])]
    assert accesses("LDC") == [(5, [4 * (3 * n % 64) for n in LANES])]
    assert accesses("ATOMG") == [(3, [data + 8000 + 4 * n for n in LANES])]
    assert accesses("STG") == [(3, [0 if n % 3 else data + 12000 + 2 * n for n in LANES])]
    ((space, local),) = accesses("STL")
    assert (space, [at - local[0] for at in local]) == (1, [4 * (3 * n % 16) for n in LANES])


def test_values_in_each_space(spaces):
    def access(mnemonic):
        (record,) = records_of(spaces, "spaces", "mem_value_trace", mnemonic)
        return record["mem_space"], record["is_load"], record["access_size"], record["values"]

    wide = [[word_at(12 * n + i) for i in range(4)] for n in LANES]
    rows = [[wide[n // 4][n % 4]] for n in LANES]
    sums = [(word_at(2000 + n) + rows[n][0]) & 0xFFFF for n in LANES]
    assert access("LDG.E.128") == (1, True, 16, wide)
    assert access("STS.128") == (4, False, 16, wide)
    assert access("LDSM") == (4, True, 4, rows)
    assert access("STL") == (5, False, 4, rows)
    assert access("LDC")[3] == [[word_at(500 + 3 * n % 64)] for n in LANES]
    assert access("ATOMG") == (1, True, 4, [[word_at(2000 + n)] for n in LANES])
    assert access("STG") == (1, False, 2, [[0 if n % 3 else sums[n]] for n in LANES])


def test_a_load_that_overwrites_its_address(trace, program):
    traced = trace(program("accesses"), "chase", instrument="mem_value_trace")
    links = [traced.printed["data"] + 8 * n for n in (0, 3, 2, 1, 0)]
    loads = records_of(traced, "chase", "mem_value_trace", "LDG")
    assert [record["addrs"][0] for record in loads] == links[:-1]
    assert [record["values"][0] for record in loads] == [[n % 2**32, n >> 32] for n in links[1:]]


def test_registers_before_and_after(trace, program):
    def first_load(position):
        command = [program("accesses"), "chase"]
        traced = trace(*command, instrument="reg_trace", instrument_ipoint_uniform=position)
        record = records_of(traced, "chase", "reg_trace", "LDG")[0]
        low, high = (lanes[0] for lanes in record["regs"][:2])
        return (high << 32 | low) - traced.printed["data"]

    assert (first_load("before"), first_load("after")) == (0, 24)


def test_cluster_attribution(trace, program):
    traced = trace(program("accesses"), "neighbours", instrument="mem_addr_trace")
    warps = by_warp(records_of(traced, "neighbours", "mem_addr_trace", "ST.E"))
    assert len(warps) == 4
    for rank, (record,) in warps.items():
        assert record["cluster_attribution"] == "supported"
        assert record["cluster_shared_mask"] == "0x55555555"
        assert record["issuer_cluster_rank"] == rank
        assert record["target_cluster_ranks"] == [
            NO_RANK if n % 2 else (rank + n // 2) % 4 for n in LANES
        ]


@pytest.mark.parametrize(
    ("kernel", "width"),
    [
        ("map_in_parameter", 100),
        ("map_in_constant", 100),
        ("map_in_global", 100),
        ("map_changed_on_device", 90),
    ],
)
def test_tensor_maps(trace, program, tmp_path, kernel, width):
    command = [program("accesses"), "tensor_maps"]
    traced = trace(*command, instrument=EVERY_MODE)
    traced.assert_whole()
    printed = traced.printed
    assert traced.process.stdout.split()[-2:] == run(command, tmp_path).stdout.split()[-2:]
    assert run([traced.cutracer, "validate", traced.path(kernel)], tmp_path).returncode == 0

    load, store = traced.records(kernel, "-f", "type=tma_trace")
    if kernel == "map_in_global":
        assert int(load["desc_addr"], 16) == printed["map"]
    if width == 100:
        assert [int(w, 16) for w in load["desc_raw"]] == [printed[f"word{n}"] for n in range(16)]

    loaded, stored = load["tma_transfer_info"], store["tma_transfer_info"]
    assert (loaded["dst"]["data_address"], loaded["dst"]["mbar_address"]) == (
        printed["box"],
        printed["barrier"],
    )
    assert stored["src"]["data_address"] == printed["box"]
    assert (loaded["byte_count"], loaded["transfer_count"], loaded["transfer_size"]) == (
        1024,
        256,
        4,
    )
    assert (loaded["tensor"]["coords"], stored["tensor"]["coords"]) == ([80, -2], [32, 16])
    assert loaded["tensor"]["oob_transfer_count"] == 256 - (width - 80) * 6
    assert stored["tensor"]["oob_transfer_count"] == 0
    assert loaded["tensor"]["tiled"] == {
        "rank": 2,
        "global_address": hex(printed["data"]),
        "global_dim": [width, 64],
        "global_strides": [512],
        "box_dim": [32, 8],
        "element_strides": [1, 1],
        "data_type": "INT32",
        "data_type_id": 3,
        "interleave": "NONE",
        "interleave_id": 0,
        "swizzle": "128B",
        "swizzle_id": 3,
        "l2_promotion": "L2_128B",
        "oob_fill": "NONE",
    }


def test_tensor_maps_built_on_the_device(trace_unchanged):
    traced = trace_unchanged(*WORKLOADS, "device_maps", instrument="tma_trace")
    tensors = [r["tma_transfer_info"]["tensor"] for r in traced.records("device_map_copy")]
    assert [tensor["coords"] for tensor in tensors] == [[64, 32], [0, 16]]
    for tiled in (tensor["tiled"] for tensor in tensors):
        assert (tiled["global_dim"], tiled["global_strides"]) == ([256, 256], [1024])
        assert (tiled["box_dim"], tiled["data_type"]) == ([32, 16], "FLOAT32")


def test_multicast_loads_of_a_library_gemm(trace_unchanged):
    traced = trace_unchanged(
        *WORKLOADS, "bf16_gemm", environment={"N": "1024"}, instrument="tma_trace"
    )
    (launch,) = traced.launches
    records = traced.records(launch)
    transfers = [record["tma_transfer_info"] for record in records]
    masks = {t["multicast_cta_mask"] for t in transfers if t["is_multicast"]}
    stored = sum(t["byte_count"] for t in transfers if t["dst_memspace"] == "GLOBAL")
    assert all(lanes_of(record) for record in records)
    assert masks == {2 ** traced.metadata(launch)["cluster_size"] - 1}
    assert stored == 1024 * 1024 * 2


def test_registers_that_setmaxnreg_adds(trace, program):
    traced = trace(
        program("control"),
        "register_budget",
        instrument="reg_trace",
        instrument_ipoint_uniform="after",
        kernel_filters="specialised",
        ctas="0",
        warps="4",
    )
    declared = traced.metadata("specialised_warps")["nregs"]
    held, read = {}, []
    for record in traced.records(
        "specialised_warps", "-f", "sass~^(IMAD|LEA|LOP3|SHF|MOV|IADD3|VIADD)"
    ):
        (result, values), *sources = zip(record["regs_indices"], record["regs"], strict=True)
        for number, lanes in sources:
            if declared <= number < 255 and number != result:
                assert lanes == held[number]
                read += lanes
        held[result] = values
    assert len(set(read)) > 1000
