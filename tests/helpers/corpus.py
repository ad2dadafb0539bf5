"""Extracts one architecture's cubins from the CUDA toolkit's libraries, for tests to read.

    python tests/helpers/corpus.py [--sm N] [--sample N] [--library NAME]... [--output FOLDER]

prints the path of each cubin. Nothing is printed where the libraries are absent.
"""

import argparse
import hashlib
import json
import mmap
import os
import struct
import sys
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cache
from pathlib import Path

import zstandard

DEFAULT_FOLDER = Path(__file__).resolve().parents[2] / "build" / "corpus"
DEFAULT_LIBRARIES = ("cublas", "cublasLt", "cudnn")
HOPPER = 90

# Those have few or no kernels for these architectures.
MORE_LIBRARIES: dict[int, tuple[str, ...]] = dict.fromkeys(
    (89, 103), ("cusparse", "cusolver", "curand")
)
MORE_LIBRARIES[110] = ("nccl",)

# Samples leave out the few huge cubins, each of which takes nvdisasm half a minute.
SAMPLE_SIZE_LIMIT = 1 << 20

FATBIN_START = struct.pack("<IHH", 0xBA55ED50, 1, 16)
FATBIN_HEADER = struct.Struct("<8xQ")
FATBIN_ENTRY = struct.Struct("<H2xIQI8xI8xQ8xQ")
ENTRY_IS_ELF = 2
ENTRY_IS_LZ4 = 0x2000  # cuFFT alone uses it, and is not read
ENTRY_IS_ZSTD = 0x8000
ZSTD_START = b"\x28\xb5\x2f\xfd"
ELF_HEADER_SIZE = 64
ELF_MACHINE_CUDA = 190


@dataclass(frozen=True)
class Image:
    """Where in a library one cubin lies."""

    library: Path
    sm: int
    offset: int
    size: int  # once decompressed
    compressed: bool

    def path_in(self, folder: Path) -> Path:
        # The library's size keeps the cubins of different releases apart.
        release = f"{self.library.stat().st_size:x}"
        stem = self.library.name.removeprefix("lib").partition(".")[0]
        return folder / f"{stem}-{release}" / f"{self.offset:08x}.cubin"

    def read(self, size: int) -> bytes:
        with self.library.open("rb") as file:
            file.seek(self.offset)
            if not self.compressed:
                return file.read(size)
            return zstandard.ZstdDecompressor().stream_reader(file).read(size)


def find_libraries(names: Sequence[str]) -> list[Path]:
    """In the toolkit that the build uses, or else in the wheel of setup/pip-cublas.txt."""
    build = DEFAULT_FOLDER.parent
    linked = build / "cuda"
    toolkit = Path(os.environ.get("CUDA_HOME", linked if linked.exists() else "/usr/local/cuda"))
    patterns = [pattern for name in names for pattern in (f"lib{name}.so*", f"lib{name}_*.so*")]
    for folder in toolkit / "lib64", *build.glob("venv/lib/python3*/site-packages/nvidia/cu13/lib"):
        if paths := {path.resolve() for pattern in patterns for path in folder.glob(pattern)}:
            return sorted(paths)
    return []


def occurrences(content: mmap.mmap, text: bytes, start: int, end: int) -> Iterator[int]:
    while (start := content.find(text, start, end)) >= 0:
        yield start
        start += len(text)


def sm_of(header: bytes) -> int | None:
    """None for what is not a cubin."""
    if len(header) < ELF_HEADER_SIZE or not header.startswith(b"\x7fELF"):
        return None
    abi, machine, flags = struct.unpack_from("<8xB9xH28xI", header)
    sm: int = (flags if abi == 7 else flags >> 8) & 0xFF
    return sm if machine == ELF_MACHINE_CUDA else None


def fatbin_images(library: Path, content: mmap.mmap, at: int, end: int) -> Iterator[Image]:
    while at + FATBIN_ENTRY.size <= end:
        kind, header, padded, _, sm, flags, size = FATBIN_ENTRY.unpack_from(content, at)
        if header == 0:
            return
        if kind == ENTRY_IS_ELF and not flags & ENTRY_IS_LZ4:
            yield Image(library, sm, at + header, size or padded, bool(flags & ENTRY_IS_ZSTD))
        at += header + padded


def bare_images(library: Path, content: mmap.mmap, start: int, end: int) -> Iterator[Image]:
    """cuBLASLt keeps its older kernels as Zstandard frames outside any fatbin."""
    for at in occurrences(content, ZSTD_START, start, end):
        try:
            frame = Image(library, 0, at, zstandard.frame_content_size(content[at : at + 18]), True)
            if frame.size > 0 and (sm := sm_of(frame.read(ELF_HEADER_SIZE))):
                yield replace(frame, sm=sm)
        except zstandard.ZstdError:
            continue  # The four bytes were there by chance.


def library_images(library: Path) -> Iterator[Image]:
    with (
        library.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        done = 0
        while (at := content.find(FATBIN_START, done)) >= 0:
            yield from bare_images(library, content, done, at)
            entries = at + FATBIN_HEADER.size
            end = entries + FATBIN_HEADER.unpack_from(content, at)[0]
            done = end if end <= len(content) else entries
            yield from fatbin_images(library, content, entries, done)
        yield from bare_images(library, content, done, len(content))


def write_whole(path: Path, content: bytes) -> None:
    """Several processes may be at this at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{os.getpid()}")
    partial.write_bytes(content)
    partial.replace(path)


@cache
def images_by_sm(library: Path, folder: Path) -> dict[int, list[Image]]:
    """Searching a library takes seconds, so what is found is kept beside its cubins."""
    index = Image(library, 0, 0, 0, False).path_in(folder).with_name("index.json")
    if not index.exists():
        found = [astuple(image)[1:] for image in library_images(library)]
        write_whole(index, json.dumps(found).encode())
    images: dict[int, list[Image]] = {}
    for sm, *place in json.loads(index.read_bytes()):
        images.setdefault(sm, []).append(Image(library, sm, *place))
    return images


def choose(images: list[Image], count: int) -> list[Image]:
    """The same choice on every run, and a larger sample holds every smaller one."""

    def rank(image: Image) -> bytes:
        return hashlib.sha256(image.path_in(Path()).as_posix().encode()).digest()

    return sorted((image for image in images if image.size <= SAMPLE_SIZE_LIMIT), key=rank)[:count]


def extract(image: Image, folder: Path) -> Path | None:
    path = image.path_in(folder)
    if not path.exists():
        cubin = image.read(image.size)
        if sm_of(cubin) != image.sm:
            return None
        write_whole(path, cubin)
    return path


def cubins(
    sample: int | None = None,
    libraries: Sequence[str] | None = None,
    folder: Path = DEFAULT_FOLDER,
    sm: int = HOPPER,
) -> list[Path]:
    """The libraries' cubins, or `sample` of them. Empty if the libraries are absent."""
    paths = find_libraries(libraries or DEFAULT_LIBRARIES + MORE_LIBRARIES.get(sm, ()))
    images = [image for library in paths for image in images_by_sm(library, folder).get(sm, [])]
    if sample is not None:
        images = choose(images, sample)
    return [path for image in images if (path := extract(image, folder))]


def main() -> None:
    parser = argparse.ArgumentParser(description="Extract the toolkit libraries' cubins.")
    parser.add_argument("--sm", type=int, default=HOPPER, metavar="N", help="default: %(default)s")
    parser.add_argument("--sample", type=int, metavar="N", help="only N, the same on every run")
    parser.add_argument(
        "--library",
        action="append",
        metavar="NAME",
        help=f"such as cusparse; repeatable (default: {', '.join(DEFAULT_LIBRARIES)})",
    )
    parser.add_argument("--output", type=Path, default=DEFAULT_FOLDER, metavar="FOLDER")
    options = parser.parse_args()

    paths = cubins(options.sample, options.library, options.output, options.sm)
    if not paths:
        advice = "set CUDA_HOME to a toolkit that has them"
        print(f"No libraries with sm_{options.sm} code found; {advice}.", file=sys.stderr)
    for path in paths:
        print(path)


if __name__ == "__main__":
    main()
