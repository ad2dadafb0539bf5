"""Runs Python programs that have tests/session/driver.c loaded, as they would have the tracer.

HOST_PYTHON names another interpreter to run them with.
"""

import json
import os
import subprocess
import sys
import textwrap

# `gil` calls the driver with the GIL held, and `nogil` without, as PyTorch and Triton launch.
PRELUDE = """\
import ctypes, os, sys
gil, nogil = ctypes.PyDLL({path!r}), ctypes.CDLL({path!r})
gil.driver_shown_path.restype = gil.driver_cupti_path.restype = ctypes.c_char_p
"""


def read_json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def only(folder, pattern):
    (path,) = folder.glob(pattern)
    return path


class Host:
    def __init__(self, build, folder, sanitized):
        self.build = build
        self.folder = folder
        self.environment = {"PYTHONUTF8": "1", "UBSAN_OPTIONS": os.environ["UBSAN_OPTIONS"]}
        if sanitized:
            runtime = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True)
            self.environment["LD_PRELOAD"] = runtime.strip()
            # Python has leaks of its own.
            self.environment["ASAN_OPTIONS"] = "exitcode=99:detect_leaks=0"

    def command(self, code):
        prelude = PRELUDE.format(path=str(self.build / "libsession_driver.so"))
        python = os.environ.get("HOST_PYTHON", sys.executable)
        return [python, "-S", "-c", prelude + textwrap.dedent(code)]

    def start(self, code, **variables):
        return subprocess.Popen(
            self.command(code),
            cwd=self.folder,
            env=self.environment | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run_command(self, command, status=0, timeout=60, **variables):
        result = subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment | variables,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert result.returncode == status, result.stderr
        return result

    def run(self, code="", status=0, **variables):
        """Starts the session, then runs `code`."""
        command = self.command("gil.driver_start()\n" + textwrap.dedent(code))
        return self.run_command(command, status, **variables)

    def log(self):
        return only(self.folder, "cutracer_main_*.log").read_text().splitlines()

    def origins(self):
        """By id."""
        lines = read_json_lines(only(self.folder, "cutracer_manifest_*.jsonl"))
        return {line["id"]: line for line in lines if line["type"] == "origin"}

    def events(self):
        return read_json_lines(only(self.folder, "cutracer_kernel_events_*.ndjson"))
