"""Our traces against those that CUTracer recorded for the same programs."""

import collections
import csv
import re
import sys

import pytest
from tracing import WORKLOADS, by_warp, lanes_of, query

KERNELS = ["add", "reduce", "widths", "regions"]


@pytest.fixture
def paired(cutracer, data):
    """Each warp's records beside CUTracer's, once both are seen to take the same path."""

    def pair(traced, kernel, reference):
        ours = by_warp(traced.records(kernel))
        theirs = by_warp(query(cutracer, data / "reference" / reference / f"{kernel}.ndjson.zst"))
        assert ours.keys() == theirs.keys()
        for warp, records in ours.items():
            assert [r["pc"] for r in records] == [r["pc"] for r in theirs[warp]], (kernel, warp)
        return [list(zip(ours[warp], theirs[warp], strict=True)) for warp in ours]

    return pair


@pytest.fixture
def trace_reference(trace_unchanged, program):
    def run(**settings):
        traced = trace_unchanged(program("reference"), **settings)
        assert traced.process.stdout == "status=0 checksum=178eb8aa\n"
        return traced

    return run


def assert_same(pairs, *fields):
    for ours, theirs in pairs:
        assert [ours.get(field) for field in fields] == [theirs.get(field) for field in fields]


def test_paths(trace_reference, paired):
    traced = trace_reference(instrument="opcode_only")
    for kernel in KERNELS:
        for pairs in paired(traced, kernel, "opcode_only"):
            assert_same(pairs, "cta", "opcode_id", "grid_launch_id", "type", "sass")


def registers_written(sass):
    mnemonic, file, number = re.match(
        r"(?:@\S+ )?([^ ;]+)(?: (?:P\w, )?(U?R)(\d+))?", sass
    ).groups()
    is_pair = re.search(r"\.64|\.WIDE|^CS2R$", mnemonic)
    width = 4 if ".128" in mnemonic else 2 if is_pair else 1
    return {f"{file}{int(number) + i}" for i in range(width)} if file else set()


def named_values(record, lane):
    general = zip(record.get("regs_indices", []), record["regs"], strict=True)
    uniform = zip(record.get("uregs_indices", []), record.get("uregs", []), strict=True)
    return {f"R{n}": lanes[lane] for n, lanes in general} | {f"UR{n}": v for n, v in uniform}


def test_registers(trace_reference, paired):
    traced = trace_reference(instrument="reg_trace")
    compared = 0
    for kernel in KERNELS:
        # Clocks, the stack pointer, the memory descriptor and a pointer from cudaMalloc.
        varying = r"SR_CLOCK|\[0x28\]|\[0x208\]" + (r"|\[0x220\]" if kernel == "regions" else "")
        for pairs in paired(traced, kernel, "reg_trace"):
            # CUTracer leaves out the data register of a narrow access.
            whole_words = [
                pair for pair in pairs if not re.search(r"E\.[US](8|16)", pair[0]["sass"])
            ]
            assert_same(whole_words, "regs_indices", "uregs_indices")
            repeatable = collections.defaultdict(lambda: {"R255", "UR63"})
            for ours, theirs in pairs:
                written = registers_written(ours["sass"])
                reads_varying = re.search(varying, ours["sass"])
                for lane in lanes_of(ours):
                    values, expected = named_values(ours, lane), named_values(theirs, lane)
                    for name in repeatable[lane] & values.keys():
                        assert values[name] == expected[name], (kernel, ours["pc"], lane, name)
                        compared += 1
                    operands = re.sub(r"desc\[\w+\]", "", ours["sass"]).partition(",")[2]
                    if reads_varying or set(re.findall(r"U?R\d+", operands)) - repeatable[lane]:
                        repeatable[lane] -= written
                    else:
                        repeatable[lane] |= written
    assert compared > 10_000


def repeatable_lanes(record):
    """Those in shared memory or the fixed buffer."""
    return [n for n in lanes_of(record) if record["addrs"][n] >> 20 in (0, 0x600000000000 >> 20)]


def test_addresses(trace_reference, paired):
    traced = trace_reference(instrument="mem_addr_trace")
    for kernel in KERNELS:
        for pairs in paired(traced, kernel, "mem_addr_trace"):
            assert_same(pairs, "ipoint")
            assert any(repeatable_lanes(ours) for ours, _ in pairs)
            for ours, theirs in pairs:
                lanes = repeatable_lanes(ours)
                assert [ours["addrs"][n] for n in lanes] == [theirs["addrs"][n] for n in lanes]


def test_values(trace_reference, paired):
    traced = trace_reference(instrument="mem_value_trace", compat="binary")
    for kernel in KERNELS:
        for pairs in paired(traced, kernel, "mem_value_trace"):
            assert_same(pairs, "ipoint", "mem_space", "access_size", "is_load")
            assert any(repeatable_lanes(ours) for ours, _ in pairs)
            for ours, theirs in pairs:
                lanes = repeatable_lanes(ours)
                assert [ours["values"][n] for n in lanes] == [theirs["values"][n] for n in lanes]


def rows_of(path):
    return sorted(csv.reader(path.read_text().splitlines()))


def test_proton_histogram(trace_unchanged, paired, root, data):
    script = root / "tests/proton_tests/vector-add-instrumented.py"
    traced = trace_unchanged(
        sys.executable, script, analysis="proton_instr_histogram", kernel_filters="add_kernel"
    )
    assert traced.process.stdout == "ok True\n"
    assert len(paired(traced, "add_kernel", "proton")) == 97
    (histogram,) = traced.folder.glob("kernel_*_iter0_add_kernel_hist.csv")
    assert rows_of(histogram) == rows_of(data / "reference/proton/add_kernel_hist.csv")
    assert len(list(traced.folder.glob("kernel_*_add_kernel.cubin"))) == 1


def test_clock_reads_that_cutracer_misses(trace_reference):
    traced = trace_reference(analysis="proton_instr_histogram")
    (histogram,) = traced.folder.glob("*_hist.csv")
    regions = {(warp, region) for warp, region, *_ in rows_of(histogram)[:-1]}
    assert regions == {("0", "0"), ("0", "1"), ("1", "0"), ("1", "1")}


def test_categories_of_a_tma_matmul(trace_unchanged, paired):
    traced = trace_unchanged(
        *WORKLOADS, "tma_matmul", instrument="reg_trace", instr_categories="tma,mma,sync"
    )
    for pairs in paired(traced, "tma_matmul", "tma"):
        assert_same(pairs, "regs_indices", "uregs_indices")
