"""Takes journals apart and puts them together, by docs/reference/journal-format.md."""

import struct
from dataclasses import dataclass

MAGIC = b"\x89CUTJRNL"
CELLS, SESSION, IMAGE, KERNEL, NAME, LAUNCH, BATCH, END, EXTENT, PROFILED, COUNTS = range(1, 12)
WORD = (1 << 64) - 1


@dataclass
class Message:
    kind: int
    key: int
    serial: int
    content: bytes

    def stored(self):
        header = struct.pack("<IIQQ", self.kind, len(self.content), self.key, self.serial)
        padded = self.content + bytes(-len(self.content) % 8)
        words = sums = 0
        for (word,) in struct.iter_unpack("<Q", (b"" if self.kind == CELLS else padded) + header):
            words = (words + word) & WORD
            sums = (sums + words) & WORD
        words = (words ^ words >> 30) * 0xBF58476D1CE4E5B9 & WORD
        words = (words ^ words >> 27) * 0x94D049BB133111EB & WORD
        return header + struct.pack("<Q", words ^ words >> 31 ^ sums) + padded


def split(stored):
    at = 0
    while at < len(stored):
        kind, size, key, serial = struct.unpack_from("<IIQQ", stored, at)
        yield Message(kind, key, serial, stored[at + 32 : at + 32 + size])
        at += 32 + size + -size % 8


def messages_of(journal):
    (length,) = struct.unpack_from("<Q", journal, 16)
    messages, cells = [], []
    for message in split(journal[24:length]):
        if message.kind == CELLS:
            cells += struct.iter_unpack("<II504s", message.content[-512 * message.key :])
        else:
            messages.append(message)
    for following, length, chain in cells:
        while len(chain) < length:
            following, _, more = cells[following]
            chain += more
        messages += split(chain[:length])
    return sorted(messages, key=lambda message: message.serial)


def journal_of(messages):
    body = b"".join(message.stored() for message in messages)
    return MAGIC + struct.pack("<IIQ", 1, 0, 24 + len(body)) + body
