"""`analyze deadlock` and `analyze fault`, on recordings from a GPU."""

import json
import shutil
from pathlib import Path

import pytest

import planted_hangs

DATA = Path(__file__).parents[1] / "data"
HANGS = sorted(path.stem for path in planted_hangs.EXAMPLES.glob("hangs/*.cu"))


def traces_of(name, folder=DATA / "hangs"):
    return sorted((folder / name).glob("*.cutrace"))


def explain(cli, analysis, trace):
    return json.loads(cli.run("analyze", analysis, "--format", "json", trace).stdout)


@pytest.mark.parametrize("name", HANGS)
def test_planted_hang(cli, name):
    blamed = planted_hangs.check(name, [explain(cli, "deadlock", each) for each in traces_of(name)])
    text = "".join(cli.run("analyze", "deadlock", each).stdout for each in traces_of(name))
    assert all(f"at {name}.cu:{line} in " in text for line in blamed)


def test_the_native_trace_beside_the_chosen_one_is_read(cli, tmp_path):
    shutil.copytree(DATA / "hangs/tma_bytes", tmp_path / "tma_bytes")
    [native] = traces_of("tma_bytes", tmp_path)
    native.with_suffix(".ndjson.zst").touch()
    text = cli.run("analyze", "deadlock", native.with_suffix(".ndjson.zst")).stdout
    assert "In all it has expected 4096 bytes, and copies bring 2048." in text


def test_registers_alone_still_place_the_warps(cli, tmp_path):
    [native] = traces_of("missing_syncthreads")
    lines = cli.run("query", native, "-a", "--format", "ndjson").stdout.splitlines()
    kept = [line for line in lines if json.loads(line)["type"] in ("kernel_metadata", "reg_trace")]
    (tmp_path / "registers.ndjson").write_text("\n".join(kept) + "\n")

    done = cli.run("analyze", "deadlock", "--format", "json", "registers.ndjson")
    assert "no source lines are shown" in done.stderr
    groups = [(group["state"], group["warps"]) for group in json.loads(done.stdout)["groups"]]
    assert groups == [("barrier", ["1-3", "5-7"]), ("looping", ["0", "4"])]


def test_a_kernel_that_ended_has_no_waiting_warps(cli):
    report = explain(cli, "deadlock", DATA / "recordings/reduce.cutrace")
    assert {group["state"] for group in report["groups"]} == {"exited"}
    assert report["warps"]["unfinished"] == report["warps"]["never_started"] == []


@pytest.mark.parametrize(
    ("name", "kind", "mnemonic", "address"),
    [
        ("null", "unmapped", "STG", 0),
        ("misaligned", "misaligned", "STG", 2),
        ("shared", "outside_shared", "STS", 0x400),
        ("trap", "trap", "BPT", None),
        ("assertion", "in_call", "CALL", None),
    ],
)
def test_fault(cli, name, kind, mnemonic, address):
    [suspect] = explain(cli, "fault", DATA / f"faults/{name}.ndjson.zst")["suspects"]
    assert (suspect["kind"], suspect["warps"], suspect["lanes"]) == (kind, ["5"], ["5"])
    assert suspect["sass"].startswith(mnemonic)
    assert int(suspect["steps_before"][-1]["pc"], 16) == int(suspect["pc"], 16) - 16
    if address is not None:
        assert int(suspect["addresses"][0], 16) % 0x1000 == address


def test_a_fault_that_the_records_do_not_prove_is_not_guessed_at(cli):
    report = explain(cli, "fault", DATA / "faults/bad_index.ndjson.zst")
    assert not report["is_known"]
    assert [suspect["kind"] for suspect in report["suspects"]] == ["last_seen"]
    assert report["not_judged"] == []


@pytest.mark.parametrize(
    ("name", "word"),
    [
        ("tma", 0x0033DE0008051804_000006080E0073B4),  # UTMALDG
        ("textures", 0x00321E00099E0F0C_E0000409040A8F60),  # TEX
        ("zero_fill", 0x0003E80008141C56_0001000004097FAE),  # LDGSTS with a predicate
        ("stack", 0x000FE20000100800_0000000001007387),  # STL
    ],
)
def test_an_unexplained_fault_names_what_was_not_checked(cli, name, word):
    head, *records = cli.run(
        "query", DATA / "faults/bad_index.ndjson.zst", "-a", "--format=ndjson"
    ).stdout.splitlines()
    head = json.loads(head)
    added = {"sass": name, "binary": word.to_bytes(16, "little").hex()}
    head["instructions"][str(len(head["instructions"]))] = added
    trace = cli.write("changed.ndjson", [head, *map(json.loads, records)])
    assert explain(cli, "fault", trace)["not_judged"] == [name]
    assert "were not checked" in cli.run("analyze", "fault", trace).stdout


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"block": [0, 1, 1]}, "block"),
        ({"instrument_modes": ["mem_addr_trace"]}, "neither reg_trace nor opcode_only"),
        ({"instructions": {}}, "no table of instructions"),
    ],
)
def test_an_unfit_trace_is_refused(cli, tmp_path, change, message):
    printed = cli("query", DATA / "faults/trap.ndjson.zst", "-a", "--format", "ndjson")
    metadata, *records = printed.splitlines()
    lines = [json.dumps(json.loads(metadata) | change), *records]
    (tmp_path / "unfit.ndjson").write_text("\n".join(lines) + "\n")
    assert message in cli.run("analyze", "fault", "unfit.ndjson", status=1).stderr
