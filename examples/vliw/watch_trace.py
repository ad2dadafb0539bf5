"""Shows trace.json in Perfetto, and reloads it when it changes. Takes `cutracer watch`'s flags."""

import os
import shutil
import sys
from pathlib import Path


def main() -> None:
    checkout_bin = Path(__file__).resolve().parent.parent.parent / "bin"
    cutracer = shutil.which("cutracer", path=checkout_bin) or shutil.which("cutracer")
    if cutracer is None:
        sys.exit("cutracer is neither built nor on PATH: run `make`")
    os.execv(cutracer, [cutracer, "watch", *sys.argv[1:]])


if __name__ == "__main__":
    main()
