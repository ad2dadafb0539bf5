#include "vliw/tracer.h"

#include "base/digits.h"
#include "base/util.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_VARIABLE_THREAD = 100000,
    NUMBER_ROOM = sizeof ", -9223372036854775808",
    OPCODE_ROOM = 32, /* the name, with its quotes and the tuple's brackets */
    LABEL_CACHE_BITS = 12,
};

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

static const char CATEGORY[] = "op";

struct vliw_slot_label {
    struct vliw_slot slot;
    struct buffer encoded;
};

static struct chrome_track port_track(size_t core, unsigned port)
{
    return (struct chrome_track){core, core * VLIW_PORTS + port + 1};
}

static struct chrome_track variable_track(size_t process, const struct vliw_variable *variable)
{
    return (struct chrome_track){process, FIRST_VARIABLE_THREAD + variable->address};
}

/* Takes the label out of the buffer, which is then ready for the next. */
static const char *take(struct buffer *label)
{
    const char *text = buffer_string(label);
    label->size = 0;
    return text;
}

static void name_ports(struct chrome_trace *trace, size_t core, struct buffer *label)
{
    buffer_printf(label, "Core %zu", core);
    chrome_name_process(trace, core, take(label));
    for (const struct vliw_engine_info *engine = vliw_engines; engine->port_count > 0; engine++) {
        for (unsigned i = 0; i < engine->port_count; i++) {
            buffer_printf(label, "%s-%u", engine->name, i);
            chrome_name_thread(trace, port_track(core, engine->first_port + i), take(label));
        }
    }
}

void vliw_trace_tracks(struct chrome_trace *trace, size_t core_count,
                       const struct vliw_variables *variables)
{
    struct buffer label = {0};
    for (size_t core = 0; core < core_count; core++)
        name_ports(trace, core, &label);

    /* Perfetto hides a track that has no slice, and an idle port is worth seeing. */
    const struct chrome_label marker = {.name = "init", .category = CATEGORY};
    for (size_t core = 0; core < core_count; core++) {
        for (unsigned port = 0; port < VLIW_PORTS; port++)
            chrome_add_slice(trace, &marker,
                             &(struct chrome_span){.track = port_track(core, port)});
    }

    for (size_t core = 0; core < core_count; core++) {
        buffer_printf(&label, "Core %zu Scratch", core);
        chrome_name_process(trace, core_count + core, take(&label));
        for (size_t i = 0; i < variables->count; i++) {
            const struct vliw_variable *variable = &variables->list[i];
            buffer_printf(&label, "%s-%u", variable->name, variable->length);
            chrome_name_thread(trace, variable_track(core_count + core, variable), take(&label));
        }
    }
    trace->pending.failed |= label.failed;
    buffer_free(&label);
}

static char *put_signed(char *out, int64_t number)
{
    if (number < 0)
        *out++ = '-';
    return put_u64(out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

/* The slot as a Python tuple, with a name in place of each operand that has one. Returns the end,
   past the terminator. */
static char *spell_slot(char *out, const struct vliw_slot *slot,
                        const struct vliw_variable *const names[VLIW_MAX_OPERANDS])
{
    const struct vliw_opcode_info *opcode = &vliw_opcodes[slot->opcode];
    out = put_text(put_text(put_text(out, "('"), opcode->name), "'");
    for (unsigned i = 0; i < opcode->operand_count; i++) {
        out = put_text(out, ", ");
        out = names[i] ? put_bytes(out, names[i]->spelling, names[i]->spelling_size)
                       : put_signed(out, slot->operands[i]);
    }
    return stpcpy(out, opcode->operand_count == 0 ? ",)" : ")") + 1;
}

static void encode_slot(struct vliw_tracer *tracer, const struct vliw_slot *slot,
                        struct buffer *encoded)
{
    static const struct vliw_variable *const no_names[VLIW_MAX_OPERANDS];
    const struct vliw_opcode_info *opcode = &vliw_opcodes[slot->opcode];
    const struct vliw_variable *names[VLIW_MAX_OPERANDS] = {0};
    size_t room = 2 * (OPCODE_ROOM + VLIW_MAX_OPERANDS * NUMBER_ROOM);
    for (unsigned i = 0; i < opcode->operand_count; i++) {
        names[i] = vliw_variable_at(tracer->variables, slot->operands[i]);
        room += names[i] ? names[i]->spelling_size : 0;
    }

    char *plain = buffer_reserve(&tracer->text, room);
    if (!plain) {
        encoded->failed = true;
        return;
    }
    char *named = spell_slot(plain, slot, no_names);
    spell_slot(named, slot, names);
    const struct chrome_argument arguments[] = {{"slot", plain}, {"named", named}};
    chrome_encode_label(
        encoded, &(struct chrome_label){opcode->name, CATEGORY, arguments, COUNT_OF(arguments)});
}

static const struct buffer *label_of(struct vliw_tracer *tracer, const struct vliw_slot *slot)
{
    uint64_t hash = slot->opcode;
    for (unsigned i = 0; i < VLIW_MAX_OPERANDS; i++)
        hash = (hash + (uint64_t)slot->operands[i]) * GOLDEN_RATIO;

    struct vliw_slot_label *label = &tracer->labels[hash >> (64 - LABEL_CACHE_BITS)];
    if (label->encoded.size == 0 || label->slot.opcode != slot->opcode ||
        memcmp(label->slot.operands, slot->operands, sizeof slot->operands) != 0) {
        label->slot = *slot;
        encode_slot(tracer, slot, &label->encoded);
    }
    return &label->encoded;
}

static void trace_slot(struct vliw_tracer *tracer, const struct vliw_executed *executed,
                       const struct vliw_slot *slot)
{
    struct chrome_span span = {port_track(executed->core->id, slot->port), executed->cycle, 1};
    chrome_add_encoded_slice(tracer->trace, label_of(tracer, slot), &span);
}

static void trace_variable(struct vliw_tracer *tracer, const struct vliw_executed *executed,
                           const struct vliw_variable *variable)
{
    const struct vliw_core *core = executed->core;
    size_t count = min_u64(variable->length, core->scratch.count - variable->address);
    const uint32_t *values = core->scratch.data + variable->address;
    char *words = buffer_reserve(&tracer->text, count * NUMBER_ROOM);
    if (!words)
        return;
    char *out = words;
    for (size_t i = 0; i < count; i++)
        out = put_u32(i > 0 ? put_text(out, ", ") : out, values[i]);
    *out = '\0';
    struct chrome_span span = {variable_track(tracer->core_count + core->id, variable),
                               executed->cycle, 1};
    chrome_add_slice(tracer->trace, &(struct chrome_label){.name = words, .category = CATEGORY},
                     &span);
}

static void trace_writes(struct vliw_tracer *tracer, const struct vliw_executed *executed)
{
    const struct vliw_variables *variables = tracer->variables;
    for (size_t i = 0; i < executed->write_count; i++) {
        const struct vliw_write *write = &executed->writes[i];
        if (!write->is_to_memory)
            vliw_variables_mark(variables, (size_t)(write->target - executed->core->scratch.data),
                                write->count, tracer->written);
    }
    for (size_t first = 0; first < variables->count; first += 64) {
        for (uint64_t *bits = &tracer->written[first / 64]; *bits != 0; *bits &= *bits - 1)
            trace_variable(tracer, executed, &variables->list[first + __builtin_ctzll(*bits)]);
    }
}

static void trace_bundle(void *observer, const struct vliw_executed *executed)
{
    struct vliw_tracer *tracer = observer;
    for (size_t i = 0; i < executed->slot_count; i++) {
        if (executed->slots[i].port < VLIW_PORTS)
            trace_slot(tracer, executed, &executed->slots[i]);
    }
    if (executed->write_count > 0)
        trace_writes(tracer, executed);
    tracer->trace->pending.failed |= tracer->text.failed;
}

bool vliw_tracer_attach(struct vliw_tracer *tracer, struct vliw_machine *machine,
                        const struct vliw_variables *variables, struct chrome_trace *trace)
{
    *tracer = (struct vliw_tracer){
        .trace = trace,
        .variables = variables,
        .core_count = machine->core_count,
        .written = calloc(variables->count / 64 + 1, sizeof *tracer->written),
        .labels = calloc(1 << LABEL_CACHE_BITS, sizeof *tracer->labels),
    };
    if (!tracer->written || !tracer->labels)
        return false;
    machine->observe = trace_bundle;
    machine->observer = tracer;
    return true;
}

void vliw_tracer_free(struct vliw_tracer *tracer)
{
    for (size_t i = 0; tracer->labels && i < 1 << LABEL_CACHE_BITS; i++)
        buffer_free(&tracer->labels[i].encoded);
    free(tracer->labels);
    free(tracer->written);
    buffer_free(&tracer->text);
}
