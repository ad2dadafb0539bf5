"""`python -m cutracer`, and the script that pip installs: both become the native command."""

import os
import signal
import sys
from typing import NoReturn

from cutracer._installation import command_path


def main() -> NoReturn:
    # Python ignores these at start-up, and a traced program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    try:
        command = str(command_path())
        os.execv(command, [command, *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
