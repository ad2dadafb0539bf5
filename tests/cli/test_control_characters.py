"""What a file holds cannot act on the terminal that shows it."""

import json
import os
import re
import subprocess

import pytest

import cutracer
from command_line import metadata, on_a_terminal, parse_lines, record
from python_package import ordinary_build

CONTROLS = "\x1b]0;title\x07\x1b[2J\x9b2J\x7f\x08\rover"
SPELLED = r"\x1b]0;title\x07\x1b[2J\u009b2J\u007f\x08\x0dover"


def is_plain(shown):
    return not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f]", shown.replace("\r\n", "\n"))


@pytest.fixture
def trace(cli, data):
    [recording] = (data / "hangs/spin_lock").glob("*.cutrace")
    head, *records = parse_lines(cli.run("convert", recording).stdout)
    for name in "mangled_name", "unmangled_name", "cubin_path":
        head[name] += CONTROLS + "\nforged"
    for instruction in head["instructions"].values():
        instruction["sass"] += CONTROLS
    return cli.write("t.ndjson", [head, *records])


@pytest.mark.parametrize(
    "words",
    [
        "query T",
        "query T --format=csv",
        "query T --format=json",
        "query T --format=ndjson",
        "query T -g sass",
        "query T -g sass --count --format=csv",
        "query T -f line=1",
        "convert T",
        "convert T --format=text",
        "reduce T",
        "reduce T --json",
        "analyze deadlock T",
        "analyze deadlock T --format=json",
        "analyze fault T",
    ],
)
def test_no_command_shows_them_on_a_terminal(cli, trace, words):
    shown = on_a_terminal(cli, *words.replace("T", trace).split(), NO_COLOR="1")
    assert "title" in shown
    assert is_plain(shown)


@pytest.mark.parametrize("words", ["query T", "reduce T", "analyze deadlock T"])
def test_a_report_is_plain_in_a_pipe_too(cli, trace, words):
    done = cli.run(*words.replace("T", trace).split())
    assert SPELLED in done.stdout
    assert is_plain(done.stdout + done.stderr)
    assert "\nforged" not in done.stdout + done.stderr


def test_json_keeps_its_meaning_on_a_terminal(cli):
    # Long enough, in both phases, that a character of two bytes is parted between two writes.
    lines = [{"name": pad + 9000 * "\x9b" + CONTROLS + "é§"} for pad in ("", "x")]
    words = ["query", cli.write("t.ndjson", lines), "--format=ndjson"]
    shown = on_a_terminal(cli, *words)
    assert is_plain(shown)
    assert [json.loads(line) for line in shown.splitlines()] == lines


def test_a_table_keeps_its_bold_header_and_its_columns(cli):
    shown = on_a_terminal(cli, "query", cli.write("t.ndjson", [{"a": "\x9b\x1b", "b": 1}]))
    assert shown == "\x1b[1mA           B\x1b[0m\r\n\\u009b\\x1b  1\r\n"


@ordinary_build
@pytest.mark.parametrize(
    ("name", "shown"),
    [
        (b"\x9b2J", b"\\u009b2J"),
        (b"\xe2\x9b2J", b"\xe2\\u009b2J"),
        (b"\xc0\x9b", b"\xc0\\u009b"),
        (b"caf\xe9", b"caf\xe9"),
        ("Û⛄😛".encode(), "Û⛄😛".encode()),
    ],
)
def test_a_byte_that_is_not_utf_8_is_no_control_either(cli, name, shown):
    done = subprocess.run([cli.program, "query", name], cwd=cli.folder, capture_output=True)
    assert shown + b": " in done.stderr
    assert os.fsencode(str(cutracer.TraceError(os.fsdecode(name)))) == shown


def test_a_character_that_is_parted_between_writes_stays_whole(cli):
    lines = [{"name": "x" * pad + 5000 * "😛"} for pad in range(4)]
    trace = cli.write(
        "t.ndjson", "".join(json.dumps(it, ensure_ascii=False) + "\n" for it in lines)
    )
    shown = on_a_terminal(cli, "query", trace, "--format=ndjson")
    assert [json.loads(line) for line in shown.splitlines()] == lines


def test_a_file_name_is_spelled_out_in_an_error(cli):
    cli.write(f"run/{CONTROLS}.ndjson", "oops\n")
    assert cli.error("query", "run").startswith(f"run/{SPELLED}.ndjson: line 1: ")


@ordinary_build
def test_python_spells_them_out_in_errors_and_warnings(cli):
    head = metadata("EXIT ;") | {"cubin_path": CONTROLS}
    path = cli.folder / cli.write("t.ndjson", [head, record()])
    with pytest.warns(cutracer.TraceWarning, match=re.escape(SPELLED)):
        cutracer.read(path, "line").to_arrow()
    with pytest.raises(cutracer.TraceError, match=re.escape(SPELLED)):
        cutracer.read(cli.folder / cli.write(f"{CONTROLS}.ndjson", "oops\n")).to_arrow()


def test_the_library_spells_them_out_on_stderr(traced, standin_cubins):
    cubin = (standin_cubins / "plain").read_bytes()
    (traced.folder / "plain").write_bytes(cubin.replace(b"scale", b"s\x1b[2J"))
    launch = r'launch(function(start(), "s\x1b[2J"))'
    variables = {"CUBINS": str(traced.folder), "TOOL_VERBOSE": "1"}
    shown = traced.run_command(traced.command(launch), **variables).stderr
    assert r"Kernel name s\x1b[2J" in shown
    assert is_plain(shown)
    traced.run("start()", status=1, warns=SPELLED, CUTRACER_TRACE_FORMAT=CONTROLS)
