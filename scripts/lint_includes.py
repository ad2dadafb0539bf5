"""Checks that the includes under src/ follow the arrows of docs/internals/architecture.md.

usage: lint_includes.py [FOLDER]
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each folder may use these, whatever these may use, and base.
ARROWS: dict[str, tuple[str, ...]] = {
    "base": (),
    "sass": (),
    "cubin": (),
    "driver": (),
    "trace": (),
    "viewer": (),
    "preload": (),
    "run": ("trace",),
    "proton": ("trace",),
    "code": ("sass", "cubin", "trace"),
    "rewrite": ("code",),
    "probes": ("rewrite",),
    "analysis": ("code",),
    "query": ("code", "run"),
    "compare": ("query",),
    "arrow": ("query",),
    "timeline": ("query", "viewer"),
    "vliw": ("viewer",),
    "delays": ("probes",),
    "config": ("probes", "analysis", "run"),
    "report": ("config",),
    "self_test": ("config", "driver", "query"),
    "inject/process": ("config", "delays", "self_test", "preload"),
    "inject/kernel": ("inject/process",),
    "inject/channel": ("inject/process",),
    "inject/host": ("inject/process",),
    "inject/output": ("inject/kernel", "inject/channel", "inject/host"),
    "inject/hang": ("inject/output",),
    "inject/launch": ("inject/hang",),
    "inject/graph": ("inject/launch",),
    "inject/hooks": ("inject/graph",),
    "inject/finisher": ("inject/hooks",),
    "inject": ("inject/finisher",),
    "cli": ("compare", "delays", "preload", "proton", "report", "self_test", "timeline", "vliw"),
    "python": ("arrow", "compare", "vliw"),
}

# In these, no module may lead back to itself either. A module is a .c file with its header.
WITHOUT_CIRCLES = ("inject/", "rewrite/")


def folder_of(path: str) -> str | None:
    return next((str(parent) for parent in Path(path).parents if str(parent) in ARROWS), None)


def reachable(folder: str) -> set[str]:
    return {folder, "base"}.union(*map(reachable, ARROWS[folder]))


def includes_under(root: Path) -> dict[str, list[str]]:
    return {
        str(path.relative_to(root)): re.findall(r'^#include "(.*\.h)"', path.read_text(), re.M)
        for path in sorted(root.rglob("*.[ch]"))
    }


def wrong_arrows(includes: dict[str, list[str]]) -> Iterator[str]:
    for path, headers in includes.items():
        folder = folder_of(path)
        if not folder:
            yield f"{path}: its folder has no row in {Path(__file__).name}"
            continue
        allowed = reachable(folder)
        for header in headers:
            if folder_of(header) not in allowed:
                yield f"{path}: {folder} may not include {header}"


def circles(includes: dict[str, list[str]]) -> Iterator[str]:
    uses: dict[str, set[str]] = {}
    for path, headers in includes.items():
        if path.startswith(WITHOUT_CIRCLES):
            module = path[:-2]
            uses.setdefault(module, set()).update({header[:-2] for header in headers} - {module})
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        yield "a circle of includes: " + " -> ".join(reversed(error.args[1]))


def main() -> int:
    includes = includes_under(
        Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "src"
    )
    faults = [*wrong_arrows(includes), *circles(includes)]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
