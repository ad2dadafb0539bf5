"""Whole folders that release 0.1.0 wrote still open whole."""

import hashlib
import json
import shutil

import pytest

from session_host import only, read_json_lines


@pytest.fixture
def stored(cli, data):
    shutil.unpack_archive(data / "formats/version1_runs.tar.xz", cli.folder)
    return cli.folder


def records(cli, path):
    printed = cli.run("query", path, "-a", "--format=ndjson").stdout
    return [json.loads(line) for line in printed.splitlines()]


def shape(value):
    """The fields of a report at every depth, and their types."""
    if isinstance(value, dict):
        return {(key, *below) for key, item in value.items() for below in shape(item)}
    if isinstance(value, list):
        return {below for item in value for below in shape(item)}
    return {(type(value),)}


def test_each_trace_gives_the_records_that_it_gave(cli, stored):
    digests = json.loads((stored / "digests.json").read_text())
    assert {name.rpartition(".")[2] for name in digests} == {
        "ndjson",
        "zst",
        "log",
        "clp",
        "cutrace",
    }
    for name, digest in digests.items():
        found = json.dumps(records(cli, name), sort_keys=True)
        assert hashlib.sha256(found.encode()).hexdigest() == digest, name


@pytest.mark.parametrize("name", ["ndjson", "zstd", "text", "clp", "native", "ranks"])
def test_a_folder_has_all_that_its_manifests_list(cli, stored, name):
    listed = 0
    for manifest in (stored / name).rglob("*.jsonl"):
        for launch in read_json_lines(manifest)[1:]:
            report = cli.json("validate", manifest.with_name(launch["file"]), "--json")
            assert report["record_count"] == launch["records"]
            listed += launch["records"]
    assert len(cli.records(name, "-f", "type!=kernel_metadata")) == listed > 0


@pytest.mark.parametrize(
    ("pattern", "analysis"),
    [
        ("findings/*_data_race.json", "data-race"),
        ("findings/*_memory.json", "memory"),
        ("findings/*_tma.json", "tma"),
        ("findings/*_mma.json", "mma"),
        ("hang/*_hang.json", "deadlock"),
    ],
)
def test_reports_keep_their_fields(cli, stored, pattern, analysis):
    path = only(stored, pattern)
    old = json.loads(path.read_text())
    [new] = json.loads(cli.run("analyze", analysis, path.parent, "-f", "json").stdout)
    old.pop("folded_records", None)  # only the live analysis knows it
    assert new["version"] == old["version"] == 1
    assert shape(new) >= shape(old)


def test_a_folder_of_two_runs_is_read_whole_with_a_warning(cli, stored):
    """The second run replaced one launch, in another format, and left the other."""
    done = cli.run("analyze", "warp-summary", "rerun", "-f", "json")
    names = [each["trace"].partition("iter0_")[2] for each in json.loads(done.stdout)]
    assert sorted(names) == ["_Z6add_upPKll.cutrace", "scale.ndjson"]
    assert done.stderr == "Warning: rerun/ has 2 manifests, so it may hold several runs\n"


def test_a_delay_file_replays(traced, stored):
    settings = {"CUTRACER_ANALYSIS": "random_delay", "CUTRACER_DELAY_NS": "100"}
    code = "launch(function(start(), ADD_UP)); wait()"
    traced.run(code, CUTRACER_DELAY_LOAD_PATH="delays/delays.json", **settings)
    [kernel] = json.loads((stored / "delays/delays.json").read_text())["kernels"].values()
    replayed = [line for line in traced.log() if "enabled=true" in line]
    assert len(replayed) == len(kernel["instrumentation_points"]) > 0


def test_a_new_run_moves_each_of_them_aside_whole(cli, stored, library):
    for folder in (path for path in list(stored.iterdir()) if path.is_dir()):
        before = {path.relative_to(folder) for path in folder.rglob("*")}
        cli.run("trace", "--cutracer-so", library, "-o", folder, "--", "true")
        earlier = only(folder, "cutracer_earlier_*")
        left = before - {path.relative_to(earlier) for path in earlier.rglob("*")}
        assert [path.name for path in left] == ["delays.json"] * (folder.name == "delays")
