/* One report for a run: the findings of all its processes, merged by cause, and what was covered.
 *
 * run_report_read makes the document that is report.json, and the summary, the SARIF log and the
 * page are views of it. A new section is a member of the document, and a line in page_write. */
#pragma once

#include "report/sources.h"
#include "report/suppressions.h"

/* The exit status that it calls for. */
enum run_verdict {
    RUN_HAS_NO_ERROR = 0,
    RUN_HAS_ERROR = 1,
    RUN_IS_UNCHECKED = 3,
};

struct run_report {
    const char *folder;
    struct buffer json; /* tidy */
    enum run_verdict verdict;
    bool fails_gate;         /* it has an error, a warning, or something that was not checked */
    struct error unreadable; /* the first of the launches' reports that was, or empty */
};

/* Free the report even if this fails. */
bool run_report_read(struct run_report *report, const char *folder,
                     struct suppressions *suppressions, struct error *err);
void run_report_free(struct run_report *report);

/* Writes report.json, report.sarif and report.html. It replaces only files that it has written. */
bool run_report_write(const struct run_report *report, struct sources *sources, const char *folder,
                      struct error *err);
