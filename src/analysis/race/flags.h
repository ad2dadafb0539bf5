/* Ordering through memory: a fence and a write to a flag, then a read of that flag.
 *
 * Records do not say which write a read saw, and those of different clusters come in any order.
 * So atomic and volatile accesses are logged, and judged by their values once the launch is over.
 */
#pragma once

#include "analysis/race/shadow.h"
#include "base/buffer.h"

struct flag_access {
    uint64_t place;
    uint32_t cluster;
    uint32_t seen;
    uint32_t written;
    uint32_t added;
    bool knows_seen;
    bool knows_written;
    bool adds;
};

/* Start from zeros and a width. */
struct flags {
    uint32_t width;         /* agents in a clock */
    struct id_map places;   /* struct flag */
    struct id_map clusters; /* struct flag_user */
    uint64_t bytes;
    uint64_t steps;
    bool is_partial; /* a limit was reached, or the log is otherwise not whole */
};

/* Returns the number of the cluster's reads so far, which is at least 1. */
uint32_t flags_read(struct flags *flags, const struct flag_access *read);

/* `fenced` is two clocks: what fences have released to the writer's block, then to the device. */
void flags_write(struct flags *flags, const struct flag_access *write, const uint32_t *fenced);

/* From the weakest claim to the strongest. */
enum order {
    ORDER_NONE,
    ORDER_POSSIBLE,
    ORDER_CERTAIN,
};

enum order flags_order(struct flags *flags, const struct access *first, const struct access *second,
                       bool is_one_block);

void flags_free(struct flags *flags);
