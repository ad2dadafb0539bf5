"""Saves a machine in the form that `cutracer vliw run` reads."""

import json
import os
from pathlib import Path

from .machine import Machine


def write_program_file(path: str | os.PathLike[str], machine: Machine) -> None:
    """Saves the program, the memory as it is now, the value trace and the settings."""
    settings = {
        "mem": machine.mem,
        "scratch_map": machine.debug_info.scratch_map,
        "value_trace": list(machine.value_trace.items()),
        "n_cores": len(machine.cores),
        "scratch_size": len(machine.cores[0].scratch),
        "enable_pause": bool(machine.enable_pause),
        "enable_debug": bool(machine.enable_debug),
    }
    # A line for each bundle, so that the line numbers in messages are of use.
    bundles = ",\n".join(map(json.dumps, machine.program))
    members = ",\n".join(f'"{key}": {json.dumps(value)}' for key, value in settings.items())
    Path(path).write_text(f'{{"program": [\n{bundles}\n],\n{members}}}\n')
