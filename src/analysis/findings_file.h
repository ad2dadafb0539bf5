/* Reads any report that an analysis left for a launch, as findings of one shape: the JSON objects
   of "Findings" in docs/reference/reports.md. */
#pragma once

#include "analysis/analysis.h"
#include "base/json/members.h"

/* Start from zeros. It may be read into again. The spans are tidy JSON, and may be absent. */
struct findings_file {
    struct span kernel; /* the demangled name, a string */
    struct span mangled_name;
    struct span launch_id;
    struct span incomplete; /* a string, if records were missing */

    /* For value_next_item. Each has a string `kind` and a `severity` of severity_names. */
    struct span findings;

    struct buffer text, converted;
};

/* The analysis that writes findings or explanations to files of such a name, or -1. */
int findings_file_analysis(const char *name);

bool findings_file_read(struct findings_file *file, const char *path, struct error *err);
void findings_file_free(struct findings_file *file);

static inline enum severity finding_severity(struct span finding)
{
    return (enum severity)value_choice(member_of(finding, "severity"), severity_names);
}

/* Whether it is a note that part of the launch could not be judged. */
bool finding_is_omission(struct span finding);
