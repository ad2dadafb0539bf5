"""Each way of installing that docs/guides/install.md lists, from a fresh clone of HEAD into an
empty environment. These compile everything, and fetch the build's requirements."""

import os
import re
import shutil
import venv

import pytest

from installation import ROOT, Installation, run

WAYS = re.findall(
    r"^\| `((?:pip|make) [^`]+)` \|", (ROOT / "docs/guides/install.md").read_text(), re.M
)


@pytest.mark.parametrize("way", WAYS)
def test_it_installs_and_runs_the_demo(way, tmp_path):
    clone, prefix = tmp_path / "clone", tmp_path / ".local"
    run("git", "clone", "--quiet", ROOT, clone, folder=tmp_path)
    has_python = not way.startswith("make install")
    if has_python:
        venv.create(prefix, symlinks=True, with_pip=True)
    command = way.replace("$HOME", str(tmp_path))
    if way == "make wheel":
        command += " && pip install --no-index dist/*.whl"
    variables = os.environ | {"PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    run("bash", "-c", command, folder=clone, **variables)

    is_editable = " -e " in way
    if not is_editable:
        shutil.rmtree(clone)
    installed = Installation(prefix, tmp_path / "elsewhere")
    assert installed.injected_library().is_relative_to(clone if is_editable else prefix)
    installed.check_demo()
    if has_python:
        installed.check_python()
