"""cutracer.dask, on threads and on a cluster of processes. test_ranks.py tests its verdicts."""

import contextlib
import os
import signal
import sys

import dask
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


def test_a_cluster_that_loses_workers_on_the_way(root, tmp_path, monkeypatch):
    from distributed import Client, LocalCluster, WorkerPlugin

    class Assassin(WorkerPlugin):
        """Kills a worker in the middle of its third task, if there is an order for that."""

        def __init__(self, order):
            self.order, self.count = order, 0

        def transition(self, key, start, finish, **_):
            self.count = self.count + (finish == "executing") if self.order.exists() else 0
            if self.count >= 3:
                with contextlib.suppress(FileNotFoundError):  # another worker was quicker
                    self.order.rename(self.order.with_name(f"killed-{os.getpid()}"))
                    os.kill(os.getpid(), signal.SIGKILL)

    def surviving_a_kill(compute):
        order.touch()
        result = compute()
        assert not order.exists()
        return result

    folder, order = root / "examples/ranks/recording", tmp_path / "order"
    frame = cutracer.dask.read(folder)
    counts = frame.groupby(["rank", "launch"]).size()
    expected = counts.compute(), cutracer.dask.compare_ranks(folder)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    with (
        # By default the others wait 30 seconds for the results that a dead worker held.
        dask.config.set({"distributed.comm.timeouts.connect": "10s"}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            local_directory=tmp_path,
        ) as cluster,
        Client(cluster) as client,
    ):
        client.register_plugin(Assassin(order))
        report = surviving_a_kill(lambda: cutracer.dask.compare_ranks(folder))
        assert (report, report.suspects) == (expected[1], [1, 3])
        assert surviving_a_kill(counts.compute).sort_index().equals(expected[0].sort_index())
        assert os.getpid() not in cutracer.dask.analyze(folder, lambda _: os.getpid()).values()
        with pytest.raises(cutracer.TraceError, match="this trace lacks"):
            cutracer.dask.analyze(folder, "data-race", "rank=0;launch=0")
    assert len(list(tmp_path.glob("killed-*"))) == 2
