/* What a process under the checks has counted. See "Counts" in docs/reference/output-folder.md. */
#pragma once

#include "run/omissions.h"

/* Of one kernel. */
enum launch_count {
    COUNT_UNSELECTED,
    COUNT_DECLINED,
    COUNT_STARTED, /* with a twin. Those that have ended are in one of the next three */
    COUNT_LIGHT,
    COUNT_SAMPLED,
    COUNT_WHOLE,
    COUNT_SHAPES,
    COUNT_DEEP_SHAPES,
    COUNT_UNBOUNDED, /* those that were started with no bounds for some global access */
    LAUNCH_COUNTS,
};

extern const char *const launch_count_names[LAUNCH_COUNTS];

/* The launches that were started, and not followed to their end. */
static inline uint64_t launch_counts_open(const uint64_t counts[LAUNCH_COUNTS])
{
    uint64_t ended = counts[COUNT_LIGHT] + counts[COUNT_SAMPLED] + counts[COUNT_WHOLE];
    return counts[COUNT_STARTED] > ended ? counts[COUNT_STARTED] - ended : 0;
}

/* Start from all zeros. */
struct launch_counts {
    uint64_t totals[LAUNCH_COUNTS];
    struct dictionary
        shallow_kernels; /* the mangled names of those with a shape that is not deep */
    struct dictionary repeats;
};

/* Adds the file at `path`. Damage to it is one more omission. */
void launch_counts_read(struct launch_counts *counts, const char *path,
                        struct omissions *omissions);

/* How many other launches had the same report of that analysis, and so left none. */
uint64_t launch_counts_repeats(const struct launch_counts *counts, const char *analysis,
                               uint64_t launch_id);

void launch_counts_free(struct launch_counts *counts);
