"""Runs NVIDIA's compilers and disassembler, and keeps what they give.

They take most of the tests' time, and each worker and each build under test asks them the same
things. An answer is kept under a hash of the tool, its arguments and its input, so a product that
writes other bytes is judged afresh.
"""

import fcntl
import hashlib
import importlib.metadata
import json
import os
import shutil
import subprocess
from pathlib import Path
from unittest import mock

KERNELS = Path(__file__).resolve().parents[1] / "kernels"
CACHE = KERNELS.parents[1] / "build/tool-cache"


def kept(fill, *key):
    """The folder that `fill` has filled, once, for this key. Callers must not change it."""
    folder = CACHE / hashlib.sha256(repr(key).encode()).hexdigest()
    CACHE.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            draft = folder.with_suffix(".part")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            fill(draft)
            draft.rename(folder)
    return folder


def release_of(tool):
    return str(tool), tool.stat().st_size, tool.stat().st_mtime_ns


def compiled(nvcc, name, *options):
    """The cubin of a file in tests/kernels."""

    def fill(folder):
        command = [nvcc, "-cubin", *options, KERNELS / name, "-o", folder / "kernels.cubin"]
        subprocess.run(command, check=True)

    sources = [path.read_bytes() for path in [KERNELS / name, *sorted(KERNELS.glob("*.cuh"))]]
    return kept(fill, release_of(nvcc), KERNELS, options, sources) / "kernels.cubin"


def triton_cubins(sm=90):
    """The cubins of tests/kernels/triton_kernels.py."""

    def fill(folder):
        from kernels import triton_kernels  # Triton is slow to import

        with mock.patch.dict(os.environ, TRITON_CACHE_DIR=str(CACHE / "triton")):
            for number, image in enumerate(triton_kernels.cubins(sm)):
                (folder / f"{number}.cubin").write_bytes(image)

    source = (KERNELS / "triton_kernels.py").read_bytes()
    return sorted(kept(fill, importlib.metadata.version("triton"), sm, source).iterdir())


def disassemble(nvdisasm, content, *options):
    """The finished process of nvdisasm, which was given a file with this content."""

    def fill(folder):
        (folder / "input").write_bytes(content)
        command = [nvdisasm, *options, "input"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        assert done.returncode >= 0, "nvdisasm was killed"
        (folder / "input").unlink()
        (folder / "result").write_text(json.dumps([done.returncode, done.stdout, done.stderr]))

    folder = kept(fill, release_of(nvdisasm), options, hashlib.sha256(content).digest())
    return subprocess.CompletedProcess(options, *json.loads((folder / "result").read_text()))


def disassembly(nvdisasm, cubin, *options):
    """The listing of a cubin, which nvdisasm must accept."""
    done = disassemble(nvdisasm, Path(cubin).read_bytes(), "-c", *options)
    assert done.returncode == 0, done.stderr
    return done.stdout
