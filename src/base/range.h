#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Both ends are included. The default is everything: 0 to UINT64_MAX. */
struct range {
    uint64_t first;
    uint64_t last;
};

static inline bool range_is_everything(struct range range)
{
    return range.first == 0 && range.last == UINT64_MAX;
}

static inline bool range_has(struct range range, uint64_t value)
{
    return value >= range.first && value <= range.last;
}
