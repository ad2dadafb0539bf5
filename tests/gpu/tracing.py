"""Runs programs under the tracer, and reads what it wrote."""

import collections
import csv
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

WORKLOADS = [sys.executable, Path(__file__).with_name("workloads.py")]
EVERY_MODE = "opcode_only,reg_trace,mem_addr_trace,mem_value_trace,tma_trace"
UNPREFIXED = {"kernel_filters", "instr_begin", "instr_end", "tool_verbose"}


def run(command, folder, environment=None):
    return subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=os.environ | (environment or {}),
        capture_output=True,
        text=True,
        timeout=int(os.environ.get("GPU_TEST_TIMEOUT", "300")),
    )


def variables_for(settings):
    return {
        (name if name in UNPREFIXED else f"cutracer_{name}").upper(): str(value)
        for name, value in settings.items()
    }


def query(cutracer, path, *options):
    command = [cutracer, "query", path, "--all-lines", "--format", "ndjson", *options]
    lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    return [json.loads(line) for line in lines if line]


def ncu_counts(command, folder, *metrics):
    """For each metric, each launch's kernel and count, with workloads at N=1024."""
    ncu = ["ncu", "--clock-control", "none", "--csv", "--log-file", "ncu.csv"]
    run([*ncu, "--metrics", ",".join(metrics), *command], folder, {"N": "1024"})
    lines = (folder / "ncu.csv").read_text().splitlines()
    counts = collections.defaultdict(list)
    for row in csv.DictReader(line for line in lines if line.startswith('"')):
        count = int(row["Metric Value"].replace(",", ""))
        counts[row["Metric Name"]].append((row["Kernel Name"], count))
    return counts


def by_warp(records):
    warps = collections.defaultdict(list)
    for record in records:
        if "warp" in record:
            warps[record["warp"]].append(record)
    return dict(warps)


def lanes_of(record):
    return [lane for lane in range(32) if int(record["active_mask"], 16) >> lane & 1]


@dataclass
class Traced:
    cutracer: Path
    folder: Path
    process: subprocess.CompletedProcess

    @property
    def launches(self):
        """The manifests' entries, in launch order."""
        entries = [
            json.loads(line) | {"folder": manifest.parent}
            for manifest in self.folder.rglob("cutracer_manifest_*")
            for line in manifest.read_text().splitlines()
        ]
        launches = [entry for entry in entries if entry["type"] == "launch"]
        return sorted(launches, key=lambda entry: entry["launch_id"])

    @property
    def printed(self):
        """The NAME=NUMBER pairs on the program's stdout."""
        pairs = re.findall(r"(\w+)=(\d+)\b", self.process.stdout)
        return {name: int(number) for name, number in pairs}

    def path(self, launch):
        if isinstance(launch, str):
            (launch,) = (entry for entry in self.launches if entry["mangled_name"] == launch)
        return launch["folder"] / launch["file"]

    def records(self, launch, *options):
        return query(self.cutracer, self.path(launch), "--filter", "warp>=0", *options)

    def metadata(self, launch):
        command = [self.cutracer, "query", self.path(launch), "-n", "1", "--format", "ndjson"]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    def assert_whole(self):
        assert self.process.returncode == 0, self.process.stderr
        assert self.launches, self.process.stderr
        spoilt = [entry for entry in self.launches if entry["declined"] or entry["incomplete"]]
        assert not spoilt, self.process.stderr
