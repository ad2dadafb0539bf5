"""Well-known models train under `cutracer check` with no error."""

import json
import sys
from pathlib import Path

import pytest
from tracing import run

SCRIPT = Path(__file__).with_name("healthy_models.py")


@pytest.mark.parametrize("precision", ["full", "mixed"])
@pytest.mark.parametrize("model", ["gpt2", "bert", "resnet", "mobilenet", "vit", "recurrent"])
def test_a_healthy_model_gives_no_error(cutracer, library, tmp_path, model, precision):
    pytest.importorskip("transformers" if model in ("gpt2", "bert") else "torchvision")
    command = [cutracer, "check", "--cutracer-so", library, "-o", "out", "--"]
    done = run([*command, sys.executable, SCRIPT, model, precision], tmp_path)
    assert done.returncode == 0, done.stderr[-5000:]
    coverage = json.loads((tmp_path / "out/report.json").read_text())["coverage"]
    given_up = [line for line in coverage["not_checked"] if "too much to be checked" in line]
    assert (coverage["declined"], coverage["incomplete"]) == (0, len(given_up)), done.stderr[-3000:]
    assert all(each["checked"] > 0 for each in coverage["analyses"])
