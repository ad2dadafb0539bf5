#include "analysis/access_cost.h"

#include "base/util.h"

enum {
    BANKS = 32,
    BANK_BYTES = 4,
    WAVEFRONT_BYTES = BANKS * BANK_BYTES,
};

/* Lists the distinct values of address / unit. */
static unsigned list_units(struct warp_access access, unsigned unit, uint64_t units[WARP_LANES])
{
    unsigned count = 0, shift = (unsigned)__builtin_ctz(unit);
    uint64_t highest = 0;
    FOR_EACH_LANE (lane, access.lanes) {
        uint64_t value = access.addresses[lane] >> shift;
        unsigned unseen = value > highest ? 0 : count; /* addresses mostly rise */
        while (unseen > 0 && units[unseen - 1] != value)
            unseen--;
        if (unseen == 0)
            units[count++] = value;
        highest = max_u64(highest, value);
    }
    return count;
}

static unsigned count_units(struct warp_access access, unsigned unit)
{
    uint64_t units[WARP_LANES];
    return list_units(access, unit, units);
}

struct access_cost access_sectors(struct warp_access access)
{
    unsigned bytes = count_units(access, access.size) * access.size;
    return (struct access_cost){bytes, count_units(access, SECTOR_BYTES),
                                (unsigned)divide_up(bytes, SECTOR_BYTES)};
}

static bool pairs_up(struct warp_access access, unsigned distance)
{
    FOR_EACH_LANE (lane, access.lanes) {
        unsigned partner = lane ^ distance;
        if (access.lanes & BIT(partner) && access.addresses[lane] != access.addresses[partner])
            return false;
    }
    return true;
}

/* Lanes are served in groups that ask for 128 bytes at most. Groups are twice as large if
   neighbouring lanes ask for the same bytes. */
static unsigned group_size(struct warp_access access)
{
    if (access.size <= BANK_BYTES)
        return WARP_LANES;
    bool is_paired = !access.is_matrix && (pairs_up(access, 1) || pairs_up(access, 2));
    return WAVEFRONT_BYTES / access.size * (is_paired ? 2 : 1);
}

/* Wide elements are aligned, so two of them share all of their banks or none. */
static void add_group(struct warp_access group, struct access_cost *cost)
{
    unsigned unit = (unsigned)max_u64(group.size, BANK_BYTES);
    uint64_t units[WARP_LANES];
    uint8_t queues[BANKS] = {0};
    unsigned count = list_units(group, unit, units), longest = 0;
    for (unsigned i = 0; i < count; i++)
        longest = (unsigned)max_u64(longest, ++queues[units[i] * unit / BANK_BYTES % BANKS]);
    cost->spent += longest;
    cost->least += count > 0;
}

struct access_cost access_wavefronts(struct warp_access access)
{
    struct access_cost cost = {.bytes = count_units(access, access.size) * access.size};
    unsigned size = group_size(access);
    for (unsigned first = 0; first < WARP_LANES; first += size) {
        struct warp_access group = access;
        group.lanes &= UINT32_MAX >> (WARP_LANES - size) << first;
        add_group(group, &cost);
    }
    return cost;
}

enum access_pattern access_pattern(struct warp_access access, int64_t *stride)
{
    uint32_t others = access.lanes & (access.lanes - 1);
    if (!others)
        return PATTERN_ONE_LANE;
    int first = __builtin_ctz(access.lanes), second = __builtin_ctz(others);
    uint64_t origin = access.addresses[first];
    *stride = (int64_t)(access.addresses[second] - origin) / (second - first);
    FOR_EACH_LANE (lane, others) {
        if (access.addresses[lane] != origin + (uint64_t)*stride * (lane - (unsigned)first))
            return PATTERN_IRREGULAR;
    }
    if (*stride == 0)
        return PATTERN_BROADCAST;
    return *stride == access.size ? PATTERN_CONTIGUOUS : PATTERN_STRIDED;
}
