/* Runs an analysis on each trace that the operands stand for, and joins the reports. */
#pragma once

#include "cli/command.h"
#include "run/trace_files.h"

enum report_layout {
    LAYOUT_TEXT,
    LAYOUT_JSON, /* an indented object */
    LAYOUT_CSV,
};

/* The work on one trace. */
struct trace_job {
    const struct arguments *args;
    enum report_layout layout;
    const char *path;
    struct trace_reader_options options;
    bool is_one_of_several;
    bool must_be_whole; /* for a gate */
    bool has_ended;     /* see trace_files_has_ended */

    /* The results. One of several may have nothing to report. */
    struct buffer report;
    bool has_defects;
    bool is_unchecked; /* in part */
};

struct analysis_batch {
    bool (*analyze)(struct trace_job *job, struct error *err);
    enum report_layout layout;
    bool prefers_native;
    const char *if_none;      /* for stderr, when none of several has a report */
    bool needs_one;           /* and that is an error */
    const char *written_note; /* precedes the output's name on stderr, or is NULL */

    /* For an analysis that gives a verdict. */
    bool is_gate;
    int failing_status; /* for a defect, or for what was not checked */
};

/* By the flag --format. */
enum report_layout text_or_json(const struct arguments *args);

/* Returns the exit status. */
int analyze_each(const struct arguments *args, const struct analysis_batch *batch,
                 struct error *err);
