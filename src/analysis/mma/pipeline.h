/* What the `mma` analysis gathers from a launch's records, and the reports that are made of it. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/cells.h"
#include "analysis/wgmma_operands.h"
#include "base/dictionary.h"
#include "code/decoded.h"

enum {
    NAMED_BARRIERS = 16,
    WARPGROUP_WARPS = 4,
};

struct multiplier {
    uint64_t count;
    uint32_t depth;
    struct cells starts[MATRICES];
};

struct writer {
    bool is_store; /* or a cp.async, and so counted on no mbarrier */
    bool feeds;    /* false for an epilogue's store, which no MMA of its warp follows */
    struct cells written;
};

struct operand_key {
    uint64_t descriptor;
    uint32_t opcode_id;
    uint32_t matrix;
};

struct operand {
    uint32_t start; /* a cell, as are the others */
    struct cell_range bounds;
    struct cells read;
    uint32_t readers; /* a bit for each warp of a block */
};

/* One use of a named barrier. */
struct meeting {
    uint32_t barrier;
    uint32_t number; /* from 1; 0 for no meeting */
};

/* Warps count its meetings alike only if each of them takes part in all. */
struct named_barrier {
    uint32_t users;   /* a bit for each warp of a block */
    uint32_t threads; /* 0 for the whole block */
    bool threads_vary;
};

struct filled_buffer {
    struct cell_range range;
    struct meeting after;
};

/* An operand of an MMA that has not been waited for. */
struct running {
    uint32_t opcode_id;
    uint32_t group;
    uint32_t operand; /* its number in `operands` */
};

ARRAY_TYPE(number_list, uint32_t);

struct warp {
    bool has_multiplied;
    uint32_t groups;      /* committed so far */
    uint32_t groups_done; /* known to have ended */
    ARRAY(struct running) running;
    struct number_list recent_writers; /* opcode ids since its last MMA, or its start */
    uint32_t awaited;                  /* the barrier that it tested last */
    uint32_t filled;                   /* the barrier of the first transfer since then */

    uint32_t block;
    uint32_t place; /* in its block */
    uint32_t meetings[NAMED_BARRIERS];
    uint32_t lanes_met;            /* divergent paths come to one meeting apart */
    struct meeting met;            /* the last that it waited at, of those wider than a warpgroup */
    bool has_met_narrowly;         /* since then */
    struct number_list read_since; /* the operands of its MMAs since `met` */
    ARRAY(struct filled_buffer) buffers; /* of its transfers */
};

/* A warpgroup came to a meeting while its MMA was still reading an operand. */
struct unfinished_key {
    struct meeting meeting;
    uint32_t operand;
    uint32_t warpgroup;
};

/* A write to what other warpgroups may have been reading, and what its warp had waited for. */
struct refill_key {
    uint32_t opcode_id;
    uint32_t warpgroup;
    struct cell_range range;
    uint32_t awaited;
    struct meeting met;
    uint32_t is_exact; /* it writes all of the range, and no narrower meeting came between */
};

struct sighting {
    uint64_t count;
    uint32_t block; /* the lowest of each */
    uint32_t opcode_id;
};

/* An arrival on `barrier` while the MMA was still reading `operand`. */
struct release {
    uint32_t arrival;
    uint32_t mma;
    uint32_t barrier;
    uint32_t operand;
};

/* What transfers write once they have waited for one barrier. */
struct guard {
    bool counts_bytes; /* then it says that a buffer is full, not that it is free */
    uint32_t transfer;
    struct cells written;
};

/* `release` is NO_INSTRUCTION where the MMA's own warp does the writing. */
struct early_refill {
    uint32_t write;
    uint32_t release;
};

struct refill_tally {
    uint64_t count;
    uint32_t mma; /* the lowest, and its lowest operand */
    uint32_t cell;
};

struct pipeline {
    const struct trace_launch *launch;
    const struct trace_kernel *kernel;
    struct decoded code;
    struct dictionary multipliers; /* by opcode_id */
    struct dictionary writers;     /* by opcode_id */
    struct dictionary operands;    /* by operand_key */
    struct dictionary warps;
    struct dictionary guards;   /* by barrier */
    struct dictionary releases; /* to a uint64_t count */
    struct dictionary early_refills;
    struct dictionary unfinished; /* unfinished_key to struct sighting */
    struct dictionary refills;    /* refill_key to struct sighting */
    struct named_barrier named[NAMED_BARRIERS];
    bool has_plain_arrivals; /* on an mbarrier, which may then be what frees a buffer */
    bool expects_copy_source;
    bool failed;
};

/* pipeline.c. The state is a struct pipeline. */
void *mma_start(const struct trace_launch *launch);
void mma_add(void *state, const struct record *record);
void mma_free(void *state);
void mma_add_early_refill(struct pipeline *pipeline, struct early_refill refill, uint32_t mma,
                          uint32_t cell, uint64_t count);
bool mma_operand_overlaps(const struct operand *operand, struct cell_range range);

/* refills.c */
void mma_report_refills(struct pipeline *pipeline, struct findings *findings);

/* feeds.c */
void mma_report_feeds(struct pipeline *pipeline, struct findings *findings);
