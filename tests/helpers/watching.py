"""Starts `cutracer watch` for a test."""

import re
import subprocess
from contextlib import contextmanager


@contextmanager
def watching(*command, **options):
    """Yields the port. The command must take `cutracer watch`'s flags."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield int(re.search(r"http://127\.0\.0\.1:(\d+)/", process.stdout.readline())[1])
        finally:
            process.terminate()
    assert process.returncode == 0
