import json

import gpu_programs

from race_suite import IDIOMS, MODEL_MISSING, check_idiom, check_twins


def test_races_of_the_memory_model_are_found_live(program, trace_unchanged):
    traced = trace_unchanged(program("races"), analysis="data_race", trace_format="none")

    def findings_of(kernel):
        (report,) = traced.folder.glob(f"*_iter0_{kernel}_data_race.json")
        return json.loads(report.read_text())["findings"]

    for name in MODEL_MISSING:
        check_twins([gpu_programs.SOURCES / "races/memory_model.cuh"], name, findings_of)
    for name in IDIOMS:
        check_idiom(gpu_programs.SOURCES / "races/library_idioms.cuh", name, findings_of)
