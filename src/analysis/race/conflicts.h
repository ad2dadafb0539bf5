/* Judges the pairs of accesses that no barrier orders, and counts them by pair of instructions. */
#pragma once

#include "analysis/race/replay.h"

struct conflict_pair {
    struct access accesses[2];
    uint64_t address;
    bool lacks_only_proxy_fence;
    bool lacks_only_acquire;
    bool lacks_only_release;
    bool is_in_step; /* they are of two lanes that ran together */
    bool is_same_value;
    bool is_unsure;
};

enum verdict {
    VERDICT_RACE,
    VERDICT_UNKNOWN,
    VERDICT_UNKNOWN_FLAG,
    VERDICT_UNKNOWN_BLOCK,
    VERDICT_SAME_VALUE,
    VERDICT_POLLING,
    VERDICT_NO_ACQUIRE,
    VERDICT_IN_STEP,
    VERDICT_WRITTEN_BACK,
    VERDICT_PLAIN_FLAG,
    VERDICT_HEAP_REUSE,
    VERDICT_FLOAT_ORDER,
    VERDICT_COUNT,
};

struct tally {
    struct conflict_pair example;
    uint64_t count;
};

/* The values of the replay's `conflicts`. */
struct conflict {
    struct tally tallies[VERDICT_COUNT];
};

struct party {
    uint64_t block;
    uint32_t warp;
    bool has_warp; /* a transfer is known only by the block whose mbarrier it reports to */
};

void conflicts_add(struct replay *replay, const struct conflict_pair *pair);

/* Moves the conflicts of one thread's replay to that of the launch. */
void conflicts_merge(struct replay *whole, struct replay *part);

/* Judges those that flags might order, once all records are in. */
void conflicts_finish(struct replay *replay);

struct party party_of(const struct replay *replay, const struct access *access);
bool is_one_block(const struct replay *replay, const struct conflict_pair *pair);

/* Whether both are strong, but the scope of one leaves the other out. */
bool lacks_scope(const struct replay *replay, const struct conflict_pair *pair);

static inline const struct operation *operation_of(const struct replay *replay,
                                                   const struct access *access)
{
    return &replay->program.operations[access->opcode_id];
}

/* Whether a transfer reads a thread's store to global memory, in a kernel with no fence for that.
 */
static inline bool lacks_global_proxy_fence(const struct replay *replay, const struct access *first,
                                            const struct access *second)
{
    return second->agent >= replay->layout.transfers && !second->writes && first->writes &&
           first->agent < replay->cluster_warps && !replay->program.fences_global &&
           !replay->program.library;
}
