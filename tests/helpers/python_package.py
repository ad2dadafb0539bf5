"""What the tests of the Python package share."""

import os
import shutil
import subprocess
import sys

import pytest

from conftest import CHOSEN_BUILD, OUTPUT_ROOT, ROOT

HEX_FIELDS = {"ctx", "pc", "active_mask", "guard_mask", "cluster_shared_mask", "desc_addr"}
HEX_FIELDS |= {"desc_raw", "global_address"}

# The package in the checkout has the ordinary build's modules.
ordinary_build = pytest.mark.skipif(
    bool(CHOSEN_BUILD), reason="test_python_sanitized.py covers that build"
)


def run_python(script, *arguments, **options):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    command = [sys.executable, "-c", script, *map(str, arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_under_sanitizers(folder, *words):
    """Runs pytest on a copy of the package that has the chosen build's modules."""
    for source in ROOT, OUTPUT_ROOT:
        shutil.copytree(source / "python", folder / "python", dirs_exist_ok=True)
    (folder / "bin").symlink_to(OUTPUT_ROOT / "bin")
    runtimes = [
        subprocess.check_output(["cc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")  # PyArrow throws exceptions
    ]
    environment = os.environ | {
        "BUILD_UNDER_TEST": "",
        "LD_PRELOAD": " ".join(runtimes),
        "ASAN_OPTIONS": "detect_leaks=0",  # the interpreter does not free everything
        "PYTHONMALLOC": "malloc",
    }
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--capture=sys", *words]
    command.append(f"--override-ini=pythonpath={folder / 'python'} tests/helpers")
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def as_row(value, name=None):
    """A record of `query`, or a row of a table, with hex as numbers and without its nulls."""
    if isinstance(value, dict):
        return {key: as_row(item, key) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [as_row(item, name) for item in value]
    return int(value, 16) if name in HEX_FIELDS and isinstance(value, str) else value


def queried_rows(cli, *words):
    lines = cli.records(*words)
    return as_row([line for line in lines if line.get("type") != "kernel_metadata"])


def rows_of(records):
    table = records.to_arrow()
    table.validate(full=True)
    return as_row(table.to_pylist())


def write_random_trace(tools, path, form, batches=30):
    """It has every type of record that a native trace can hold in a layout of its own."""
    path.parent.mkdir(parents=True, exist_ok=True)
    command = [tools / "write_trace", "random", form, path, "1", str(batches), "0"]
    subprocess.run(command, check=True, capture_output=True)
    return path
