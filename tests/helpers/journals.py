"""Takes journals apart and puts them together, by docs/reference/journal-format.md."""

import re
import struct
from dataclasses import dataclass

MAGIC = b"\x89CUTJRNL"
ROOM, SESSION, IMAGE, KERNEL, NAME, LAUNCH, BATCH, END, EXTENT, PROFILED, COUNTS = range(1, 12)
FRAME = 12
FRAME_START = re.compile(re.escape(struct.pack("<II", FRAME, 40)))
WORD = (1 << 64) - 1


def sums_of(stored):
    words = sums = 0
    for (word,) in struct.iter_unpack("<Q", stored):
        words = (words + word) & WORD
        sums = (sums + words) & WORD
    return words, sums


@dataclass
class Message:
    kind: int
    key: int
    serial: int
    content: bytes

    def stored(self):
        header = struct.pack("<IIQQ", self.kind, len(self.content), self.key, self.serial)
        padded = self.content + bytes(-len(self.content) % 8)
        words, sums = sums_of((b"" if self.kind == ROOM else padded) + header)
        words = (words ^ words >> 30) * 0xBF58476D1CE4E5B9 & WORD
        words = (words ^ words >> 27) * 0x94D049BB133111EB & WORD
        return header + struct.pack("<Q", words ^ words >> 31 ^ sums) + padded


def split(stored):
    at = 0
    while at < len(stored):
        kind, size, key, serial = struct.unpack_from("<IIQQ", stored, at)
        yield Message(kind, key, serial, stored[at + 32 : at + 32 + size])
        at += 32 + size + -size % 8


def last_run(journal):
    """Where the messages of each of its frames start and end."""
    frames = {}
    for found in FRAME_START.finditer(journal):
        frame = next(split(journal[found.start() : found.start() + 72]))
        if journal.startswith(frame.stored(), found.start()):
            run, size = struct.unpack_from("<QQ", frame.content)
            frames[frame.key] = run, found.start() + 72, found.start() + 72 + size
    spans = []
    for number in range(max(frames), 0, -1):
        run, start, end = frames[number]
        spans.insert(0, (start, end))
        if start - 72 == run:
            break
    return spans


def messages_of(journal):
    (length,) = struct.unpack_from("<Q", journal, 16)
    messages = [message for message in split(journal[24:length]) if message.kind != ROOM]
    for start, end in last_run(journal):
        messages += split(journal[start:end])
    return sorted(messages, key=lambda message: message.serial)


def journal_of(messages):
    body = b"".join(message.stored() for message in messages)
    return MAGIC + struct.pack("<IIQ", 1, 0, 24 + len(body)) + body
