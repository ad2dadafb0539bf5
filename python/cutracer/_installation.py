"""Where the compiled parts are: inside the package if it came as a wheel, else in its checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOTS = (_PACKAGE, _PACKAGE.parent.parent)


def _find(relative: str) -> Path:
    for root in _ROOTS:
        if (root / relative).is_file():
            return root / relative
    raise FileNotFoundError(
        f"found no {relative} in {_ROOTS[0]} or {_ROOTS[1]}; "
        "run `make` in the checkout, or install cutracer again"
    )


def command_path() -> Path:
    """The native `cutracer` command."""
    return _find("bin/cutracer")


def library_path() -> Path:
    """The library that CUDA_INJECTION64_PATH names."""
    return _find("lib/cutracer.so")
