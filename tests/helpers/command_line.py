"""Runs the command line, and makes small traces for it."""

import contextlib
import json
import os
import pty
import subprocess
import sys
import time
from pathlib import Path


class CommandLine:
    def __init__(self, program, folder):
        self.program = program
        self.folder = folder

    def run(self, *words, status=0, env=None, **options):
        # The test environment's own programs, such as clp-s, come first.
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(
            [self.program, *map(str, words)],
            capture_output=True,
            cwd=self.folder,
            env=os.environ | {"PATH": path} | (env or {}),
            **options,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def __call__(self, *words, **options):
        """The output of a run that succeeds without a word on stderr."""
        done = self.run(*words, **options)
        assert done.stderr == ""
        return done.stdout

    def json(self, *words, **options):
        """The output, which must be laid out as Python would lay it out."""
        printed = self(*words, **options)
        value = json.loads(printed)
        assert printed == json.dumps(value, indent=2, ensure_ascii=False) + "\n"
        return value

    def records(self, *words, **options):
        return parse_lines(self("query", *words, "--all-lines", "--format=ndjson", **options))

    def error(self, *words, status=1, **options):
        """The message of a run that fails."""
        last = self.run(*words, status=status, **options).stderr.splitlines()[-1]
        assert last.startswith("Error: ")
        return last.removeprefix("Error: ")

    def validate_cut_short(self, trace):
        """The report on a trace whose only fault is that it is incomplete."""
        report = self.json("validate", trace, "--json", status=1)
        [error] = report["errors"]
        assert error.startswith("The trace is incomplete: ")
        return report

    def write(self, name, content):
        """Content is bytes, text, or a list of records. Returns the name."""
        if isinstance(content, list):
            content = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in content)
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name


def read_terminal(descriptor):
    """All that was shown on a pseudo-terminal, which this closes."""
    shown = b""
    with contextlib.suppress(OSError), open(descriptor, "rb", buffering=0) as terminal:
        while piece := terminal.read(4096):
            shown += piece
    return shown.decode()


def parse_lines(text):
    return [json.loads(line) for line in text.splitlines() if line]


def metadata(*sass, ctas=1, threads=32):
    return {
        "type": "kernel_metadata",
        "mangled_name": "_Z1kv",
        "unmangled_name": "k()",
        "kernel_checksum": "ab12",
        "func_addr": "0x7f00",
        "nregs": 8,
        "shmem_static": 0,
        "shmem_dynamic": 0,
        "grid": [ctas, 1, 1],
        "block": [threads, 1, 1],
        "instructions": {str(number): {"sass": text} for number, text in enumerate(sass)},
    }


def record(warp=0, opcode_id=0, **fields):
    return {
        "type": "opcode_only",
        "ctx": "0x5a",
        "grid_launch_id": 0,
        "cta": [0, 0, 0],
        "warp": warp,
        "opcode_id": opcode_id,
        "pc": hex(16 * opcode_id),
        "trace_index": 0,
        "timestamp": 1,
    } | fields


def with_sass(lines):
    """Lines as `query` shows them, worked out apart from it."""
    instructions = {}
    for line in lines:
        instructions = line.get("instructions", instructions)
        listed = instructions.get(str(line.get("opcode_id")), {})
        yield line | {"sass": listed["sass"]} if listed and "sass" not in line else line


def wait_for_draft(process):
    """Returns once the process has written to a file. A draft may have no name to look for."""
    counters = Path(f"/proc/{process.pid}/io")
    while "wchar: 0\n" in counters.read_text():
        assert process.poll() is None
        time.sleep(0.001)


def on_a_terminal(cli, *words, feed=(), **env):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [cli.program, *words],
        cwd=cli.folder,
        env=os.environ | {"TERM": "xterm", "NO_COLOR": ""} | env,
        stdin=subprocess.PIPE,
        stdout=theirs,
        stderr=theirs,
    ) as process:
        os.close(theirs)
        for piece in feed:
            process.stdin.write(piece)
            process.stdin.flush()
            time.sleep(0.6)
        process.stdin.close()
        return read_terminal(ours)
