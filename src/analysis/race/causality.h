/* Whether one access comes before another by way of flags: the PTX manual's causality order. */
#pragma once

#include "analysis/race/history.h"

/* From the weakest claim to the strongest. */
enum order {
    ORDER_NONE,
    ORDER_POSSIBLE,
    ORDER_UNACQUIRED,   /* a flag was seen, but no fence of enough scope follows */
    ORDER_FENCED_EARLY, /* the fence comes ahead of the atomic that saw it */
    ORDER_CERTAIN,
};

struct causality {
    struct history history;
    struct id_map clusters; /* each one's writes; see causality.c */
    struct mark *marks;     /* by event */
    uint32_t view;          /* for which the marks hold */
    uint32_t sweep;         /* counts the views */
    uint32_t last;          /* the position at which the sweep began */
    uint32_t position;      /* the marks of later events are final */
};

/* If `history.failed` is set, then or later, only ORDER_POSSIBLE is answered. */
void causality_init(struct causality *causality, const struct replay *replay);
void causality_free(struct causality *causality);

/* Questions with the same `second` are cheapest in a row. `address` is where the two meet. */
enum order causality_order(struct causality *causality, const struct access *first,
                           const struct access *second, uint64_t address);

/* Whether an order of a lock's holders, or another order of doubtful events, might order them. */
bool causality_may_order(struct causality *causality, const struct access *first,
                         const struct access *second, bool is_far);

/* Whether a thread waits for the word at the address, or tests it with an atomic or an acquire. */
bool causality_is_flag(const struct causality *causality, uint64_t address);

/* Whether a thread compares what it reads there. */
bool causality_is_tested(const struct causality *causality, uint64_t address);
