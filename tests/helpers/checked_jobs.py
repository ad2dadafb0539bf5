"""Runs Python jobs under `cutracer check`, on the stand-in driver."""

import json
import shutil
import textwrap

from session_host import only, read_json_lines

IMPORTS = "from application import *; from sys import exit; usleep = ctypes.CDLL(None).usleep\n"
OPENING = "module = start('variant'); kernel = function(module); gpu.is_silent = True\n"


class Checked:
    def __init__(self, traced, cutracer):
        self.traced = traced
        self.folder = traced.folder / "out"
        library = traced.environment.pop("CUDA_INJECTION64_PATH")
        del traced.environment["CUTRACER_INSTRUMENT"]
        # As a package, it leaves the program's own line to be named.
        packages = shutil.copytree(
            traced.environment["PYTHONPATH"], traced.folder / "site-packages"
        )
        traced.environment["PYTHONPATH"] = str(packages)
        self.start = [cutracer, "check", "--cutracer-so", library, "-o", "out"]

    def command(self, code, *flags):
        """A line's number is 3 more than its index in `code`."""
        self.program = self.traced.folder / "job.py"
        text = IMPORTS + OPENING + textwrap.dedent(code).strip("\n")
        self.program.write_text(text)
        return [*self.start, *flags, "--", *self.traced.command("")[:2], self.program]

    def __call__(self, code, *flags, status=0, rate=None, **variables):
        if rate:
            others = self.traced.environment.get("LD_PRELOAD", "")
            variables["LD_PRELOAD"] = f"{others} {self.traced.build}/libfast_clock.so"
            variables["CLOCK_RATE"] = str(rate)
        done = self.traced.run_command(self.command(code, *flags), status, **variables)
        self.stdout, self.stderr = done.stdout, done.stderr
        return self.report()

    def report(self):
        return json.loads((self.folder / "report.json").read_text())

    def counts(self, *names):
        [line] = self.lines("counts", "kernel")
        return [line[name] for name in names]

    def lines(self, file, kind):
        lines = read_json_lines(only(self.folder, f"cutracer_{file}_*"))
        return [line for line in lines if line["type"] == kind]

    def size(self):
        return sum(path.stat().st_size for path in self.folder.glob("cutracer_*_*.*"))


def causes(report):
    return [
        (each["kind"], each["severity"], each["launch_id"], each["origin"]["line"])
        for each in report["findings"]
    ]


def checked(report):
    analyses = report["coverage"]["analyses"]
    return {each["name"]: (each["checked"], each["partly_checked"]) for each in analyses}
