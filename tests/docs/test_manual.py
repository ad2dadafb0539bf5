"""The manual's commands and links. tests/gpu/test_guides.py runs the commands that need a GPU."""

import re
import shlex
import shutil

import pytest

from manual import GUIDES, NEEDS_GPU, RECORDINGS, ROOT, Reader, assert_printed, blocks_of
from planted_hangs import lines_with

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/*.md")])
RECORDED = [name for name in GUIDES if (RECORDINGS / f"{name}.tar.xz").exists()]
SHELL_OPERATORS = {"--", "|", ">", "&&", ";", "&"}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def commands_of(page):
    return [command for block in blocks_of(page) for command in block.commands]


@pytest.mark.parametrize("name", GUIDES)
def test_a_guide_can_be_followed_from_recordings(name, cutracer, tmp_path):
    """`cutracer trace` checks its settings too, but has nothing to trace."""
    reader = Reader(tmp_path, cutracer)
    if name in RECORDED:
        shutil.unpack_archive(RECORDINGS / f"{name}.tar.xz", reader.folder)
    ran = reader.follow(GUIDES[name], has_gpu=False)
    assert bool(ran) == (name in RECORDED)
    for command in filter(NEEDS_GPU.match, commands_of(GUIDES[name])):
        for word in shlex.split(command, comments=True):
            assert not word.startswith("examples/") or (reader.folder / word).exists()
        if command.startswith("cutracer trace"):
            reader.run(command.partition(" -- ")[0] + " -- true")


def test_the_readme_opens_with_what_was_recorded(cli, tmp_path):
    example = ROOT / "examples/check"
    shutil.unpack_archive(example / "recording.tar.gz", tmp_path / "cutracer-check")
    printed = cli("report", "cutracer-check", "--source-root", example, status=1)
    assert_printed(next(blocks_of(ROOT / "README.md")).output, printed)
    [guilty] = lines_with(example / "train.py", "tl.exp")
    [launching] = lines_with(example / "train.py", "softmax[")
    assert re.search(rf"at train.py:{guilty} .*\n  launched by .*train.py:{launching} ", printed)


@each_page
def test_every_flag_that_a_page_uses_exists(page, cli):
    for command in commands_of(page):
        words = shlex.split(command, comments=True)
        if words[:1] in (["cutracer"], ["bin/cutracer"]):
            end = next((at for at, word in enumerate(words) if word in SHELL_OPERATORS), None)
            assert "Usage: cutracer" in cli(*words[1:end], "--help"), command


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        yield (page.parent / path).resolve() if path else page, anchor


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in links_of(page):
        assert target.exists()
        assert not anchor or anchor in anchors_of(target), f"{target.name}#{anchor}"


def test_the_readme_lists_every_page():
    listed = {target for target, _ in links_of(ROOT / "README.md")}
    assert set(ROOT.glob("docs/**/*.md")) <= listed


def test_the_walk_through_quotes_the_examples_that_are_built():
    sources = " ".join(path.read_text() for path in ROOT.glob("tests/example_*/*.[ct]*"))
    page = (ROOT / "docs/internals/extending.md").read_text()
    quotes = re.findall(r"```c\n(.*?)```", page, re.DOTALL)
    assert quotes
    for quote in quotes:
        assert " ".join(quote.split()) in " ".join(sources.split())


def test_output_that_differs_from_the_page_is_noticed():
    assert_printed(["at 0x10: ... warps", "...", "end"], "at 0xff: some warps\nmore\nend\n")
    with pytest.raises(AssertionError):
        assert_printed(["end", "at 0x10"], "at 0xff\nend\n")
