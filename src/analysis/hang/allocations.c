#include "analysis/hang/allocations.h"

#include "base/id_map.h"
#include "base/ring.h"

#include <inttypes.h>
#include <stdlib.h>

#define LIVE UINT64_MAX
/* What a 32-bit index of the widest elements reaches. */
#define FARTHEST (UINT64_C(16) << 32)

enum {
    FREED_KEPT = 4096,
};

struct allocation_log {
    struct id_map live; /* by address */
    struct ring freed;
};

void *allocation_log_new(void)
{
    struct allocation_log *log = calloc(1, sizeof *log);
    if (log)
        log->freed = (struct ring){.item_size = sizeof(struct allocation), .limit = FREED_KEPT};
    return log;
}

/* Returns its size, or 0 if no allocation starts there. */
static uint64_t end_allocation(struct allocation_log *log, uint64_t address, uint64_t next_launch)
{
    struct allocation *live = id_map_remove(&log->live, address);
    if (!live)
        return 0;
    struct allocation ended = *live;
    free(live);
    ended.end_launch = next_launch;
    struct allocation *kept = ring_add(&log->freed);
    if (kept)
        *kept = ended;
    return ended.size;
}

static void end_range(struct allocation_log *log, const struct host_event *event)
{
    uint64_t done = 0;
    uint64_t size;
    do
        done += size = end_allocation(log, event->memory.address + done, event->next_launch);
    while (size > 0 && done < event->memory.size);
}

static void end_context(struct allocation_log *log, const struct host_event *event)
{
    for (size_t i = 0; i < log->live.capacity;) {
        const struct allocation *live = log->live.slots[i].value;
        if (live && live->owner == event->context)
            end_allocation(log, live->address, event->next_launch);
        else
            i++;
    }
}

static void begin_allocation(struct allocation_log *log, const struct host_event *event)
{
    struct allocation *live = id_map_obtain(&log->live, event->memory.address, sizeof *live);
    bool outlives_context = event->kind == HOST_MAP || event->is_async;
    if (live)
        *live = (struct allocation){
            .address = event->memory.address,
            .size = event->memory.size,
            .owner = outlives_context ? 0 : event->context,
            .number = event->number,
            .first_launch = event->next_launch,
            .end_launch = LIVE,
        };
}

void allocation_log_add(void *state, const struct host_event *event)
{
    if (event->kind == HOST_FREE)
        end_range(state, event);
    else if (event->kind == HOST_CONTEXT_END)
        end_context(state, event);
    else if (event->memory.size > 0)
        begin_allocation(state, event);
}

static void copy_if_earlier(const struct allocation *each, uint64_t launch_id,
                            struct allocation_list *list)
{
    if (each && each->first_launch <= launch_id)
        array_push(list, *each);
}

void allocation_log_copy(const void *state, uint64_t launch_id, struct allocation_list *list)
{
    const struct allocation_log *log = state;
    for (size_t i = 0; i < log->live.capacity; i++)
        copy_if_earlier(log->live.slots[i].value, launch_id, list);
    for (size_t age = 0; age < ring_count(&log->freed); age++)
        copy_if_earlier(ring_at(&log->freed, age), launch_id, list);
}

/* The last allocation that held the address, if it has been freed. */
static const struct allocation *find_freed(const struct allocation_list *list, uint64_t address)
{
    const struct allocation *last = NULL;
    for (size_t i = 0; i < list->count; i++) {
        const struct allocation *each = &list->items[i];
        if (address - each->address < each->size && (!last || each->number > last->number))
            last = each;
    }
    return last && last->end_launch != LIVE ? last : NULL;
}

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
    const struct allocation *freed = find_freed(list, address);
    if (freed) {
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
