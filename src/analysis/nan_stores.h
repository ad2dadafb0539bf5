/* The NaNs and infinities that a launch stores, for `first_nan`. */
#pragma once

#include "analysis/findings.h"
#include "base/dictionary.h"

/* Whether such a number leaves the kernel. What is stored may have one of several types, or be a
   mask. */
enum escape {
    ESCAPE_NONE,
    ESCAPE_POSSIBLE,
    ESCAPE_SURE,
};

struct escapes {
    enum escape nan;
    enum escape infinity; /* as itself, or as the NaN that an MMA makes of it */
};

struct witness {
    uint32_t warp;
    uint32_t cta[3];
    unsigned lane;
};

struct nan_stores {
    const struct trace_launch *launch;
    struct dictionary warps;   /* to struct escapes */
    struct escapes shared;     /* of numbers that any warp may have made */
    struct dictionary sources; /* of the stores that are sure */
    bool failed;
};

/* Whether the kernel's trace shows every way by which a computed number can leave it. */
bool nan_stores_are_traced(const struct trace_kernel *kernel);

void nan_stores_init(struct nan_stores *stores, const struct trace_launch *launch);
void nan_stores_add(struct nan_stores *stores, const struct record *record);
struct escapes nan_stores_escapes(const struct nan_stores *stores, uint32_t warp);

/* For a launch in which no tested instruction is to blame. `has_mask` if one of them made a mask.
 */
void nan_stores_report(const struct nan_stores *stores, bool has_mask, struct findings *findings);
void nan_stores_free(struct nan_stores *stores);

struct witness witness_of(const struct record *record, unsigned lane);

/* Starts a new line with the thread and its block. */
void witness_describe(const struct witness *witness, const struct trace_launch *launch,
                      struct finding *finding);
