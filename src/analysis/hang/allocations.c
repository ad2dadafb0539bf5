#include "analysis/hang/allocations.h"

#include <inttypes.h>

/* What a 32-bit index of the widest elements reaches. */
#define FARTHEST (UINT64_C(16) << 32)

/* Among those that the launch found live, unless one of them holds the address. */
static const struct allocation *find_nearest(const struct allocation_list *list, uint64_t launch_id,
                                             uint64_t address)
{
    const struct allocation *nearest = NULL;
    uint64_t least = FARTHEST;
    for (size_t i = 0; i < list->count; i++) {
        const struct allocation *each = &list->items[i];
        if (each->end_launch <= launch_id)
            continue;
        if (address - each->address < each->size)
            return NULL;
        uint64_t distance = address < each->address ? each->address - address
                                                    : address - each->address - each->size;
        if (distance < least) {
            nearest = each;
            least = distance;
        }
    }
    return nearest;
}

static void open_allocation(struct explanation *out, const char *key,
                            const struct allocation *allocation)
{
    json_open_object(&out->json, key);
    explanation_hex(out, "address", allocation->address);
    json_put_unsigned(&out->json, "size", allocation->size);
}

void allocations_explain(struct explanation *out, const struct allocation_list *list,
                         uint64_t address)
{
    uint64_t launch_id = out->paths->launch->launch_id;
    const struct allocation *freed = allocations_find_last(list, address);
    if (freed && freed->end_launch != ALLOCATION_IS_LIVE) {
        bool was_freed = freed->end_launch <= launch_id;
        open_allocation(out, "freed_allocation", freed);
        json_put_bool(&out->json, "before_launch", was_freed);
        json_close_object(&out->json);
        explanation_say(out,
                        "That lay in an allocation of %" PRIu64 " bytes at 0x%" PRIx64
                        ", which was freed %s this launch was queued",
                        freed->size, freed->address, was_freed ? "before" : "after");
    }
    const struct allocation *near = find_nearest(list, launch_id, address);
    if (near) {
        bool is_past = address > near->address;
        uint64_t distance =
            is_past ? address - near->address - near->size : near->address - address;
        open_allocation(out, "nearest_allocation", near);
        json_put_unsigned(&out->json, is_past ? "bytes_past_end" : "bytes_before_start", distance);
        json_close_object(&out->json);
        explanation_say(out,
                        "That is %" PRIu64 " bytes %s the nearest allocation, of %" PRIu64
                        " bytes at 0x%" PRIx64,
                        distance, is_past ? "past the end of" : "before", near->size,
                        near->address);
    }
}
