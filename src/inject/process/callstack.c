#include "inject/process/callstack.h"

#include "inject/process/session.h"
#include "inject/process/stack_sources.h"

#include <stdlib.h>
#include <string.h>

struct stack_source {
    const char *name;
    size_t (*capture)(struct buffer *frames);
    bool lists_outermost_first;
};

static const struct stack_source native = {"backtrace", native_stack_capture, false};
static const struct stack_source pytorch = {"pytorch", python_stack_capture_in_pytorch, true};
static const struct stack_source cpython = {"cpython_gil", python_stack_capture_taking_gil, true};

/* Tried in order, up to a NULL. */
static const struct stack_source *const sources_of_mode[][3] = {
    [CALLSTACK_OFF] = {NULL},
    [CALLSTACK_AUTO] = {&pytorch, &native},
    [CALLSTACK_AUTO_GIL] = {&cpython, &native},
    [CALLSTACK_PYTORCH] = {&pytorch},
    [CALLSTACK_BACKTRACE] = {&native},
};

void callstack_prepare(void)
{
    if (session_config()->callstack == CALLSTACK_OFF)
        return;
    native_stack_prepare();
    python_stack_prepare();
}

/* One allocation: the pointers, then the text. */
static struct trace_callstack pack(const struct stack_source *source, const struct buffer *text,
                                   size_t count)
{
    const char **frames = text->failed ? NULL : malloc(count * sizeof *frames + text->size);
    if (!frames)
        return (struct trace_callstack){0};
    const char *frame = memcpy(frames + count, text->data, text->size);
    for (size_t i = 0; i < count; i++) {
        frames[source->lists_outermost_first ? count - 1 - i : i] = frame;
        frame += strlen(frame) + 1;
    }
    return (struct trace_callstack){frames, count, source->name};
}

struct trace_callstack callstack_capture(void)
{
    struct trace_callstack stack = {0};
    enum callstack_mode mode = session_is_forked() ? CALLSTACK_OFF : session_config()->callstack;
    for (const struct stack_source *const *source = sources_of_mode[mode];
         *source && stack.count == 0; source++) {
        struct buffer text = {0};
        size_t count = (*source)->capture(&text);
        if (count > 0)
            stack = pack(*source, &text, count);
        buffer_free(&text);
    }
    return stack;
}

void callstack_free(struct trace_callstack *stack)
{
    free((void *)stack->frames);
    *stack = (struct trace_callstack){0};
}
