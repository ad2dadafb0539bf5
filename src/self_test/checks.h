/* The self-test is a list of checks. Each traces the test kernels with one kind of probe. */
#pragma once

#include "config/config.h"
#include "sass/dialect.h"

enum {
    CHECK_MAX_SETTINGS = 5,
    /* The CTAs that a check takes, if it selects any. */
    CHECK_FIRST_CTA = 1,
    CHECK_LAST_CTA = 2,
};

enum check_id {
    CHECK_OPCODES,
    CHECK_SELECTION,
    CHECK_REGISTERS,
    CHECK_MEMORY,
    CHECK_TMA,
    CHECK_RACES,
    CHECK_NANS,
    CHECK_TIMES,
    CHECK_TIMELINE,
    CHECK_COUNTS,
    CHECK_DELAYS,
    CHECK_CLUSTER_DELAYS,
    CHECK_TORTURE,
    CHECK_COUNT,
};

struct check_setting {
    const char *variable;
    const char *value;
};

struct check {
    uint32_t modes; /* whose records it checks */
    bool needs_clusters;
    bool selects_ctas;
    struct check_setting settings[CHECK_MAX_SETTINGS];
};

extern const struct check checks[CHECK_COUNT];
extern const char *const check_names[]; /* ends with NULL */

static inline bool check_applies(enum check_id id, const struct sass_dialect *dialect)
{
    return dialect->has_clusters || !checks[id].needs_clusters;
}

/* Whether these settings use the probes that the check checks. */
bool check_is_needed(enum check_id id, const struct config *config);
