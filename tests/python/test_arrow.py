"""cutracer.read and cutracer.to_parquet."""

import json
import os
import random
import shutil
import subprocess
import sys
import threading
import warnings
from pathlib import Path

import pytest

import cutracer
from command_line import metadata, record
from python_package import (
    as_row,
    ordinary_build,
    queried_rows,
    rows_of,
    run_python,
    write_random_trace,
)

pytestmark = [ordinary_build, pytest.mark.filterwarnings("error")]

LARGEST = 2**64 - 1
SUFFIXES = {"ndjson": "ndjson", "zstd": "ndjson.zst", "text": "log", "native": "cutrace"}


@pytest.fixture
def trace(cli, tmp_path):
    """Writes lines, and gives their path."""
    return lambda lines, name="t.ndjson": tmp_path / cli.write(name, lines)


def launch(kernel, number, *records):
    head = metadata("NOP ;") | {"mangled_name": kernel, "instrument_modes": ["opcode_only"]}
    return [head, *(each | {"grid_launch_id": number} for each in records or [record()])]


@pytest.mark.parametrize("form", [*SUFFIXES, "clp"])
def test_every_format_and_type_gives_what_query_shows(cli, tools, tmp_path, form):
    path = write_random_trace(tools, tmp_path / f"t.{SUFFIXES.get(form, form)}", form)
    expected = queried_rows(cli, path)
    assert len({row["type"] for row in expected}) == (6 if form == "text" else 11)
    assert rows_of(cutracer.read(path)) == expected


@pytest.mark.parametrize(
    "name",
    [
        "traces/events.ndjson",
        "traces/addresses.ndjson",
        "reference/reg_trace/reduce.ndjson.zst",
        "reference/tma/tma_matmul.ndjson.zst",
        "formats/version1_lines.cutrace",
        "recordings/neighbours.cutrace",
    ],
)
@pytest.mark.filterwarnings("ignore:.*is incomplete")
def test_recordings_give_what_query_shows(cli, data, name):
    assert rows_of(cutracer.read(data / name)) == queried_rows(cli, data / name)


def test_the_records_of_analyses(cli, data, tmp_path):
    for archive in "nans", "pipelines":
        shutil.unpack_archive(data / f"findings/{archive}.tar.xz", tmp_path, filter="data")
    shutil.unpack_archive(data / "races.tar.xz", tmp_path, filter="data")
    wanted = {"nan_trace", "operand_trace", "race_trace"}
    for each in sorted(cutracer.launches(tmp_path), key=lambda it: it.path.stat().st_size):
        if wanted & set(each.metadata["instrument_modes"]):
            rows = rows_of(cutracer.read(each.path))
            assert rows == queried_rows(cli, each.path)
            wanted -= {row["type"] for row in rows}
    assert not wanted


def test_columns_follow_the_modes(data):
    schema = cutracer.read(data / "reference/opcode_only/add.ndjson.zst").schema
    assert [f"{field.name} {field.type}" for field in schema] == [
        *("trace_index uint64", "type string", "cta list<item: uint32>", "warp uint32"),
        *("pc uint32", "sass string", "active_mask uint32", "ctx uint64"),
        *("grid_launch_id uint64", "opcode_id uint32", "timestamp uint64"),
    ]


@pytest.mark.parametrize("form", ["ndjson", "native"])
def test_columns_and_filters(cli, tools, tmp_path, form):
    path = write_random_trace(tools, tmp_path / f"t.{SUFFIXES[form]}", form)
    for expression in ["warp>1;type!=opcode_only", "is_load=false", "trace_index=50..99"]:
        records = cutracer.read(path, ["values", "warp", "type"], expression.split(";"))
        expected = queried_rows(cli, path, "-f", expression, "--fields=values,warp,type")
        assert expected
        assert (records.columns, rows_of(records)) == (["values", "warp", "type"], expected)

    assert cutracer.read(path, []).to_arrow().num_rows == len(queried_rows(cli, path))
    nothing = cutracer.read(path, "pc", "sass=absent").to_arrow()
    assert (nothing.column_names, nothing.num_rows) == (["pc"], 0)
    for bad in {"columns": ["wrap"]}, {"filter": "wrap=1"}:
        with pytest.raises(cutracer.TraceError, match="the field 'wrap'; nearest: warp"):
            cutracer.read(path, **bad)


def test_numbers_of_every_length_are_exact(trace):
    generator = random.Random(1)

    def lanes(largest):
        digits = generator.randint(1, len(str(largest)))
        pool = [generator.randint(10 ** (digits - 1) - 1, min(10**digits, largest)) for _ in "abc"]
        return generator.choices(generator.choice([pool[:1], pool, [*pool, 0, largest]]), k=32)

    records = [
        record(addrs=lanes(LARGEST), regs=[lanes(2**32 - 1), lanes(255), []], timestamp=time)
        for time in [LARGEST, *(10**digits - less for digits in range(20) for less in (0, 1))] * 9
    ]
    assert rows_of(cutracer.read(trace(records), records[0].keys())) == as_row(records)

    mixed = {"addrs": [1, "0xff", None, 2], "regs": [[1, "0x2"], None, [3]], "cta": None}
    assert rows_of(cutracer.read(trace([mixed]))) == [
        {"addrs": [1, 255, None, 2], "regs": [[1, 2], None, [3]]}
    ]


@pytest.mark.parametrize(
    "field",
    [
        '"warp":4294967296',
        '"warp":-1',
        '"warp":1.5',
        '"timestamp":18446744073709551616',
        '"pc":"0x100000000"',
        '"pc":"sixteen"',
        '"sass":7',
        '"is_load":1',
        '"cta":3',
        '"cta":[1,2,3e0]',
        '"cta":[10,4294967296,10]',
        f'"regs":[[{"4294967296," * 31}4294967296]]',
        '"regs":[1]',
        '"tma_transfer_info":{"tensor":{"coords":["x"]}}',
    ],
)
def test_a_value_of_the_wrong_type_is_named(trace, field):
    path = trace('{"warp":0}\n\n{' + field + "}\n")
    name, value = field.split(":", 1)
    with pytest.raises(cutracer.TraceError) as caught:
        cutracer.read(path).to_arrow()
    assert f"{path}: line 3: the field '{name[1:-1]}' cannot be {value[:60]}" in str(caught.value)


def test_text_must_be_utf8(trace):
    good = 'é "€" \\ \U0001f600\n' * 100
    assert rows_of(cutracer.read(trace([{"sass": good}]), "sass")) == [{"sass": good}]
    for bad in b"\xff", b"\xc3", b"\xc0\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xe2\x82x":
        with pytest.raises(cutracer.TraceError, match="line 1: the field 'sass' is not UTF-8"):
            cutracer.read(trace(b'{"sass":"0123456789' + bad + b'"}')).to_arrow()


def test_text_needs_none_of_glibcs_converters(trace, tmp_path, monkeypatch):
    source = b"void *iconv_open(void) { return (void *)-1; }"
    library = tmp_path / "no_converters.so"
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", library], input=source, check=True)
    monkeypatch.setenv("LD_PRELOAD", f"{os.environ.get('LD_PRELOAD', '')} {library}")
    script = "import cutracer, sys; print(cutracer.read(sys.argv[1]).to_arrow()['sass'][0])"
    assert run_python(script, trace([{"sass": "é"}])) == "é\n"


def test_bad_files(trace, tmp_path):
    with pytest.raises(FileNotFoundError):
        cutracer.read(tmp_path / "absent.ndjson")
    with pytest.raises(cutracer.TraceError, match="holds no trace"):
        cutracer.read(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(cutracer.TraceError, match="cannot come from a pipe"):
        cutracer.read(tmp_path / "pipe")
    with pytest.raises(cutracer.TraceError, match=r"t.ndjson: line 2: JSON decode error"):
        cutracer.read(trace('{"warp":0}\n{"warp"}\n')).to_arrow()
    assert cutracer.read(trace("")).to_arrow().num_rows == 0


def test_what_is_left_out_draws_a_warning(trace):
    path = trace('{"warp":1,"mood":1}\n{"warp":2,"mood":2}\n{"wa')
    with pytest.warns(cutracer.TraceWarning) as caught:
        assert rows_of(cutracer.read(path)) == [{"warp": 1}, {"warp": 2}]
    assert [str(each.message).removeprefix(str(path)) for each in caught] == [
        ": the field 'mood' has no column, and is left out",
        " is incomplete: it is cut off in line 3",
    ]
    with warnings.catch_warnings(), pytest.raises(cutracer.TraceError, match="cut off in line 3"):
        warnings.simplefilter("error")
        cutracer.read(path, "warp").to_arrow()


def test_batches_are_bounded_and_outlive_their_reader(trace):
    count = 100_000
    path = trace("".join(f'{{"warp":{n}}}\n' if n % 7 else "{}\n" for n in range(count)))
    columns = [batch["warp"] for batch in cutracer.read(path, ["warp", "sass"]).batches()]
    assert max(map(len, columns)) < count / 2
    assert [value for column in columns for value in column.to_pylist()] == [
        n if n % 7 else None for n in range(count)
    ]
    wide = trace([metadata("N" * 2**20), *[record()] * 30])
    assert max(batch.nbytes for batch in cutracer.read(wide, "sass").batches()) < 10 * 2**20


def test_the_gil_is_released_while_a_batch_is_read(trace):
    """The trace becomes a pipe, which only another Python thread can fill."""
    path = trace([record()])
    records = cutracer.read(path, "warp")
    path.unlink()
    os.mkfifo(path)
    writer = threading.Thread(target=path.write_text, args=['{"warp":5}\n' * 50_000])
    writer.start()
    assert sum(map(len, records.batches())) == 50_000
    writer.join()


def test_a_folder_has_labels(trace, tmp_path, cli):
    for rank in 2, 10:
        trace(launch("b", 4, record(rank)), f"job/rank{rank}/kernel_1_iter0_b.ndjson")
        trace(launch("a", 9, record(rank + 1)), f"job/rank{rank}/kernel_1_iter0_a.ndjson")
    trace(launch("c", 0), "job/rank2/pid77/kernel_1_iter0_c.ndjson")
    cli.run(
        "convert", "job/rank2/kernel_1_iter0_a.ndjson", "-o", "job/rank2/kernel_1_iter0_a.cutrace"
    )

    def rows(expression=None):
        records = cutracer.read(tmp_path / "job", ["rank", "warp", "kernel", "launch"], expression)
        return [tuple(row.values()) for row in rows_of(records)]

    assert cutracer.read(tmp_path / "job").columns[:4] == [
        "rank",
        "kernel",
        "launch",
        "trace_index",
    ]
    assert rows() == [
        *[(2, 2, "b", 4), (2, 3, "a", 9), (2, 0, "c", 0)],
        *[(10, 10, "b", 4), (10, 11, "a", 9)],
    ]
    assert rows("rank>2;warp=11") == rows("_file*=rank10/;launch=9") == [(10, 11, "a", 9)]
    assert rows("kernel=absent") == []


def test_dataframe_libraries_take_the_records(trace):
    import duckdb
    import pandas
    import polars

    lines = [
        record(1, ctx=hex(LARGEST), type="mem_addr_trace"),
        record(2, gpu_ns=LARGEST - 1, addrs=[LARGEST], type="gpu_time"),
    ]
    records = cutracer.read(trace(lines).parent)
    expected = [(1, LARGEST, None, None, "t"), (2, 0x5A, LARGEST - 1, [LARGEST], "t")]
    names = ["warp", "ctx", "gpu_ns", "addrs", "kernel"]

    assert polars.DataFrame(records).select(names).rows() == expected
    assert duckdb.sql(f"select {', '.join(names)} from records").fetchall() == expected
    assert pandas.DataFrame.from_arrow(records)["ctx"].tolist() == [LARGEST, 0x5A]
    assert records.to_pandas()["gpu_ns"].tolist() == [pandas.NA, LARGEST - 1]

    broken = cutracer.read(trace('{"warp":0}\n{"warp":"x"}\n'))
    with pytest.raises(duckdb.Error, match="line 2: the field 'warp'"):
        duckdb.from_arrow(broken).fetchall()
    with pytest.raises(polars.exceptions.PolarsError, match="line 2: the field 'warp'"):
        polars.DataFrame(broken)


def test_a_fresh_interpreter_without_the_extras(data, tmp_path):
    script = """
import sys
sys.modules.update(pyarrow=None, dask=None)
import cutracer, polars
records = cutracer.read(sys.argv[1])
print(len(polars.DataFrame(records)))
for use in records.to_arrow, lambda: cutracer.to_parquet(*sys.argv[1:]), lambda: cutracer.dask:
    try:
        use()
    except ImportError as error:
        print(str(error).partition(": ")[2])
"""
    assert run_python(script, data / "recordings/add.cutrace", tmp_path).splitlines() == [
        "178",
        *["pip install 'cutracer[arrow]'"] * 2,
        "pip install 'cutracer[dask]'",
    ]


def test_dataframe_libraries_read_on_threads_of_their_own(trace):
    import pyarrow.dataset

    def scan(text):
        reader = pyarrow.RecordBatchReader.from_stream(cutracer.read(trace(text), "warp"))
        return pyarrow.dataset.Scanner.from_batches(reader).to_table()

    with pytest.warns(cutracer.TraceWarning, match="cut off in line 2"):
        assert scan('{"warp":4}\n{"w').to_pylist() == [{"warp": 4}]
    with pytest.raises(ValueError, match="line 2: the field 'warp'"):
        scan('{"warp":4}\n{"warp":[]}\n')


KERNELS = ["add", "../../up", "a/b=c%2F d", "é", "NULL", "nan", "007", "x" * 999, "x" * 998 + "y"]


def test_parquet_in_dataframe_libraries(trace, tmp_path):
    import duckdb
    import polars
    import pyarrow.parquet

    expected = set()
    for number, kernel in enumerate(KERNELS):
        rank = number % 2
        trace(launch(kernel, number, record(timestamp=LARGEST)), f"job/rank{rank}/{number}.ndjson")
        expected.add((rank, number, kernel, LARGEST))
    out = tmp_path / "deep/out"
    files = cutracer.to_parquet(tmp_path / "job", out)
    assert files[0] == out / "rank=0/kernel=add/launch=0/part-0.parquet"
    assert sorted(files) == sorted(tmp_path.rglob("*.parquet"))
    assert {len(file.relative_to(out).parts) for file in files} == {4}

    names = ["rank", "launch", "mangled_name", "timestamp", "kernel"]
    for rows in (
        [tuple(row.values()) for row in pyarrow.parquet.read_table(out, columns=names).to_pylist()],
        polars.read_parquet(out).select(names).rows(),
        duckdb.sql(f"select {', '.join(names)} from '{out}/**/*.parquet'").fetchall(),
    ):
        assert {row[:4] for row in rows} == expected
        assert len({row[4] for row in rows}) == len(KERNELS)
        assert {"add", "a/b=c%2F d"} < {row[4] for row in rows}


def test_parquet_keeps_every_type_of_record(cli, tools, tmp_path):
    import pyarrow.parquet

    path = write_random_trace(tools, tmp_path / "job/t.cutrace", "native")
    shutil.copy(path, tmp_path / "job/again.cutrace")
    files = cutracer.to_parquet(tmp_path / "job", tmp_path / "out")
    assert [(file.parts[-4], file.name) for file in files] == [
        ("rank=0", "part-0.parquet"),
        ("rank=0", "part-1.parquet"),
    ]
    table = pyarrow.parquet.read_table(tmp_path / "out")
    rows = table.drop_columns(["rank", "kernel", "launch", "mangled_name"]).to_pylist()
    assert as_row(rows) == queried_rows(cli, path) * 2


def test_parquet_appears_whole_or_not_at_all(trace, tmp_path):
    trace(launch("a", 0), "job/a.ndjson")
    trace(json.dumps(record()) + "\n[\n", "job/b.ndjson")
    with pytest.raises(cutracer.TraceError, match=r"b\.ndjson: line 2"):
        cutracer.to_parquet(tmp_path / "job", tmp_path / "out")
    assert os.listdir(tmp_path) == ["job"]
    with pytest.raises(FileExistsError, match="not an empty folder"):
        cutracer.to_parquet(tmp_path / "job", tmp_path / "job")
    assert len(cutracer.to_parquet(tmp_path / "job", tmp_path / "out", "pc", "kernel=a")) == 1


def test_the_draft_of_a_killed_to_parquet_is_cleared_by_the_next(trace, tmp_path, root):
    trace(launch("a", 0), "job/a.ndjson")
    script = "import cutracer, os, pathlib\n"
    script += "pathlib.Path.rename = lambda *_: os.kill(os.getpid(), 9)\n"
    script += "cutracer.to_parquet('job', 'out')"
    environment = os.environ | {"PYTHONPATH": str(root / "python")}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert len(list(tmp_path.glob(".*/**/*.parquet"))) == 1
    cutracer.to_parquet(tmp_path / "job", tmp_path / "out")
    assert sorted(os.listdir(tmp_path)) == ["job", "out"]


def test_the_times_of_files_do_not_pair_them(cli, data, tmp_path):
    native = Path(shutil.copy(data / "recordings/add.cutrace", tmp_path))
    cli.run("convert", native, "-o", "add.ndjson")
    os.utime(native, (0, 0))
    assert [launch.path.name for launch in cutracer.launches(tmp_path)] == ["add.cutrace"]
