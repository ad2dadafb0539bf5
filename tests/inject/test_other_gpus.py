"""What traces say of the generations before and after Hopper, on the stand-in driver."""

import shutil

import pytest

from nvidia_tools import compiled
from session_host import read_json_lines


@pytest.fixture
def trace_on(traced, nvcc, tmp_path):
    def run(major, target, *options, code="launch(function(start()))", **settings):
        (tmp_path / "cubins").mkdir()
        cubin = compiled(nvcc, "standin.cu", f"-arch={target}", *options)
        shutil.copy(cubin, tmp_path / "cubins/plain")
        settings |= {"CUBINS": str(tmp_path / "cubins"), "CUTRACER_SELF_TEST": "never"}
        [launch] = traced.run(code, STANDIN_MAJOR=str(major), **settings)
        return launch["twin"]

    return run


def records_of(traced, cli):
    path = traced.folder / traced.manifest()[0]["file"]
    cli("validate", path)
    metadata, *records = read_json_lines(path)
    table = metadata["instructions"]
    return [
        record | {"sass": table[str(record["opcode_id"])]["sass"]}
        for record in records
        if record["warp"] == 0
    ]


def test_there_is_no_cluster_attribution_before_hopper(trace_on, traced, cli):
    assert trace_on(8, "sm_80", CUTRACER_INSTRUMENT="mem_addr_trace")
    records = records_of(traced, cli)
    assert [record["cluster_attribution"] for record in records] == ["unsupported_arch"] * 2
    assert not any("cluster_shared_mask" in record for record in records)


def test_cluster_delays_warn_before_hopper(trace_on):
    settings = {"CUTRACER_DELAY_NS": "100", "CUTRACER_DELAY_MODE": "cluster"}
    warning = "the cluster modes delay nothing"
    assert trace_on(8, "sm_80", warns=warning, CUTRACER_ANALYSIS="random_delay", **settings)


def test_tensor_memory_and_wide_loads_have_records(trace_on, traced, cli):
    assert trace_on(10, "sm_100a", CUTRACER_INSTRUMENT="mem_value_trace")
    records = records_of(traced, cli)
    first, second = (record for record in records if ".256" in record["sass"])
    assert (first["access_size"], second["access_size"]) == (16, 16)
    assert second["addrs"][0] - first["addrs"][0] == 16
    [cells] = (record for record in records if "LDTM" in record["sass"])
    assert (cells["mem_space"], cells["access_size"], cells["is_load"]) == (10, 8, True)


@pytest.mark.parametrize("timeout", [0, 9])
def test_no_timeout_waits_for_cancelled_blocks(trace_on, timeout):
    warns = "it may cancel its own blocks" if timeout else None
    settings = {"CUTRACER_KERNEL_TIMEOUT_S": str(timeout), "warns": warns}
    assert trace_on(10, "sm_100a", "-DCANCELS", **settings) == (not timeout)


def test_replays_are_not_mixed_up_by_cancelled_blocks(trace_on):
    code = "call('cuGraphLaunch', instantiate(new_graph(kernel_node(function(start())))[0]), 0)"
    assert not trace_on(10, "sm_100a", "-DCANCELS", code=code, warns="cannot be told apart")


def test_blackwell_code_for_another_chip_is_declined(trace_on):
    assert not trace_on(12, "sm_100", warns="it was built for sm_100, and the driver may rebuild")
