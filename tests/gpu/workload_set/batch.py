"""A forked process that runs some cases in one mode, and what it leaves for its parent."""

import faulthandler
import json
import os
import pickle
import signal
import sys
import time
import traceback
from dataclasses import dataclass
from pathlib import Path

import modes
import tracer_files
from case import Reference

UNTRACED = ("untraced_1", "untraced_2")
UNTRACED_REPEATS = 2
COMPILE_SECONDS = 120


def reference_path(folder, case, mode):
    return folder / "references" / f"{case.name}.{mode}.pickle"


def load_reference(folder, case):
    paths = [reference_path(folder, case, mode) for mode in UNTRACED]
    return Reference(case, [run for path in paths for run in pickle.loads(path.read_bytes())])


def compare(folder, case, repeats):
    reference = load_reference(folder, case)
    runs = [reference.faults(case.run()) for _ in range(repeats)]
    wrong = [faults for faults in runs if faults]
    return [f"{len(wrong)} of {repeats} runs are wrong: {'; '.join(wrong[0])}"] if wrong else []


@dataclass
class Result:
    faults: list
    seconds: float = 0
    kernels: int = 0


@dataclass
class Batch:
    mode: str
    cases: list
    folder: Path | None = None

    def start(self, folder, options):
        self.folder = folder
        folder.mkdir()
        pid = os.fork()
        if pid == 0:
            self.prepare_child(options)
            # An ordinary exit, so that the tracer completes its files.
            sys.exit(self.run_cases(options))
        return pid

    def prepare_child(self, options):
        output = os.open(self.folder / "output", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(output, 1)
        os.dup2(output, 2)
        faulthandler.enable()
        # The driver reads these in cuInit, which the parent never calls.
        if self.mode not in UNTRACED:
            os.environ |= modes.variables_of(self.mode) | {
                "CUDA_INJECTION64_PATH": str(options.library),
                "CUTRACER_OUTPUT_DIR": str(self.folder),
            }

    def run_cases(self, options):
        for case in self.cases:
            signal.alarm(options.timeout + COMPILE_SECONDS * (self.mode in UNTRACED))
            start, log_start = time.monotonic(), len(tracer_files.read_log(self.folder))
            counts = tracer_files.read_counts(self.folder)
            try:
                faults = self.run_case(case, options)
            except Exception:
                # CUDA's errors are sticky, so the other cases need a new process.
                traceback.print_exc(limit=-3)
                return 1
            log = tracer_files.read_log(self.folder)[log_start:]
            kernels = tracer_files.kernels_in(log) | tracer_files.kernels_counted(
                self.folder, counts
            )
            line = [faults, time.monotonic() - start, list(kernels.items())]
            with open(self.folder / "results", "a") as results:
                print(json.dumps(line), file=results)
        signal.alarm(options.timeout)
        return 0

    def run_case(self, case, options):
        if self.mode not in UNTRACED:
            return compare(options.folder, case, options.repeats)
        runs = [case.run() for _ in range(UNTRACED_REPEATS)]
        Reference(case, runs)
        reference_path(options.folder, case, self.mode).write_bytes(pickle.dumps(runs))
        return []

    def lines(self):
        path = self.folder / "results"
        return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []

    def conclude(self, status):
        """Returns results by case name, and batches of the cases that must run again."""
        lines, fates = self.lines(), tracer_files.read_fates(self.folder)
        results, again = {}, []
        for case, (faults, seconds, kernels) in zip(self.cases, lines, strict=False):
            is_traced = self.mode not in UNTRACED
            missed = tracer_files.untraced_among(dict(kernels), fates) if is_traced else []
            if missed and status != 0:
                again.append(case)  # the crash may have kept its launches from the tracer's files
            else:
                results[case.name] = Result(faults + missed, seconds, len(kernels))

        unfinished = self.cases[len(lines) :]
        if unfinished:
            results[unfinished[0].name] = self.crash(status)
            again += unfinished[1:]
        elif status != 0:
            return {case.name: self.crash(status) for case in self.cases}, []
        return results, [Batch(self.mode, again)]

    def crash(self, status):
        ending = signal.strsignal(-status) if status < 0 else f"Exit status {status}"
        output = (self.folder / "output").read_text(errors="replace").strip()
        launched = tracer_files.LAUNCH.findall(tracer_files.read_log(self.folder))
        last = [f"Launched {name.decode()[:150]}" for name, _ in launched[-3:]]
        return Result([ending, *last, output[-1500:]])
