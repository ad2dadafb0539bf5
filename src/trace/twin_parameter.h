/* A twin's last parameter. It has one region for each kind of memory that its probes use, in the
   order of the enum and with no room for the others. The pointer targets follow, and then the
   bounds. */
#pragma once

#include "base/modes.h"
#include "trace/channel_layout.h"
#include "trace/counter_layout.h"

#include <string.h>

enum parameter_region {
    PARAMETER_CHANNEL,
    PARAMETER_COUNTERS,
    PARAMETER_REGIONS,
};

enum {
    PARAMETER_REGION_BYTES = 40,
};

/* Every region, whether or not a twin has it. */
struct twin_parameter {
    struct channel_parameter channel;
    struct counter_parameter counters;
};

_Static_assert(sizeof(struct channel_parameter) == PARAMETER_REGION_BYTES, "no padding");
_Static_assert(sizeof(struct counter_parameter) == PARAMETER_REGION_BYTES, "all have one size");

/* One for each separately compiled function that the kernel may call through a pointer, in the
   cubin's order. */
struct pointer_target {
    uint64_t original;
    uint64_t twin;
};

/* What the accesses whose addresses have the same terms (see code/pointer_flow.h) may touch. */
struct bounds {
    uint64_t minus_start;
    uint64_t size;
};

enum {
    MAX_BOUNDS = 32,
};

/* The first are those of any memory, with this added to their size if some access has no better. */
#define BOUNDS_ARE_LACKING UINT64_C(1)

/* For a pointer to no known memory: all but the null page and what no address reaches. */
static inline struct bounds bounds_of_any(void)
{
    uint64_t null_page = 64 << 10;
    return (struct bounds){-null_page, (UINT64_C(1) << 57) - null_page};
}

/* `regions` has BIT(enum parameter_region). PARAMETER_REGIONS gives the end of them all. */
static inline uint32_t parameter_region_offset(uint32_t regions, enum parameter_region region)
{
    return (uint32_t)__builtin_popcount(regions & (BIT(region) - 1)) * PARAMETER_REGION_BYTES;
}

/* Returns the end of what it has written. */
static inline uint8_t *twin_parameter_pack(uint8_t *to, const struct twin_parameter *parameter,
                                           uint32_t regions)
{
    for (size_t region = 0; region < PARAMETER_REGIONS; region++) {
        if (regions & BIT(region))
            to = mempcpy(to, (const uint8_t *)parameter + region * PARAMETER_REGION_BYTES,
                         PARAMETER_REGION_BYTES);
    }
    return to;
}
