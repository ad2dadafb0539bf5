"""The line table reader, against nvdisasm."""

import re
import subprocess

import pytest

from nvidia_tools import compiled, disassembly

BUILDS = {
    "lineinfo": ["-arch=sm_90", "-lineinfo"],
    "debug": ["-arch=sm_90", "-G"],
    "separate": ["-arch=sm_90", "-lineinfo", "-rdc=true"],
    "ampere": ["-arch=sm_80", "-lineinfo", "-rdc=true"],
    "blackwell": ["-arch=sm_100", "-lineinfo"],
    "plain": ["-arch=sm_90"],
}


@pytest.fixture(scope="module")
def cubins(nvcc, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lines")
    found = {name: compiled(nvcc, "inlining.cu", *BUILDS[name]) for name in BUILDS}
    found["linked"] = folder / "linked.cubin"

    # Linked behind another unit, whose names come first in the string table.
    other = folder / "other.cubin"
    source = folder / "other.cu"
    source.write_text("__global__ void other(int *p) { *p = __shfl_up_sync(1, *p, 1); }")
    subprocess.run([nvcc, "-cubin", *BUILDS["separate"], source, "-o", other], check=True)
    link = [nvcc, "-arch=sm_90", "-dlink", "-cubin", other, found["separate"]]
    subprocess.run([*link, "-o", found["linked"]], check=True)
    return found | {"triton": data / "tma_matmul.cubin", "proton": data / "proton_add.cubin"}


def our_places(tools, *arguments):
    """{(function, offset): [(file, line, function), ...]}, in the order printed."""
    listing = subprocess.check_output([tools / "source_lines", *arguments], text=True)
    places = {}
    for function, offset, *rest in (line.split("\t") for line in listing.splitlines()):
        stack = zip(rest[::3], map(int, rest[1::3]), rest[2::3], strict=True)
        places[function, int(offset)] = list(stack)
    return places


def nvdisasm_places(nvdisasm, cubin):
    listing = disassembly(nvdisasm, cubin, "-gi")
    places, function, stack, fresh = {}, None, [], []
    for line in listing.splitlines():
        if section := re.match(r"\s*\.section\s+\.text\.([^,]+)", line):
            function, stack = section[1], []
        elif place := re.match(r'\s*//## File "(.*?)", line (\d+)', line):
            fresh.append((place[1], int(place[2])))
        elif instruction := re.match(r"\s*/\*([0-9a-f]{4,})\*/", line):
            stack, fresh = fresh or stack, []
            places[function, int(instruction[1], 16)] = stack
    return places


@pytest.mark.parametrize(
    "build", ["lineinfo", "debug", "separate", "linked", "ampere", "blackwell", "triton", "proton"]
)
def test_places_agree_with_nvdisasm(tools, nvdisasm, cubins, build):
    ours = our_places(tools, cubins[build])
    expected = nvdisasm_places(nvdisasm, cubins[build])
    assert any(expected.values())
    assert {at: [place[:2] for place in stack] for at, stack in ours.items()} == expected


def function_stacks(tools, cubin):
    places = our_places(tools, cubin, "nested").values()
    return {tuple(place[2] for place in stack) for stack in places}


def test_each_place_names_its_function(tools, cubins):
    assert function_stacks(tools, cubins["lineinfo"]) == {
        ("nested",),
        ("_Z5outerfPf", "nested"),
        ("_Z5innerf", "_Z5outerfPf", "nested"),
        ("_Z5apartf",),
        ("_Z5innerf", "_Z5apartf"),
    }


def test_names_that_the_linker_loses_are_empty_rather_than_wrong(tools, cubins):
    stacks = function_stacks(tools, cubins["linked"])
    assert stacks == {("nested",), ("", "nested"), ("", "", "nested"), ("_Z5apartf",)}


def test_ids_run_on_into_a_separately_compiled_callee(tools, cubins):
    whole = our_places(tools, cubins["linked"])
    by_id = list(our_places(tools, cubins["linked"], "nested").items())
    in_order = ["nested", "_Z5apartf"]
    assert by_id == [item for name in in_order for item in whole.items() if item[0][0] == name]


def test_a_cubin_without_line_information_has_no_places(tools, cubins):
    places = our_places(tools, cubins["plain"])
    assert places
    assert not any(places.values())


def test_a_damaged_table_is_named(tools, data, tmp_path):
    image = (data / "tma_matmul.cubin").read_bytes()
    line_base_and_range = b"\x01\x01\xfb\x0e\x0a"
    damaged = tmp_path / "damaged.cubin"
    damaged.write_bytes(image.replace(line_base_and_range, b"\x01\x01\xfb\x00\x0a"))
    result = subprocess.run([tools / "source_lines", damaged], capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr == "section .debug_line: unit at byte 0: its header is damaged\n"
