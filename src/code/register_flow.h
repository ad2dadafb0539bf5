/* Carries a fact about each register's contents forward along a function's control flow. A fact is
   any 64 bits, and 0 where nothing is known yet. */
#pragma once

#include "code/function.h"

struct register_facts {
    uint64_t of[REG_P0]; /* general and uniform registers */
};

struct register_flow {
    const struct function *function;
    uint64_t (*join)(uint64_t known, uint64_t more);
    struct register_facts *at_start; /* of each block */
    bool *is_stale;                  /* likewise: its start has changed since its last visit */
    bool *is_reached;
    struct regset callees_write;
};

/* `function` is analysed. Only the entry is stale at first. Call register_flow_free even after a
   failure, which is for lack of memory. */
bool register_flow_init(struct register_flow *flow, const struct function *function,
                        uint64_t (*join)(uint64_t known, uint64_t more));

/* Joins what holds at the block's end to the starts of those that may follow it. */
void register_flow_pass_on(struct register_flow *flow, uint32_t block,
                           const struct register_facts *at_end);
void register_flow_free(struct register_flow *flow);
