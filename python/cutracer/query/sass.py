"""Disassembles cubins with `cutracer sass`, which finds nvdisasm."""

import logging
import math
from dataclasses import dataclass
from pathlib import Path

from cutracer._bridge import StrPath, run_command
from cutracer._errors import TraceError

logger = logging.getLogger(__name__)


@dataclass
class SassOutput:
    raw_text: str
    cubin_path: Path
    flags_used: list[str]  # nvdisasm's

    @property
    def line_count(self) -> int:
        return len(self.raw_text.splitlines())

    def __len__(self) -> int:
        return len(self.raw_text)

    def save(self, path: StrPath) -> None:
        """Creates any missing folders."""
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(self.raw_text, encoding="utf-8", errors="surrogateescape")


def dump_sass(
    cubin_path: StrPath,
    *,
    include_source_info: bool = True,
    include_line_info: bool = True,
    timeout: float = 60,
) -> SassOutput | None:
    """The listing. After a failure it logs a warning, and returns None."""
    choices = [(include_source_info, "-g", "-G"), (include_line_info, "-c", "-C")]
    refusals = [refusal for is_wanted, _, refusal in choices if not is_wanted]
    words = ["sass", "--stdout", f"--timeout={math.ceil(timeout)}", *refusals]
    try:
        text = run_command(*words, path=cubin_path, warns=False)
    except (OSError, TraceError) as error:
        logger.warning("no SASS for %s: %s", cubin_path, error)
        return None
    return SassOutput(text, Path(cubin_path), [flag for is_wanted, flag, _ in choices if is_wanted])


def dump_sass_to_file(
    cubin_path: StrPath,
    output_path: StrPath | None = None,
    *,
    include_source_info: bool = True,
    include_line_info: bool = True,
    timeout: float = 60,
) -> Path | None:
    """Saves the listing, by default beside the cubin as .sass. It fails as `dump_sass` does."""
    listing = dump_sass(
        cubin_path,
        include_source_info=include_source_info,
        include_line_info=include_line_info,
        timeout=timeout,
    )
    if listing is None:
        return None
    cubin = Path(cubin_path)
    beside = cubin.with_suffix(".sass.sass" if cubin.suffix == ".sass" else ".sass")
    path = beside if output_path is None else Path(output_path)
    try:
        listing.save(path)
    except OSError as error:
        logger.warning("the SASS of %s was not saved: %s", cubin_path, error)
        return None
    return path
