/* The LAUNCH line. Every launch pays for it, so it does without printf. */
#include "inject/process/launch_log.h"

#include "base/digits.h"
#include "inject/process/kernel_events.h"
#include "inject/process/log.h"
#include "inject/process/session.h"

enum {
    LINE_WITHOUT_NAME = 512, /* an upper bound */
};

bool launch_log_wants_callstack(void)
{
    const struct config *config = session_config();
    return config->callstack != CALLSTACK_OFF &&
           (config->kernel_events == EVENTS_DEDUP || config->kernel_events == EVENTS_FULL);
}

static char *put_launch_line(char *at, const struct trace_launch *launch, uint64_t stream,
                             bool is_graph_node)
{
    const struct trace_kernel *kernel = launch->kernel;
    at = put_hex16(put_text(at, "CUTracer: CTX "), launch->context);
    at = put_hex16(put_text(at, " - LAUNCH - Kernel pc "), kernel->address);
    at = put_text(put_text(at, " - Kernel name "), kernel->unmangled_name);
    at = put_hex(put_text(at, " - kernel hash "), kernel->checksum);
    at = put_text(at, is_graph_node ? " - grid launch id " : " - kernel launch id ");
    at = put_u64(at, launch->launch_id);
    at = put_triple(put_text(at, " - grid size "), launch->grid);
    at = put_triple(put_text(at, " - block size "), launch->block);
    at = put_u32(put_text(at, " - nregs "), kernel->registers);
    at = put_u32(put_text(at, " - shmem "), kernel->shared_static + launch->shared_dynamic);
    at = put_u64(put_text(at, " - cuda stream id "), stream);
    return put_text(at, "\n");
}

void launch_log_write(const struct trace_launch *launch, uint64_t stream, bool is_graph_node)
{
    struct buffer line = {0};
    /* The checks count launches instead, so that their files do not grow. */
    char *start =
        session_config()->checks
            ? NULL
            : buffer_reserve(&line, LINE_WITHOUT_NAME + strlen(launch->kernel->unmangled_name));
    if (start) {
        line.size = (size_t)(put_launch_line(start, launch, stream, is_graph_node) - start);
        log_lines(&line);
    }
    buffer_free(&line);
    kernel_events_write(launch, stream);
}

bool launch_log_parse(struct span text, struct logged_line *line)
{
    return span_take(&text, "CUTracer: CTX ") &&
           span_take_through(&text, " - LAUNCH - Kernel pc 0x") &&
           span_take_number(&text, 16, &line->address) &&
           span_take_through(&text, " - kernel hash 0x") &&
           span_take_number(&text, 16, &line->checksum) &&
           span_take_through(&text, " launch id ") && span_take_number(&text, 10, &line->launch_id);
}
