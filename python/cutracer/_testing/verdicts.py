"""Follows the logs of the traced processes under a folder, and tells what they have found."""

import itertools
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cutracer import _traces
from cutracer._installation import command_path

CHECKS_VARIABLE = "CUTRACER_CHECKS"
TOO_LONG = "it sent too much to be checked in depth"
LOGS = "cutracer_main_*.log"
MANIFESTS = "cutracer_manifest_*.jsonl"
LOST_LINES = "cutracer_incomplete_*"
ERRORS_FOUND = re.compile(r"WARNING: (?P<headline>\w+ found \d+ errors? in .*?); see (?P<path>.*)")
NONE_FOUND = re.compile(r"Findings of \w+ written to (?P<path>.*)")
PARTLY_CHECKED = re.compile(r"(WARNING: )?(?P<text>\w+ could not check all of .*)")
LOGS_LOST = "; the logs are incomplete"
UNMATCHED_FILTER = "the kernel filter "
WARNING = "WARNING: "
PROCESS_ENDED = "; sending SIGTERM."
ERRORS_SHOWN = 5


@dataclass
class Verdicts:
    failures: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)


def _describe_place(role: str, place: dict[str, Any]) -> list[str]:
    lines = [f"  {role} {place['sass']}"]
    if place.get("file"):
        lines.append(f"      {place['file']}:{place['line']}")
    calls = place.get("inlined_at") or []
    return lines + [f"      inlined at {call['file']}:{call['line']}" for call in calls]


def _describe_errors(headline: str, report: Path) -> str:
    findings = json.loads(report.read_bytes())["findings"]
    errors = [finding for finding in findings if finding["severity"] == "error"]
    lines = [headline]
    for error in errors[:ERRORS_SHOWN]:
        lines += ["", *(f"  {line}" for line in error["message"].splitlines())]
        lines += _describe_place("at", error)
        for other in error.get("related", []):
            lines += _describe_place(other["role"], other)
    return "\n".join([*lines, "", f"The whole report is {report}"])


def _find_ending(lines: list[str]) -> str | None:
    ending = itertools.dropwhile(lambda line: not line.endswith(PROCESS_ENDED), lines)
    return "\n".join(line for line in ending if " - LAUNCH - " not in line) or None


def _judge(lines: list[str], verdicts: Verdicts) -> None:
    if ending := _find_ending(lines):
        verdicts.failures.append(ending)
        return
    for line in lines:
        if found := ERRORS_FOUND.fullmatch(line):
            verdicts.failures.append(_describe_errors(found["headline"], Path(found["path"])))
        elif found := PARTLY_CHECKED.fullmatch(line):
            # The checks take samples, which leave many a healthy kernel in doubt.
            is_expected = os.environ.get(CHECKS_VARIABLE)
            (verdicts.warnings if is_expected else verdicts.unchecked).append(found["text"])
        elif line.startswith(WARNING) and LOGS_LOST in line:
            verdicts.unchecked.append(line.removeprefix(WARNING))
        elif line.startswith(WARNING) and not line.startswith(WARNING + UNMATCHED_FILTER):
            verdicts.warnings.append(line.removeprefix(WARNING))


def _omission(entry: dict[str, Any]) -> str | None:
    """What a line of a manifest says was not checked."""
    if entry.get("declined"):
        return f"{entry['mangled_name']} ran untraced: {entry['declined']}"
    if entry.get("incomplete") and not entry["incomplete"].startswith(TOO_LONG):
        return f"a launch of {entry['mangled_name']} is incomplete: {entry['incomplete']}"
    return str(entry["reason"]) if entry["type"] == "unchecked" else None


class LogFollower:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._bytes_read: dict[Path, int] = {}
        self._seen_pending: set[str] = set()
        self._seen_losses: set[Path] = set()

    def _new_lines(self, log: Path) -> list[str]:
        start = self._bytes_read.get(log, 0)
        with log.open("rb") as file:
            file.seek(start)
            text = file.read()
        whole_lines = text[: text.rfind(b"\n") + 1]
        self._bytes_read[log] = start + len(whole_lines)
        return whole_lines.decode(errors="surrogateescape").split("\n")[:-1]

    def _lost_logs(self, repeats: bool) -> list[str]:
        """A full disk takes the verdicts, and the warnings about that too."""
        try:
            tempfile.TemporaryFile(dir=self._folder).close()
        except OSError as error:
            return [f"no file can be made in {self._folder}: {error.strerror}"]
        signs = set(self._folder.rglob(LOST_LINES))
        own = {sign for sign in signs if repeats and sign.name.endswith(f"_{os.getpid()}")}
        fresh, self._seen_losses = signs - self._seen_losses, signs
        if fresh or own:
            return [f"the tracer could not write its logs in {self._folder}, as on a full disk"]
        return []

    def take_verdicts(self, repeats_losses: bool) -> Verdicts:
        """Those since the last call. Once this process has lost its logs, none will come."""
        verdicts = Verdicts()
        for log in sorted(self._folder.rglob(LOGS)):
            # A program that a test started may have been killed a moment ago.
            if not log.name.endswith(f"_{os.getpid()}.log"):
                pending = set(json.loads(_traces.finish_journals(os.fsencode(log.parent))))
                verdicts.unchecked += sorted(pending - self._seen_pending)
                self._seen_pending |= pending
            lines = self._new_lines(log)
            _judge(lines, verdicts)
            _remove_clean_reports(lines)
        for manifest in sorted(self._folder.rglob(MANIFESTS)):
            entries = [json.loads(line) for line in self._new_lines(manifest)]
            verdicts.unchecked += filter(None, map(_omission, entries))
            states = [entry["has_launches"] for entry in entries if entry["type"] == "pending"]
            if states and states[-1] and not manifest.name.endswith(f"_{os.getpid()}.jsonl"):
                verdicts.unchecked.append(f"{manifest} lacks launches that were not seen to end")
        verdicts.unchecked += self._lost_logs(repeats_losses)
        return verdicts


def _remove_clean_reports(lines: list[str]) -> None:
    """A suite can make millions of launches, and under one analysis each leaves a file."""
    for line in lines:
        if (found := NONE_FOUND.fullmatch(line)) and not os.environ.get(CHECKS_VARIABLE):
            Path(found["path"]).unlink(missing_ok=True)


def explain_ending(folder: Path) -> str | None:
    """Why the tracer ended the last process that wrote under `folder`, if it did."""
    log = max(folder.rglob(LOGS), key=lambda path: path.stat().st_mtime, default=None)
    return _find_ending(log.read_text(errors="replace").splitlines()) if log else None


@dataclass(frozen=True)
class Summary:
    launches: int = 0
    unchecked: int = 0  # of those, the ones that ran untraced or are incomplete
    omissions: Sequence[str] = ()

    @staticmethod
    def of(folder: Path) -> "Summary":
        """Leaves the run's report in the folder. The status adds nothing to what is printed."""
        command = [str(command_path()), "report", "--format=json", "--", str(folder)]
        printed = subprocess.run(command, capture_output=True).stdout
        if not printed:
            return Summary()
        coverage = json.loads(printed.decode(errors="surrogateescape"))["coverage"]
        return Summary(
            coverage["launches"] - coverage["unselected"],
            coverage["declined"] + coverage["incomplete"],
            coverage["not_checked"],
        )

    def unmatched_choices(self) -> list[str]:
        """The filters, CTAs and warps that chose nothing in any process."""
        return [each for each in self.omissions if each.startswith((UNMATCHED_FILTER, "--ctas"))]
