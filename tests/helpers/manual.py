"""Takes the commands out of the manual's pages, and runs them.

A `sh` block holds commands. A comment `<!-- exits with N -->` just before it gives the status of
its last one, and a `text` block just after it has lines that they print, in order. In those, `...`
stands for anything, and numbers may differ, as they do between GPUs.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Every command of these is run. Elsewhere, commands name files that stand for the reader's own.
GUIDES = {
    path.stem: path
    for path in [
        ROOT / "README.md",
        *sorted(ROOT.glob("docs/guides/find-*.md")),
        *(ROOT / f"docs/guides/{name}.md" for name in ("regions", "pytest")),
    ]
}
RECORDINGS = ROOT / "tests/data/manual"

BLOCK = re.compile(
    r"(?:<!-- exits with (?P<status>\d+) -->\n)?```sh\n(?P<commands>.*?)```\n"
    r"(?:\n```text\n(?P<output>.*?)```)?",
    re.DOTALL,
)
INSTALLS = re.compile(r"(pip|make|sudo) ")
NEEDS_GPU = re.compile(r"nvcc |pytest |cutracer (check|trace|stress|doctor)\b")
NUMBER = re.compile(r"0x[0-9a-f]+|\d+")


@dataclass
class Block:
    commands: list
    status: int
    output: list


def blocks_of(page):
    for found in BLOCK.finditer(page.read_text()):
        lines = found["commands"].replace("\\\n", " ").splitlines()
        commands = [line for line in lines if line and not line.startswith("#")]
        output = (found["output"] or "").splitlines()
        yield Block(commands, int(found["status"] or 0), output)


def normalise(text):
    return re.sub(" +", " ", NUMBER.sub("0", text))


def assert_printed(expected_lines, output):
    rest = iter(normalise(output).splitlines())
    for expected in (line for line in expected_lines if line.strip() not in ("", "...")):
        pattern = ".*".join(map(re.escape, normalise(expected).split("...")))
        assert any(re.search(pattern, line) for line in rest), f"{expected!r} is not in:\n{output}"


class Reader:
    """Someone who has cutracer installed, and types the commands in a copy of the checkout."""

    def __init__(self, folder, *programs):
        self.folder = folder / "checkout"
        shutil.copytree(ROOT / "examples", self.folder / "examples")
        scripts = folder / "bin"
        scripts.mkdir()
        for name, options in {"python": "", "pytest": "-m pytest"}.items():
            script = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {options} "$@"\n'
            (scripts / name).write_text(script)
            (scripts / name).chmod(0o755)
        path = [scripts, *(program.parent for program in programs), os.environ["PATH"]]
        self.environment = os.environ | {
            "PATH": os.pathsep.join(map(str, path)),
            "PYTHONPATH": str(ROOT / "python"),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTEST_PLUGINS": "cutracer.pytest_plugin",
            "TMPDIR": str(folder),
        }

    def run(self, command, status=0):
        done = subprocess.run(
            ["bash", "-c", f"{command}\nexit $?"],  # so that a signal gives a shell's status
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )
        print(f"$ {command}\n{done.stdout}")
        assert done.returncode == status, command
        return done.stdout

    def follow(self, page, has_gpu):
        """Returns the commands that were run. tests/install has those that install."""
        ran, shown = [], []
        for block in blocks_of(page):
            commands = [
                command
                for command in block.commands
                if not INSTALLS.match(command) and (has_gpu or not NEEDS_GPU.match(command))
            ]
            output = "".join(
                self.run(command, block.status if command == block.commands[-1] else 0)
                for command in commands
            )
            if commands == block.commands:
                shown.append((block.output, output))
            ran += commands
        for expected, output in shown:
            assert_printed(expected, output)
        return ran
