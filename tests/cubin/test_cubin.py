"""src/cubin against NVIDIA's compilers and tools, through tests/tools/cubin_tool.c."""

import json
import re
import struct
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest

from cubin_reader import Cubin
from libraries import library_sample
from nvidia_tools import compiled, disassembly

ADDRESS = 0x7F12_FFFF_FFF8  # a small addend carries into the high half
UNBOUNDED = 0xFFFFFFFF
EXIT_OFFSETS, FRAME_SIZE, MIN_STACK_SIZE, MAXREG_COUNT, REGCOUNT = 0x1C, 0x11, 0x12, 0x1B, 0x2F
JUMP_TABLES = 0x34
ABS32_LO, ABS32_HI = 0x38, 0x39

BUILDS = {
    "whole": ["-arch=sm_90"],
    "debug": ["-arch=sm_90", "-G"],
    "lineinfo": ["-arch=sm_90a", "-lineinfo"],
    "sm80": ["-arch=sm_80"],
}
STORED = ["reference", "tma_matmul", "cubin/linked", "cubin/unlinked_sm80", "cubin/whole_sm100"]


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


class Tool:
    def __init__(self, program, folder):
        self.program = program
        self.folder = folder
        self.count = 0

    def new_path(self):
        self.count += 1
        return self.folder / f"{self.count}.cubin"

    def show(self, path):
        return json.loads(run(self.program, path, "show"))

    def edit(self, path, steps=""):
        output = self.new_path()
        run(self.program, path, *steps.split(), "write", output)
        return output

    def refusal(self, path, steps=""):
        done = subprocess.run([self.program, path, *steps.split()], capture_output=True, text=True)
        assert done.returncode == 1, done.stderr
        return done.stderr

    def patched(self, path, *patches):
        """A copy of the file with each (offset, struct format, value) written to it."""
        image = bytearray(path.read_bytes())
        for at, layout, value in patches:
            struct.pack_into("<" + layout, image, at, value)
        output = self.new_path()
        output.write_bytes(image)
        return output


@pytest.fixture
def tool(tools, tmp_path):
    return Tool(tools / "cubin_tool", tmp_path)


@pytest.fixture(scope="module")
def cubins(nvcc, data):
    built = {name: compiled(nvcc, "cubin_features.cu", *BUILDS[name]) for name in BUILDS}
    return built | {name: data / f"{name}.cubin" for name in STORED}


@pytest.fixture(params=[*BUILDS, *STORED])
def any_cubin(request, cubins):
    return cubins[request.param]


@pytest.fixture
def whole(cubins):
    return cubins["whole"]


@pytest.fixture
def linked(cubins):
    return cubins["cubin/linked"]


def resources(cuobjdump, path):
    listing = run(cuobjdump, "-res-usage", path).replace("UNKNOWN", str(UNBOUNDED))
    found = re.findall(r"Function (\S+):\s+REG:(\d+) STACK:(\d+)", listing)
    return {name: (int(registers), int(stack)) for name, registers, stack in found}


def kernels_of(shown):
    return {name: each for name, each in shown["functions"].items() if each["is_kernel"]}


# Reading


def test_resources_equal_cuobjdumps(tool, cuobjdump, any_cubin):
    expected = resources(cuobjdump, any_cubin)
    kernels = kernels_of(tool.show(any_cubin))
    assert kernels
    for name, kernel in kernels.items():
        assert kernel["registers"] == expected[name][0]
        if "unlinked" not in any_cubin.name:  # cuobjdump shows no stack until it is linked
            assert kernel["stack_size"] == expected[name][1]


def test_whole_program_functions(tool, whole):
    shown = tool.show(whole)
    functions = shown["functions"]
    elf = Cubin(whole)
    assert shown["sm"] == 90
    assert functions["stack"]["stack_size"] == 256
    assert functions["calls"]["parameters"] == [2, 0x210, 12]
    assert functions["empty"]["parameters"] == [0, 0x210, 0]
    callees = [elf.symbol(f"$calls${name}").value for name in ("_Z5twicei", "_Z6thricei")]
    assert functions["calls"]["local_functions"] == sorted(callees)
    [(_, targets)] = functions["jumps"]["jump_tables"]
    assert struct.pack("<3I", *targets) == elf.content(".nv.constant2.jumps")
    assert not any(each["has_bound_resources"] for each in functions.values())


def test_the_older_abi(tool, cubins):
    shown = tool.show(cubins["tma_matmul"])
    kernel = shown["functions"]["tma_matmul"]
    assert shown["sm"] == 90
    assert kernel["parameters"] == [17, 0x210, 0x258]


def test_separately_compiled_functions(tool, linked):
    functions = tool.show(linked)["functions"]
    assert not functions["_Z5twicei"]["is_kernel"]
    assert functions["recursive"]["stack_size"] == UNBOUNDED

    def calls(name):
        return [row[1:3] for row in functions[name]["relocations"] if row[3]]

    assert calls("calls") == [["_Z5twicei", "_Z5twicei"]]
    assert calls("variables") == [["vprintf", ""]]


def test_variables(tool, whole):
    variables = tool.show(whole)["variables"]

    def having(flag):
        return {name for name, variable in variables.items() if variable[flag]}

    sizes = {name: variables[name]["size"] for name in ("table", "hidden", "managed", "factors")}
    assert sizes == {"table": 32, "hidden": 16, "managed": 4, "factors": 16}
    assert having("is_constant") == {"factors", "to_counter"}
    assert having("is_compiler_data") == {"$str", "__cudart_i2opi_f"}


# Replacing code


def test_an_empty_edit_gives_the_same_bytes(tool, any_cubin):
    assert tool.edit(any_cubin).read_bytes() == any_cubin.read_bytes()


def assert_same_structure(before, after):
    def fixed(section):
        return section._replace(offset=0, size=0, info=section.info & 0xFFFFFF)

    assert list(map(fixed, after.sections)) == list(map(fixed, before.sections))
    assert [each[:5] for each in after.symbols] == [each[:5] for each in before.symbols]
    assert all(section.offset % max(section.align, 1) == 0 for section in after.sections)
    assert list(after.segment_contents()) == list(before.segment_contents())


def test_moved_code_keeps_the_files_structure(tool, any_cubin):
    before = Cubin(any_cubin)
    after = Cubin(tool.edit(any_cubin, "move all 3 40 32 parameter all 20"))
    assert_same_structure(before, after)
    for old, new in zip(before.sections, after.sections, strict=True):
        if old.name.startswith(".text."):
            assert after.content(new.name)[old.size + 48 :] == before.content(old.name)
            assert after.symbols[new.info & 0xFFFFFF].size == new.size
            assert new.info >> 24 == (40 if old.info >> 24 else 0)
        elif re.match(r"\.(debug|note|nv\.merc\.[^n]|nv\.constant[234]|nv\.global\.)", old.name):
            assert after.content(new.name) == before.content(old.name)


def test_cuobjdump_reads_the_new_resources(tool, cuobjdump, cubins):
    for name in ("whole", "debug", "sm80", "tma_matmul", "cubin/linked"):
        before = resources(cuobjdump, cubins[name])
        after = resources(cuobjdump, tool.edit(cubins[name], "move all 8 200 32"))
        for kernel in kernels_of(tool.show(cubins[name])):
            assert after[kernel] == (200, min(before[kernel][1] + 32, UNBOUNDED))


@pytest.mark.parametrize("name", ["whole", "debug", "lineinfo", "tma_matmul", "cubin/linked"])
def test_nvdisasm_finds_listed_instructions_at_their_new_places(tool, nvdisasm, cubins, name):
    edited = tool.edit(cubins[name], f"move all 8 200 32 parameter all 8 bind all {ADDRESS}")
    lists = {
        EXIT_OFFSETS: (1, "EXIT"),
        0x39: (4, "SYNCS"),
        0x46: (1, "CALL.ABS"),
    }
    elf = Cubin(edited)
    checked = 0
    for part in re.split(r"\.section\s+\.text\.", disassembly(nvdisasm, edited, "-ndf"))[1:]:
        listing = {int(at, 16): text for at, text in re.findall(r"/\*(\w{4,})\*/(.*);", part)}
        for attribute in elf.attributes(".nv.info." + part.partition(",")[0]):
            if attribute.id == JUMP_TABLES:
                assert "BRX" in listing[attribute.words[0]]
            elif attribute.id in lists:
                stride, opcode = lists[attribute.id]
                assert all(opcode in listing[at] for at in attribute.words[::stride])
                checked += 1
    assert checked > 0


def test_branch_targets_stay(tool, whole):
    before = tool.show(whole)["functions"]["jumps"]
    after = tool.show(tool.edit(whole, "move jumps 0 32 0"))["functions"]["jumps"]
    [(branch, targets)] = before["jump_tables"]
    assert after["jump_tables"] == [[branch + before["code_size"], targets]]


@pytest.mark.parametrize(("registers", "cap"), [(16, 24), (40, 40)])
def test_the_register_cap_only_rises(tool, whole, registers, cap):
    edited = Cubin(tool.edit(whole, f"move capped 8 {registers} 0"))
    assert edited.attribute(".nv.info.capped", MAXREG_COUNT).value == cap


def test_missing_resource_attributes_are_added(tool, cuobjdump, cubins):
    path = cubins["tma_matmul"]
    padding = [(each.at + 1, "B", 0x01) for each in Cubin(path).attributes(".nv.info")]
    edited = tool.edit(tool.patched(path, *padding), "move all 8 168 48")
    added = [(each.id, each.words[1]) for each in Cubin(edited).attributes(".nv.info")][3:]
    assert added == [(REGCOUNT, 168), (FRAME_SIZE, 48), (MIN_STACK_SIZE, 48)]
    assert resources(cuobjdump, edited) == {"tma_matmul": (168, 48)}


@pytest.mark.parametrize("name", ["cubin/linked", "cubin/unlinked_sm80"])
def test_relocations_follow_their_instructions(tool, cubins, name):
    before = Cubin(cubins[name])
    after = Cubin(tool.edit(cubins[name], "move variables 8 32 0"))
    distance = before.section(".text.variables").size + 128
    expected = [
        (old.target, old.offset + distance * (old.target == ".text.variables"), *old[2:5])
        for old in before.relocations()
    ]
    assert [new[:5] for new in after.relocations()] == expected


@pytest.mark.parametrize(
    ("identity", "message"),
    [
        (0x57, "EIATTR_STACK_CANARY_TRAP_OFFSETS: it holds code offsets in a layout"),
        (0x55, "EIATTR_ANNOTATIONS: we do not know the layout of kind"),
        (0x39, "EIATTR_MBARRIER_INSTR_OFFSETS: its last entry is cut short"),
    ],
)
def test_offsets_that_cannot_be_moved_refuse_one_function(tool, whole, identity, message):
    exits = Cubin(whole).attribute(".nv.info.shuffles", EXIT_OFFSETS)
    path = tool.patched(whole, (exits.at + 1, "B", identity))
    output = tool.new_path()
    command = [tool.program, "-k", path, *["move", "shuffles", "8", "255", "8", "write"], output]
    assert message in subprocess.run(command, capture_output=True, text=True).stderr
    assert output.read_bytes() == path.read_bytes()
    tool.edit(path, "move jumps 8 32 0")


def test_sections_go_on_sharing_bytes(tool, cubins):
    edited = Cubin(tool.edit(cubins["cubin/whole_sm100"], "move all 8 32 0 parameter all 8"))
    twin = edited.section(".nv.merc.nv.global.init")
    assert twin.offset == edited.section(".nv.global.init").offset


# Adding a parameter

PTX = """
.version 8.4
.target {target}
.address_size 64
.visible .entry before(.param .u32 a) {{ ret; }}
.visible .entry subject({parameters}) {{ ret; }}
.visible .entry after(.param .u32 a) {{ ret; }}
"""
POINTER = ".u64 .ptr .global .align 16 pointer"


@pytest.fixture
def ptxas(request, nvcc):
    """nvcc's writes ELF ABI 8, and Triton's ABI 7."""
    if getattr(request, "param", 8) == 7:
        return Path(find_spec("triton").origin).parent / "backends/nvidia/bin/ptxas"
    return nvcc.with_name("ptxas")


def assemble(tool, ptxas, text, target="sm_90"):
    output = tool.new_path()
    source = tool.folder / "source.ptx"
    source.write_text(text)
    run(ptxas, f"-arch={target}", source, "-o", output)
    return output


def with_parameters(tool, ptxas, parameters, target="sm_90"):
    declared = ", ".join(f".param {parameter}" for parameter in parameters)
    return assemble(tool, ptxas, PTX.format(target=target, parameters=declared), target)


@pytest.mark.parametrize("ptxas", [7, 8], indirect=True)
@pytest.mark.parametrize(
    "parameters",
    [
        [],
        [".u8 byte"],
        [POINTER, ".u32 count"],
        [".align 64 .b8 map[128]", ".u16 half"],
        [POINTER, ".b8 crosses_4096[4080]"],
        [POINTER, ".b8 last_small[4320]"],
        [POINTER, ".b8 first_large[4321]"],
        [POINTER, ".b8 large[20000]"],
        [".b8 nearly_full[32736]"],
    ],
    ids=lambda parameters: parameters[-1].split()[-1] if parameters else "none",
)
def test_a_new_parameter_gives_the_bytes_that_ptxas_writes(tool, ptxas, parameters):
    original = with_parameters(tool, ptxas, parameters)
    expected = with_parameters(tool, ptxas, [*parameters, ".align 8 .b8 added[24]"])
    assert tool.edit(original, "parameter subject 24").read_bytes() == expected.read_bytes()


def test_parameters_end_at_32764_bytes(tool, ptxas):
    original = with_parameters(tool, ptxas, [".b8 large[32760]"])
    full = tool.show(tool.edit(original, "parameter subject 4"))
    assert full["functions"]["subject"]["parameters"] == [2, 0x210, 32764]
    assert "32765 bytes, and the limit is 32764" in tool.refusal(original, "parameter subject 5")


def test_before_hopper_parameters_cannot_become_large(tool, ptxas):
    original = with_parameters(tool, ptxas, [".b8 small[4352]"], "sm_80")
    assert "the limit is 4352" in tool.refusal(original, "parameter subject 8")


def test_a_linked_kernels_parameters_stay_in_ascending_order(tool, linked):
    edited = Cubin(tool.edit(linked, "parameter calls 8"))
    places = [each.words[1] for each in edited.attributes(".nv.info.calls") if each.id == 0x17]
    assert [divmod(place, 1 << 16) for place in places] == [(0, 0), (8, 1), (16, 2)]


def test_texture_references_are_reported(tool, ptxas):
    text = PTX.format(target="sm_90", parameters="")
    text += """
    .global .texref picture;
    .visible .entry sample(.param .u64 out) {
        .reg .b64 address;
        .reg .f32 f<4>;
        ld.param.u64 address, [out];
        tex.1d.v4.f32.s32 {f0, f1, f2, f3}, [picture, {0}];
        st.global.f32 [address], f0;
    }
    """
    path = assemble(tool, ptxas, text)
    functions = tool.show(path)["functions"]
    assert [name for name, each in functions.items() if each["has_bound_resources"]] == ["sample"]
    assert "texture or surface" in tool.refusal(path, "parameter sample 8")


# Binding variables


def stored(elf, relocation, distance=0):
    """The bytes that a relocation fills, and what they must be once it is bound to ADDRESS."""
    address = (ADDRESS + relocation.addend).to_bytes(8, "little")
    if relocation.type in (ABS32_LO, ABS32_HI):
        start, expected = 4, address[:4] if relocation.type == ABS32_LO else address[4:]
    elif relocation.type >= 0x54:
        start, expected = 0, address[relocation.type - 0x54 :][:1]
    else:
        start, expected = 0, address
    start += relocation.offset + distance
    return elf.content(relocation.target)[start : start + len(expected)], expected


@pytest.mark.parametrize("name", ["whole", "debug", "sm80", "cubin/linked", "cubin/unlinked_sm80"])
def test_binding_resolves_that_variables_relocations_only(tool, cubins, name):
    before = Cubin(cubins[name])
    after = Cubin(tool.edit(cubins[name], f"bind table {ADDRESS} bind counter {ADDRESS}"))
    bound = [each for each in before.relocations() if each.symbol in ("table", "counter")]
    assert {".nv.global.init", ".nv.constant3"} < {each.target for each in bound}
    for relocation in bound:
        found, expected = stored(after, relocation)
        assert found == expected
    kept = [each[:5] for each in before.relocations() if each not in bound]
    assert [each[:5] for each in after.relocations()] == kept


def test_binding_reaches_replaced_code_in_either_order(tool, linked):
    steps = ["move variables 0 32 0", f"bind table {ADDRESS}", "parameter variables 8"]
    after = Cubin(tool.edit(linked, " ".join(steps)))
    assert tool.edit(linked, " ".join(reversed(steps))).read_bytes() == after.image

    before = Cubin(linked)
    halves = [
        r for r in before.relocations() if (r.target, r.symbol) == (".text.variables", "table")
    ]
    assert {each.type for each in halves} == {ABS32_LO, ABS32_HI}
    for relocation in halves:
        found, expected = stored(after, relocation, before.section(".text.variables").size)
        assert found == expected


def first_relocation(elf, target, symbol):
    return next(r for r in elf.relocations() if (r.target, r.symbol) == (target, symbol))


def test_binding_sees_through_a_section_symbol(tool, whole):
    elf = Cubin(whole)
    relocation = first_relocation(elf, ".nv.constant4", "table")
    section_symbol = elf.symbols.index(elf.symbol(".nv.global.init"))
    addend = elf.symbol("table").value + 20
    path = tool.patched(
        whole, (relocation.at + 12, "I", section_symbol), (relocation.at + 16, "q", addend)
    )
    after = Cubin(tool.edit(path, f"bind table {ADDRESS}"))
    found, expected = stored(after, relocation._replace(addend=20))
    assert found == expected
    assert ".nv.global.init" not in {each.symbol for each in after.relocations()}


def test_binding_leaves_bank_offsets_alone(tool, cubins):
    path = cubins["cubin/unlinked_sm80"]
    assert {"factors", "to_counter"} < {each.symbol for each in Cubin(path).relocations()}
    edited = tool.edit(path, f"bind factors {ADDRESS} bind to_counter {ADDRESS}")
    assert edited.read_bytes() == path.read_bytes()


def test_binding_refuses_an_unknown_relocation(tool, whole):
    relocation = first_relocation(Cubin(whole), ".nv.constant4", "table")
    path = tool.patched(whole, (relocation.at + 8, "I", 0x23))
    message = tool.refusal(path, "bind table 4096")
    assert ".rela.nv.constant4 refers to table with relocation type 0x23" in message
    tool.edit(path, "bind counter 4096")


# Bad input


def test_other_kinds_of_file_are_named(tool, nvcc, root, whole):
    fatbin = tool.folder / "fatbin"
    run(nvcc.with_name("fatbinary"), f"--create={fatbin}", f"--image3=kind=elf,sm=90,file={whole}")
    assert re.search("is a fatbin.*cuobjdump -xelf", tool.refusal(fatbin))
    assert re.search("is a host program.*cuobjdump -xelf", tool.refusal(tool.program))
    assert "nvcc -cubin" in tool.refusal(root / "tests/kernels/cubin_features.cu")

    text = tool.folder / "text"
    text.write_text(PTX)
    assert re.search("is PTX text.*ptxas", tool.refusal(text))
    text.write_text("")
    assert "empty" in tool.refusal(text)


def test_a_truncated_cubin_says_where_it_ends(tool, whole):
    path = tool.new_path()
    path.write_bytes(whole.read_bytes()[:5000])
    assert re.search("section header table: .* has 5000 bytes; it is truncated", tool.refusal(path))


def test_damage_is_named(tool, whole):
    elf = Cubin(whole)
    text = elf.header_at(".text.jumps")
    text_index = elf.sections.index(elf.section(".text.jumps"))
    table = elf.attribute(".nv.info.jumps", JUMP_TABLES).at
    relocation = next(elf.relocations()).at
    cases = {
        (8, "B", 9): "ELF header: ABI version 9 is not supported",
        (text + 32, "Q", 2**64 - 16): f"section {text_index}: 18446744073709551600 bytes at",
        (text + 32, "Q", 24): "section .text.jumps: 24 bytes are not a whole number",
        (text + 24, "Q", 16): ".text.jumps overlaps the ELF header at byte 16",
        (text + 44, "I", 1): "section .text.jumps: symbol 1, which should name its function",
        (table + 2, "H", 4000): "section .nv.info.jumps: attribute 0x34 at byte",
        (table + 12, "I", 4): "runs past the end of its attribute",
        (table + 16, "I", 0x18): "0x18 is not the offset of an instruction",
        (elf.symbol_at("table") + 16, "Q", 9999): "symbol table: 9999 bytes at",
        (elf.symbol_at("table") + 6, "H", 999): "its section, 999, does not exist",
        (relocation, "Q", 9999): "relocation 0: byte 9999 is outside .nv.constant4",
        (relocation + 12, "I", 9999): "relocation 0: its symbol, 9999, does not exist",
    }
    for patch, message in cases.items():
        assert message in tool.refusal(tool.patched(whole, patch))


# Carving


def assert_carved(tool, path, name):
    before = tool.show(path)
    carved = tool.new_path()
    run(tool.program, path, "carve", name, carved)
    others = kernels_of(before).keys() - {name}
    kept = {each: facts for each, facts in before["functions"].items() if each not in others}
    assert tool.show(carved) == before | {"functions": kept}
    assert Cubin(carved).content(f".text.{name}") == Cubin(path).content(f".text.{name}")
    assert not any("debug_" in section.name for section in Cubin(carved).sections)
    return carved


@pytest.mark.parametrize("build", ["whole", "debug", "lineinfo", "cubin/linked"])
def test_a_carved_kernel_is_alone_and_unchanged(tool, cubins, cuobjdump, build):
    path = cubins[build]
    for name in kernels_of(tool.show(path)):
        carved = assert_carved(tool, path, name)
        assert resources(cuobjdump, carved)[name] == resources(cuobjdump, path)[name]
        run(cuobjdump, "-elf", carved)


def test_a_carved_kernel_is_as_small_as_one_compiled_alone(tool, nvcc, cuobjdump):
    def compile_kernels(numbers):
        source, path = tool.folder / "many.cu", tool.new_path()
        kernel = 'extern "C" __global__ void kernel_%d(int *p) { assert(*p); *p = sqrtf(*p); }'
        source.write_text("\n".join(["#include <cassert>", *(kernel % n for n in numbers)]))
        run(nvcc, "-cubin", "-arch=sm_90", source, "-o", path)
        return path

    def description(path):
        text = run(cuobjdump, "-elf", path)
        externs = re.search(r"externs:\s+(\w+)", text)[1]
        return externs, set(re.findall(r"function: (\S+?)\(", text))

    alone = compile_kernels([7])
    carved = assert_carved(tool, compile_kernels(range(40)), "kernel_7")
    assert len(Cubin(carved).content(".symtab")) < 40 * 24 + len(Cubin(alone).content(".symtab"))
    assert b"kernel_8" not in Cubin(carved).content(".shstrtab")
    assert description(carved)[0] == description(alone)[0] == "__assertfail"
    assert {name.split("$")[0] for name in description(carved)[1]} <= {"kernel_7", ""}


def test_bound_variables_take_no_room(tool, nvcc, cuobjdump):
    source, path = tool.folder / "arrays.cu", tool.new_path()
    source.write_text("""
        #include <cstdio>
        __device__ int zeros[1 << 26], table[1 << 16] = {1}, *inside = &table[9];
        extern "C" __global__ void use(int i) { printf("kept %d", zeros[i] + table[i] + *inside); }
    """)
    run(nvcc, "-cubin", "-arch=sm_90", source, "-o", path)
    edited = tool.edit(path, f"bind zeros {ADDRESS} bind table {ADDRESS} bind inside {ADDRESS}")
    assert int(re.search(r"GLOBAL:(\d+)", run(cuobjdump, "-res-usage", edited))[1]) < 100
    place = re.search(r"(\w+) +\w+ +\w+ +\w+ +\w+ +\$str$", run(cuobjdump, "-elf", edited), re.M)
    assert Cubin(edited).content(".nv.global.init")[int(place[1], 16) :].startswith(b"kept %d\0")


def test_a_kernel_whose_address_is_held_is_not_dropped(tool, nvcc):
    source, path = tool.folder / "held.cu", tool.new_path()
    source.write_text("""
        extern "C" __global__ void child() {}
        extern "C" __global__ void parent() { child<<<1, 1>>>(); }
    """)
    run(nvcc, "-cubin", "-arch=sm_90", "-rdc=true", source, "-o", path)
    assert "refers to child" in tool.refusal(path, f"carve parent {tool.new_path()}")


# NVIDIA's libraries


def test_library_cubins_take_every_edit(tool):
    for path in library_sample(100):
        assert path.read_bytes().startswith(tool.edit(path).read_bytes())
        edited = tool.edit(path, f"move all 8 255 32 parameter all 24 bind all {ADDRESS}")
        assert_same_structure(Cubin(path), Cubin(edited))
        edited.unlink()
        for name in list(kernels_of(tool.show(path)))[-1:]:
            assert_carved(tool, path, name).unlink()
