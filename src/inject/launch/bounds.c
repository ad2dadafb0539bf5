#include "inject/launch/bounds.h"

#include "inject/host/events.h"

/* What the log knows of the terms of some addresses. */
struct lookup {
    struct host_memory memory; /* zeros unless those that are pointers agree on it */
    uint64_t freed_pointer;    /* 0 unless none is live, and one is into freed memory */
};

static struct lookup look_up(const struct allocation_log *log, const struct pointer_terms *terms,
                             const uint8_t *arguments, bool with_blocks)
{
    struct lookup found = {0};
    uint64_t values[MAX_POINTER_TERMS];
    for (unsigned i = 0; i < terms->count; i++) {
        memcpy(&values[i], arguments + terms->offsets[i], sizeof *values);
        struct host_memory memory = allocation_log_find(log, values[i], with_blocks);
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

static struct bounds bounds_of(const struct pointer_terms *terms, const uint8_t *arguments, bool is_node)
{
    struct run_states *run = host_run_states();
    if (!run->allocations || terms->count == 0)
        return bounds_of_any();
    pthread_mutex_lock(&run->lock);
    struct lookup found = look_up(run->allocations, terms, arguments, !is_node);
    pthread_mutex_unlock(&run->lock);

    if (found.freed_pointer && is_dangling(found.freed_pointer))
        return (struct bounds){.minus_start = -found.freed_pointer};
    /* The probe tests alignment from the start. */
    if (!found.memory.address || (found.memory.size > 0 && found.memory.address % CHANNEL_SECTOR))
        return bounds_of_any();
    return (struct bounds){-found.memory.address, found.memory.size};
}

bool launch_pack_arguments(struct twin_arguments *arguments, const struct twin *twin, void **pointers, void **extra, const struct twin_parameter *own, bool is_node, struct error *err)
{
    if (!twin_arguments_init(arguments, twin, pointers, extra, own, err))
        return false;
    const struct twin_code *code = &twin->code;
    uint8_t *next = arguments->bytes + arguments->size - code->bounds_count * sizeof(struct bounds);
    for (size_t i = 0; i < code->bounds_count; i++) {
        struct bounds bounds = bounds_of(&code->bounds[i], arguments->bytes, is_node);
        next = mempcpy(next, &bounds, sizeof bounds);
    }
    return true;
}
