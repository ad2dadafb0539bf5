/* Three ways to compare two files. Each fills a comparison that starts as all zeros. */
#pragma once

#include "base/messages.h"
#include "trace/reader.h"

struct comparison {
    struct messages differences; /* none if the two agree */
    struct buffer text;          /* figures, as lines */
    struct buffer json;          /* the same, as members of an object */
};

/* A text trace against NDJSON: counts, and the sets of CTAs, warps and instructions. */
bool compare_formats(const char *text_path, const char *json_path,
                     const struct trace_reader_options *options, struct comparison *result,
                     struct error *err);

/* Any two traces, warp by warp, in what both of their formats hold. */
bool compare_warps(struct trace_reader *const readers[2], bool with_values,
                   struct comparison *result, struct error *err);

/* Whether the file is what `validate --json` prints. */
bool is_validation_report(const char *path);

/* How the traces are stored, which two reports also tell, makes no difference. */
bool compare_reports(const char *const paths[2], struct comparison *result, struct error *err);

void comparison_append_json(const struct comparison *result, struct buffer *json);
void comparison_free(struct comparison *result);
