"""A plain reader of cubins that shares nothing with src/cubin, to check what that writes."""

import struct
from collections import namedtuple

SECTION = struct.Struct("<IIQQQQIIQQ")
SEGMENT = struct.Struct("<IIQQQQQQ")
SYMBOL = struct.Struct("<IBBHQQ")
RELA, NOBITS, REL = 4, 8, 9

Section = namedtuple("Section", "name type flags address offset size link info align entry_size")
Segment = namedtuple("Segment", "type flags offset address physical file_size memory_size align")
Symbol = namedtuple("Symbol", "name info other section value size")
Relocation = namedtuple("Relocation", "target offset type symbol addend at")
Attribute = namedtuple("Attribute", "id value words at")


class Cubin:
    def __init__(self, path):
        self.image = path.read_bytes()
        segments_at, self.sections_at = struct.unpack_from("<QQ", self.image, 32)
        segment_count, _, section_count, names = struct.unpack_from("<4H", self.image, 56)
        self.segments = self.table(Segment, SEGMENT, segments_at, segment_count)
        sections = self.table(Section, SECTION, self.sections_at, section_count)
        self.sections = self.with_names(sections, sections[names])
        table = self.section(".symtab")
        symbols = self.table(Symbol, SYMBOL, table.offset, table.size // SYMBOL.size)
        self.symbols = self.with_names(symbols, sections[table.link])

    def table(self, kind, layout, start, count):
        content = self.image[start : start + count * layout.size]
        return [kind(*fields) for fields in layout.iter_unpack(content)]

    def with_names(self, entries, strings):
        def name(entry):
            start = strings.offset + entry.name
            return self.image[start : self.image.index(0, start)].decode()

        return [entry._replace(name=name(entry)) for entry in entries]

    def section(self, name):
        return next(section for section in self.sections if section.name == name)

    def symbol(self, name):
        return next(symbol for symbol in self.symbols if symbol.name == name)

    def content(self, name):
        section = self.section(name)
        return self.image[section.offset : section.offset + section.size]

    def header_at(self, name):
        return self.sections_at + SECTION.size * self.sections.index(self.section(name))

    def symbol_at(self, name):
        return self.section(".symtab").offset + SYMBOL.size * self.symbols.index(self.symbol(name))

    def attributes(self, name):
        section = self.section(name)
        at = section.offset
        while at < section.offset + section.size:
            form, identity, value = struct.unpack_from("<BBH", self.image, at)
            size = value if form == 4 else 0
            words = struct.unpack_from(f"<{size // 4}I", self.image, at + 4)
            yield Attribute(identity, value, words, at)
            at += 4 + size

    def attribute(self, name, identity):
        return next(each for each in self.attributes(name) if each.id == identity)

    def relocations(self):
        """Those of everything but debug data."""
        for table in self.sections:
            if table.type not in (REL, RELA) or "debug" in table.name:
                continue
            for at in range(table.offset, table.offset + table.size, table.entry_size):
                offset, kind, symbol = struct.unpack_from("<QII", self.image, at)
                (addend,) = (
                    struct.unpack_from("<q", self.image, at + 16) if table.type == RELA else (0,)
                )
                target = self.sections[table.info].name
                yield Relocation(target, offset, kind, self.symbols[symbol].name, addend, at)

    def segment_contents(self):
        """For each segment, the sections in it, and the memory that it has beyond the file's."""
        filled = [each for each in self.sections if each.size > 0 and each.type != NOBITS]
        for segment in self.segments:
            start, end = segment.offset, segment.offset + segment.file_size
            inside = [each for each in filled if start <= each.offset <= end - each.size]
            margins = None
            if inside:
                last = max(each.offset + each.size for each in inside)
                margins = (min(each.offset for each in inside) - start, end - last)
            yield [each.name for each in inside], margins, segment.memory_size - segment.file_size
