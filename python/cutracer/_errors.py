"""What the package raises. The C half calls `warn` and `fail`."""

import importlib.util
import warnings
from typing import NoReturn

_SPELLINGS = {code: f"\\x{code:02x}" for code in range(0x20) if chr(code) not in "\n\t"}
_SPELLINGS |= {code: f"\\u{code:04x}" for code in range(0x7F, 0xA0)}
# A path keeps a byte that is not UTF-8 as a surrogate, which would be printed as that byte.
_SPELLINGS |= {0xDC00 + code: _SPELLINGS[code] for code in range(0x80, 0xA0)}


def plain(text: str) -> str:
    """Spells out control characters as the commands do, so that it is safe to print."""
    return text.translate(_SPELLINGS)


class TraceError(ValueError):
    """A file, filter or column that cannot be used. The message names the place and the cause."""

    def __str__(self) -> str:
        return plain(super().__str__())


class TraceWarning(UserWarning):
    """Something that is missing from a result, such as the end of a trace that was cut off."""

    def __str__(self) -> str:
        return plain(super().__str__())


def warn(message: bytes) -> None:
    warnings.warn(message.decode(errors="replace"), TraceWarning, stacklevel=2)


def fail(message: bytes) -> NoReturn:
    raise TraceError(message.decode(errors="replace"))


def require(requirement: str, *modules: str) -> None:
    """Tells what to install if one of these optional modules is missing."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise ModuleNotFoundError(
                f"this needs {module}, which is not installed: pip install '{requirement}'",
                name=module,
            )
