"""Which CUPTI is opened. Empty libraries stand in for NVIDIA's."""

import shutil
import subprocess
from pathlib import Path

import pytest

ON_PATH = "path/libcupti.so.13"


@pytest.fixture(scope="module")
def empty_library(tmp_path_factory):
    path = tmp_path_factory.mktemp("library") / "empty.so"
    subprocess.run(["cc", "-shared", "-o", path, "-xc", "/dev/null"], check=True)
    return path


@pytest.mark.parametrize(
    ("loaded", "expected"),
    [
        ([], ON_PATH),
        (["cuda/libcudart.so.13", "own/libcupti-1a2b.so.12"], "own/libcupti-1a2b.so.12"),
        (["nvidia/cu13/lib/libcublas.so.13"], "nvidia/cu13/lib/libcupti.so.13"),
        (["nvidia/cuda_runtime/lib/libcudart.so.12"], "nvidia/cuda_cupti/lib/libcupti.so.12"),
        (["cuda/lib64/libcudart.so.12"], "cuda/extras/CUPTI/lib64/libcupti.so.12"),
        (["alone/libcudart.so.12"], ON_PATH),
    ],
)
def test_the_closest_cupti_wins(host, empty_library, loaded, expected):
    for name in {ON_PATH, "cuda/libcupti.so.13", expected, *loaded}:
        (host.folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(empty_library, host.folder / name)
    result = host.run(
        f"""
        for name in {loaded!r}:
            ctypes.CDLL(os.path.abspath(name))
        print(gil.driver_cupti_path().decode())
        """,
        LD_LIBRARY_PATH=str(host.folder / "path"),
    )
    assert Path(result.stdout.strip()).resolve() == host.folder / expected
