#!/usr/bin/env python3
"""Runs `cutracer ipc`, which takes the flags of CUTracer's script of this name."""

import os
import shutil
import sys
from pathlib import Path


def main() -> None:
    built = Path(__file__).resolve().parent.parent / "bin" / "cutracer"
    program = str(built) if built.exists() else shutil.which("cutracer")
    if program is None:
        sys.exit(f"Error: found neither {built} nor cutracer on PATH; run `make`")
    os.execv(program, [program, "ipc", *sys.argv[1:]])


if __name__ == "__main__":
    main()
