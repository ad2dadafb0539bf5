/* cutracer_kernel_events_<time>.ndjson: a line for every launch. Keys are in byte order. */
#include "base/hash.h"
#include "inject/process/log_file.h"
#include "inject/process/session_parts.h"

#include <errno.h>
#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define LONG_PREFIX "cutracer_"

static struct log_file events = LOG_FILE_CLOSED;

/* Held until a new stack's definition is in the file, so that no use gets there first. */
static pthread_mutex_t definitions_mutex = PTHREAD_MUTEX_INITIALIZER;
static void *defined_ids; /* a tsearch tree whose keys are the ids themselves */

_Static_assert(sizeof(void *) == sizeof(uint64_t), "an id must fit in a pointer");

/* CUTracer's manual gives the name without the prefix. */
static bool link_short_name(const char *name, struct error *err)
{
    struct output_path link;
    if (!session_path(name + strlen(LONG_PREFIX), &link, err))
        return false;
    bool ok = symlink(name, link.open) == 0 || errno == EEXIST ||
              fail(err, "cannot create %s: %s", link.open, strerror(errno));
    output_path_free(&link);
    return ok;
}

void kernel_events_open(void)
{
    if (session_config()->kernel_events == EVENTS_OFF)
        return;
    char name[64];
    snprintf(name, sizeof name, LONG_PREFIX "kernel_events_%s.ndjson", session_time());
    struct error err;
    if (!log_file_open(&events, name, &err))
        log_file_report(&err);
    else if (!link_short_name(name, &err))
        log_info("%s", err.message);
}

static uint64_t stack_id(const struct trace_callstack *stack)
{
    uint64_t id = FNV_BASIS;
    for (size_t i = 0; i < stack->count; i++)
        id = fnv1a(fnv1a(id, stack->frames[i], strlen(stack->frames[i])), "\xff", 1);
    return id;
}

static int compare_ids(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void define_once(const struct trace_callstack *stack, uint64_t id)
{
    const void *key = (const void *)(uintptr_t)id;
    pthread_mutex_lock(&definitions_mutex);
    if (!tfind(key, &defined_ids, compare_ids)) {
        tsearch(key, &defined_ids, compare_ids);
        struct buffer line = {0};
        buffer_printf(&line, "{\"callstack_id\":\"%" PRIx64 "\",\"frames\":", id);
        put_json_strings(&line, stack->frames, stack->count);
        buffer_printf(&line, ",\"source\":\"%s\",\"type\":\"callstack_def\"}\n", stack->source);
        log_file_write(&events, &line);
        buffer_free(&line);
    }
    pthread_mutex_unlock(&definitions_mutex);
}

static void put_stack(struct buffer *line, const struct trace_callstack *stack)
{
    enum kernel_events_mode mode = session_config()->kernel_events;
    if (mode == EVENTS_DEDUP && stack->count == 0) {
        buffer_puts(line, ",\"callstack_id\":null");
    } else if (mode == EVENTS_DEDUP) {
        uint64_t id = stack_id(stack);
        define_once(stack, id);
        buffer_printf(line, ",\"callstack_id\":\"%" PRIx64 "\"", id);
    } else if (mode == EVENTS_FULL && stack->count > 0) {
        buffer_puts(line, ",\"cpu_callstack\":");
        put_json_strings(line, stack->frames, stack->count);
        buffer_printf(line, ",\"cpu_callstack_source\":\"%s\"", stack->source);
    }
}

void kernel_events_write(const struct trace_launch *launch, uint64_t stream)
{
    if (session_config()->kernel_events == EVENTS_OFF || session_is_forked())
        return;
    const struct trace_kernel *kernel = launch->kernel;
    struct buffer line = {0};
    buffer_puts(&line, "{\"block\":");
    put_json_triple(&line, launch->block);
    put_stack(&line, &launch->callstack);
    buffer_puts(&line, ",\"grid\":");
    put_json_triple(&line, launch->grid);
    buffer_printf(&line, ",\"kernel_checksum\":\"%" PRIx64 "\",\"kernel_launch_id\":%" PRIu64,
                  kernel->checksum, launch->launch_id);
    buffer_puts(&line, ",\"kernel_name\":");
    put_json_string(&line, kernel->unmangled_name);
    buffer_printf(&line, ",\"nregs\":%u,\"shmem\":%u,\"stream_id\":%" PRIu64, kernel->registers,
                  kernel->shared_static + launch->shared_dynamic, stream);
    buffer_puts(&line, ",\"type\":\"kernel_launch\"}\n");
    log_file_write(&events, &line);
    buffer_free(&line);
}
