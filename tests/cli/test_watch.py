"""The server of `cutracer watch`."""

import http.client
import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from conftest import CHOSEN_BUILD
from timelines import tracks_of
from watching import watching

ANY_PORT = ["--port=0", "--no-browser"]


def request(port, path, method="GET", **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        response.text = response.read().decode()
        return response


@pytest.fixture
def port(cutracer, tmp_path):
    (tmp_path / "ui").mkdir()
    (tmp_path / "ui/index.html").write_text("the UI")
    with watching(cutracer, "watch", *ANY_PORT, "--perfetto=ui", cwd=tmp_path) as port:
        yield port


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "trace.json"


def test_serves_the_page_and_the_trace(port, trace):
    trace.write_text('[{"name": "a"}]')
    page, answer = request(port, "/"), request(port, "/trace.json")
    assert "Open Perfetto" in page.text
    assert page.getheader("Content-Type").startswith("text/html")
    assert (answer.text, answer.getheader("Content-Type")) == (
        trace.read_text(),
        "application/json",
    )
    assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", request(port, "/mtime").text)


@pytest.mark.parametrize("path", ["/trace.json", "/mtime"])
def test_a_missing_trace_is_said_plainly(port, path):
    answer = request(port, path)
    assert (answer.status, answer.text) == (404, "trace.json does not exist yet\n")


def test_every_rewrite_is_noticed_however_soon(port, trace):
    tag = ""
    for digit in range(10):
        trace.write_text(f"[{digit}]")
        answer = request(port, "/trace.json", If_None_Match=tag)
        assert answer.text == f"[{digit}]"
        tag = answer.getheader("ETag")
    assert request(port, "/trace.json", If_None_Match=tag).status == 304


def test_no_part_of_a_trace_is_served(port, trace):
    whole = '[{"name": "]\\"}]", "args": {"list": [1]}},\n]'
    for length in range(len(whole)):
        trace.write_text(whole[:length])
        answer = request(port, "/trace.json")
        assert (answer.status, answer.text) == (503, "trace.json is not complete yet\n")
    trace.write_text(whole)
    assert request(port, "/trace.json").text == whole


def test_a_file_of_another_kind_is_named_as_such(port, trace):
    trace.write_text("Traceback")
    assert "not a JSON trace" in request(port, "/trace.json").text


def test_only_the_trace_and_the_ui_folder_are_served(port, tmp_path):
    (tmp_path / "ui/engine.wasm").write_text("code")
    assert request(port, "/perfetto/").text == "the UI"
    assert request(port, "/perfetto/engine.wasm").getheader("Content-Type") == "application/wasm"

    private = tmp_path / "ui-notes.txt"
    private.write_text("private")
    (tmp_path / "ui/link").symlink_to(private)
    (tmp_path / "ui/folder").mkdir()
    inside = ["../ui-notes.txt", "%2e%2e%2fui-notes.txt", private, "link", "folder"]
    for path in ["/ui-notes.txt", *(f"/perfetto/{name}" for name in inside)]:
        assert request(port, path).status == 404, path


def test_the_hosted_ui_is_the_default(cutracer, tmp_path):
    with watching(cutracer, "watch", *ANY_PORT, cwd=tmp_path) as port:
        assert request(port, "/ui-address").text == "https://ui.perfetto.dev/"
        assert request(port, "/perfetto/").status == 404


def test_the_host_header_must_name_this_machine(port):
    for host in "localhost", "LOCALHOST:9", f"127.0.0.1:{port}":
        assert request(port, "/", Host=host).status == 200, host
    for host in "", "other.test", "localhost.other.test", "127.0.0.1:80.other.test":
        assert request(port, "/", Host=host).status == 403, host
    assert request(port, "/", "POST").status == 405


def test_it_listens_on_loopback_only(port):
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    listening = [row[1] for row in rows if row[3] == "0A" and row[1].endswith(f":{port:04X}")]
    assert listening == [f"0100007F:{port:04X}"]


def refusal(cutracer, *flags, **options):
    result = subprocess.run(
        [cutracer, "watch", *ANY_PORT, *flags],
        capture_output=True,
        text=True,
        timeout=30,
        **options,
    )
    assert result.returncode == 1
    return result.stderr


def test_a_taken_port_is_said_plainly(cutracer):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        assert f"port {port} is taken" in refusal(cutracer, f"--port={port}")


def test_a_folder_without_the_ui_is_refused(cutracer, tmp_path):
    assert "it has no index.html" in refusal(cutracer, "--perfetto", tmp_path)


def test_only_watch_needs_libmicrohttpd(cutracer, tmp_path):
    (tmp_path / "libmicrohttpd.so.12").touch()
    environment = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path)}
    assert "the viewer needs GNU libmicrohttpd" in refusal(cutracer, env=environment)


def test_it_opens_the_browser(cutracer, tmp_path):
    os.mkfifo(tmp_path / "opened")
    browser = tmp_path / "browser"
    browser.write_text('#!/bin/sh\necho "$1" > opened\n')
    browser.chmod(0o755)
    environment = {**os.environ, "BROWSER": str(browser)}
    with watching(cutracer, "watch", "--port=0", cwd=tmp_path, env=environment) as port:
        assert (tmp_path / "opened").read_text() == f"http://127.0.0.1:{port}/\n"


@pytest.mark.skipif(bool(CHOSEN_BUILD), reason="the example uses the build in the checkout")
def test_watch_trace_py_starts_the_viewer(root, tmp_path, trace):
    trace.write_text("[]")
    script = root / "examples/vliw/watch_trace.py"
    with watching(sys.executable, script, *ANY_PORT, cwd=tmp_path) as port:
        assert request(port, "/trace.json").text == "[]"


def test_a_folder_is_followed_to_its_newest_trace(cutracer, data, tmp_path):
    def add(recording, name, age):
        path = tmp_path / "runs" / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes((data / f"recordings/timeline/{recording}.cutrace").read_bytes())
        os.utime(path, (time.time() - age,) * 2)

    with watching(cutracer, "watch", "runs/", *ANY_PORT, "--warps=0", cwd=tmp_path) as port:
        assert request(port, "/trace.json").status == 404
        add("late_warp", "kernel_b.cutrace", age=20)
        first = request(port, "/trace.json")
        assert list(tracks_of(json.loads(first.text))) == [f"CTA {x},0,0 warp 0" for x in range(3)]
        known = {"If_None_Match": first.getheader("ETag")}
        assert request(port, "/trace.json", **known).status == 304

        add("timed_regions", "kernel_a.cutrace", age=10)
        assert "timed_regions" in request(port, "/trace.json", **known).text
        assert request(port, "/trace-name").text == "runs/kernel_a.cutrace"


def test_why_a_trace_cannot_be_drawn_is_said(cutracer, data):
    trace = data / "recordings/timeline/late_warp.cutrace"
    with watching(cutracer, "watch", trace, *ANY_PORT, "--max-events=30") as port:
        answer = request(port, "/trace.json")
    assert answer.status == 503
    assert "draw a part of it with --ctas 0-0" in answer.text


def status_for(user, address, port, path):
    """Asks from a child process that has become that user."""
    script = """if True:
        import http.client, os, sys
        user, address, port, path = sys.argv[1:]
        connection = http.client.HTTPConnection(address, int(port))
        address.encode("idna")
        os.setuid(int(user))
        connection.request("GET", path, headers={"Host": "localhost"})
        answer = connection.getresponse()
        print(answer.status, answer.read().decode().strip())
    """
    words = [sys.executable, "-c", script, str(user), address, str(port), path]
    return subprocess.check_output(words, text=True).strip()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
@pytest.mark.parametrize("address", ["127.0.0.1", "::ffff:127.0.0.1"])
def test_only_the_user_who_started_it_is_answered(port, trace, address):
    if ":" in address and not Path("/proc/net/tcp6").exists():
        pytest.skip("this machine has no IPv6")
    trace.write_text("[1]")
    assert status_for(0, address, port, "/trace.json") == "200 [1]"
    for path in "/trace.json", "/trace-name", "/mtime", "/perfetto/", "/":
        refusal = status_for(65534, address, port, path)
        assert refusal == "403 This server answers only the user who started it."
