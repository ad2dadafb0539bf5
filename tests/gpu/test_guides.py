"""Every command of the README and the guides. RECORD_GUIDES names a folder that gets what they
wrote, for tests/data/manual."""

import os
import tarfile
from pathlib import Path

import pytest

from manual import GUIDES, Reader

LARGEST_CUBIN = 100_000  # larger ones are NVIDIA's or PyTorch's
RECORDED = (".cutrace", ".ndjson", ".cubin", "_profile.json")


def record(folder, archive):
    with tarfile.open(archive, "w:xz") as recording:
        for path in sorted(folder.glob("*/kernel_*")):
            is_library = path.suffix == ".cubin" and path.stat().st_size > LARGEST_CUBIN
            if path.name.endswith(RECORDED) and not is_library:
                recording.add(path, path.relative_to(folder))


@pytest.mark.parametrize("name", GUIDES)
def test_guide(name, cutracer, nvcc, tmp_path):
    reader = Reader(tmp_path, cutracer, nvcc)
    try:
        assert reader.follow(GUIDES[name], has_gpu=True)
    finally:
        if folder := os.environ.get("RECORD_GUIDES"):
            record(reader.folder, Path(folder, f"{name}.tar.xz"))
