"""The user's line behind each launch, with the real runtime and PyTorch."""

import json
import sys
from pathlib import Path

from gpu_programs import RACES

MODEL = Path(__file__).with_name("origins_model.py")


def line_with(text, source=MODEL):
    lines = enumerate(source.read_text().splitlines(), 1)
    [number] = (number for number, line in lines if text in line)
    return number


def launches_with_origins(traced):
    """Prints them too, for a failure to show."""
    [manifest] = traced.folder.glob("cutracer_manifest_*")
    lines = map(json.loads, manifest.read_text().splitlines())
    origins = {line["id"]: line for line in lines if line["type"] == "origin"}
    print(traced.process.stderr)
    launches = [each | origins.get(each.get("origin"), {}) for each in traced.launches]
    for each in launches:
        shown = ("file", "line", "operator", "module", "backward", "forward", "generated")
        print(each["mangled_name"][:90], {key: each[key] for key in shown if key in each})
    return launches


def test_pytorchs_launches_name_the_models_lines(trace, tmp_path):
    cache = {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path), "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    traced = trace(
        sys.executable, MODEL, environment=cache, analysis="first_nan", trace_format="none"
    )
    launches = launches_with_origins(traced)
    assert traced.process.returncode == 0
    assert all("origin" in each for each in launches)

    eager = {
        "file": str(MODEL),
        "line": line_with("# eager"),
        "function": "Scale.forward",
        "operator": "aten::log",
        "module": "Sequential > Scale",
    }
    logs = [each for each in launches if "log_kernel" in each["mangled_name"]]
    assert [{key: each.get(key) for key in eager} for each in logs] == [eager] * 3
    assert [(each["occurrence"], each["stream"]) for each in logs] == [(1, 0), (2, 0), (3, 0)]

    backward = [each for each in launches if each.get("backward") == "LogBackward0"]
    assert [(each.get("operator"), each.get("forward")) for each in backward] == [
        ("aten::div", eager)
    ] * 3

    [replayed] = (each for each in launches if "cos_kernel" in each["mangled_name"])
    assert replayed["line"] == line_with("# captured")

    compiled = [each for each in launches if each["mangled_name"].startswith("triton_")]
    assert any(each.get("forward", {}).get("function") == "formula" for each in compiled)
    assert f"launched from {MODEL}:{line_with('# compiled')} in formula" in traced.process.stderr


def test_a_finding_in_cpp_names_the_line_of_the_launch(trace, program):
    traced = trace(program("race_with_host_lines"), analysis="data_race")
    launches_with_origins(traced)
    line = line_with("<<<", RACES / "shared_memory.cu")
    assert f"shared_memory.cu:{line} in main; see" in traced.process.stderr
