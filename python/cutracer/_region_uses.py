"""Finds uses of `cutracer.region` in compiled code, under whatever name it was imported."""

import dis
from collections.abc import Iterator
from itertools import pairwise
from types import CodeType

_PACKAGE = "cutracer"
_FUNCTION = "region"
_VARIABLE_LOADS = ("LOAD_NAME", "LOAD_GLOBAL", "LOAD_FAST", "LOAD_DEREF", "LOAD_CLASSDEREF")
_VARIABLE_STORES = ("STORE_NAME", "STORE_GLOBAL", "STORE_FAST", "STORE_DEREF")

Step = tuple[str, str]  # what is done, and to which name


def _inner(code: CodeType) -> Iterator[CodeType]:
    return (constant for constant in code.co_consts if isinstance(constant, CodeType))


def _mentions(code: CodeType, name: str) -> bool:
    return name in code.co_names or any(_mentions(inner, name) for inner in _inner(code))


def _steps(code: CodeType) -> Iterator[Step]:
    """The instructions, in words that do not depend on Python's version."""
    for instruction in dis.get_instructions(code):
        operation, name = instruction.opname, instruction.argval
        if operation.startswith(_VARIABLE_LOADS + _VARIABLE_STORES):
            # Since 3.13, one instruction may do two of these.
            verbs = [word.lower() for word in operation.split("_") if word in ("LOAD", "STORE")]
            yield from zip(verbs, name if isinstance(name, tuple) else [name], strict=False)
        elif operation in ("LOAD_ATTR", "LOAD_METHOD"):
            yield "attribute", name
        elif "IMPORT_STAR" in (operation, instruction.argrepr.removeprefix("INTRINSIC_")):
            yield "IMPORT_STAR", ""
        elif operation != "EXTENDED_ARG":
            yield operation, name if isinstance(name, str) else ""


def _imports(steps: list[Step]) -> dict[str, str]:
    """The variables that hold the package or the function, and which of the two."""
    held = {}
    module = ""
    for (verb, name), (next_verb, variable) in pairwise(steps):
        module = name if verb == "IMPORT_NAME" else module
        if next_verb == "store" and verb == "IMPORT_NAME" and name.split(".")[0] == _PACKAGE:
            held[variable] = _PACKAGE
        elif next_verb == "store" and (module, verb, name) == (_PACKAGE, "IMPORT_FROM", _FUNCTION):
            held[variable] = _FUNCTION
        elif (module, verb) == (_PACKAGE, "IMPORT_STAR") and ("store", _FUNCTION) not in steps:
            held[_FUNCTION] = _FUNCTION
    return held


def _uses(code: CodeType, outer: dict[str, str]) -> bool:
    steps = list(_steps(code))
    own = code.co_varnames + code.co_cellvars
    held = {name: what for name, what in outer.items() if name not in own} | _imports(steps)
    for (verb, name), following in pairwise(steps):
        what = held.get(name) if verb == "load" else None
        if what == _FUNCTION or (what == _PACKAGE and following == ("attribute", _FUNCTION)):
            return True
    return any(_uses(inner, held) for inner in _inner(code))


def uses_region(code: CodeType) -> bool:
    return _mentions(code, _FUNCTION) and _uses(code, {})
