/* What a launch's warps have done that others may wait for: arrivals at barriers, and writes. */
#pragma once

#include "analysis/hang/warp_paths.h"
#include "base/array.h"
#include "base/dictionary.h"
#include "sass/sync.h"

/* One warp's execution of one instruction. */
struct sync_op {
    uint64_t time; /* the GPU's, or 0 */
    uint32_t warp;
    uint32_t opcode_id;
    uint32_t amount; /* the word written, or the arrivals or bytes */
    bool happened;
    bool has_amount;
};

enum {
    CLUSTER_BARRIER = 16, /* follows the numbers of the named barriers */
    MBARRIER_BASE = 1 << 24,
};

/* Warps' records interleave freely, so an mbarrier is followed by its totals over all phases. */
struct barrier {
    uint32_t name;                  /* a barrier's number, or MBARRIER_BASE plus an offset */
    ARRAY(struct sync_op) arrivers; /* each warp's last arrival */
    struct sync_op init;
    struct sync_op last_expectation;
    struct sync_op last_copy;
    uint64_t arrivals;
    uint64_t expected_bytes;
    uint64_t completed_bytes;
    bool count_changed; /* by a second init or a drop, so the totals tell no phase */
};

/* The writes of two generations, so that memory is bounded. */
struct write_log {
    struct dictionary newer;
    struct dictionary older;
};

/* Start from zeros. */
struct sync_history {
    struct id_map ctas; /* to an array of struct barrier */
    struct write_log flag_writes;
    struct write_log bulk_writes; /* apart, so that they push out no flag */
    bool has_forgotten_writes;
    bool has_uncounted_copies;

    /* From the earlier records of the current instruction, which always come together. */
    struct sync_op now;
    struct record_registers registers;
};

/* `path` is what warp_paths_add returned for the record. */
void sync_history_add(struct sync_history *history, struct warp_paths *paths,
                      struct warp_path *path, const struct record *record);
void sync_history_free(struct sync_history *history);

/* For a lane of the current instruction. */
uint32_t sync_history_evaluate(const struct sync_history *history, struct sass_amount amount,
                               unsigned lane);

uint32_t mbarrier_name(uint64_t address);

/* NULL if nothing has been done to it. */
const struct barrier *sync_history_find_barrier(const struct sync_history *history, uint32_t cta,
                                                uint32_t name);

struct location {
    uint64_t address;
    uint32_t cta;
    bool is_shared;
};

/* The write that left `word` there. */
struct sync_op sync_history_find_writer(const struct sync_history *history,
                                        struct location location, uint32_t word);

void sync_history_add_writes(struct sync_history *history, struct warp_paths *paths,
                             const struct record *record);
