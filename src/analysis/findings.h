/* What an analysis concludes about a launch, and its report as JSON or as text. */
#pragma once

#include "base/array.h"
#include "base/json/writer.h"
#include "base/util.h"
#include "code/decoded.h"
#include "code/kernel_code.h"

enum {
    FINDINGS_VERSION = 1,
    FINDING_MAX_RELATED = 8,
};

/* The kind of a note that a launch stores a NaN that it was given, and the fact of a finding whose
   launch may have been given its NaN or infinity. */
#define FINDING_PASSED_ON "passed_on"
#define FINDING_MAY_BE_PASSED_ON "may_be_passed_on"

enum severity {
    SEVERITY_NOTE,    /* a fact, or something that the analysis cannot judge */
    SEVERITY_WARNING, /* the kernel is slower than it need be, or may have a race */
    SEVERITY_ERROR,   /* it may hang, or give a wrong result */
    SEVERITY_COUNT,
};

extern const char *const severity_names[]; /* ends with NULL */

struct related_instruction {
    const char *role;
    uint32_t opcode_id;
};

/* `kind` and the roles are string literals. */
struct finding {
    const char *kind;
    enum severity severity;
    uint32_t opcode_id;
    uint64_t weight;       /* orders the findings of one severity, heaviest first */
    struct buffer message; /* sentences, in one or more lines, without the last newline */
    struct buffer facts;   /* further members of the JSON object; see json/writer.h */
    /* If set, findings that agree in this, their kind and their source lines become one. */
    const char *group;
    /* Without lines, one instruction in common is enough, as the copies of an unrolled loop have.
     */
    bool groups_loosely;
    unsigned related_count;
    struct related_instruction related[FINDING_MAX_RELATED];
};

/* Start from zeros. A failed allocation sticks, and findings_write reports it. */
struct findings {
    ARRAY(struct finding) list;
    struct buffer summary; /* lines about the whole launch, each with its newline */
    struct buffer facts;   /* further members of the report's JSON object */
    struct finding spare;  /* handed out when memory runs out */
};

/* Never NULL. The result lasts until the next call. */
struct finding *findings_add(struct findings *findings, const char *kind, enum severity severity,
                             uint32_t opcode_id, uint64_t weight);

/* Notes that the analysis does not follow an instruction, unless that is NO_INSTRUCTION. */
void findings_add_unmodelled(struct findings *findings, uint32_t opcode_id, const char *message);

/* Notes that the trace was narrowed, and what is not judged for that reason. */
void findings_add_narrowed(struct findings *findings, const char *consequence);

/* Names another instruction that takes part, such as the other access of a race. */
void finding_relate(struct finding *finding, const char *role, uint32_t opcode_id);

size_t findings_count(const struct findings *findings, enum severity severity);

/* Whether a note says that part of the launch could not be judged. */
bool findings_are_partial(const struct findings *findings);

struct report_setting {
    const char *analysis; /* its name */
    const struct trace_launch *launch;
    const struct kernel_code *code; /* NULL for no source lines */
    const char *incomplete;         /* why records are missing, or NULL */
    bool as_text;
};

/* Sorts the findings, and appends the report. */
bool findings_write(struct findings *findings, const struct report_setting *setting,
                    struct buffer *report, struct error *err);

void findings_free(struct findings *findings);
