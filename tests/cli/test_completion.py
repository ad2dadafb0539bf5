"""The completion scripts, in the real shells."""

import os
import pty
import subprocess

import pytest

from command_line import read_terminal

# What is typed before the Tab key, and the last word afterwards.
CASES = [
    ("va", "validate"),
    ("analyze w", "warp-summary"),
    ("analyze memory t", "trace.ndjson"),
    ("analyze warp-summary -f j", "json"),
    ("query trace.ndjson --fie", "--fields"),
    ("query -o t", "trace.ndjson"),
    ("vliw run --max", "--max-cycles"),
    ("trace -i opc", "opcode_only"),
    ("trace -a timeline --max", "--max"),
]
EXPECTED = [word for _, word in CASES]


@pytest.fixture
def options(cli, cutracer):
    cli.write("trace.ndjson", "")
    path = f"{cutracer.parent}{os.pathsep}{os.environ['PATH']}"
    return {"cwd": cli.folder, "env": {"PATH": path, "HOME": cli.folder, "TERM": "xterm"}}


@pytest.mark.parametrize("shell", [["bash", "--norc"], ["zsh", "-f"]], ids=["bash", "zsh"])
def test_the_tab_key(cli, options, shell):
    lines = [
        f"source <(cutracer completion {shell[0]})",
        'cutracer() { echo "${@: -1}" >> completed; }',
        *(f"cutracer {typed}\t" for typed, _ in CASES),
        "exit",
    ]
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [*shell, "-i"],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        start_new_session=True,
        **options,
    ) as process:
        os.close(theirs)
        os.write(ours, "".join(f"{line}\n" for line in lines).encode())
        read_terminal(ours)
    assert process.returncode == 0
    assert (cli.folder / "completed").read_text().split() == EXPECTED


def test_fish(options):
    script = "cutracer completion fish | source\n"
    script += "".join(f"echo (complete -C 'cutracer {typed}' | cut -f1)\n" for typed, _ in CASES)
    offers = subprocess.check_output(["fish", "--no-config", "-c", script], text=True, **options)
    pairs = zip(offers.splitlines(), CASES, strict=True)
    assert [offer or typed.split()[-1] for offer, (typed, _) in pairs] == EXPECTED
