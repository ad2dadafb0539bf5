/* Keeps each check's verdict on disk, by GPU, driver and build. A cache that is missing, damaged or
 * read-only only costs time. */
#pragma once

#include "base/buffer.h"
#include "self_test/checks.h"

#include <limits.h>

/* In the report, a check's line is one of these, its name, and for a failure the cause. */
#define VERDICT_PASSED "passed  "
#define VERDICT_FAILED "FAILED  "

/* What a verdict is about. */
struct test_subject {
    char gpu[256];
    unsigned sm;
    char driver[PATH_MAX]; /* its library's real name, which holds its version */
    int cuda_version;
    uint64_t build; /* a hash of the injected library */
};

/* The driver must have been initialised. */
bool test_subject_read(struct test_subject *subject, int ordinal, const char *library,
                       struct error *err);

enum verdict {
    VERDICT_IS_UNKNOWN,
    VERDICT_IS_PASS,
    VERDICT_IS_FAILURE,
};

/* Finds the check's line in a report. A failure's cause goes to `cause`. */
enum verdict verdict_parse(const char *report, enum check_id id, struct error *cause);

/* `cause` is NULL for a pass. */
void verdict_print(struct buffer *report, enum check_id id, const char *cause);

enum verdict verdict_recall(const struct test_subject *subject, enum check_id id,
                            struct error *cause);
void verdict_remember(const struct test_subject *subject, enum check_id id, const char *cause);
