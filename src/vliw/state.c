#include "vliw/state.h"

#include "base/json/writer.h"

#include <stdio.h>

static const char *const state_names[] = {
    [VLIW_RUNNING] = "RUNNING",
    [VLIW_PAUSED] = "PAUSED",
    [VLIW_STOPPED] = "STOPPED",
};

void vliw_state_note_rest(struct buffer *rests, const struct vliw_machine *machine)
{
    json_open_object(rests, NULL);
    json_put_unsigned(rests, "cycles", machine->cycle);
    json_open_array(rests, "states");
    for (size_t id = 0; id < machine->core_count; id++)
        json_put_string(rests, NULL, state_names[machine->cores[id].state]);
    json_close_array(rests);
    json_open_array(rests, "pcs");
    for (size_t id = 0; id < machine->core_count; id++)
        json_put_unsigned(rests, NULL, machine->cores[id].pc);
    json_close_array(rests);
    json_close_object(rests);
}

static void format_core(struct buffer *out, const struct vliw_core *core)
{
    json_open_object(out, NULL);
    json_put_u32s(out, "trace_buf", core->trace_buf.items, core->trace_buf.count);
    json_open_object(out, "scratch");
    for (size_t address = 0; address < core->scratch.count; address++) {
        if (core->scratch.data[address] == 0)
            continue;
        char key[24];
        snprintf(key, sizeof key, "%zu", address);
        json_put_unsigned(out, key, core->scratch.data[address]);
    }
    json_close_object(out);
    json_close_object(out);
}

static void format_fault(struct buffer *out, const struct vliw_fault *fault)
{
    json_open_object(out, "error");
    json_put_string(out, "type", vliw_fault_names[fault->kind]);
    json_put_unsigned(out, "core", fault->core);
    json_put_unsigned(out, "bundle", fault->bundle);
    if (fault->kind == VLIW_ASSERTION && fault->slot.engine == VLIW_DEBUG)
        json_put_string(out, "message", fault->cause.message);
    json_close_object(out);
}

/* Names the first core that was still running. */
static void format_interruption(struct buffer *out, const struct vliw_machine *machine,
                                const char *type)
{
    size_t id = 0;
    while (id + 1 < machine->core_count && machine->cores[id].state != VLIW_RUNNING)
        id++;
    json_open_object(out, "error");
    json_put_string(out, "type", type);
    json_put_unsigned(out, "core", id);
    json_put_unsigned(out, "bundle", machine->cores[id].pc);
    json_close_object(out);
}

/* Each member of the document has a line. */
void vliw_state_format(struct buffer *out, const struct vliw_machine *machine,
                       enum vliw_outcome outcome, const struct buffer *rests)
{
    buffer_puts(out, "{\n");
    json_put_unsigned(out, "cycles", machine->cycle);
    buffer_puts(out, ",\n");
    if (outcome == VLIW_AT_REST)
        json_put_null(out, "error");
    else if (outcome == VLIW_FAULTED)
        format_fault(out, &machine->fault);
    else
        format_interruption(out, machine,
                            outcome == VLIW_OUT_OF_CYCLES ? "TimeoutError" : "KeyboardInterrupt");

    buffer_puts(out, ",\n");
    json_open_array(out, "runs");
    json_put_all(out, rests);
    json_close_array(out);
    buffer_puts(out, ",\n");
    json_put_u32s(out, "mem", machine->memory.data, machine->memory.count);
    buffer_puts(out, ",\n");
    json_open_array(out, "cores");
    for (size_t id = 0; id < machine->core_count; id++)
        format_core(out, &machine->cores[id]);
    json_close_array(out);
    buffer_puts(out, "\n}\n");
}
