"""Runs the `python` blocks of the manual's pages. A `text` block after one is what it prints."""

import re
import shutil

import pytest

from python_package import ordinary_build

pytestmark = [ordinary_build, pytest.mark.filterwarnings("ignore::cutracer.TraceWarning")]

BLOCK = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)


@pytest.mark.parametrize("page", ["python.md", "many-gpus.md"])
def test_the_examples_print_what_the_page_says(root, page, tmp_path, monkeypatch, capsys):
    shutil.copytree(root / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    blocks = BLOCK.findall((root / "docs/guides" / page).read_text())
    assert blocks
    names = {}
    for code, output in blocks:
        exec(code, names)
        assert capsys.readouterr().out == output
