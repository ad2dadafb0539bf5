/* An analysis takes one launch's records and makes a report, live or from a trace file. */
#pragma once

#include "analysis/findings.h"
#include "code/kernel_code.h"
#include "trace/wire.h"

enum mapping {
    MAPPED,
    BETWEEN_ALLOCATIONS, /* in none, but on a page that the GPU can probably reach */
    UNMAPPED,
};

/* A trace that was cut down to the end of each unfinished warp. */
struct excerpt {
    const char *file; /* NULL if it is whole */
    uint64_t whole_bytes;
    uint64_t last_steps; /* that a warp keeps at most */
    bool has_every_warp;
};

/* What is known of a launch that stopped, besides its records. */
struct launch_end {
    const char *cause;              /* NULL if it is not known */
    const struct kernel_code *code; /* likewise */
    uint64_t folded_records;
    const struct excerpt *excerpts;
    size_t excerpt_count;
    enum mapping (*mapping_of)(uint64_t address); /* NULL if there is no driver to ask */
};

struct analysis {
    const char *file_suffix; /* follows the launch's base name */
    const char *log_message; /* precedes the report's path in the main log */

    /* `launch` must outlive the state. NULL if memory runs out. */
    void *(*start)(const struct trace_launch *launch);

    /* Each warp's records come in execution order. */
    void (*add)(void *state, const struct record *record);

    /* Optional: the same as adding each of the batch's records, but quicker. A launch has one plan.
     */
    void (*add_events)(void *state, const struct wire_plan *plan, const struct wire_batch *batch);

    /* NULL, or tells in words and as JSON why the launch did not end. */
    bool (*explain)(void *state, const struct launch_end *end, struct buffer *text,
                    struct buffer *json, struct error *err);

    /* Appends the report, if there is anything to report, and frees the state. */
    bool (*finish)(void *state, struct buffer *report, struct error *err);

    /* An analysis with findings has these in place of `finish` and `log_message`. */
    const char *name; /* as CUTRACER_ANALYSIS has it */
    uint32_t modes;   /* BIT(enum mode): what a trace must hold */

    /* Frees the state. `is_whole` is false if the launch's last records may be missing. */
    void (*conclude)(void *state, bool is_whole, struct findings *findings);
};

/* Counts each warp's instructions between alternate clock reads. Needs `opcode_only` records. */
extern const struct analysis histogram_analysis;

/* Explains where warps wait, and on what. Needs `reg_trace`, and tells more with `mem_value_trace`,
   `tma_trace` and `gpu_time`. */
extern const struct analysis deadlock_analysis;

/* Finds a bad access or a trap. Needs `mem_addr_trace`, and `opcode_only` or `reg_trace`. */
extern const struct analysis fault_analysis;

/* These have findings. */
extern const struct analysis memory_analysis;
extern const struct analysis tma_analysis;
extern const struct analysis mma_analysis;
extern const struct analysis first_nan_analysis;
