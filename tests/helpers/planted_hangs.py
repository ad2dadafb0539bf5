"""What must be said of each of examples/hangs, live on a GPU or from its recording."""

from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def lines_with(source, text):
    lines = source.read_text().splitlines()
    return {number for number, line in enumerate(lines, 1) if text in line}


def lines_of(place, source):
    return {frame["line"] for frame in place["source"] if frame["file"].endswith(source.name)}


def waiting_groups(reports):
    return [group for each in reports for group in each["groups"] if group["state"] != "exited"]


def check_spin_lock(reports, is_at):
    [group] = waiting_groups(reports)
    lock = group["polls"][0]
    assert (group["warp_count"], lock["value"]) == (4, 1)
    assert is_at(lock["last_write"], "atomicCAS")
    [early] = [each for each in reports[0]["groups"][1:] if each["warp_count"] == 1]
    assert early["warps"] == [str(lock["last_write"]["warp"])]
    assert lock["last_write"]["has_exited"]


def check_missing_syncthreads(reports, is_at):
    blocked, polling = waiting_groups(reports)
    assert (blocked["warps"], polling["warps"]) == (["1-3", "5-7"], ["0", "4"])
    assert (blocked["barrier"]["name"], blocked["barrier"]["elsewhere"]) == (0, ["0"])
    assert is_at(polling["polls"][0]["last_write"], "finished = 0")


def check_arrival_short(reports, is_at):
    [group] = waiting_groups(reports)
    barrier = group["polls"][0]
    assert (barrier["lacks"], barrier["arrived"], barrier["needed"]) == ("arrivals", 3, 4)
    assert barrier["never_arrived"] == ["3"]
    assert is_at(barrier["init"], "mbarrier_init")
    assert is_at(barrier["last_arrival"], "mbarrier_arrive")


def check_wrong_phase(reports, is_at):
    barriers = [group["polls"][0] for group in waiting_groups(reports)]
    assert len({barrier["address"] for barrier in barriers}) == 2
    assert all((each["parity"], each["phase"], each["arrived"]) == (0, 0, 0) for each in barriers)


def check_tma_bytes(reports, is_at):
    [group] = waiting_groups(reports)
    barrier = group["polls"][0]
    assert barrier["lacks"] == "bytes"
    assert (barrier["expected_bytes"], barrier["copied_bytes"]) == (4096, 2048)
    assert is_at(barrier["last_expectation"], "mbarrier_arrive_expecting")


def check_across_streams(reports, is_at):
    flags = [group["polls"][0] for group in waiting_groups(reports)]
    assert abs(int(flags[0]["address"], 16) - int(flags[1]["address"], 16)) == 4
    assert not any("last_write" in flag for flag in flags)


def check_before_init(reports, is_at):
    blocked, waiting = waiting_groups(reports)
    assert blocked["barrier"]["elsewhere"] == waiting["warps"] == ["1"]
    assert waiting["polls"][0]["lacks"] == "init"


def check(name, reports):
    """Returns the lines that are blamed."""
    source = EXAMPLES / f"hangs/{name}.cu"
    blamed = set().union(*(lines_of(group, source) for group in waiting_groups(reports)))
    assert blamed == lines_with(source, "// hangs here")
    globals()[f"check_{name}"](
        reports, lambda place, text: lines_of(place, source) & lines_with(source, text)
    )
    return blamed
