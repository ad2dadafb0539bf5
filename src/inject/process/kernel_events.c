#include "inject/process/kernel_events.h"

#include "base/hash.h"
#include "base/id_map.h"
#include "base/json/writer.h"
#include "inject/process/log.h"
#include "inject/process/session.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define LONG_PREFIX "cutracer_"

static struct log_file events = LOG_FILE_CLOSED;

/* Held until a new stack's definition is in the file, so that no use gets there first. */
static pthread_mutex_t definitions_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct id_map defined_ids; /* a set: the values mean nothing */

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
        log_report_loss(&err);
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

static void write_line(struct buffer *line, const char *type)
{
    json_put_string(line, "type", type);
    json_close_line(line);
    log_append(&events, line);
    buffer_free(line);
}

static void define_once(const struct trace_callstack *stack, uint64_t id)
{
    pthread_mutex_lock(&definitions_mutex);
    if (!id_map_get(&defined_ids, id)) {
        id_map_put(&defined_ids, id, &defined_ids);
        struct buffer line = {0};
        json_open_object(&line, NULL);
        json_put_format(&line, "callstack_id", "%" PRIx64, id);
        json_put_strings(&line, "frames", stack->frames, stack->count);
        json_put_string(&line, "source", stack->source);
        write_line(&line, "callstack_def");
    }
    pthread_mutex_unlock(&definitions_mutex);
}

static void put_stack(struct buffer *line, const struct trace_callstack *stack)
{
    enum kernel_events_mode mode = session_config()->kernel_events;
    if (mode == EVENTS_DEDUP && stack->count == 0) {
        json_put_null(line, "callstack_id");
    } else if (mode == EVENTS_DEDUP) {
        uint64_t id = stack_id(stack);
        define_once(stack, id);
        json_put_format(line, "callstack_id", "%" PRIx64, id);
    } else if (mode == EVENTS_FULL && stack->count > 0) {
        json_put_strings(line, "cpu_callstack", stack->frames, stack->count);
        json_put_string(line, "cpu_callstack_source", stack->source);
    }
}

void kernel_events_write(const struct trace_launch *launch, uint64_t stream)
{
    if (session_config()->kernel_events == EVENTS_OFF || session_is_forked())
        return;
    const struct trace_kernel *kernel = launch->kernel;
    struct buffer line = {0};
    json_open_object(&line, NULL);
    json_put_u32s(&line, "block", launch->block, 3);
    put_stack(&line, &launch->callstack);
    json_put_u32s(&line, "grid", launch->grid, 3);
    json_put_format(&line, "kernel_checksum", "%" PRIx64, kernel->checksum);
    json_put_unsigned(&line, "kernel_launch_id", launch->launch_id);
    json_put_string(&line, "kernel_name", kernel->unmangled_name);
    json_put_unsigned(&line, "nregs", kernel->registers);
    json_put_unsigned(&line, "shmem", kernel->shared_static + launch->shared_dynamic);
    json_put_unsigned(&line, "stream_id", stream);
    write_line(&line, "kernel_launch");
}
