#include "vliw/state.h"

#include <inttypes.h>
#include <json-c/json.h>

static const char *const state_names[] = {
    [VLIW_RUNNING] = "RUNNING",
    [VLIW_PAUSED] = "PAUSED",
    [VLIW_STOPPED] = "STOPPED",
};

static const char *comma(size_t index)
{
    return index > 0 ? "," : "";
}

void vliw_state_note_rest(struct buffer *rests, const struct vliw_machine *machine)
{
    buffer_printf(rests, "%s{\"cycles\":%" PRIu64 ",\"states\":[", comma(rests->size),
                  machine->cycle);
    for (size_t id = 0; id < machine->core_count; id++)
        buffer_printf(rests, "%s\"%s\"", comma(id), state_names[machine->cores[id].state]);
    buffer_puts(rests, "],\"pcs\":[");
    for (size_t id = 0; id < machine->core_count; id++)
        buffer_printf(rests, "%s%" PRIu64, comma(id), machine->cores[id].pc);
    buffer_puts(rests, "]}");
}

static void format_words(struct buffer *out, const uint32_t *words, size_t count)
{
    buffer_putc(out, '[');
    for (size_t i = 0; i < count; i++)
        buffer_printf(out, "%s%" PRIu32, comma(i), words[i]);
    buffer_putc(out, ']');
}

static void format_core(struct buffer *out, const struct vliw_core *core)
{
    buffer_puts(out, "{\"trace_buf\":");
    format_words(out, (const uint32_t *)core->trace_buf.data,
                 core->trace_buf.size / sizeof(uint32_t));
    buffer_puts(out, ",\"scratch\":{");
    for (size_t address = 0, shown = 0; address < core->scratch.count; address++) {
        if (core->scratch.data[address] != 0)
            buffer_printf(out, "%s\"%zu\":%" PRIu32, comma(shown++), address,
                          core->scratch.data[address]);
    }
    buffer_puts(out, "}}");
}

static void format_fault(struct buffer *out, const struct vliw_fault *fault)
{
    buffer_printf(out, "{\"type\":\"%s\",\"core\":%" PRIu32 ",\"bundle\":%zu",
                  vliw_fault_names[fault->kind], fault->core, fault->bundle);
    if (fault->kind == VLIW_ASSERTION && fault->slot.engine == VLIW_DEBUG) {
        struct json_object *message = json_object_new_string(fault->cause.message);
        buffer_printf(out, ",\"message\":%s", json_object_to_json_string(message));
        json_object_put(message);
    }
    buffer_putc(out, '}');
}

/* Names the first core that was still running. */
static void format_interruption(struct buffer *out, const struct vliw_machine *machine,
                                const char *type)
{
    size_t id = 0;
    while (id + 1 < machine->core_count && machine->cores[id].state != VLIW_RUNNING)
        id++;
    buffer_printf(out, "{\"type\":\"%s\",\"core\":%zu,\"bundle\":%" PRIu64 "}", type, id,
                  machine->cores[id].pc);
}

void vliw_state_format(struct buffer *out, const struct vliw_machine *machine,
                       enum vliw_outcome outcome, const struct buffer *rests)
{
    buffer_printf(out, "{\n\"cycles\":%" PRIu64 ",\n\"error\":", machine->cycle);
    if (outcome == VLIW_AT_REST)
        buffer_puts(out, "null");
    else if (outcome == VLIW_FAULTED)
        format_fault(out, &machine->fault);
    else
        format_interruption(out, machine,
                            outcome == VLIW_OUT_OF_CYCLES ? "TimeoutError" : "KeyboardInterrupt");

    buffer_puts(out, ",\n\"runs\":[");
    buffer_append(out, rests->data, rests->size);
    out->failed |= rests->failed;
    buffer_puts(out, "],\n\"mem\":");
    format_words(out, machine->memory.data, machine->memory.count);
    buffer_puts(out, ",\n\"cores\":[");
    for (size_t id = 0; id < machine->core_count; id++) {
        buffer_puts(out, comma(id));
        format_core(out, &machine->cores[id]);
    }
    buffer_puts(out, "]\n}\n");
}
