"""Fixtures that find the build under test and NVIDIA's tools.

BUILD_UNDER_TEST names a build tree with its own bin/ and lib/, such as build/sanitize. Without it
the tests use what `make` builds. Only pytest is needed to import this file.
"""

import os
import shutil
import signal
from pathlib import Path

import pytest

from command_line import CommandLine
from session_host import Host
from standin_host import Traced, build_cubins

ROOT = Path(__file__).resolve().parent.parent
CHOSEN_BUILD = os.environ.get("BUILD_UNDER_TEST")
BUILD_TREE = ROOT / (CHOSEN_BUILD or "build/release")
OUTPUT_ROOT = BUILD_TREE if CHOSEN_BUILD else ROOT

# A sanitizer's report must not pass for one of the program's own exit codes.
os.environ.setdefault("ASAN_OPTIONS", "exitcode=99")
os.environ.setdefault("UBSAN_OPTIONS", "exitcode=99:print_stacktrace=1")

# A background job or nohup ignores these, and so would the programs that the tests interrupt.
for number in signal.SIGINT, signal.SIGHUP:
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


def built(path):
    if not path.exists():
        pytest.fail(f"{path} is not built: run `make test`", pytrace=False)
    return path


def has_option(name):
    cache = BUILD_TREE / "CMakeCache.txt"
    return cache.exists() and f"{name}:BOOL=ON" in cache.read_text()


def nvidia_tool(name):
    folders = [
        ROOT / "build/cuda/bin",
        *ROOT.glob("build/venv/lib/python3*/site-packages/nvidia/cu13/bin"),
        os.environ.get("PATH", ""),
        "/usr/local/cuda/bin",
    ]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    if not found:
        pytest.fail(f"{name} is not installed: run `make test`", pytrace=False)
    return Path(found).resolve()


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def data():
    return ROOT / "tests/data"


@pytest.fixture(scope="session")
def sanitized():
    """Whether the build under test has the sanitizers."""
    return has_option("CUTRACER_SANITIZE")


@pytest.fixture
def forks_beside_threads(sanitized):
    if sanitized:
        pytest.skip("a child hangs if another thread held ASan's allocator as it was forked")


@pytest.fixture(scope="session")
def cutracer():
    # `make test-threads` builds only the library.
    root = ROOT if has_option("CUTRACER_SANITIZE_THREADS") else OUTPUT_ROOT
    return built(root / "bin/cutracer")


@pytest.fixture(scope="session")
def library():
    return built(OUTPUT_ROOT / "lib/cutracer.so")


@pytest.fixture(scope="session")
def tools():
    """The folder of the programs built from tests/tools/*.c."""
    return built(BUILD_TREE / "tests")


@pytest.fixture
def host(tools, sanitized, tmp_path):
    """Runs programs that have the library's logs loaded, without CUDA."""
    return Host(tools / "session", tmp_path, sanitized)


@pytest.fixture(scope="session")
def standin_cubins(nvcc, tmp_path_factory):
    return build_cubins(nvcc, tmp_path_factory.mktemp("standin"))


@pytest.fixture(scope="session")
def run_folder(request, tmp_path_factory):
    """A temporary folder that all the workers of this run share."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if hasattr(request.config, "workerinput") else own


@pytest.fixture
def traced(tools, sanitized, library, standin_cubins, run_folder, tmp_path, tmp_path_factory):
    """Runs programs under the tracer, on the stand-in driver."""
    host = Traced(tools / "standin", tmp_path, sanitized, library, standin_cubins, run_folder)
    races = tmp_path_factory.mktemp("races")
    if has_option("CUTRACER_SANITIZE_THREADS"):
        host.detect_races(races)
    yield host
    if reports := "".join(path.read_text() for path in races.iterdir()):
        pytest.fail(reports, pytrace=False)


@pytest.fixture
def out(traced):
    """Makes `traced` write to this subfolder."""
    traced.environment["CUTRACER_OUTPUT_DIR"] = "out"
    return traced.folder / "out"


@pytest.fixture
def stalled(nvdisasm, tmp_path_factory):
    """Settings for `traced` under which a program can write no files of a new kernel, but its
    finisher can: once there is a file `stall`, the next nvdisasm lasts as long as its parent."""
    folder = tmp_path_factory.mktemp("stalled")
    script = folder / "nvdisasm"
    script.write_text(f"""#!/bin/sh
        if [ -e stall ] && rm stall; then
            while kill -0 $PPID && [ $((tries += 1)) -lt 200 ]; do sleep 0.05; done
            exit 1
        fi
        exec {nvdisasm} "$@"
    """)
    script.chmod(0o755)
    return {
        "XDG_CACHE_HOME": str(folder),
        "PATH": f"{folder}:{os.environ['PATH']}",
    }


@pytest.fixture(scope="session")
def nvdisasm():
    return nvidia_tool("nvdisasm")


@pytest.fixture(scope="session")
def cuobjdump():
    return nvidia_tool("cuobjdump")


@pytest.fixture(scope="session")
def nvcc():
    return nvidia_tool("nvcc")


@pytest.fixture(scope="session")
def shared():
    """Reference material that is kept beside the repository, not in it."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the reference material is not beside this checkout")
    return folder


@pytest.fixture
def cli(cutracer, tmp_path):
    """Runs the command line in a folder of the test's own."""
    return CommandLine(cutracer, tmp_path)
