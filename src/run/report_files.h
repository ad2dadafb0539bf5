/* The files of a run's report. Their names are common ones, so each is known by a mark. */
#pragma once

#include <stdbool.h>

/* Near the start of each. */
#define RUN_REPORT_MARK "cutracer_report"

enum {
    RUN_REPORT_FILES = 3,
};

/* The JSON, the SARIF log and the page. */
extern const char *const run_report_names[RUN_REPORT_FILES];

/* Whether it is a regular file, and no link, that has the mark. */
bool is_run_report(const char *path);
