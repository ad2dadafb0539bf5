import csv
import io
import json
import os

import pytest
import zstandard

from command_line import metadata, parse_lines, record

LARGEST = 2**64 - 1
ROWS = [
    {"id": 0, "warp": 2, "pc": "0x10", "cta": [0, 0, 0], "sass": "LDG.E R2, [R4] ;", "ok": True},
    {"id": 1, "warp": 10, "pc": "0x20", "cta": [1, 0, 0], "sass": "@P0 EXIT ;", "ok": False},
    {"id": 2, "warp": 2, "pc": "0x100", "cta": [0, 0, 0], "sass": "EXIT ;", "big": LARGEST},
    {"id": 3, "warp": 3, "name": "a=b", "big": LARGEST - 1, "nest": {"x": 1, "y": [{"z": None}]}},
    {"id": 4, "name": "16", "real": -1.5, "ok": None},
]


@pytest.fixture
def query(cli):
    trace = cli.write("t.ndjson", ROWS)
    return lambda *words: cli("query", trace, *words)


@pytest.mark.parametrize(
    ("expression", "ids"),
    [
        ("warp=2", [0, 2]),
        (" warp = 0b10 ; ; pc = 16 ;", [0]),
        ("pc=0x0010", [0]),
        ("pc=0o40", [1]),
        ("warp==3", [3]),
        ("warp!=2", [1, 3]),
        ("warp<3", [0, 2]),
        ("warp<=3", [0, 2, 3]),
        ("pc>0x20", [2]),
        ("pc>=32", [1, 2]),
        ("warp=3..10", [1, 3]),
        ("warp=3,9..11", [1, 3]),
        ("warp!={2, 10}", [3]),
        ("name={a=b,16}", [3, 4]),
        ("name=a=b", [3]),
        ("name=16", [4]),
        ("ok=true", [0]),
        ("ok=null", [4]),
        ("real<-1.25", [4]),
        (f"big={LARGEST}", [2]),
        (f"big<{LARGEST}", [3]),
        ("cta=[0, 0, 0]", [0, 2]),
        ("cta=1,0,0", [1]),
        ("cta!=1,0,0", [0, 2]),
        ('nest={"y": [{"z": null}], "x": 1}', [3]),
        ('nest={"y": [{"z": null}], "x": 2}', []),
        ("sass=EXIT ;", [2]),
        ("sass=LDG.E R2, [R4]", [0]),
        ("sass*=EXIT", [1, 2]),
        ("sass!*=EXIT", [0]),
        ("sass~^(@P[0-6] )?EXIT$", [1, 2]),
        ("sass!~^@", [0, 2]),
    ],
)
def test_filters(query, expression, ids):
    assert [row["id"] for row in parse_lines(query("-f", expression, "--format=ndjson"))] == ids


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("warp", "expected field=value"),
        ("=3", "the field name is missing"),
        (" ; ", "it is empty"),
        ("warp>two", "> needs a number"),
        ("sass~(", "Unmatched"),
    ],
)
def test_bad_filters(cli, expression, cause):
    assert cause in cli.error("query", cli.write("t.ndjson", ROWS), "-f", expression)


@pytest.mark.parametrize(
    ("words", "ids"),
    [
        ("-n 2", [0, 1]),
        ("-n2 --tail=3", [2, 3, 4]),
        ("-n 1 -t 1 -a", [0, 1, 2, 3, 4]),
        ("--tail 9", [0, 1, 2, 3, 4]),
        ("-n 0", []),
        ("-t -1", []),
        ("-f warp=2 -f id>0 -n 1", [2]),
        ("-g warp -t 1", [1, 2, 3, 4]),
        ("-g warp -n 1", [1, 0, 3, 4]),
    ],
)
def test_limits(query, words, ids):
    assert [row["id"] for row in parse_lines(query(*words.split(), "--format=ndjson"))] == ids


def test_ten_records_by_default_and_the_metadata_is_one(cli, data):
    shown = cli.json("query", data / "traces/opcodes.ndjson", "--format", "json")
    assert [row["type"] for row in shown] == ["kernel_metadata"] + 9 * ["opcode_only"]


def test_table(query):
    assert query("--fields", "warp, cta,ok", "-f", "id={0,1,4}") == (
        "WARP  CTA      OK   \n2     [0,0,0]  true \n10    [1,0,0]  false\n" + " " * 20 + "\n"
    )
    assert query("--fields", "id,warp", "-n", "2", "--no-header") == "0  2 \n1  10\n"


def test_csv_has_every_field_in_order_of_appearance(query):
    assert query("--format", "csv", "-f", "id=1..2", "--fields", "*") == (
        "id,warp,pc,cta,sass,ok,big\n"
        '1,10,0x20,"[1,0,0]",@P0 EXIT ;,false,\n'
        f'2,2,0x100,"[0,0,0]",EXIT ;,,{LARGEST}\n'
    )


def test_json_leaves_out_absent_fields(cli):
    trace = cli.write("t.ndjson", ROWS)
    assert cli.json("query", trace, "--format=json") == ROWS
    chosen = cli.json("query", trace, "--format=json", "--fields=big,id", "-t", "2")
    assert [list(row.items()) for row in chosen] == [[("big", LARGEST - 1), ("id", 3)], [("id", 4)]]


@pytest.mark.parametrize("grouping", [[], ["-g", "warp"], ["-g", "warp", "--count"]])
def test_nothing_found(query, grouping):
    shown = {
        form: query("-f", "id=9", "--format", form, *grouping)
        for form in ["table", "json", "csv", "ndjson"]
    }
    empty = "{}\n" if grouping else "[]\n"
    assert shown == {"table": "No records found.\n", "json": empty, "csv": "\n", "ndjson": "\n"}


def test_groups(cli, query):
    words = ["-g", "cta", "--fields", "id"]
    assert query(*words) == (
        "\n=== Group: None (2 records) ===\nID\n3 \n4 \n"
        "\n=== Group: [0,0,0] (2 records) ===\nID\n0 \n2 \n"
        "\n=== Group: [1,0,0] (1 records) ===\nID\n1 \n"
    )
    assert query(*words, "--format=csv", "-f", "id=1") == (
        "\n=== Group: [1,0,0] (1 records) ===\nid\n1\n"
    )
    assert cli.json("query", "t.ndjson", *words, "--format=json", "-n", "1") == {
        "None": [{"id": 3}],
        "[0,0,0]": [{"id": 0}],
        "[1,0,0]": [{"id": 1}],
    }
    assert query(*words, "--format=ndjson", "-f", "id={1,4}") == (
        '{"id":4,"_group":null}\n{"id":1,"_group":[1,0,0]}\n'
    )


def test_counts(cli, query):
    words = ["-g", "warp", "--count"]
    assert query(*words) == "WARP  COUNT\n   2      2\n  10      1\n   3      1\n          1\n"
    assert query(*words, "--format=csv", "--top=0") == "warp,count\n2,2\n10,1\n3,1\n,1\n"
    assert query(*words, "--format=ndjson", "--top=1") == '{"warp":2,"count":2}\n'
    counts = cli.json("query", "t.ndjson", *words, "--format=json")
    assert list(counts.items()) == [("2", 2), ("10", 1), ("3", 1), ("None", 1)]


def test_warp_groups_are_judged_by_their_true_last_record(cli):
    lines = [metadata("NOP ;", "EXIT ;", threads=96), record(0), record(1), record(0, 1)]
    words = ["query", cli.write("t.ndjson", lines), "-g", "warp", "-n", "1", "-f", "sass=NOP"]
    shown = cli.json(*words, "--format=json")
    assert list(shown["groups"]) == ["0", "1"]
    assert shown["warp_summary"] == cli.json("analyze", "warp-summary", "t.ndjson", "-f", "json")
    assert shown["warp_summary"]["completed"]["ranges"] == [[0, 0]]
    assert cli(*words).endswith(cli("analyze", "warp-summary", "t.ndjson"))


@pytest.mark.parametrize("words", [["--count"], ["-g", "id", "--top", "1"], ["--compress"]])
def test_flags_that_need_another(cli, words):
    assert "requires" in cli.error("query", cli.write("t.ndjson", ROWS), *words)


def test_output_files(cli):
    trace = cli.write("t.ndjson", ROWS)
    done = cli.run("query", trace, "--format=ndjson", "-o", "a/b/out.zst", "--compress")
    assert (done.stdout, done.stderr) == ("", "5 records written to a/b/out.zst\n")
    with zstandard.open(cli.folder / "a/b/out.zst", "rt") as file:
        assert parse_lines(file.read()) == ROWS
    assert cli.run("query", trace, "-g", "id", "-o", "g").stderr == "Output written to g\n"
    assert "No space left" in cli.error("query", trace, "-o", "/dev/full")


def test_a_failed_query_leaves_the_old_output(cli):
    cli.write("out", "earlier")
    cli.error("query", cli.write("t.ndjson", '{"a":1}\noops\n'), "--format=ndjson", "-o", "out")
    assert sorted(path.name for path in cli.folder.iterdir()) == ["out", "t.ndjson"]
    assert (cli.folder / "out").read_text() == "earlier"


def test_a_private_output_stays_private(cli):
    output = cli.folder / cli.write("out", "earlier")
    output.chmod(0o600)
    cli.run("query", cli.write("t.ndjson", ROWS), "-o", output)
    assert (output.read_text()[:2], output.stat().st_mode & 0o777) == ("ID", 0o600)


def test_an_unknown_field_is_a_warning_with_the_nearest(cli):
    trace = cli.write("t.ndjson", ROWS)
    done = cli.run("query", trace, "-f", "wrap=2", "--fields", "id,SASS,real", "-g", "ctas")
    assert done.stderr.splitlines() == [
        "Warning: no record has the field 'wrap'; nearest: warp",
        "Warning: no record has the field 'SASS'; nearest: sass",
        "Warning: no record has the field 'ctas'; nearest: cta",
    ]


def test_launch_events_gain_their_caller(cli, data):
    launches = cli.records(data / "traces/events.ndjson")
    assert [launch.get("caller") for launch in launches] == ["train.py:31 in step", None, None]
    assert list(launches[0])[-1] == "caller"


def test_a_folder_stands_for_its_traces(cli):
    traces = ["run/kernel_a_iter2_k.ndjson", "run/kernel_a_iter10_k.ndjson", "run/rank1/x.ndjson"]
    others = ["cutracer_main_1.log", "kernel_events_1.ndjson", "k_warp_status_summary.ndjson"]
    for name in [*traces, *(f"run/{other}" for other in others), "run/notes.log", "more.ndjson"]:
        cli.write(name, [record()])
    shown = cli.records("run", "more.ndjson", "--fields", "_file")
    assert [row["_file"] for row in shown] == [*traces, "more.ndjson"]

    (cli.folder / "empty").mkdir()
    assert cli.error("query", "empty") == "empty: the folder holds no trace"


def test_a_launch_with_two_traces_counts_once(cli, traced):
    launch = "launch(function(start(), ADD_UP))"
    traced.run(launch, CUTRACER_INSTRUMENT="opcode_only", CUTRACER_ANALYSIS="memory")
    [native], [ndjson] = traced.folder.glob("*.cutrace"), traced.folder.glob("*.ndjson")
    os.utime(native)
    assert cli.records(traced.folder) == cli.records(native)

    os.utime(native, (0, 0))
    assert cli.records(traced.folder) == cli.records(native)
    assert cli("analyze", "memory", ndjson) == cli("analyze", "memory", native)


def test_names_stay_text(cli):
    names = ['f<1, 2>("x")\nnext', "=cmd|' /C calc'!A0", "@SUM(1)", "-2+3", "\x1b[31mé"]
    trace = cli.write("t.ndjson", [{"name": name, "n": -1} for name in names])
    rows = list(csv.reader(io.StringIO(cli("query", trace, "--format=csv", "--no-header"))))
    assert rows == [[("'" if name[0] in "=@-" else "") + name, "-1"] for name in names]
    assert cli("query", trace, "-t", "1") == "NAME       N \n\\x1b[31mé  -1\n"
    assert set(json.loads(cli("query", trace, "-g", "name", "--format=json"))) == set(names)
