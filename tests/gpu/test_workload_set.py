"""Real workloads give the results of untraced runs, in every mode and analysis."""

import subprocess
import sys
from pathlib import Path

SET = [sys.executable, Path(__file__).with_name("workload_set")]


def test_training_steps_keep_their_losses_and_gradients(library):
    subprocess.run([*SET, "training", "--library", library], check=True)


def test_every_other_case_keeps_its_outputs(library):
    subprocess.run([*SET, "--skip", "training", "--library", library], check=True)
