"""`python -m cutracer`, and the script that pip installs: both become the native command."""

import os
import signal
import sys
from typing import NoReturn

from cutracer._installation import command_path


def _offer_wheels() -> None:
    """Only Python knows where its packages are, and NVIDIA's hold CUPTI and nvdisasm."""
    folders = [
        os.path.abspath(folder)
        for folder in sys.path
        if any(os.path.isdir(os.path.join(folder, name)) for name in ("nvidia", "triton"))
    ]
    if folders:
        os.environ.setdefault("CUTRACER_PACKAGE_PATH", os.pathsep.join(folders))


def main() -> NoReturn:
    # Python ignores these at start-up, and a traced program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    _offer_wheels()
    try:
        command = str(command_path())
        os.execv(command, [command, *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
