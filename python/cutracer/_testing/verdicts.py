"""Follows the logs of the traced processes under a folder, and tells what they have found."""

import itertools
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

LOGS = "cutracer_main_*.log"
ERRORS_FOUND = re.compile(r"WARNING: (?P<headline>\w+ found \d+ errors? in .*?); see (?P<path>.*)")
NONE_FOUND = re.compile(r"Findings of \w+ written to (?P<path>.*)")
NOT_TRACING = "WARNING: nothing is traced"
WARNING = "WARNING: "
PROCESS_ENDED = "; sending SIGTERM."
ERRORS_SHOWN = 5


@dataclass
class Verdicts:
    failures: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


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
        elif line.startswith(NOT_TRACING):
            verdicts.failures.append(line.removeprefix(WARNING))
        elif line.startswith(WARNING):
            verdicts.warnings.append(line.removeprefix(WARNING))


class LogFollower:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._bytes_read: dict[Path, int] = {}

    def _new_lines(self, log: Path) -> list[str]:
        start = self._bytes_read.get(log, 0)
        with log.open("rb") as file:
            file.seek(start)
            text = file.read()
        whole_lines = text[: text.rfind(b"\n") + 1]
        self._bytes_read[log] = start + len(whole_lines)
        return whole_lines.decode(errors="surrogateescape").splitlines()

    def take_verdicts(self) -> Verdicts:
        """Those since the last call."""
        verdicts = Verdicts()
        for log in sorted(self._folder.rglob(LOGS)):
            lines = self._new_lines(log)
            _judge(lines, verdicts)
            _remove_clean_reports(lines)
        return verdicts


def _remove_clean_reports(lines: list[str]) -> None:
    """A suite can make millions of launches, and each leaves a file."""
    is_clean = {}  # processes that follow each other use the same names
    for line in lines:
        if found := NONE_FOUND.fullmatch(line) or ERRORS_FOUND.fullmatch(line):
            is_clean[found["path"]] = found.re is NONE_FOUND
    for path in filter(is_clean.get, is_clean):
        Path(path).unlink(missing_ok=True)


def explain_ending(folder: Path) -> str | None:
    """Why the tracer ended the last process that wrote under `folder`, if it did."""
    log = max(folder.rglob(LOGS), key=lambda path: path.stat().st_mtime, default=None)
    return _find_ending(log.read_text(errors="replace").splitlines()) if log else None


def count_launches(folder: Path) -> tuple[int, int]:
    """How many were analysed, and how many ran untraced."""
    analysed = declined = 0
    for manifest in folder.rglob("cutracer_manifest_*.jsonl"):
        with manifest.open("rb") as file:
            for entry in map(json.loads, file):
                if entry["type"] == "launch":
                    declined += bool(entry["declined"])
                    analysed += not entry["declined"]
    return analysed, declined
