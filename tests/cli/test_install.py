"""The wheel and `cmake --install`, from the build under test. tests/install builds from nothing."""

import re
import signal
import subprocess
import sys
import venv
import zipfile

import pytest

from installation import Installation, run

# Stands in for the project, so that the wheel is packed from what is compiled already.
PREBUILT = """
cmake_minimum_required(VERSION 3.21)
project(prebuilt NONE)
install(SCRIPT "{tree}/cmake_install.cmake" COMPONENT wheel)
"""


@pytest.fixture(scope="module")
def tree(tools, sanitized):
    if sanitized:
        pytest.skip("only the ordinary build is installed")
    return tools.parent


@pytest.fixture(scope="module")
def wheel(root, tree, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    (folder / "CMakeLists.txt").write_text(PREBUILT.format(tree=tree))
    options = ["--no-build-isolation", "--no-deps", f"--config-settings=cmake.source-dir={folder}"]
    run(sys.executable, "-m", "pip", "wheel", *options, root, folder=folder)
    (path,) = folder.glob("*.whl")
    return path


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("an environment")
    venv.create(prefix, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", prefix / "bin/python"]
    run(*pip, "install", "--no-index", wheel, folder=prefix)
    return Installation(prefix, tmp_path_factory.mktemp("elsewhere"))


def test_one_wheel_serves_every_python_and_needs_only_libc(wheel, installed):
    assert "-cp310-abi3-linux_x86_64" in wheel.name
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.partition("/")[0].partition("-")[0] for name in names} == {"cutracer"}
    (packages,) = installed.prefix.glob("lib/python*/site-packages")
    for name in (name for name in names if name.endswith((".so", "bin/cutracer"))):
        needed = re.findall(r"NEEDED +(\S+)", installed.run("objdump", "-p", packages / name))
        assert set(needed) <= {"libc.so.6", "libm.so.6", "ld-linux-x86-64.so.2"}, name


def test_the_wheel_runs_the_demo(installed):
    installed.check_python()
    installed.check_demo()


def test_the_wheels_command_and_library_lie_side_by_side(installed):
    library = installed.injected_library()
    assert library.is_relative_to(installed.prefix)
    assert (library.parent / "../bin/cutracer").is_file()


def assert_preloads(installed):
    loaded = installed.run("cutracer", "trace", "--", "cat", "/proc/self/maps")
    assert f"{installed.injected_library().parent}/cutracer/libcutracer-preload.so" in loaded


def test_the_wheel_has_the_preloaded_library(installed):
    assert_preloads(installed)


def test_the_wheel_traces_a_region(installed, traced):
    del traced.environment["CUDA_INJECTION64_PATH"]
    (traced.folder / "job.py").write_text(
        "import cutracer\nfrom application import *\n"
        "kernel = function(start())\nlaunch(kernel)\nwith cutracer.region(): launch(kernel)"
    )
    programs = installed.prefix / "bin"
    traced.run_command([programs / "cutracer", "trace", "--", programs / "python", "job.py"])
    [entry] = traced.manifest()
    assert entry["launch_id"] == 1
    traced.assert_whole(entry, [0])


@pytest.mark.parametrize("is_linked", [False, True], ids=["beside it", "through a .pth file"])
def test_the_wheel_finds_the_tools_of_other_wheels(installed, tmp_path, is_linked):
    (packages,) = installed.prefix.glob("lib/python*/site-packages")
    (packages / "more.pth").write_text(str(tmp_path))
    tool = (tmp_path / "nvidia" if is_linked else packages) / "another/bin/clp-s"
    tool.parent.mkdir(parents=True)
    tool.touch(mode=0o755)
    command = [installed.prefix / "bin/cutracer", "doctor"]
    found = subprocess.run(command, env={}, capture_output=True, text=True).stdout
    tool.unlink()
    assert str(tool) in found


def test_pytest_finds_the_option(installed):
    borrowed = pytest.__file__.removesuffix("/pytest/__init__.py")
    assert "--cutracer" in installed.run("python", "-m", "pytest", "--help", PYTHONPATH=borrowed)


def test_a_traced_program_inherits_no_ignored_signal_from_python(installed):
    status = installed.run("cutracer", "trace", "--", "cat", "/proc/self/status")
    ignored = int(re.search(r"SigIgn:\s+(\w+)", status)[1], 16)
    assert not any(ignored >> (number - 1) & 1 for number in (signal.SIGPIPE, signal.SIGXFSZ))


def test_cmake_installs_without_python(tree, tmp_path):
    prefix = tmp_path / "prefix"
    run("cmake", "--install", tree, "--strip", "--prefix", prefix, folder=tmp_path)
    installed = Installation(prefix, tmp_path / "elsewhere")
    assert installed.injected_library() == prefix / "lib/cutracer.so"
    assert_preloads(installed)
    assert not list(prefix.rglob("*.abi3.so"))
    assert (prefix / "share/man/man1/cutracer.1").read_text().startswith(".TH CUTRACER")
    completion = prefix / "share/bash-completion/completions/cutracer"
    assert "cutracer" in installed.run("bash", "-c", f"source {completion} && complete -p")
    installed.check_demo()


def test_a_build_that_lacks_a_library_gives_the_install_command(root, tree, tmp_path):
    (tmp_path / "empty").mkdir()
    hidden = [
        f"-DCMAKE_FIND_ROOT_PATH={tmp_path}/empty",
        "-DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY",
    ]
    command = ["cmake", "-S", root, "-B", tmp_path / "build", *hidden]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode != 0
    assert "sudo apt-get install libzstd-dev libjson-c-dev libiberty-dev  " in done.stderr


def test_free_threaded_python_is_refused_plainly(root, tmp_path):
    python = tmp_path / "python3.13t"
    python.write_text("#!/bin/sh\necho t\n")
    python.chmod(0o755)
    command = ["cmake", "-S", root, "-B", tmp_path, "-DSKBUILD=2", f"-DPython3_EXECUTABLE={python}"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode != 0
    assert "cannot be built for free-threaded Python" in done.stderr


def test_the_two_package_descriptions_agree(root):
    tomllib = pytest.importorskip("tomllib")
    whole, part = (
        tomllib.loads((root / name).read_text())
        for name in ("pyproject.toml", "python/pyproject.toml")
    )
    del whole["project"]["readme"], part["tool"]["scikit-build"]["cmake"]["source-dir"]
    for each in (whole, part):
        del each["tool"]["scikit-build"]["wheel"]["packages"]
    assert part["build-system"] == whole["build-system"]
    assert part["project"] == whole["project"]
    assert part["tool"]["scikit-build"] == whole["tool"]["scikit-build"]
