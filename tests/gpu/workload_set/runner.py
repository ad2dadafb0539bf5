"""Runs real workloads untraced and then in every mode, and compares their outputs."""

import argparse
import gc
import os
import shutil
import signal
import sys
import tempfile
import textwrap
import time
from pathlib import Path

from batch import UNTRACED, Batch, Result, compare, reference_path
from modes import MODES

ROOT = Path(__file__).resolve().parents[3]
MOST_FAULTS_SHOWN = 5


def parse_options():
    parser = argparse.ArgumentParser(prog="workload_set", description=__doc__)
    add = parser.add_argument
    add(
        "names", nargs="*", metavar="NAME", help="groups, or how cases' names start; all by default"
    )
    add("--skip", nargs="+", default=[], metavar="NAME", help="what to leave out")
    add("--modes", nargs="*", choices=MODES, default=list(MODES), metavar="MODE")
    add("--repeats", type=int, default=3, help="runs of each case in each mode")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    add("--timeout", type=int, default=60, help="seconds for one traced case")
    add("--deadline", type=int, default=0, help="seconds after which the rest counts as failed")
    add("--library", type=Path, default=ROOT / "lib/cutracer.so")
    add("--folder", type=Path, help="keeps and reuses untraced outputs and compiled code")
    add("--isolate", action="store_true", help="a process for each case, not for each group")
    add("--here", action="store_true", help="only compare with --folder, in this process")
    options = parser.parse_args()
    if options.here and not options.folder:
        parser.error("--here needs the --folder of an earlier run")
    options.library = options.library.resolve()
    return options


def select(cases, options):
    def named(case, names):
        return case.group in names or case.name.startswith(tuple(names))

    for name in [*options.names, *options.skip]:
        if not any(named(case, [name]) for case in cases):
            raise SystemExit(f"{name} is none of: {' '.join(case.name for case in cases)}")
    wanted = [case for case in cases if named(case, options.names or [""])]
    return [case for case in wanted if not named(case, options.skip)]


def prepare_folder(folder):
    """Lets all processes share the compilers' caches, and spares them nvdisasm."""
    for name in ("references", "bin"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    if not (folder / "bin/nvdisasm").exists():
        (folder / "bin/nvdisasm").symlink_to(shutil.which("false"))
    os.environ["PATH"] = f"{folder}/bin:{os.environ['PATH']}"
    for cache in ("TRITON", "TORCHINDUCTOR", "CUPY", "JAX_COMPILATION"):
        os.environ[f"{cache}_CACHE_DIR"] = str(folder / cache.lower())


class Run:
    def __init__(self, cases, options):
        self.cases, self.options = cases, options
        self.results = {}  # by mode and case name
        self.running = {}  # by pid
        self.seconds = dict.fromkeys([*UNTRACED, *options.modes], 0.0)
        groups = {}
        for case in cases:
            groups.setdefault(case.name if options.isolate else case.group, []).append(case)
            for mode in UNTRACED:
                if reference_path(options.folder, case, mode).exists():
                    self.results[mode, case.name] = Result([])
        self.waiting = [Batch(mode, group) for mode in self.seconds for group in groups.values()]

    def untraced_results(self, case):
        return [self.results.get((mode, case.name)) for mode in UNTRACED]

    def is_due(self, case, mode):
        if mode in UNTRACED:
            return (mode, case.name) not in self.results
        return not any(result.faults for result in self.untraced_results(case))

    def start_ready(self, scratch):
        for batch in list(self.waiting):
            if len(self.running) == self.options.jobs:
                break
            is_traced = batch.mode not in UNTRACED
            if is_traced and not all(all(self.untraced_results(case)) for case in batch.cases):
                continue
            batch.cases = [case for case in batch.cases if self.is_due(case, batch.mode)]
            self.waiting.remove(batch)
            if batch.cases:
                pid = batch.start(scratch / f"{batch.mode}.{batch.cases[0].name}", self.options)
                self.running[pid] = batch, time.monotonic()

    def reap(self):
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid not in self.running:
            time.sleep(0.02)
            return
        batch, start = self.running.pop(pid)
        seconds = time.monotonic() - start
        self.seconds[batch.mode] += seconds
        results, again = batch.conclude(os.waitstatus_to_exitcode(status))
        shutil.rmtree(batch.folder)
        self.waiting[:0] = again
        passed = sum(not result.faults for result in results.values())
        print(f"{batch.mode} {batch.cases[0].group}: {passed} passed in {seconds:.0f} s")
        for name, result in results.items():
            self.results[batch.mode, name] = result
            if result.faults:
                faults = textwrap.indent("\n".join(result.faults[:MOST_FAULTS_SHOWN]), "    ")
                print(f"FAILED {name} under {batch.mode}\n{faults}")

    def finish(self, scratch, start):
        while self.waiting or self.running:
            if 0 < self.options.deadline < time.monotonic() - start:
                break
            self.start_ready(scratch)
            if self.running:
                self.reap()
        for pid, (batch, _) in self.running.items():
            os.kill(pid, signal.SIGKILL)
            print(f"{batch.mode} {batch.cases[0].group}: stopped after {len(batch.lines())} cases")

    def report(self):
        """Prints each case's seconds in each mode. Returns whether all passed."""

        def cell(result):
            return "-" if not result else "FAIL" if result.faults else f"{result.seconds:.1f}"

        print(
            f"\n{'':30}kernels",
            *(f"{mode.replace('untraced', 'plain'):>7.7}" for mode in self.seconds),
        )
        passed = failed = 0
        for case in self.cases:
            row = [self.results.get((mode, case.name)) for mode in self.seconds]
            kernels = max(result.kernels if result else 0 for result in row)
            print(f"{case.name:30}{kernels:7}", *(f"{cell(result):>7}" for result in row))
            passed += sum(not result.faults for result in row if result)
            failed += sum(bool(result.faults) for result in row if result)
        print(f"{'whole processes':37}", *(f"{each:7.0f}" for each in self.seconds.values()))
        missing = len(self.cases) * len(self.seconds) - passed - failed
        print(f"{len(self.cases)} cases: {passed} passed, {failed} failed, {missing} not run")
        return failed + missing == 0


def main(load_cases):
    start = time.monotonic()
    options = parse_options()
    sys.stdout.reconfigure(line_buffering=True)
    # Not a context manager, which the children would leave too.
    scratch = Path(tempfile.mkdtemp(prefix="workload_set_"))
    options.folder = (options.folder or scratch).resolve()
    prepare_folder(options.folder)
    cases = select(load_cases(), options)

    if options.here:
        scratch.rmdir()
        faults = [
            fault for case in cases for fault in compare(options.folder, case, options.repeats)
        ]
        return "\n".join(faults) or 0

    gc.freeze()  # or each child's collections would copy all of the parent's pages
    print(f"loaded in {time.monotonic() - start:.0f} s")
    run = Run(cases, options)
    run.finish(scratch, start)
    all_passed = run.report()
    for pid in run.running:
        os.waitpid(pid, 0)
    shutil.rmtree(scratch)
    print(f"took {time.monotonic() - start:.0f} s")
    return int(not all_passed)
