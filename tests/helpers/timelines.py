"""Reads what `cutracer timeline` draws, with the checks that recordings and GPU tests share."""

import json
import re
import statistics
import subprocess
from dataclasses import dataclass, field


@dataclass
class Slice:
    name: str
    category: str
    start: int  # nanoseconds
    end: int
    args: dict
    process: str
    track: str
    children: list = field(default_factory=list)

    @property
    def cycles(self):
        return int(self.args["cycles"])

    def find(self, kind):
        """The slices inside this one that have that name or category."""
        inside = [each for child in self.children for each in [child, *child.find(None)]]
        return [each for each in inside if kind in (None, each.name, each.category)]


def tracks_of(events):
    """The outermost slices of each track, by its name. Slices must nest, parents first."""
    processes, threads, tracks, stacks = {}, {}, {}, {}
    for event in events:
        if event["ph"] == "M":
            is_process = event["name"] == "process_name"
            names, number = (processes, event["pid"]) if is_process else (threads, event["tid"])
            assert number not in names
            names[number] = event["args"]["name"]
            continue
        start, track = round(1000 * event["ts"]), threads[event["tid"]]
        span = start, start + round(1000 * event["dur"])
        args, process = event.get("args", {}), processes[event["pid"]]
        new = Slice(event["name"], event["cat"], *span, args, process, track)
        stack = stacks.setdefault(track, [])
        while stack and new.start >= stack[-1].end and new.end > stack[-1].end:
            stack.pop()
        assert not stack or stack[-1].start <= new.start <= new.end <= stack[-1].end, new
        (stack[-1].children if stack else tracks.setdefault(track, [])).append(new)
        stack.append(new)
    return tracks


def draw(cutracer, trace, *flags):
    command = [cutracer, "timeline", trace, "-o", "-", *map(str, flags)]
    return tracks_of(json.loads(subprocess.check_output(command)))


def check_late_warp(tracks):
    """Three blocks, in whose round r warp r does 1000 dependent instructions ahead of a barrier."""
    assert list(tracks) == [f"CTA {cta},0,0 warp {warp}" for cta in range(3) for warp in range(3)]
    for cta in range(3):
        warps = [tracks[f"CTA {cta},0,0 warp {warp}"][0] for warp in range(3)]
        assert len({warp.process for warp in warps}) == 1
        for late in (1, 2):  # warps do not start together, so in round 0 any may be last
            waits = [warp.find("iteration")[late].find("barrier")[0] for warp in warps]
            arrival = waits.pop(late)
            for wait in waits:
                assert wait.cycles > 3500 > arrival.cycles
                assert wait.start < arrival.start < wait.end + 50


def check_timed_regions(tracks, untraced_cycles):
    ((warp,),) = tracks.values()
    regions = [iteration.find("region")[0] for iteration in warp.find("iteration")]
    assert [region.name for region in regions] == ["region 0", "region 1", "region 2"]
    assert abs(regions[-1].cycles / untraced_cycles - 1) < 0.1


def check_tma_matmul(tracks):
    """K is 512, in steps of 64, and a step has three loads, which two warps share."""
    for track, (warp,) in tracks.items():
        (loop,) = warp.find("loop")
        assert re.fullmatch(r"loop at workloads\.py:\d+", loop.name)
        assert loop.args["iterations"] == "8"
        for iteration in loop.find("iteration"):
            for once in ["mbarrier wait", "MMA issue", "MMA wait"]:
                assert len(iteration.find(once)) == 1
            assert len(iteration.find("barrier")) == 4
        loads = [each for each in warp.find("TMA issue") if "UTMALDG" in each.args["sass"]]
        assert len(loads) == [16, 8, 0, 0][int(track[-1])]


def proton_errors(tracks, chrome_trace):
    """For each scope, the median relative difference of a warp's region from what Proton says."""
    errors = {"load_ops": [], "store_ops": []}
    for event in json.loads(chrome_trace.read_text())["traceEvents"]:
        (warp,) = tracks[f"CTA {event['pid'].rpartition('CTA')[2]},0,0 warp 0"]
        assert f"Core{warp.process.removeprefix('SM ')} " in event["pid"]
        region = warp.find("region")[list(errors).index(event["name"])]
        errors[event["name"]].append(abs(region.cycles / (1000 * event["dur"]) - 1))
    return {scope: statistics.median(each) for scope, each in errors.items()}
