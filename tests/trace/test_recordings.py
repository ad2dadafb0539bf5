"""Channel recordings from a real GPU, through expansion, the writers and the histogram."""

import collections
import json

import pytest

KERNELS = ["add", "reduce", "widths", "regions"]
NO_RANK = 2**32 - 1


def by_warp(cli, path, *filters):
    options = [word for each in ("warp>=0", *filters) for word in ("-f", each)]
    warps = collections.defaultdict(list)
    for line in cli("query", path, "-a", "--format", "ndjson", *options).splitlines():
        record = json.loads(line)
        warps[record["warp"]].append(record)
    return warps


def paired(cli, ours, theirs, mode):
    recorded, expected = by_warp(cli, ours, f"type={mode}"), by_warp(cli, theirs)
    assert recorded.keys() == expected.keys()
    return [pair for warp in expected for pair in zip(recorded[warp], expected[warp], strict=True)]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("mode", ["opcode_only", "reg_trace", "mem_addr_trace", "mem_value_trace"])
def test_each_warp_takes_the_path_that_cutracer_saw(cli, data, kernel, mode):
    reference = data / "reference" / mode / f"{kernel}.ndjson.zst"
    for ours, theirs in paired(cli, data / f"recordings/{kernel}.cutrace", reference, mode):
        assert (ours["pc"], ours["cta"], ours["sass"]) == (
            theirs["pc"],
            theirs["cta"],
            theirs["sass"],
        )


@pytest.mark.parametrize("kernel", ["add", "reduce", "widths"])
@pytest.mark.parametrize(
    ("mode", "field"), [("mem_addr_trace", "addrs"), ("mem_value_trace", "values")]
)
def test_active_lanes_hold_what_cutracer_saw(cli, data, kernel, mode, field):
    reference = data / "reference" / mode / f"{kernel}.ndjson.zst"
    for ours, theirs in paired(cli, data / f"recordings/{kernel}.cutrace", reference, mode):
        for lane in range(32):
            if int(ours["active_mask"], 16) >> lane & 1:
                assert ours[field][lane] == theirs[field][lane]
            else:
                assert ours["addrs"][lane] == 0


@pytest.mark.parametrize("suffix", ["ndjson", "ndjson.zst", "log"])
def test_every_writer_gives_a_valid_trace(cli, data, suffix):
    cli.run("convert", data / "recordings/reduce.cutrace", "-o", f"trace.{suffix}")
    report = json.loads(cli("validate", f"trace.{suffix}", "--json"))
    count = sum(map(len, by_warp(cli, data / "recordings/reduce.cutrace").values()))
    assert (report["valid"], report["record_count"]) == (True, count)


def test_proton_histogram_equals_cutracers_and_the_example(cli, data, root):
    histogram = cli("analyze", "proton-instr-histogram", data / "recordings/add_kernel.cutrace")
    reference = (data / "reference/proton/add_kernel_hist.csv").read_text()
    assert sorted(histogram.splitlines()) == sorted(reference.splitlines())
    assert histogram == (root / "examples/proton_trace/example_hist.csv").read_text()


def test_cluster_ranks(cli, data):
    warps = by_warp(cli, data / "recordings/neighbours.cutrace", "sass*=ST.E")
    assert {rank: record["target_cluster_ranks"] for rank, (record,) in warps.items()} == {
        rank: [NO_RANK if lane % 2 else (rank + lane // 2) % 4 for lane in range(32)]
        for rank in range(4)
    }


def test_tensor_map(cli, data):
    path = data / "recordings/map_changed_on_device.cutrace"
    load, store = (r["tma_transfer_info"] for r in by_warp(cli, path, "type=tma_trace")[0])
    assert (load["tensor"]["coords"], store["tensor"]["coords"]) == ([80, -2], [32, 16])
    assert load["tensor"]["tiled"]["global_dim"] == [90, 64]
    assert (load["byte_count"], load["tensor"]["oob_transfer_count"]) == (1024, 256 - 10 * 6)
