"""Runs Python programs on the stand-in driver of tests/standin, with the real tracer injected."""

import re
import shutil
import subprocess
import sys
import textwrap
from collections import defaultdict
from pathlib import Path

from command_line import parse_lines
from nvidia_tools import compiled
from session_host import Host, only, read_json_lines

SOURCES = Path(__file__).parents[1]
MOVED_ASIDE = re.compile("cutracer: the earlier run's files were moved to .*\n")


def build_cubins(nvcc, folder):
    for name in ("plain", "variant", "clocked", "large", "many", "sized", "halves", "polling"):
        cubin = compiled(nvcc, "standin.cu", "-arch=sm_90", f"-D{name.upper()}")
        shutil.copy(cubin, folder / name)
    return folder


class Traced(Host):
    """A program's `start()`, `launch()` and the like are those of tests/standin/application.py."""

    def __init__(self, build, folder, sanitized, library, cubins, cache):
        super().__init__(build, folder, sanitized)
        self.environment |= {
            "CUDA_INJECTION64_PATH": str(library),
            "CUTRACER_INSTRUMENT": "opcode_only",
            "CUBINS": str(cubins),
            "LD_LIBRARY_PATH": f"{build}/driver:{build}/cupti",
            "PYTHONPATH": str(SOURCES / "standin"),
            "XDG_CACHE_HOME": str(cache),
        }

    def detect_races(self, reports):
        """For a build with ThreadSanitizer. Its reports go to files in the folder `reports`, since
        a program that is killed, and its finisher, have no exit status to tell of them."""
        runtime = subprocess.check_output(["cc", "-print-file-name=libtsan.so"], text=True)
        self.environment["LD_PRELOAD"] = runtime.strip()
        self.environment["TSAN_OPTIONS"] = (
            f'log_path="{reports}/race" suppressions="{SOURCES}/standin/races.txt" '
            "report_thread_leaks=0"  # a program need not wait for its last kernel
        )

    def command(self, code):
        return [sys.executable, "-S", "-c", "from application import *\n" + textwrap.dedent(code)]

    def run(self, code, status=0, warns=None, **variables):
        """Returns the kernels that the driver ran. `warns` is all that stderr may speak of."""
        done = self.run_command(self.command(code), status, **variables)
        self.stderr = done.stderr
        assert warns in done.stderr if warns else not MOVED_ASIDE.sub("", done.stderr), done.stderr
        return parse_lines(done.stdout)

    def manifest(self, folder="."):
        lines = read_json_lines(only(self.folder / folder, "cutracer_manifest_*.jsonl"))
        launches = [line for line in lines if line["type"] == "launch"]
        return sorted(launches, key=lambda line: line["launch_id"])

    def read(self, entry):
        """The metadata of a launch's trace, and its records by warp."""
        metadata, *records = read_json_lines(self.folder / entry["file"])
        assert [record["trace_index"] for record in records] == list(range(entry["records"]))
        warps = defaultdict(list)
        for record in records:
            assert record["grid_launch_id"] == entry["launch_id"]
            warps[record["warp"]].append(record)
        return metadata, warps

    def assert_whole(self, entry, warps, passes=1):
        """Each of `warps` went through every reachable instruction, in order, `passes` times."""
        assert (entry["incomplete"], entry["declined"]) == (None, None)
        metadata, found = self.read(entry)
        table = metadata["instructions"]
        last_exit = max(int(at) for at in table if table[at]["sass"].startswith("EXIT"))
        paths = {warp: [each["opcode_id"] for each in found[warp]] for warp in found}
        assert paths == {warp: list(range(last_exit + 1)) * passes for warp in warps}
        return metadata

    def assert_all_whole(self, *warp_counts):
        entries = self.manifest()
        return [
            self.assert_whole(entry, range(count))
            for entry, count in zip(entries, warp_counts, strict=True)
        ]
