"""Asks nvdisasm and the decoder about the same instruction words.

nvdisasm gives text for raw code, but registers read and written (with their widths) only for a
cubin. So words are also planted in a kernel that is otherwise padding.
"""

import json
import re
import subprocess
from dataclasses import dataclass

from cubin_reader import Cubin
from nvidia_tools import disassemble

WORD_BYTES = 16
EXIT_WORD = 0x000FEA0003800000_000000000000794D
NO_SCOREBOARD = 7
F2FP_OPCODE = 0x23E
PRINT_DESCRIPTOR = 1 << 101

# Planted in a kernel, these would send nvdisasm's flow analysis astray.
CONTROL = {"BRA", "BRX", "BRXU", "CALL", "RET", "JMP", "JMX", "JMXU", "EXIT", "BSSY", "BSYNC"}
CONTROL |= {"BREAK", "WARPSYNC", "ENDCOLLECTIVE", "BPT", "LEPC", "ULEPC", "KILL"}

LINE = re.compile(r"\s+/\*([0-9a-f]{4,})\*/\s+(.*?;)")
FILES = {"GPR": "R", "PRED": "P", "UGPR": "UR", "UPRED": "UP"}


@dataclass
class Instruction:
    """What nvdisasm says of a word."""

    sm: int
    word: int
    address: int
    text: str
    defs: set | None = None
    uses: set | None = None

    @property
    def body(self):
        return re.sub(r"^@\S+ ", "", self.text)

    @property
    def modifiers(self):
        return re.match(r"[\w.?]+", self.body)[0].split(".")

    @property
    def op(self):
        name = self.modifiers[0]
        return "REDG" if name == "RED" else name  # the name that Hopper gave it


def target_of(sm):
    """What nvcc calls the architecture, with all its features."""
    return f"sm_{sm}a" if sm >= 90 else f"sm_{sm}"


def pack(words):
    return b"".join(word.to_bytes(WORD_BYTES, "little") for word in words)


def unpack(code):
    starts = range(0, len(code), WORD_BYTES)
    return [int.from_bytes(code[at : at + WORD_BYTES], "little") for at in starts]


def field(word, first, width):
    return word >> first & (1 << width) - 1


def functions_of(path):
    """The words of each code section, by the function's name."""
    cubin = Cubin(path)
    names = [section.name for section in cubin.sections if section.name.startswith(".text.")]
    return {name.removeprefix(".text."): unpack(cubin.content(name)) for name in names}


def cells(line):
    return line.partition("// |")[2].split("|")


def parse_life_ranges(output):
    """For each instruction of a `-plr -lrm narrow` listing, the registers written and read."""
    lines = output.splitlines()
    title = next(i for i, line in enumerate(lines) if "// |" in line and "GPR" in line)
    rule = next(i for i in range(title, len(lines)) if "// +" in lines[i])
    files = [FILES.get(cell.strip()) for cell in cells(lines[title])]
    digits = [cells(line) for line in lines[title + 1 : rule]]

    for line in filter(LINE.match, lines[rule:]):
        defs, uses = set(), set()
        for column, cell in enumerate(cells(line)):
            for mark in re.finditer("[v^x]", cell):
                number = int("".join(row[column][mark.start()] for row in digits))
                for registers, marks in (defs, "^x"), (uses, "vx"):
                    if mark[0] in marks:
                        registers.add(f"{files[column]}{number}")
        yield defs, uses


class Oracle:
    ROOM = 4000

    def __init__(self, nvdisasm, nvcc, tools, folder, sm):
        self.nvdisasm, self.tools, self.folder, self.sm = nvdisasm, tools, folder, sm
        target = target_of(sm)
        source, cubin = folder / "room.ptx", folder / "room.cubin"
        padding = "pmevent 1;\n" * (self.ROOM + 1)
        source.write_text(f".version 9.0\n.target {target}\n.entry room() {{\n{padding}}}")
        subprocess.run([nvcc, "-cubin", f"-arch={target}", "-o", cubin, source], check=True)
        self.room = Cubin(cubin)

    def outspoken(self, word):
        """Ampere and Ada code uses a descriptor whether or not it asks for that to be printed."""
        return word | PRINT_DESCRIPTOR if 80 <= self.sm < 90 else word

    def keeps_quiet_about(self, word):
        return self.sm == 75 and field(word, 0, 12) == F2FP_OPCODE

    def decode(self, words):
        path = self.folder / "input"
        path.write_bytes(pack(words))
        facts = subprocess.check_output([self.tools / "sass_facts", path, str(self.sm)], text=True)
        return [json.loads(line) for line in facts.splitlines()]

    def run_nvdisasm(self, words):
        name = target_of(self.sm).replace("sm_", "SM")
        return disassemble(self.nvdisasm, pack(map(self.outspoken, words)), "-b", name)

    def unrecognised(self, words):
        """Those whose opcode the architecture lacks."""
        errors = self.run_nvdisasm(words).stderr
        addresses = re.findall(r"Unrecognized operation.* at address (0x\w+)", errors)
        return [words[int(at, 16) // WORD_BYTES] for at in addresses]

    def disassemble(self, words):
        """Leaves out the words that nvdisasm calls illegal."""
        result = self.run_nvdisasm(words)
        refused = {int(at, 16) for at in re.findall(r"at address (0x\w+)", result.stderr)}
        if refused:
            kept = [word for i, word in enumerate(words) if i * WORD_BYTES not in refused]
            return self.disassemble(kept)
        assert result.returncode == 0, result.stderr
        lines = [(int(at, 16), text) for at, text in LINE.findall(result.stdout)]
        return [
            Instruction(self.sm, words[at // WORD_BYTES], at, " ".join(text.split()))
            for at, text in lines
            if not re.search(r"INVALID|\?\?\?", text)
        ]

    def add_life_ranges(self, instructions):
        plain = [insn for insn in instructions if insn.op not in CONTROL]
        image, start = self.room.image, self.room.section(".text.room").offset
        for first in range(0, len(plain), self.ROOM):
            batch = plain[first : first + self.ROOM]
            code = pack([self.outspoken(insn.word) for insn in batch] + [EXIT_WORD])
            cubin = image[:start] + code + image[start + len(code) :]
            result = disassemble(self.nvdisasm, cubin, "-c", "-plr", "-lrm", "narrow")
            assert result.returncode == 0, result.stderr
            ranges = list(parse_life_ranges(result.stdout))
            for insn, (defs, uses) in zip(batch, ranges[: len(batch)], strict=True):
                insn.defs, insn.uses = defs, uses

    def ask(self, words):
        """Pairs nvdisasm's view with the decoder's, for each legal word."""
        instructions = self.disassemble(words)
        self.add_life_ranges(instructions)
        facts = self.decode([insn.word for insn in instructions])
        return list(zip(instructions, facts, strict=True))
