"""Display text and traced registers, and how nvdisasm is found, run and cached."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import zstandard

from cubin_reader import Cubin
from nvidia_tools import compiled
from sass_oracle import functions_of, pack

FAKE = """#!/bin/sh
echo "$0" >> {log}
{body}
"""
TWO_LINES = r"printf '  /*0000*/  FIRST ;\n  /*0010*/  @P0 SECOND;\n'"
LOAD_AND_BRANCH = [0x000EA2000C1E1B00_0000100402048981, 0x000FEA000383FFFF_FFFFFFFC00F87947]
PLAIN = ["@!P0 LDG R4, desc[UR4][R2.64+0x10] ;", "BRA 0x0 ;"]


class Host:
    """Runs a copy of the listing tool, far from this checkout's own nvdisasm."""

    def __init__(self, tools, folder):
        self.folder = folder
        self.log = folder / "runs"
        self.program = self.install(tools / "sass_listing", "host/bin")
        self.environment = {"XDG_CACHE_HOME": folder / "cache", "PATH": folder / "path"}

    def install(self, program, place):
        (self.folder / place).mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(program, self.folder / place))

    def fake(self, body=TWO_LINES, place="path"):
        script = self.folder / "nvdisasm"
        script.write_text(FAKE.format(log=self.log, body=body))
        script.chmod(0o755)
        return self.install(script, place)

    def list(self, *options, words=LOAD_AND_BRANCH, **environment):
        """The lines, and the reason why they are plain."""
        code = self.folder / "code"
        code.write_bytes(pack(words))
        done = subprocess.run(
            [self.program, code, *options],
            env=self.environment | environment,
            capture_output=True,
            text=True,
            check=True,
        )
        return done.stdout.splitlines(), done.stderr.strip()

    def runs(self):
        """The nvdisasms that have run since this was last asked."""
        paths = set(self.log.read_text().splitlines()) if self.log.exists() else set()
        self.log.unlink(missing_ok=True)
        return paths

    def entries(self):
        return [path for path in (self.folder / "cache").rglob("*") if path.is_file()]


FAKED = (["FIRST ;", "@P0 SECOND;"], "")
without_toolkit_copy = pytest.mark.skipif(
    Path("/usr/local/cuda/bin/nvdisasm").exists(), reason="the toolkit's nvdisasm would be found"
)


@pytest.fixture
def host(tools, tmp_path):
    return Host(tools, tmp_path)


def recorded_tables(shared):
    """Each kernel that CUTracer traced, with its words and its table of instructions."""
    folder = shared / "data/reference-run"
    functions = {}
    for cubin in folder.rglob("*.cubin"):
        functions |= functions_of(cubin)
    for trace in sorted(folder.rglob("*.ndjson*")):
        with (zstandard.open if trace.suffix == ".zst" else open)(trace, "rt") as file:
            metadata = json.loads(file.readline())
        words, table = functions[metadata["mangled_name"]], metadata["instructions"]
        yield words, [table[str(i)] for i in range(len(words))]


def test_text_is_spelled_as_cutracer_spells_it(host, shared, nvdisasm):
    tables = list(recorded_tables(shared))
    assert len(tables) == 18
    for words, table in tables:
        expected = [instruction["sass"] for instruction in table]
        assert host.list(words=words, PATH=nvdisasm.parent) == (expected, "")


def test_traced_registers_are_those_of_cutracer(tools, shared, tmp_path):
    sub_word = []
    for words, table in recorded_tables(shared):
        (tmp_path / "code").write_bytes(pack(words))
        output = subprocess.check_output([tools / "sass_facts", tmp_path / "code"], text=True)
        for facts, recorded in zip(map(json.loads, output.splitlines()), table, strict=True):
            registers = recorded.get("regs", [])
            if recorded["sass"].startswith(("LDG.E.S8", "LDG.E.U16")):
                # CUTracer loses the data register of these.
                sub_word.append(recorded["sass"])
                registers = [int(facts["defs"].removeprefix("R")), *registers]
            assert facts["regs"] == registers, recorded["sass"]
            assert facts["uregs"] == recorded.get("uregs", []), recorded["sass"]
    assert sub_word


@pytest.mark.parametrize("options", [[], ["ignore-children"]])
def test_real_nvdisasm(host, nvdisasm, options):
    lines, reason = host.list(*options, PATH=nvdisasm.parent)
    assert (lines, reason) == (["@!P0 LDG.E.64 R4, desc[UR4][R2.64+0x10] ;", "BRA 0x0 ;"], "")


def test_functions_listed_together_read_as_they_do_alone(host, nvdisasm, nvcc, tmp_path):
    cubin = compiled(nvcc, "cubin_features.cu", "-arch=sm_90a", "-O3")
    paths = {}
    for section in Cubin(cubin).sections:
        if section.name.startswith(".text."):
            paths[section.name] = tmp_path / section.name
            paths[section.name].write_bytes(Cubin(cubin).content(section.name))
    host.fake(f'echo run >> {tmp_path}/count; exec {nvdisasm} "$@"')

    def listed(*files):
        environment = host.environment | {"XDG_CACHE_HOME": tmp_path / f"cache{len(files)}"}
        command = [host.program, "together", *files]
        return subprocess.check_output(command, env=environment, text=True).splitlines()

    together = listed(*paths.values())
    assert (tmp_path / "count").read_text() == "run\n"
    assert together == [line for path in paths.values() for line in listed(path)]
    relative = "BRA", "BRX", "BSSY", "CALL.REL", "RET.REL", "LEPC"
    assert [name for name in relative if not any(name in line for line in together)] == []


def test_illegal_word_gives_plain_text(host, nvdisasm):
    lines, reason = host.list(words=[*LOAD_AND_BRANCH, 0xFFF], PATH=nvdisasm.parent)
    assert lines == [*PLAIN, f"UNKNOWN 0x{0xFFF:032x} ;"]
    assert "0x00000020" in reason


@without_toolkit_copy
def test_missing_nvdisasm_gives_plain_text(host):
    lines, reason = host.list()
    assert lines == PLAIN
    assert "nvdisasm is not on PATH" in reason


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("echo 'nvdisasm fatal: no such chip' >&2; exit 1", "nvdisasm fatal: no such chip"),
        ("kill -KILL $$", "printed nothing for the instruction at 0x0"),
        ("echo '/*0000*/ FIRST ;'", "printed nothing for the instruction at 0x10"),
        (r"printf '/*0000*/ FIRST ;\n/*0010*/ CUT'", "printed nothing for the instruction at 0x10"),
    ],
)
def test_failure_gives_plain_text_and_is_not_cached(host, body, cause):
    program = host.fake(body)
    assert host.list() == (PLAIN, f"{program}: {cause}")
    assert host.entries() == []


def test_child_gets_no_injection_and_no_blocked_signals(host):
    host.fake(
        "while read -r name mask; do [ $name = SigBlk: ] && blocked=$mask; done < /proc/$$/status\n"
        'echo "/*0000*/ ${CUDA_INJECTION64_PATH-none} ${LD_PRELOAD-none} $OTHER;"\n'
        'echo "/*0010*/ $blocked;"'
    )
    lines, _ = host.list(CUDA_INJECTION64_PATH="tracer.so", LD_PRELOAD="", OTHER="kept")
    assert lines == ["none none kept;", "0000000000000000;"]


def test_cache_answers_for_the_same_code_only(host):
    host.fake()
    assert host.list() == FAKED
    assert host.runs()
    assert host.list() == FAKED
    assert not host.runs()
    host.list(words=LOAD_AND_BRANCH[::-1])
    assert host.runs()


def test_the_cache_drops_what_was_used_longest_ago(host):
    host.fake()
    host.list()
    [used] = host.entries()
    os.utime(used, (1, 1))
    others = [used.with_name(f"sm90-{age:016x}") for age in range(4)]
    for age, other in enumerate(others):
        other.touch()
        os.truncate(other, 100 << 20)
        os.utime(other, (1000 - age, 1000 - age))

    host.list()
    host.list(words=LOAD_AND_BRANCH[::-1])
    assert [path.exists() for path in (used, *others)] == [True, True, True, False, False]


def test_a_version_1_cache_still_answers(host, data):
    shutil.copytree(data / "formats/version1_cache", host.folder / "cache")
    host.fake()
    assert host.list() == FAKED
    assert not host.runs()


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: b"",
        lambda entry: entry[:-3],
        lambda entry: entry.replace(b"FIRST", b"WORST"),
        lambda entry: entry.replace(pack(LOAD_AND_BRANCH), pack(LOAD_AND_BRANCH[::-1])),
        lambda entry: b"X" + entry[1:],
    ],
)
def test_damaged_entry_is_replaced(host, damage):
    host.fake()
    host.list()
    [entry] = host.entries()
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    assert host.list() == FAKED
    assert entry.read_bytes() == whole


def test_cache_that_cannot_be_written_is_harmless(host):
    host.fake()
    (host.folder / "cache").write_text("a file where the folder should be")
    assert host.list() == FAKED


def test_cache_defaults_to_the_home_folder(host):
    host.fake()
    host.list(XDG_CACHE_HOME="", HOME=host.folder)
    assert len(list(host.folder.glob(".cache/cutracer/*/*"))) == 1


PACKAGES = "lib/python3.12/site-packages"


@pytest.mark.parametrize(
    ("variable", "place"),
    [
        ("CUDA_HOME", "odd [a,b]*/bin"),
        ("CUDA_PATH", "toolkit/bin"),
        *(
            pytest.param(*case, marks=without_toolkit_copy)
            for case in [
                ("VIRTUAL_ENV", f"venv/{PACKAGES}/nvidia/cu13/bin"),
                ("CONDA_PREFIX", f"conda/{PACKAGES}/triton/backends/nvidia/bin"),
                ("UNUSED", f"host/{PACKAGES}/triton/backends/nvidia/bin"),
                ("UNUSED", f"host/build/venv/{PACKAGES}/nvidia/cu13/bin"),
            ]
        ),
    ],
)
def test_places_where_nvdisasm_is_found(host, variable, place):
    program = host.fake(place=place)
    assert host.list(**{variable: host.folder / Path(place).parts[0]}) == FAKED
    assert host.runs() == {str(program)}


@without_toolkit_copy
def test_wheels_beside_a_loaded_library_are_searched(host):
    source = host.folder / "empty.c"
    source.write_text("int present;")
    program = host.fake(place=f"python/{PACKAGES}/nvidia/cu13/bin")
    library = host.folder / f"python/{PACKAGES}/extension.so"
    subprocess.run(["cc", "-shared", "-o", library, source], check=True)
    assert host.list(LD_PRELOAD=library, ASAN_OPTIONS="verify_asan_link_order=0") == FAKED
    assert host.runs() == {str(program)}


def test_path_comes_before_the_toolkit(host):
    first = host.fake()
    host.fake(place="toolkit/bin")
    host.list(CUDA_HOME=host.folder / "toolkit")
    assert host.runs() == {str(first)}
