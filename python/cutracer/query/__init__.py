"""Reads, filters, groups and lays out records as `cutracer query` does."""

from cutracer.query.formatters import format_records_csv, format_records_json, format_records_table
from cutracer.query.grouper import StreamingGrouper
from cutracer.query.reader import (
    TraceReader,
    build_filter_predicate,
    parse_filter_expr,
    select_records,
)
from cutracer.query.sass import SassOutput, dump_sass, dump_sass_to_file
from cutracer.query.warp_summary import (
    WarpSummary,
    compute_warp_summary,
    format_warp_summary_text,
    warp_summary_to_dict,
)

__all__ = [
    "SassOutput",
    "StreamingGrouper",
    "TraceReader",
    "WarpSummary",
    "build_filter_predicate",
    "compute_warp_summary",
    "dump_sass",
    "dump_sass_to_file",
    "format_records_csv",
    "format_records_json",
    "format_records_table",
    "format_warp_summary_text",
    "parse_filter_expr",
    "select_records",
    "warp_summary_to_dict",
]
