"""Dumping and replaying delay points, on the stand-in driver."""

import json
import re

import pytest

SCALE = "launch(function(start()))"
DELAYS = {"CUTRACER_INSTRUMENT": "random_delay", "CUTRACER_DELAY_NS": "700"}
LINE = re.compile(r"Delay injection: kernel=(.*) pc=0x(\w+) sass='(.*)' enabled=(\w+) delay=(.*)")


def settings(**named):
    return DELAYS | {f"CUTRACER_DELAY_{name.upper()}": str(value) for name, value in named.items()}


def take_log(traced):
    lines = traced.log()
    for path in traced.folder.glob("cutracer_m*"):
        path.unlink()
    return lines


def dump(traced, code=SCALE, variables=None, warns=None, **named):
    variables = settings(dump_path="dump.json", **named) | (variables or {})
    traced.run(code, warns=warns, **variables)
    text = (traced.folder / "dump.json").read_text()
    assert text == json.dumps(json.loads(text), indent=2) + "\n"
    take_log(traced)
    return json.loads(text)


def points_of(document):
    [kernel] = document["kernels"].values()
    return kernel["instrumentation_points"]


def replay(traced, document, code=SCALE, warns=None, **named):
    """What the log says of each point: its delay and tags by pc."""
    (traced.folder / "replay.json").write_text(json.dumps(document))
    traced.run(code, warns=warns, **settings(load_path="replay.json", **named))
    traced.lines = take_log(traced)
    return {int(found[2], 16): found[5] for found in map(LINE.match, traced.lines) if found}


def test_the_dump_and_the_log(traced):
    traced.run(SCALE, **settings(dump_path="dump.json", seed=3))
    document = json.loads((traced.folder / "dump.json").read_text())
    [entry] = traced.manifest()
    metadata, warps = traced.read(entry)
    assert (metadata["instrument_modes"], warps) == (["random_delay"], {})

    # The module's other kernel has a twin too, but was never launched.
    [(key, kernel)] = document.pop("kernels").items()
    assert document == {"version": "1.0", "delay_ns": 700, "seed": 3, "settings": {}}
    assert key == f"scale_{entry['kernel_checksum']}"
    assert (kernel["kernel_name"], kernel["kernel_checksum"]) == ("scale", entry["kernel_checksum"])
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}", kernel["timestamp"])

    points = kernel["instrumentation_points"]
    table = {16 * int(at): each["sass"] for at, each in metadata["instructions"].items()}
    expected = {pc: sass for pc, sass in table.items() if re.match(r"(@\S+ )?\S*(LD|ST)", sass)}
    assert {int(pc): point["sass"] for pc, point in points.items()} == expected
    assert {point["on"] for point in points.values()} == {True, False}
    assert [found.groups() for found in map(LINE.match, traced.log()) if found] == [
        ("scale", f"{p['pc']:x}", p["sass"], json.dumps(p["on"]), str(700 * p["on"]))
        for p in points.values()
    ]


def test_the_dump_is_whole_before_each_launch(traced):
    code = """
        module = start()
        os.mkdir("elsewhere"), os.chdir("elsewhere")
        for name in "scale", "scale":
            launch(function(module, name))
        wait()
        gpu.stuck_warp = 0
        launch(function(module, ADD_UP))
        os._exit(0)
    """
    kernels = dump(traced, code, warns="before it had waited for 1 traced launch")[
        "kernels"
    ].values()
    assert [kernel["kernel_name"] for kernel in kernels] == ["scale", "_Z6add_upPKll"]


def test_the_seed_repeats_the_choice(traced):
    def choice(**named):
        document = dump(traced, patterns="*", **named)
        return document["seed"], [point["on"] for point in points_of(document).values()]

    seed, first = choice()
    assert choice(seed=seed) == (seed, first)
    assert choice(seed=1)[1] != choice(seed=2)[1]
    assert set(choice(enable_prob=0)[1]) == {False}
    assert set(choice(enable_prob=1)[1]) == {True}


def test_what_narrows_the_points(traced):
    def texts(variables=None, **named):
        points = points_of(dump(traced, variables=variables, **named))
        return {int(pc): point["sass"] for pc, point in points.items()}

    every = texts(patterns=" * ")
    assert list(every) == list(range(0, 16 * len(every), 16))
    assert texts(patterns=" SR_TID.X , EXIT") == {
        pc: sass for pc, sass in every.items() if "SR_TID.X" in sass or "EXIT" in sass
    }
    assert list(texts({"INSTR_BEGIN": "2", "INSTR_END": "4"}, patterns="*")) == [32, 48]
    assert texts({"CUTRACER_INSTR_CATEGORIES": "mma"}) == texts()


def test_delays_leave_other_records_alone(traced):
    variables = settings(patterns="*", enable_prob=1) | {"CUTRACER_INSTRUMENT": "opcode_only"}
    traced.run(SCALE, CUTRACER_ANALYSIS="random_delay", **variables)
    traced.assert_all_whole(1)


@pytest.mark.parametrize("form", ["ours", "other_checksum", "no_checksum", "demangled"])
def test_replay(traced, form):
    code = "launch(function(start(), ADD_UP))"
    document = dump(traced, code, enable_prob=0)
    [kernel] = document["kernels"].values()
    points = kernel["instrumentation_points"]
    missing, chosen, *others = points
    del points[missing]
    points[chosen] |= {"on": True, "delay": 123}
    if form != "ours":
        kernel["kernel_checksum"] = "1234"
        del document["seed"], document["settings"]
    if form in ("no_checksum", "demangled"):
        del kernel["kernel_checksum"]
        document["kernels"] = {f"add_up_{kernel['timestamp']}": kernel}
    if form == "demangled":
        kernel["kernel_name"] = "add_up(long const*, long)"

    expected = {int(pc): "0 [REPLAY]" for pc in others} | {int(chosen): "123 [REPLAY]"}
    assert replay(traced, document, code) == expected
    skipped = f"kernel=add_up(long const*, long) pc={int(missing):#x} NOT FOUND in config, skipping"
    assert f"Replay mode: {skipped}" in traced.lines
    assert form != "ours" or f"Delay seed: {document['seed']}" in traced.lines


def test_a_file_that_does_not_fit_says_why(traced):
    document = dump(traced, enable_prob=1)
    variant = "start(); launch(function(load_module('variant')))"
    assert (
        replay(traced, document, variant, "does not fit scale: its code has changed: pc 0x") == {}
    )
    other = "launch(function(start(), ADD_UP))"
    assert replay(traced, document, other, "no kernel that ran matches one in replay.json") == {}
    warning = "pc 0x0 is on, but is no delay point under this run's CUTRACER_DELAY_PATTERNS"
    assert len(replay(traced, document, warns=warning, patterns="STG")) == 1


def test_cluster_modes(traced):
    warning = "the cluster modes delay nothing in kernels without clusters, such as scale"
    document = dump(traced, warns=warning, mode="cluster", enable_prob=1)
    assert document["settings"] == {"CUTRACER_DELAY_MODE": "cluster"}
    assert len({point["cluster_seed"] for point in points_of(document).values()}) > 1

    tags = replay(traced, document, warns=warning, mode="cluster")
    assert set(tags.values()) == {"700 [CLUSTER] [REPLAY]"}
    start = "[CLUSTER] WARNING: kernel=scale cluster_dim=(1,1,1) size=1 - "
    assert any(line.startswith(start) for line in traced.lines)
    replay(traced, document, warns="made with CUTRACER_DELAY_MODE=cluster, which this run lacks")


def test_warp_targeting(traced):
    document = dump(traced, enable_prob=1)
    tags = replay(traced, document, warns="=random acts as fixed", warp_mask="0b101")
    assert set(tags.values()) == {"700 [WARPGROUP mask=0x5 id=-1] [REPLAY]"}
    tags = replay(traced, document, warns="overrides", mode="fixed", warp_mask=1, warpgroup_id=2)
    assert set(tags.values()) == {"700 [WARPGROUP mask=0xf00 id=2] [REPLAY]"}


def test_a_failed_dump_leaves_the_program_running(traced):
    warning = "ERROR: the delay dump was not written: "
    [run] = traced.run(SCALE, warns=warning, **settings(dump_path="absent/dump.json"))
    assert run["twin"]
    assert "absent/dump.json: No such file" in traced.stderr


@pytest.mark.parametrize("parent_launches", [False, True])
def test_a_child_takes_the_dump_unless_its_parent_has(traced, parent_launches):
    code = f"""
        import subprocess
        module = start()
        if {parent_launches}:
            launch(function(module, ADD_UP))
        subprocess.run({traced.command(SCALE)}, check=True)
    """
    traced.run(code, warns="another process", **settings(dump_path="dump.json"))
    dumps = [json.loads(path.read_text()) for path in sorted(traced.folder.glob("dump.json*"))]
    names = [kernel["kernel_name"] for each in dumps for kernel in each["kernels"].values()]
    assert names == ["_Z6add_upPKll"] * parent_launches + ["scale"]


def test_ranks_keep_their_dumps_apart(traced):
    traced.run(SCALE, RANK="2", WORLD_SIZE="4", **settings(dump_path="dump.json"))
    assert [path.name for path in traced.folder.glob("dump*")] == ["dump.json.rank2"]


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "No such file"), ('{"kernels": []}', "'kernels' is [ ], not an")]
)
def test_an_unusable_file_is_fatal(traced, content, cause):
    if content:
        (traced.folder / "bad.json").write_text(content)
    message = f"FATAL: CUTRACER_DELAY_LOAD_PATH: bad.json: {cause}"
    assert traced.run(SCALE, 1, message, **settings(load_path="bad.json")) == []
