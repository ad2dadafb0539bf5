"""`cutracer analyze profile`."""

import json

import pytest


@pytest.fixture
def write_profile(tmp_path):
    def write(name, rows, **changes):
        fields = ("block", "warps", "threads", "sass", "line")
        instructions = [
            {"opcode_id": index, "file": "k.cu"} | dict(zip(fields, row, strict=True))
            for index, row in enumerate(rows)
        ]
        profile = {"type": "instr_profile", "version": 1, "unmangled_name": name, "launches": 2}
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.json"
        path.write_text(json.dumps(profile | {"instructions": instructions} | changes))
        return path

    return write


ROWS = [
    (0, 10, 320, "MOV R1, R2 ;", 5),
    (0, 10, 320, "@P0 BRA 0x40 ;", 6),
    (2, 40, 160, "@!P1 MOV R3, R2 ;", 6),
    (2, 40, 160, "FADD R3, R2, R3 ;", 7),
    (4, 0, 0, "NOP;", 8),
]


def table(text):
    return [line.split() for line in text.split("\n\n")[1].splitlines()[1:]]


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        ("opcode", ["50 50.0% 9.6 MOV", "40 40.0% 4.0 FADD", "10 10.0% 32.0 BRA"]),
        ("block", ["80 80.0% 4.0 2-3 k.cu:6", "20 20.0% 32.0 0-1 k.cu:5"]),
        ("line", ["50 50.0% 9.6 k.cu:6", "40 40.0% 4.0 k.cu:7", "10 10.0% 32.0 k.cu:5"]),
    ],
)
def test_views(cli, write_profile, view, expected):
    text = cli("analyze", "profile", write_profile("k", ROWS), "--by", view)
    assert text.startswith("k\n2 launches, 100 warp instructions, 9.6 of 32 lanes active\n")
    assert table(text) == [row.split() for row in expected]


def test_listing_has_every_instruction_under_its_line(cli, write_profile):
    rows = table(cli("analyze", "profile", write_profile("k", ROWS), "--by", "instruction"))
    assert [row[1] if row[0] == "//" else row[3] for row in rows] == [
        *("k.cu:5", "0:", "k.cu:6", "1", "2:", "k.cu:7", "3", "k.cu:8", "4:")
    ]


def test_busiest_kernel_comes_first_and_names_stay_text(cli, write_profile):
    paths = [write_profile("idle", ROWS[:1]), write_profile("busy\x1b[2J", ROWS)]
    text = cli("analyze", "profile", *paths, "--top", "1", "--by", "opcode")
    assert text.index("busy") < text.index("idle")
    assert "\x1b" not in text
    assert "FADD" not in text


def test_recorded_profile(cli, data):
    text = cli("analyze", "profile", data / "recordings/vectoradd_profile.json")
    assert f"1 launch, {32 * 26} warp instructions, 32.0 of 32 lanes active" in text


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"type": "other"}, "not a profile"),
        ({"version": 2}, "version 1 only"),
        ({"launches": -1}, "'launches' is not a whole number"),
        ({"instructions": [{"sass": "NOP;"}]}, "instructions[0]: 'opcode_id' is not"),
        ({"instructions": [7]}, "instructions[0]: it has no 'sass'"),
    ],
)
def test_bad_profile(cli, write_profile, changes, message):
    assert (
        message
        in cli.run("analyze", "profile", write_profile("k", ROWS, **changes), status=1).stderr
    )
