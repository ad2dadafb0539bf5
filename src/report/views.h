/* The views of a run's report. `document` is its tidy JSON. */
#pragma once

#include "base/json/members.h"
#include "report/report.h"

/* About one screen of plain text, into an empty buffer. */
void summary_write(struct span document, struct buffer *text);

/* A finding's message, in at most so many lines, and its places. */
void summary_append_finding(struct span finding, size_t most_lines, struct buffer *text);

/* Such as "2 errors, 1 warning, 3 suppressed". It needs no escapes. */
void summary_append_verdict(struct span document, struct buffer *text);

/* The sentence on how many launches each analysis checked. It needs no escapes. */
void summary_append_counts(struct span coverage, struct buffer *text);

/* "launch 7 of rank 1", or "3 launches in 2 processes, first launch 7 of rank 1". Nor does this. */
void summary_append_launches(struct span finding, struct buffer *text);

void sarif_write(struct span document, const struct sources *sources, struct buffer *json);
void page_write(const struct run_report *report, struct sources *sources, struct buffer *html);
