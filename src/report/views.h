/* The views of a run's report. `document` is its tidy JSON. */
#pragma once

#include "base/json/members.h"
#include "report/report.h"

/* About one screen of plain text, into an empty buffer. */
void summary_write(struct span document, struct buffer *text);

/* Such as "2 errors, 1 warning, 3 suppressed". It needs no escapes. */
void summary_append_verdict(struct span document, struct buffer *text);

/* The sentence on how many launches each analysis checked. It needs no escapes. */
void summary_append_counts(struct span coverage, struct buffer *text);

/* Such as "3 launches in 2 processes, first in launch 7 of rank 1". It needs no escapes. */
void summary_append_launches(struct span finding, struct buffer *text);

void sarif_write(struct span document, const struct sources *sources, struct buffer *json);
void page_write(const struct run_report *report, struct sources *sources, struct buffer *html);
