/* Makes, writes and prints a run's report, for `report` and `check`. */
#pragma once

#include "cli/command.h"
#include "report/report.h"

#include <stdio.h>

/* The flags that reporting_open reads. */
/* clang-format off */
#define REPORTING_FLAGS \
    {"suppressions", 's', .value = "FILE", .is_input = true, \
     .help = "Set aside the findings that match a line of this file"}, \
    {"source-root", .value = "DIR", .repeatable = true, \
     .help = "Quote source files from below this folder, in place of the working directory"}, \
    {"no-source", .help = "Quote no source in the page"}, \
    {"error-exitcode", .value = "N", \
     .help = "Exit with this status for an error, a warning, or anything that was not checked"}
/* clang-format on */

struct reporting {
    struct suppressions suppressions;
    struct sources sources;
    int64_t failing_status;
};

/* False for bad usage. Close it even then. */
bool reporting_open(struct reporting *reporting, const struct arguments *args, struct error *err);
void reporting_close(struct reporting *reporting);

/* Reports on the run in `folder`, with the files in `written_to`. The summary goes to `stream`, or
   if that is NULL, report.json to standard output. Returns the exit status. */
int reporting_run(struct reporting *reporting, const char *folder, const char *written_to,
                  FILE *stream, struct error *err);
