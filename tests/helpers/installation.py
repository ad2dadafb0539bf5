"""Checks an installed cutracer, from a folder that has nothing of the checkout but the demo."""

import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SYSTEM_PATH = "/usr/bin:/bin"
USES_THE_PACKAGE = """
import importlib.metadata, importlib.resources
import cutracer.query, cutracer.vliw

records = cutracer.query.TraceReader("examples/vectoradd/recording.cutrace").iter_records()
assert sum("warp" in record for record in records) == 832
assert (importlib.resources.files("cutracer") / "py.typed").is_file()
assert importlib.metadata.version("cutracer") == cutracer.__version__
print("cutracer, version", cutracer.__version__)
"""


def run(*command, folder, **variables):
    done = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=variables or None,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


class Installation:
    def __init__(self, prefix, folder):
        self.prefix = prefix
        self.folder = folder
        for part in ("examples/demo.sh", "tests/data/tma_matmul.cubin"):
            (folder / part).parent.mkdir(parents=True)
            shutil.copy(ROOT / part, folder / part)
        for example in ("examples/vectoradd", "examples/check"):
            shutil.copytree(ROOT / example, folder / example)

    def run(self, *command, **variables):
        path = f"{self.prefix}/bin:{SYSTEM_PATH}"
        return run(*command, folder=self.folder, PATH=path, HOME=str(self.folder), **variables)

    def injected_library(self):
        printed = self.run("cutracer", "trace", "--", "printenv", "CUDA_INJECTION64_PATH")
        return Path(printed.splitlines()[-1])

    def check_demo(self):
        output = self.run("bash", "examples/demo.sh")
        assert "EXIT ;" in output
        assert "warp_id,region_id,instruction,count" in output
        assert "error: infinity in softmax" in output

    def check_python(self):
        version = self.run("cutracer", "--version")
        assert self.run("python", "-m", "cutracer", "--version") == version
        assert self.run("python", "-c", USES_THE_PACKAGE) == version
