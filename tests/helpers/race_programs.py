"""Lines of programs for the `traced` fixture.

The stand-in's warps all use the same addresses, so its kernel races with two warps and is clean
with one.
"""

OPENING = "module = start('variant'); kernel = function(module)\n"
CLEAN = "launch(kernel); wait()\n"
RACY = "launch(kernel, block=64); wait()\n"
DECLINED = "gpu.twins_start = OUT_OF_MEMORY; launch(kernel); wait(); gpu.twins_start = 0\n"
RACE_CHECK = {"CUTRACER_ANALYSIS": "data_race", "CUTRACER_INSTRUMENT": ""}
