"""Reads from the tracer's folder whether the kernels that a case launched ran instrumented."""

import collections
import json
import re

LAUNCH = re.compile(rb"Kernel name (.*) - kernel hash 0x([0-9a-f]+)")
# The checks stop reading such a launch's events, but its probes still run.
TOO_DEEP = "too much to be checked in depth"


def read_log(folder):
    return b"".join(path.read_bytes() for path in folder.glob("cutracer_main_*.log"))


def kernels_in(log):
    """The names of the launched kernels, by checksum."""
    return {int(checksum, 16): name.decode()[:100] for name, checksum in LAUNCH.findall(log)}


def read_counts(folder):
    """Under the checks, these lines stand for the log's and the manifest's."""
    texts = [path.read_text() for path in folder.glob("cutracer_counts_*")]
    lines = [json.loads(line) for text in texts for line in text.splitlines()]
    return [line for line in lines if line["type"] == "kernel"]


def kernels_counted(folder, earlier):
    """As kernels_in, of the launches since read_counts gave `earlier`."""
    changed = [line for line in read_counts(folder) if line not in earlier]
    return {int(line["kernel_checksum"], 16): line["mangled_name"][:100] for line in changed}


def read_fates(folder):
    """For each checksum, what went wrong with a launch of it, or None if all ran traced."""
    entries = [json.loads(path.read_text()) for path in folder.glob("*_profile.json")]
    given_up = collections.Counter()
    for manifest in folder.glob("cutracer_manifest_*"):
        for line in map(json.loads, manifest.read_text().splitlines()):
            if line["type"] == "launch" and TOO_DEEP in (line["incomplete"] or ""):
                given_up[line["kernel_checksum"]] += 1
            elif line["type"] == "launch":
                entries.append(line)
    for line in read_counts(folder):
        ended = line["light"] + line["sampled"] + line["whole"] + given_up[line["kernel_checksum"]]
        entries.append(line | {"incomplete": line["started"] - ended + line["unselected"]})

    fates = {}
    for entry in entries:
        faults = [f"{key}: {entry[key]}" for key in ("declined", "incomplete") if entry.get(key)]
        checksum = int(entry["kernel_checksum"], 16)
        fates[checksum] = faults[0] if faults else fates.get(checksum)
    return fates


def untraced_among(kernels, fates):
    if not kernels:
        return ["the tracer saw no launch"]
    found = [(name, fates.get(checksum, "not traced")) for checksum, name in kernels.items()]
    return [f"{fate} ({name})" for name, fate in found if fate]
