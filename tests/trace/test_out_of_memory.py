"""Wherever memory runs out, a reader says so, and never blames the file or gives less."""

import os
import random
import re
import subprocess

import pytest

PLACES_TRIED = 60
PROTON = "traces/proton/"


@pytest.fixture(scope="module")
def check(root, data, sanitized, tmp_path_factory):
    if sanitized:
        pytest.skip("the sanitizer has an allocator of its own")
    library = tmp_path_factory.mktemp("memory") / "scarce.so"
    source = root / "tests/support/scarce_memory.c"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)

    def check(program, words):
        def run(**environment):
            environment |= {"LD_PRELOAD": str(library), "PATH": os.environ["PATH"]}
            command = [program, *words.split()]
            return subprocess.run(command, cwd=data, env=environment, capture_output=True)

        plenty = run()
        assert plenty.returncode == 0
        places = range(1, int(plenty.stderr.split()[-1]) + 1)
        failures = 0
        for place in random.Random(1).sample(places, min(len(places), PLACES_TRIED)):
            done = run(FAIL_FROM=str(place))
            if (done.returncode, done.stdout) != (0, plenty.stdout):
                failures += 1
                assert done.returncode == 1, place
                assert re.search(b"out of memory|Cannot allocate memory", done.stderr), place
        assert failures > 0

    return check


@pytest.mark.parametrize(
    "words",
    [
        "query traces/registers.ndjson -f sass~LD",
        "query hangs/spin_lock -f line>1 --fields file,regs",
        "convert seeds/blocks.log",
        "validate seeds/blocks.ndjson.zst",
        "compare traces/registers.log traces/registers.ndjson",
        "reduce traces/values.ndjson",
        "analyze profile recordings/vectoradd_profile.json",
        "ipc seeds/chrome.json",
        "ipc seeds/histogram.csv",
        "timeline recordings/timeline/late_warp.cutrace -o -",
    ],
)
def test_in_a_command(check, cutracer, words):
    check(cutracer, words)


def test_in_a_program_or_a_report(check, cli):
    program = '{"program": [{"load": [["const", 0, 5]]}, {"flow": [["halt"]]}], "mem": [1, 2]}'
    check(cli.program, f"vliw run {cli.folder / cli.write('program.json', program)}")
    report = cli.folder / cli.write("report.json", '{"valid": true, "record_count": 1}')
    check(cli.program, f"compare {report} {report}")


@pytest.mark.parametrize(
    "words",
    [
        "trace traces/events.ndjson",
        "trace seeds/blocks.log",
        f"trace {PROTON}kernel_4fd3fca4a47fc24_iter0_add_kernel.ndjson.zst",
        "trace formats/version1.cutrace",
        "valid seeds/blocks.ndjson.zst",
        "valid seeds/blocks.log",
        "json delays/version1.json",
    ],
)
def test_outside_a_command(check, tools, words):
    check(tools / "read_file", words)
