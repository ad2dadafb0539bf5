"""What all commands share, and the two that look for NVIDIA's tools: `sass` and `doctor`."""

import re
import shlex
import subprocess

import pytest

from command_line import on_a_terminal, record


def listed_commands(cli, *path):
    commands = cli(*path, "--help").partition("\nCommands:\n")[2]
    for name in re.findall(r"^  ([a-z-]+)", commands.partition("\n\n")[0], re.MULTILINE):
        yield from list(listed_commands(cli, *path, name)) or [(*path, name)]


def test_every_command_has_help_with_examples_and_is_in_the_man_page(cli):
    commands = list(listed_commands(cli))
    assert {("query",), ("analyze", "warp-summary")} < set(commands)
    page = cli("man").replace("\\-", "-")
    for command in commands:
        shown = cli(*command, "--help")
        assert shown.startswith(f"Usage: cutracer {' '.join(command)} [OPTIONS]")
        assert "\nExamples:\n" in shown
        section = page.partition(f".SS cutracer {' '.join(command)} ")[2].partition(".SS")[0]
        for flag in re.findall(r"^  (?:-\w, )?(--[a-z-]+)", shown, re.MULTILINE):
            assert flag == "--help" or flag in section


def test_version(cli):
    assert re.fullmatch(r"cutracer, version \d+\.\d+\.\d+\n", cli("--version"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("frob", "no such command: frob"),
        ("query", "missing argument: expected TRACE..."),
        ("query absent", "absent: No such file or directory"),
        ("query t --hea 1", "no such option: --hea"),
        ("query t -ax", "no such option: -x"),
        ("query t --head", "--head needs a value"),
        ("query t --head=ten", "--head: 'ten' is not a whole number"),
        ("query t --count=1", "--count takes no value"),
        ("query t --format xml", "--format: 'xml' is not one of table, json, csv, ndjson"),
        ("validate t t", "unexpected argument 't'"),
    ],
)
def test_bad_usage(cli, words, message):
    cli.write("t", [record()])
    assert cli.error(*words.split(), status=2) == message


def test_no_subcommand_shows_help(cli):
    assert "Commands:" in cli.run(status=2).stderr
    assert "warp-summary" in cli.run("analyze", status=2).stderr


def test_a_double_dash_ends_the_flags(cli):
    assert cli("query", "--format=csv", "--", cli.write("-a", [{"x": 1}])) == "x\n1\n"


@pytest.mark.parametrize("command", ["query -a --format=ndjson", "convert"])
@pytest.mark.parametrize("setup", ["", "trap '' PIPE;"])
def test_a_closed_pipe_ends_quietly(cli, command, setup):
    trace = cli.write("t.ndjson", 5000 * [record()])
    pipeline = f"{setup} {shlex.quote(str(cli.program))} {command} {trace} | head -c 1"
    done = subprocess.run(["bash", "-c", pipeline], cwd=cli.folder, capture_output=True)
    assert (done.stdout, done.stderr) == (b"{", b"")


def test_colour_only_on_a_terminal(cli):
    trace = cli.write("t.ndjson", [record()])
    assert "\x1b[32m✅" in on_a_terminal(cli, "validate", trace)
    assert "\x1b" not in on_a_terminal(cli, "validate", trace, NO_COLOR="1")
    assert "\x1b" not in cli("validate", trace)


def test_long_work_shows_progress_and_clears_it(cli):
    shown = on_a_terminal(cli, "analyze", "warp-summary", "-", feed=2 * [20000 * b'{"warp":1}\n'])
    assert re.search(r"MB of standard input.*\r\x1b\[K\r\n─", shown)


def test_sass_is_nvdisasms(cli, data, nvdisasm):
    cubin = cli.write("-a $(b).x.cubin", (data / "reference.cubin").read_bytes())
    env = {"PATH": str(nvdisasm.parent)}

    def expected(*flags):
        return subprocess.check_output([nvdisasm, *flags, cli.folder / cubin], text=True)

    assert cli.run("sass", "--", cubin, env=env).stderr == "SASS written to -a $(b).x.sass\n"
    assert (cli.folder / "-a $(b).x.sass").read_text() == expected("-g", "-c")
    cli.run("sass", "-G", "-o", "new/k.txt", "--", cubin, env=env)
    assert (cli.folder / "new/k.txt").read_text() == expected("-c")
    assert "nvdisasm failed" in cli.error("sass", cli.write("bad.cubin", "text"), env=env)
    assert not (cli.folder / "bad.sass").exists()


def test_sass_flags_remarks_and_timeout(cli):
    tool = cli.folder / cli.write(
        "bin/nvdisasm", '#!/bin/sh\necho "nvdisasm warning" >&2; echo $2\n'
    )
    tool.chmod(0o755)
    words, env = ["sass", cli.write("k.cubin", "")], {"PATH": str(tool.parent)}
    done = cli.run(*words, "-C", "--stdout", env=env)
    assert (done.stdout, done.stderr) == ("-g\n", "nvdisasm warning\n")
    tool.write_text("#!/bin/sh\n/bin/sleep 60\n")
    assert "gave no answer" in cli.error(*words, "--timeout", "1", env=env)


MOCK_LIBRARIES = """
#include <string.h>
int cuDriverGetVersion(int *version) { *version = DRIVER; return 0; }
int cuInit(unsigned flags) { return GPUS ? 0 : 100; }
int cuDeviceGetCount(int *count) { *count = GPUS; return 0; }
int cuDeviceGetName(char *name, int size, int device) { strcpy(name, "Mock"); return 0; }
int cuDeviceGetAttribute(int *value, int which, int device) {
    *value = which == 75 ? MAJOR : 0;
    return 0;
}
int cuptiGetVersion(unsigned *version) { *version = 130001; return 0; }
"""


@pytest.mark.parametrize(
    ("machine", "status", "line"),
    [
        ({}, 0, "ok      GPU       0: Mock, sm_90"),
        ({"GPUS": 0}, 1, "missing GPU       the driver finds none (CUDA status 100)"),
        ({"MAJOR": 5}, 1, "missing GPU       0: Mock is sm_50"),
        ({"DRIVER": 12080}, 0, "ok      CUPTI     version 2"),  # Triton's, for CUDA 12
        (
            {"cuDriverGetVersion": "other"},
            1,
            "missing driver    the driver has no cuDriverGetVersion",
        ),
        ({"MAJOR": 8}, 0, "0: Mock, sm_80, which must pass `cutracer doctor --self-test`"),
    ],
)
def test_doctor(cli, root, machine, status, line):
    settings = {"DRIVER": 13000, "GPUS": 1, "MAJOR": 9} | machine
    wanted = re.findall(r"X\((cu\w+)\)", (root / "src/driver/driver.h").read_text())
    rest = "".join(
        f"void {name}(void) {{}}\n" for name in wanted if f" {name}(" not in MOCK_LIBRARIES
    )
    command = [
        "cc",
        "-shared",
        "-fPIC",
        cli.write("mock.c", MOCK_LIBRARIES + rest),
        "-o",
        "libcuda.so.1",
    ]
    command += [f"-D{name}={value}" for name, value in settings.items()]
    subprocess.run(command, cwd=cli.folder, check=True)
    (cli.folder / "libcupti.so.13").symlink_to("libcuda.so.1")

    shown = cli("doctor", status=status, env={"LD_LIBRARY_PATH": str(cli.folder)})
    assert line in shown
    assert re.search(r"^ok +nvdisasm +/.*\nok +clp-s +/", shown, re.MULTILINE)
    assert shown.endswith("Ready to trace.\n") == (status == 0)
