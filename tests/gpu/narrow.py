"""Narrows a failure under the tracer to the kernels and instructions whose probes cause it.

usage: narrow.py [--tries N] [TRACE_OPTION...] -- COMMAND...

The command must exit with 0 when its results are right, and only then. The options are those of
`cutracer trace`.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

MOST_INSTRUCTIONS = 1 << 21
USUAL_INSTRUCTIONS = 1 << 10


class Trials:
    def __init__(self, options, trace_options, command):
        self.options, self.trace_options, self.command = options, trace_options, command
        self.launched = {}  # the names in any manifest so far, in order

    def has_failed(self, command):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, start_new_session=True, **quiet) as process:
            try:
                return process.wait(self.options.timeout) != 0
            except subprocess.TimeoutExpired:
                return True
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def traced(self, folder, kernels, begin, end, *more):
        choice = ["--instr-begin", str(begin), "--instr-end", str(end), "--no-dump-cubin"]
        choice += ["-k", ",".join(kernels)] if kernels else []
        options = [*self.trace_options, *choice, "-o", folder, *more]
        return [self.options.cutracer, "trace", *options, "--", *self.command]

    def fails_once(self, *choice):
        with tempfile.TemporaryDirectory() as folder:
            failed = self.has_failed(self.traced(folder, *choice, "--trace-format", "none"))
            self.launched |= {entry["mangled_name"]: None for entry in launches_in(folder)}
        return failed

    def fails(self, kernels, begin=0, end=MOST_INSTRUCTIONS):
        failed = any(self.fails_once(kernels, begin, end) for _ in range(self.options.tries))
        which = f"{len(kernels)} kernels" if kernels else "all kernels"
        print(f"{which}, [{begin}, {end}): {'fails' if failed else 'passes'}", file=sys.stderr)
        return failed

    def listing(self, kernels, begin, end):
        """The chosen instructions, from the first line of each kernel's trace."""
        small = ["--trace-format", "native", "--trace-size-limit-mb", "1"]
        with tempfile.TemporaryDirectory() as folder:
            self.has_failed(self.traced(folder, kernels, begin, end, *small))
            traces = {each["mangled_name"]: each["path"] for each in launches_in(folder)}
            for name, path in traces.items():
                yield name
                query = [self.options.cutracer, "query", path, "-n", "1", "--format", "ndjson"]
                first = subprocess.run(query, capture_output=True).stdout or "{}"
                table = json.loads(first).get("instructions", {})
                yield from (
                    f"{index:>8}  {table[index]['sass']}" for index in sorted(table, key=int)
                )


def launches_in(folder):
    for manifest in Path(folder).rglob("cutracer_manifest_*"):
        for entry in map(json.loads, manifest.read_text().splitlines()):
            if entry["type"] == "launch":
                yield entry | {"path": manifest.parent / (entry["file"] or "")}


def fewest_kernels(trials):
    kernels = list(trials.launched)
    while len(kernels) > 1:
        halves = kernels[len(kernels) // 2 :], kernels[: len(kernels) // 2]
        failing = next((half for half in halves if trials.fails(half)), None)
        if not failing:
            break
        kernels = failing
    return kernels


def boundary(passing, failing, fails):
    """The failing number that is next to a passing one."""
    while abs(failing - passing) > 1:
        middle = (passing + failing) // 2
        passing, failing = (passing, middle) if fails(middle) else (middle, failing)
    return failing


def shortest_range(trials, kernels):
    passing, failing = 0, USUAL_INSTRUCTIONS
    while not trials.fails(kernels, 0, failing):
        if failing >= MOST_INSTRUCTIONS:
            sys.exit("The failure did not come back. Raise --tries.")
        passing, failing = failing, failing * 2
    end = boundary(passing, failing, lambda end: trials.fails(kernels, 0, end))
    return boundary(end, 0, lambda begin: trials.fails(kernels, begin, end)), end


def main():
    parser = argparse.ArgumentParser(
        usage=argparse.SUPPRESS,
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--tries", type=int, default=2, help="runs that must all pass (2)")
    parser.add_argument("--timeout", type=float, default=120, help="seconds until a run has failed")
    parser.add_argument("--cutracer", default=Path(__file__).resolve().parents[2] / "bin/cutracer")
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    options, trace_options = parser.parse_known_args(words[:split])
    if not words[split + 1 :]:
        parser.error("give the command after --")
    trials = Trials(options, trace_options, words[split + 1 :])

    if trials.has_failed(trials.command):
        sys.exit("The command fails untraced too.")
    if subprocess.run([options.cutracer, "trace", *trace_options, "--", "true"]).returncode != 0:
        sys.exit("`cutracer trace` refuses these options.")
    if not trials.fails([]):
        sys.exit("The command passes under the tracer.")
    # A crash may have left kernels out of the manifest, and a run without probes names them.
    trials.fails([], 0, 0)
    kernels = fewest_kernels(trials)
    print(f"KERNEL_FILTERS={','.join(kernels)}")
    if trials.fails(kernels, 0, 0):
        print("It fails even with no instruction probed.")
        return
    begin, end = shortest_range(trials, kernels)
    print(f"INSTR_BEGIN={begin} INSTR_END={end}", *trials.listing(kernels, begin, end), sep="\n")


if __name__ == "__main__":
    main()
