"""The code behind the reading commands. A str result is JSON, unless it is said to be text."""

from typing import Literal

__version__: str

# Files. These release the GIL.
def read_run(folder: bytes, /) -> str:
    """`processes`, each with its `folder`, `rank`, and the manifest's `untraced` launches; and
    `traces`, each with its `folder`, `name`, and if the manifest names it, `logged`."""

def rank_of(folder: bytes, /) -> str: ...
def state_after(reason: bytes, /) -> str:
    """What the tracer's reason for a stop says of the kernel: "stuck", "faulted" or "unknown"."""

def finish_journals(folder: bytes, /) -> str: ...
def name_draft(folder: bytes, /) -> str:
    """Clears the drafts that killed processes left there, and names one for this thread."""

def storage(path: bytes, /) -> str: ...
def head(path: bytes, /) -> str: ...
def validate_json(path: bytes, /) -> str: ...
def validate_text(path: bytes, /) -> str: ...
def compare_formats(text_path: bytes, json_path: bytes, /) -> str: ...
def fingerprint(path: bytes, /) -> str: ...
def first_difference(path: bytes, usual_path: bytes, /) -> str: ...
def open_blocks(path: bytes, view: Literal["records", "ndjson", "text"], /) -> object: ...
def read_block(blocks: object, /) -> str:
    """The text of some whole lines, or of none at the end. For one thread at a time."""

# Arrow
def list_columns() -> str: ...
def open_batches(
    parts: tuple[tuple[bytes, int, int, str], ...],
    columns: tuple[str, ...],
    wants_every_field: bool,
    filter: str,
    /,
) -> object:
    """A capsule of an ArrowArrayStream. A part is as `struct trace_part` has it."""

# Records, as NDJSON
def parse_filter(expression: str, /) -> object: ...
def filter_fields(filter: object, /) -> str: ...
def matches(filter: object, record: bytes, /) -> bool: ...
def format_records(
    records: bytes,
    format: Literal["table", "json", "csv"],
    columns: tuple[str, ...],
    has_header: bool,
    /,
) -> str:
    """Text. With no columns, it has every field."""

def summarize_warps(records: bytes, least_warp_count: int, as_text: bool, /) -> str: ...
