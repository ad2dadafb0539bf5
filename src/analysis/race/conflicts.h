/* Judges the pairs of accesses that no barrier orders, and counts them by pair of instructions. */
#pragma once

#include "analysis/race/replay.h"

enum {
    MAX_SUSPECTS = 1 << 20, /* pairs that wait for the log of flags to be whole */
};

struct conflict_pair {
    struct access accesses[2];
    uint64_t address;
    bool lacks_only_proxy_fence;
    bool lacks_only_acquire;
    bool is_in_step; /* they are of two lanes that ran together */
    bool is_same_value;
    bool is_unsure;
};

enum verdict {
    VERDICT_RACE,
    VERDICT_UNKNOWN,
    VERDICT_SAME_VALUE,
    VERDICT_POLLING,
    VERDICT_NO_ACQUIRE,
    VERDICT_IN_STEP,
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

/* Whether so few pairs wait for flags that older accesses can be compared too. */
static inline bool conflicts_have_room(const struct replay *replay)
{
    return replay->suspects.count < MAX_SUSPECTS / 16;
}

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
