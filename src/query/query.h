/* Selects, groups and counts the entries of traces. */
#pragma once

#include "query/filter.h"
#include "query/listing.h"
#include "run/trace_files.h"
#include "trace/reader.h"

#include <stdio.h>

#define QUERY_ALL UINT64_MAX

/* Names the trace that an entry is from. It is there only when it is asked for. */
#define QUERY_FILE_FIELD "_file"

struct query {
    struct trace_files files;
    struct filter filter;
    struct span group_by; /* absent for no groups */
    uint64_t limit;       /* of records, in each group */
    bool from_end;
    bool counts; /* in place of each group's records */
    uint64_t top;
    struct listing_style style;
    struct trace_reader_options reading;
};

/* Whether records are printed as they are found. */
static inline bool query_streams(const struct query *query)
{
    return !query->group_by.text && !query->from_end && !listing_needs_all_rows(&query->style);
}

/* `record_count` is how many records were selected. */
bool query_run(struct query *query, FILE *out, uint64_t *record_count, struct error *err);
