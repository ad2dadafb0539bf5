"""Makes folders for `cutracer report`, and reads what it writes."""

import json
import shutil

SUFFIXES = {"deadlock": "hang"}


def place(file="/src/k.cu", line=7, pc=0x10, **more):
    source = {"file": file, "line": line, "inlined_at": []} if file else {}
    return {"pc": hex(pc), "sass": "STG R1 ;"} | source | more


def finding(kind="race", severity="error", related=(), message="It races.", **where):
    head = {"kind": kind, "severity": severity, "weight": 1, "message": message}
    return head | place(**where) | {"related": list(related)}


def write_process(cli, folder, *launches, kernel="k", analysis="data_race", origins=()):
    """Each launch is a list of findings, and comes from the origin in the same position."""
    lines = [{"type": "process", "version": 1}]
    lines += [{"type": "origin", "id": at + 1} | origin for at, origin in enumerate(origins)]
    for number, findings in enumerate(launches):
        base = f"kernel_123456789abc_iter{number}_k"
        launch = {"launch_id": number, "mangled_name": kernel, "origin": number + 1}
        lines.append({"type": "launch", "file": f"{base}.cutrace"} | launch)
        report = {"version": 1, "unmangled_name": kernel, "incomplete": None, "findings": findings}
        cli.write(f"{folder}/{base}.cutrace", "")
        cli.write(f"{folder}/{base}_{analysis}.json", json.dumps(report, indent=2))
    cli.write(f"{folder}/cutracer_manifest_20260101_000000_1.jsonl", lines)


def analyze_recordings(cli, source, analysis, pattern="*.cutrace", folder="out"):
    """Gives recordings the reports that the tracer would have written beside them."""
    if source.is_dir():
        shutil.copytree(source, cli.folder / folder, dirs_exist_ok=True)
    else:
        shutil.unpack_archive(source, cli.folder / folder)
    for trace in (cli.folder / folder).rglob(pattern):
        name = trace.with_name(f"{trace.stem}_{SUFFIXES.get(analysis, analysis)}.json")
        cli.run("analyze", analysis, trace, "--format=json", "-o", name)


def report(cli, *flags, folder="out", status=1):
    """What it prints, and report.json."""
    printed = cli("report", folder, *flags, status=status)
    return printed, json.loads((cli.folder / folder / "report.json").read_text())
