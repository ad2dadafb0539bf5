"""Writes traces as a Parquet dataset, in folders that Hive's convention names."""

import hashlib
import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from cutracer import _traces
from cutracer._bridge import StrPath
from cutracer._errors import TraceError, require
from cutracer._job import Launch, launches
from cutracer._records import Part, Records, choose

_NULL = "__HIVE_DEFAULT_PARTITION__"
_LONGEST_NAME = 200  # bytes, of the 255 that a folder's name may have
_MAX_THREADS = 8

# Readers guess a folder's type from its name, and would not take these for text.
_NOT_TEXT = re.compile(rf"[^a-z_].*|true|false|null|nan|inf|infinity|epoch|{_NULL}", re.I | re.S)


def _kernel_folder(name: str) -> str:
    """A name that cannot stand as it is gets a hash, which keeps it apart from others."""
    raw = name.encode(errors="replace")
    encoded = quote(raw, safe="")
    if len(encoded) <= _LONGEST_NAME and not _NOT_TEXT.fullmatch(name):
        return encoded
    start = re.sub(r"\W", "_", name[:_LONGEST_NAME], flags=re.ASCII)
    return f"{start}~{hashlib.sha256(raw).hexdigest()[:16]}"


def _number_folders(numbers: Sequence[int | None]) -> list[str]:
    """Readers find no type for a key that is always null, so that is written as 0."""
    absent = _NULL if any(number is not None for number in numbers) else "0"
    return [absent if number is None else str(number) for number in numbers]


def _file_names(found: Sequence[Launch]) -> Iterator[Path]:
    ranks = _number_folders([launch.rank for launch in found])
    ids = _number_folders([launch.id for launch in found])
    counts: Counter[Path] = Counter()
    for launch, rank, number in zip(found, ranks, ids, strict=True):
        folder = Path(f"rank={rank}", f"kernel={_kernel_folder(launch.kernel)}", f"launch={number}")
        yield folder / f"part-{counts[folder]}.parquet"
        counts[folder] += 1


def _write(records: Records, path: Path) -> None:
    import pyarrow.parquet

    names = ["mangled_name" if name == "kernel" else name for name in records.columns]
    schema = records.schema.empty_table().rename_columns(names).schema
    path.parent.mkdir(parents=True, exist_ok=True)
    with pyarrow.parquet.ParquetWriter(path, schema, compression="zstd") as writer:
        for batch in records.batches():
            writer.write_batch(pyarrow.RecordBatch.from_arrays(batch.columns, schema=schema))


def to_parquet(
    path: StrPath,
    destination: StrPath,
    columns: Iterable[str] | None = None,
    filter: str | Iterable[str] | None = None,
) -> list[Path]:
    """Writes `destination/rank=R/kernel=K/launch=L/part-0.parquet` for each trace of a folder.

    The destination must be new or empty, and appears only when it is whole. Returns its files.
    """
    require("cutracer[arrow]", "pyarrow")
    found, choice = choose(launches(path), columns, filter, with_labels=False)
    fields = [name for name in choice.columns if name not in ("rank", "kernel", "launch")]
    choice = replace(choice, columns=(*fields, "kernel"))
    if not found:
        raise TraceError(f"{path}: the filter leaves no launch")
    target = Path(destination).resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise FileExistsError(f"{destination} exists, and is not an empty folder")

    names = list(_file_names(found))
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.parent / json.loads(_traces.name_draft(os.fsencode(target.parent)))
    tables = [Records([Part.of(launch)], choice) for launch in found]
    try:
        with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), _MAX_THREADS)) as pool:
            list(pool.map(_write, tables, [draft / name for name in names]))
        draft.rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return [Path(destination, name) for name in names]
