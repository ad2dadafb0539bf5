"""cutracer.dask, on threads and on a cluster of processes. test_ranks.py tests its verdicts."""

import pytest

import cutracer
import cutracer.dask
from command_line import record
from python_package import as_row, ordinary_build, queried_rows, write_random_trace

pytestmark = [ordinary_build, pytest.mark.filterwarnings("ignore::cutracer.TraceWarning")]


def rows_in(frame):
    import pyarrow

    return as_row(pyarrow.Table.from_pandas(frame.compute(), preserve_index=False).to_pylist())


def test_native_traces_are_split_by_chunk(cli, tools, tmp_path):
    events = write_random_trace(tools, tmp_path / "job/rank0/a.cutrace", "native")
    whole = write_random_trace(tools, tmp_path / "job/rank1/b.ndjson.zst", "zstd")
    expected = [
        {"rank": rank, "kernel": launch.kernel, "launch": launch.id} | row
        for rank, launch in enumerate(cutracer.launches(tmp_path / "job"))
        for row in queried_rows(cli, (events, whole)[rank])
    ]
    assert cutracer.dask.read(tmp_path / "job").npartitions == 2
    frame = cutracer.dask.read(tmp_path / "job", partition_records=len(expected) // 12)
    assert 4 <= frame.npartitions <= 8
    assert rows_in(frame) == expected
    assert len(frame) == len(expected)
    assert frame["kernel"].cat.known
    highest = max(row["warp"] for row in expected)
    assert frame.groupby("rank")["warp"].max().compute().tolist() == [highest, highest]

    few = cutracer.dask.read(
        tmp_path / "job", ["warp"], "rank=0;type=reg_trace", partition_records=1
    )
    assert rows_in(few) == queried_rows(cli, events, "-f", "type=reg_trace", "--fields=warp")
    assert len(cutracer.dask.read(tmp_path / "job", filter="rank=5")) == 0


def test_splitting_loses_no_record_whatever_its_index(cli, tmp_path):
    indices = [*range(12_000), *range(6_000)]
    lines = [record(warp, trace_index=index, sass="N" * 99) for warp, index in enumerate(indices)]
    del lines[9_000]["trace_index"]
    cli.run("convert", cli.write("t.ndjson", lines), "-o", "t.cutrace")
    frame = cutracer.dask.read(tmp_path / "t.cutrace", "warp", partition_records=1)
    assert frame.npartitions > 1
    assert sorted(frame["warp"].compute()) == list(range(len(lines)))


def test_only_the_columns_that_are_used_are_made(cli, tmp_path):
    frame = cutracer.dask.read(tmp_path / cli.write("t.ndjson", [record(7, pc="unreadable")]))
    assert frame["warp"].sum().compute() == 7
    with pytest.raises(cutracer.TraceError, match="line 1: the field 'pc'"):
        frame.compute()


def test_an_analysis_maps_over_a_job(data):
    results = cutracer.dask.analyze(data / "hangs", "deadlock", "kernel~client|server")
    assert [(launch.id, hang["launch_id"]) for launch, hang in results.items()] == [(0, 0), (1, 1)]

    with pytest.raises(cutracer.TraceError, match="this trace lacks"):
        cutracer.dask.analyze(data / "hangs/spin_lock", "data-race")
    [error] = cutracer.dask.analyze(data / "hangs/spin_lock", "data-race", keep_going=True).values()
    assert "this trace lacks" in str(error)
