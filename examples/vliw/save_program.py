"""Writes the example kernel and its input to program.json, for `cutracer vliw run`."""

from perf_takehome import prepare
from problem import write_program_file

if __name__ == "__main__":
    machine, _ = prepare()
    write_program_file("program.json", machine)
