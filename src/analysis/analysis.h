/* An analysis takes one launch's records and makes a report, live or from a trace file.
 * It is one file or folder that defines a `struct analysis`, and one row in table.h. */
#pragma once

#include "analysis/allocations.h"
#include "analysis/findings.h"
#include "analysis/table.h"
#include "code/kernel_code.h"
#include "trace/stop.h"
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

/* Where a warp waits, by its mark; see trace/mark_layout.h. */
struct marked_wait {
    uint32_t warp;
    uint32_t opcode_id;
    uint32_t pc;
    bool polls; /* at `address` */
    bool is_shared;
    bool may_give_up;
    uint64_t address;
};

ARRAY_TYPE(marked_waits, struct marked_wait);

/* What is known of a launch's end, besides its records. */
struct launch_end {
    struct stop stop;
    const struct kernel_code *code; /* if it is wanted, and the cubin is at hand; else NULL */
    uint64_t folded_records;
    const struct excerpt *excerpts;
    size_t excerpt_count;
    struct marked_waits waits;                    /* in the order of their warps */
    enum mapping (*mapping_of)(uint64_t address); /* NULL if there is no driver to ask */
    void (*describe_origin)(uint32_t id,
                            struct buffer *text); /* NULL unless allocations were followed */
};

enum wanted_records {
    ALL_RECORDS,
    LAST_RECORDS, /* each warp's last ones, and only of a launch that does not end */
    NO_RECORDS,
};

/* What choosing an analysis turns on. */
struct analysis_needs {
    uint32_t modes;          /* BIT(enum mode), as if the user had asked for them */
    uint32_t extra_modes;    /* these stay out of a trace in one of CUTracer's formats */
    uint32_t optional_modes; /* those among them that a stored trace may lack */
    uint32_t time_points;    /* BIT(enum time_point) */
    uint32_t host_events;    /* BIT(enum host_event_kind); calls are hooked only for these */
    enum wanted_records records;
    bool folds_loops; /* and so has the watchdog look for deadlocks */
};

/* The kind decides which part of a report `finish` fills, and which flags the command has. */
enum report_kind {
    REPORT_FINDINGS,    /* `findings` */
    REPORT_EXPLANATION, /* `text`, and the same as JSON in `body`: why the launch did not end */
    REPORT_TABLE,       /* CSV in `body`, or nothing */
};

/* Start from zeros. */
struct report {
    struct findings findings;
    struct buffer text;
    struct buffer body; /* the file that a live launch gets, unless it is empty */
    bool is_partial;    /* the driver sets it: findings may be missing */
    bool may_be_cut;    /* and these: the file, or the one it was converted from, marks no end */
    bool has_no_record;
};

/* The words of a subcommand of `cutracer analyze`; see `struct command`. */
struct analysis_command {
    const char *name; /* NULL for no subcommand */
    const char *alias;
    const char *summary;
    const char *description;
    const char *example_purpose;
    const char *example;
};

struct analysis {
    struct analysis_needs needs;
    struct analysis_command command;
    enum report_kind report;
    const char *file_suffix; /* follows the launch's base name */

    bool explains_only_hangs; /* live; otherwise an explanation is given for any stop */
    const char *written_note; /* precedes the path of a table, in the log and on stderr */
    const char *why_no_table; /* the error when a trace yields none */

    /* NULL for an analysis that has only `needs`. `launch` must outlive the state. Returns NULL if
       memory runs out. */
    void *(*start)(const struct trace_launch *launch);

    /* Each warp's records come in execution order. */
    void (*add)(void *state, const struct record *record);

    /* Optional: a quicker way to add all of a batch's records. A launch has one plan. */
    void (*add_events)(void *state, const struct wire_plan *plan, const struct wire_batch *batch);

    /* Called at most once, except that an explanation may also be asked of a waiting launch. */
    bool (*finish)(void *state, const struct launch_end *end, struct report *report,
                   struct error *err);
    void (*free)(void *state);

    /* Optional: whether `finish` needs the kernel's code, which is slow to read. An explanation
       always gets it. */
    bool (*wants_code)(const void *state);

    /* Optional, and only live: just before `finish`, under a lock that holds up the program. */
    void (*join_allocations)(void *state, const struct allocation_log *log);

    /* Optional, and only live: a state that lasts as long as the process, and is given the host
       events that the analysis needs. The calls on it come one at a time, and hold up the program.
       `start_run` returns NULL if memory runs out. */
    void *(*start_run)(void);
    void (*add_host_event)(void *run_state, const struct host_event *event);

    /* Optional: just before `finish`, brings a launch's state and the run's together. */
    void (*join_run)(void *state, void *run_state);
};
