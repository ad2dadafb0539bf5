import csv
import io
import json
import os
import subprocess
import sys
from collections import Counter

import pytest

HISTOGRAM = (
    'warp_id,region_id,instruction,count\n3,1,"STG",5\n3,0,"LDG.E",4\n3,0,"FADD",6\n0,0,"NOP",1\n'
)
TOTALS = "global_warp_id,region_id,total_instruction_count\n0,0,1\n3,0,10\n3,1,5\n"


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def launch_line(checksum, threads=64):
    return (
        f"CUTracer: CTX 0x1 - LAUNCH - Kernel pc 0x2 - Kernel name k - kernel hash 0x{checksum}"
        f" - kernel launch id 0 - grid size 2,1,1 - block size {threads},1,1 - nregs 8\n"
    )


def event(name, cta, warp, ts, dur, cat="k"):
    place = {"pid": f"{cat} Core7 CTA{cta}", "tid": f"warp {warp} (line 0)"}
    return {"name": name, "cat": cat, "ph": "X", "ts": ts, "dur": dur} | place


@pytest.fixture
def inputs(cli):
    events = [
        event("store", 1, 1, 2.5, 0.01),
        event("=load, add", 1, 1, 0.5, 0.04),
        event("idle", 0, 1, 0, 0),
        event("elsewhere", 1, 1, 0, 1, cat="other"),
        {"ph": "M", "pid": "k Core7 CTA1"},
        {"ph": "X", "pid": 5},
    ]
    return [
        cli.write("k.chrome_trace", json.dumps({"traceEvents": events})),
        cli.write("kernel_ab_iter0_k_hist.csv", HISTOGRAM),
        cli.write("main.log", launch_line("abc", threads=32) + launch_line("ab")),
    ]


def test_each_region_is_paired_with_its_own_event(cli, inputs):
    done = cli.run("ipc", *inputs)
    assert done.stdout == (
        "core,cta,local_warp_id,global_warp_id,region_id,name,category,cycles,timestamp_ns,"
        "total_instruction_count,ipc\n"
        "7,0,1,1,,idle,k,0,0,,\n"
        """7,1,1,3,0,"'=load, add",k,40,500,10,0.25\n"""
        "7,1,1,3,1,store,k,10,2500,5,0.5\n"
    )
    assert done.stderr.splitlines() == [
        "Warning: events left out as not of k: 1",
        "Warning: warps only in the histogram, which get no row: 1",
        "Warning: warps only in the Chrome trace, which get no ipc: 1",
    ]


def test_the_script_merges_a_real_run(root, data, tmp_path):
    run = data / "traces/proton"
    (histogram,), (log,) = run.glob("*_hist.csv"), run.glob("*.log")
    command = [
        sys.executable,
        "scripts/parse_instr_hist_trace.py",
        "--output",
        tmp_path / "ipc.csv",
    ]
    command += ["--chrome-trace", run / "vector.chrome_trace"]
    command += ["--cutracer-trace", histogram, "--cutracer-log", log]
    subprocess.run(command, cwd=root / "tests/proton_tests", check=True)

    totals = Counter()
    for row in rows_of(histogram.read_text()):
        totals[row["warp_id"], row["region_id"]] += int(row["count"])
    cycles = {
        (e["pid"].split("CTA")[1], e["name"]): round(e["dur"] * 1000)
        for e in json.loads((run / "vector.chrome_trace").read_text())["traceEvents"]
    }
    rows = rows_of((tmp_path / "ipc.csv").read_text())
    assert [(int(row["global_warp_id"]), row["region_id"], row["name"]) for row in rows] == [
        (warp, *region) for warp in range(97) for region in [("0", "load_ops"), ("1", "store_ops")]
    ]
    for row in rows:
        total = totals[row["global_warp_id"], row["region_id"]]
        assert int(row["total_instruction_count"]) == total
        assert float(row["ipc"]) == pytest.approx(total / cycles[row["cta"], row["name"]])


def test_cutracers_own_examples_are_read(cli, shared):
    samples = shared / "data/cutracer-samples"
    chrome = cli.write("t.json", json.dumps([event("load", 0, 0, 0, 0.1)]))
    inputs = [chrome, samples / "example_hist.csv", samples / "example_cutracer.log"]
    done = cli.run("ipc", *inputs, "--kernel-hash", "0X7FA21C3")
    counts = rows_of(inputs[1].read_text())
    total = sum(int(r["count"]) for r in counts if r["warp_id"] == r["region_id"] == "0")
    assert rows_of(done.stdout)[0]["total_instruction_count"] == str(total)
    assert "launches of the kernel; taking the first" in done.stderr


def test_one_input_alone(cli, inputs):
    assert cli("ipc", "--cutracer-trace", inputs[1]) == TOTALS
    assert cli("ipc", "--chrome-trace", inputs[0]).startswith(
        "name,category,cycles,timestamp_ns,core,cta,local_warp_id\nstore,k,10,2500,7,1,1\n"
    )


def test_of_several_files_the_newest_that_matches_is_taken(cli, inputs):
    oldest_first = [
        cli.write("kernel_ab_iter1_k_hist.csv", HISTOGRAM.replace("5", "500")),
        cli.write("stale.log", launch_line("ab", threads=128)),
        *inputs[1:],
        cli.write("kernel_ff_iter0_unlogged_hist.csv", HISTOGRAM),
        cli.write("unrelated.log", launch_line("cd")),
    ]
    for age, name in enumerate(oldest_first):
        os.utime(cli.folder / name, (age, age))
    logs, histograms = sorted(oldest_first[1::2]), sorted(oldest_first[::2])
    done = cli.run("ipc", inputs[0], "--cutracer-log", *logs, "--cutracer-trace", *histograms)
    assert done.stdout == cli.run("ipc", *inputs).stdout
    assert done.stderr.splitlines()[:2] == [
        "Using kernel_ab_iter0_k_hist.csv, the newest that matches of 3 histograms",
        "Using main.log, the newest that matches of 3 logs",
    ]


def reordered(text):
    return "".join(",".join(line.split(",")[::-1]) + "\n" for line in text.splitlines())


SAVED_AS = {
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "semicolons": lambda text: text.replace(",", ";").replace("LDG.E", 'a;""b""\n'),
    "tabs": lambda text: text.replace(",", "\t"),
    "no quotes": lambda text: text.replace('"', "").replace(",", " , ").rstrip(),
    "all quoted": lambda text: (
        '"' + text.replace('"', "").replace(",", '","').replace("\n", '"\n"')[:-1]
    ),
    "header case": lambda text: text.replace("warp_id", "Warp ID").upper(),
    "column order": reordered,
    "title and empty rows": lambda text: 'Run 5, "final\n,,,\n\n' + text.replace("\n", "\n,,,\n\n"),
    "decimals": lambda text: text.replace("5\n", "5.0\n"),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_histograms_as_people_save_them(cli, save):
    assert cli("ipc", cli.write("hist.csv", save(HISTOGRAM))) == TOTALS


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1,0,NOP,1.000", "count is '1.000', not a whole number in plain digits"),
        ("1,0,NOP,1,000", "the row has 5 cells, and the header 4"),
        ("1,,NOP,1", "region_id is missing"),
        ('1,0,"NOP,1', "a quote is not closed"),
        (f"0,0,NOP,{2**64 - 1}", "the region's total does not fit 64 bits"),
    ],
)
def test_bad_histogram_rows(cli, row, cause):
    assert cli.error("ipc", cli.write("h.csv", f"{HISTOGRAM}{row}\n")) == f"h.csv: line 6: {cause}"


def test_failures(cli, inputs):
    chrome, histogram, log = inputs
    assert "give --chrome-trace" in cli.error("ipc", status=2)
    assert "needs both" in cli.error("ipc", log, chrome, status=2)
    assert "No such file" in cli.error("ipc", "--chrome-trace", "absent", status=2)
    assert "no LAUNCH line has kernel hash 0xa" in cli.error("ipc", *inputs, "--kernel-hash=a")
    assert "same kernel" in cli.error("ipc", *inputs, "--kernel-hash=abc")
    assert "add --kernel-hash" in cli.error("ipc", chrome, log, cli.write("h.csv", HISTOGRAM))
    assert "no header" in cli.error("ipc", cli.write("h.csv", "a,b\n1,2\n"))
    assert "t.json: line 2: JSON decode" in cli.error("ipc", cli.write("t.json", '{\n"a":[1'))
    cut = cli.write("cut.log", "first\n" + launch_line("ab").split(",1,1 - nregs")[0])
    assert cli.error("ipc", chrome, histogram, cut).startswith("cut.log: line 2: the LAUNCH line")


@pytest.mark.parametrize("ending", ["\r", "\r\n"])
def test_a_title_and_a_remark_with_any_line_ending(cli, ending):
    rows = ["Title", "warp_id,region_id,count,Remarks", "0,1,3,", ",,,checked"]
    assert cli("ipc", cli.write("h.csv", ending.join(rows))).splitlines()[1:] == ["0,1,3"]
    assert "line 5: " in cli.error("ipc", cli.write("h.csv", ending.join([*rows, "0,1,x"])))
