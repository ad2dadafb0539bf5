/* Sorts the pairs of accesses that no barrier orders, and reports them by pair of instructions. */
#pragma once

#include "analysis/findings.h"
#include "analysis/race/replay.h"

struct conflict_pair {
    struct access accesses[2];
    uint64_t address;
    bool lacks_only_proxy_fence;
    bool is_same_value;
    bool is_unsure;
};

void conflicts_add(struct replay *replay, const struct conflict_pair *pair);

/* Judges the conflicts that flags might order, and adds the findings. */
void conflicts_report(struct replay *replay, struct findings *findings);
