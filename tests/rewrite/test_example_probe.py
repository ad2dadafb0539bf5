"""The manual's example of a probe, in the programs that tests/example_probe builds with it."""

import json
import re
import subprocess

import pytest

GUARDED_BRANCH = re.compile(r"@!?U?P\d BRA")


@pytest.mark.parametrize("form", ["native", "ndjson"])
def test_one_file_and_one_row_make_a_mode(traced, tools, form):
    built = tools / "example_probe"
    traced.run(
        "launch(function(start('variant')), block=64)",
        LD_LIBRARY_PATH=f"{built}:{traced.environment['LD_LIBRARY_PATH']}",
        CUDA_INJECTION64_PATH=str(built / "library_with_probe.so"),
        CUTRACER_INSTRUMENT="branch_trace",
        CUTRACER_TRACE_FORMAT="native",
    )
    [trace] = traced.folder.glob("*.cutrace")

    def command(*arguments):
        return subprocess.check_output([built / "cutracer_with_probe", *arguments], text=True)

    if form == "ndjson":
        command("convert", trace, "-o", trace := trace.with_suffix(".ndjson"))
    command("validate", trace)
    lines = command("query", trace, "--all-lines", "--format", "ndjson").splitlines()
    metadata, *records = map(json.loads, lines)
    table = metadata["instructions"]
    branches = sorted(int(at) for at in table if GUARDED_BRANCH.match(table[at]["sass"]))
    assert branches
    assert sorted((each["type"], each["warp"], each["opcode_id"]) for each in records) == [
        ("branch_trace", warp, branch) for warp in range(2) for branch in branches
    ]


def test_the_product_lacks_it(cli, data):
    cli.run("rewrite", data / "reference.cubin", "-i", "branch_trace", status=2)
