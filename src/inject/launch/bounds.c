#include "inject/launch/bounds.h"

#include "inject/host/events.h"
#include "inject/host/hidden_pools.h"

/* What the log knows of the terms of some addresses. */
struct lookup {
    struct extent memory;   /* zeros unless those that are pointers agree on it */
    uint64_t freed_pointer; /* 0 unless none is live, and one is into freed memory */
};

void bounds_find_lent(const struct buffer *arguments, struct moment captured,
                      struct lent_blocks *blocks)
{
    struct run_states *run = host_run_states();
    if (!run->allocations)
        return;
    pthread_mutex_lock(&run->lock);
    for (size_t at = 0; at + sizeof(uint64_t) <= arguments->size; at += sizeof(uint64_t)) {
        uint64_t value;
        memcpy(&value, arguments->data + at, sizeof value);
        struct extent block = allocation_log_lend(run->allocations, value, captured);
        if (block.address)
            array_push(blocks, block);
    }
    pthread_mutex_unlock(&run->lock);
}

static struct extent memory_of(const struct allocation_log *log, uint64_t pointer,
                               const struct lent_blocks *lent)
{
    for (size_t i = 0; lent && i < lent->count; i++) {
        if (pointer - lent->items[i].address < lent->items[i].size)
            return lent->items[i];
    }
    return allocation_log_find(log, pointer, !lent);
}

static struct lookup look_up(const struct allocation_log *log, const struct pointer_terms *terms,
                             const uint8_t *arguments, const struct lent_blocks *lent)
{
    struct lookup found = {0};
    uint64_t values[MAX_POINTER_TERMS];
    for (unsigned i = 0; i < terms->count; i++) {
        memcpy(&values[i], arguments + terms->offsets[i], sizeof *values);
        struct extent memory = memory_of(log, values[i], lent);
        if (memory.address && found.memory.address && memory.address != found.memory.address)
            return (struct lookup){0};
        found.memory = memory.address ? memory : found.memory;
    }
    for (unsigned i = 0; !found.memory.address && i < terms->count; i++) {
        if (values[i] > UINT32_MAX && allocation_log_was_freed(log, values[i]))
            found.freed_pointer = values[i];
    }
    return found;
}

/* The address may since have gone to something that is not logged, such as a module's variable. */
static bool is_dangling(uint64_t pointer)
{
    CUmemorytype type = 0;
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    driver.cuPointerGetAttributes(1, &attribute, (void *[]){&type}, pointer);
    return type == 0;
}

/* Zeros if it is not known. Freed memory is empty, and starts at the pointer. */
static struct extent extent_of(const struct pointer_terms *terms, const uint8_t *arguments,
                               const struct lent_blocks *lent)
{
    struct run_states *run = host_run_states();
    if (!run->allocations || terms->count == 0)
        return (struct extent){0};
    pthread_mutex_lock(&run->lock);
    struct lookup found = look_up(run->allocations, terms, arguments, lent);
    pthread_mutex_unlock(&run->lock);

    if (found.freed_pointer && is_dangling(found.freed_pointer))
        return (struct extent){.address = found.freed_pointer};
    /* The probe tests alignment from the start. */
    return found.memory.size > 0 && found.memory.address % CHANNEL_SECTOR ? (struct extent){0}
                                                                          : found.memory;
}

/* An access through a null pointer is caught without bounds. */
static bool is_null(const struct pointer_terms *terms, const uint8_t *arguments)
{
    static const uint64_t null;
    return terms->count == 1 && memcmp(arguments + terms->offsets[0], &null, sizeof null) == 0;
}

bool bounds_fill(struct twin_arguments *arguments, const struct twin *twin,
                 const struct lent_blocks *lent)
{
    const struct twin_code *code = &twin->code;
    bool has_all = !code->has_unbounded_access && !hidden_pools_exist();
    struct bounds bounds[MAX_BOUNDS];
    for (size_t i = 0; i < code->bounds_count; i++) {
        struct extent extent = extent_of(&code->bounds[i], arguments->bytes, lent);
        bounds[i] =
            extent.address ? (struct bounds){-extent.address, extent.size} : bounds_of_any();
        has_all &= i == 0 || (extent.address ? !extent.is_whole_pool
                                             : is_null(&code->bounds[i], arguments->bytes));
    }
    if (code->bounds_count > 0 && !has_all)
        bounds[0].size += BOUNDS_ARE_LACKING;
    size_t size = code->bounds_count * sizeof *bounds;
    memcpy(arguments->bytes + arguments->size - size, bounds, size);
    return has_all;
}
