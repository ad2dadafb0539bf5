#include "vliw/program.h"

#include "base/util.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool vliw_program_extend(struct vliw_program *program, size_t count)
{
    return array_extend_to(&program->bundles, program->bundles.count + count);
}

uint32_t vliw_program_add_text(struct vliw_program *program, const char *text)
{
    size_t offset = program->text.size;
    buffer_append(&program->text, text, strlen(text) + 1);
    return (uint32_t)offset;
}

void vliw_program_free(struct vliw_program *program)
{
    array_free(&program->bundles);
    array_free(&program->slots);
    array_free(&program->expectations);
    buffer_free(&program->text);
}

void vliw_describe_place(struct buffer *out, size_t bundle, enum vliw_engine engine,
                         uint32_t position)
{
    buffer_printf(out, "bundle %zu", bundle);
    if (position != VLIW_WHOLE_BUNDLE)
        buffer_printf(out, ", %s slot %" PRIu32, vliw_engines[engine].name, position);
}

struct vliw_builder vliw_build_begin(struct vliw_program *program, size_t index)
{
    return (struct vliw_builder){
        .program = program,
        .index = index,
        .first_slot = program->slots.count,
        .position = VLIW_WHOLE_BUNDLE,
    };
}

bool vliw_build_engine(struct vliw_builder *builder, const char *name)
{
    enum vliw_engine engine = vliw_find_engine(name);
    builder->takes_cycle |= engine != VLIW_DEBUG;
    builder->position = VLIW_WHOLE_BUNDLE;
    if (engine == VLIW_ENGINE_COUNT) {
        builder->engine = VLIW_ALU;
        vliw_build_fault(builder, VLIW_UNKNOWN_KEY, "no engine is called \"%s\"", name);
        return false;
    }
    builder->engine = engine;
    if (builder->has_engine[engine]) {
        vliw_build_fault(builder, VLIW_ASSERTION, "\"%s\" is there twice", name);
        return false;
    }
    builder->has_engine[engine] = true;
    return true;
}

static void reject_opcode(struct vliw_builder *builder, const char *name)
{
    for (enum vliw_engine owner = 0; owner < VLIW_ENGINE_COUNT; owner++) {
        if (vliw_find_opcode(owner, name) != VLIW_OP_MALFORMED) {
            vliw_build_fault(builder, VLIW_UNKNOWN_OPCODE, "\"%s\" belongs to the %s engine", name,
                             vliw_engines[owner].name);
            return;
        }
    }
    vliw_build_fault(builder, VLIW_UNKNOWN_OPCODE, "no opcode is called \"%s\"", name);
}

bool vliw_build_opcode(struct vliw_builder *builder, const char *name, size_t operand_count,
                       enum vliw_opcode *opcode)
{
    const struct vliw_engine_info *engine = &vliw_engines[builder->engine];
    if (builder->engine != VLIW_DEBUG && builder->position >= engine->port_count) {
        if (builder->position == engine->port_count)
            vliw_build_fault(builder, VLIW_ASSERTION, "the %s engine's limit is %u a bundle",
                             engine->name, engine->port_count);
        return false;
    }

    *opcode = vliw_find_opcode(builder->engine, name);
    if (*opcode == VLIW_OP_MALFORMED) {
        if (builder->engine != VLIW_DEBUG)
            reject_opcode(builder, name);
        return false;
    }

    unsigned wanted = vliw_opcodes[*opcode].operand_count;
    if (operand_count != wanted)
        vliw_build_fault(
            builder, builder->engine == VLIW_ALU ? VLIW_WRONG_TYPE : VLIW_UNKNOWN_OPCODE,
            "\"%s\" takes %u operand%s, not %zu", name, wanted, plural_s(wanted), operand_count);
    return operand_count == wanted;
}

void vliw_build_slot(struct vliw_builder *builder, enum vliw_opcode opcode,
                     const int64_t operands[VLIW_MAX_OPERANDS])
{
    struct vliw_slot slot = {
        .position = builder->position,
        .opcode = opcode,
        .engine = builder->engine,
        .port = VLIW_PORTS,
    };
    if (builder->engine != VLIW_DEBUG && opcode != VLIW_OP_MALFORMED)
        slot.port = vliw_engines[builder->engine].first_port + builder->position;
    memcpy(slot.operands, operands, sizeof slot.operands);
    array_push(&builder->program->slots, slot);
}

void vliw_build_expectation(struct vliw_builder *builder, struct vliw_expectation expectation)
{
    array_push(&builder->program->expectations, expectation);
}

void vliw_build_fault(struct vliw_builder *builder, enum vliw_fault_kind kind, const char *format,
                      ...)
{
    char message[256];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    int64_t operands[VLIW_MAX_OPERANDS] = {kind, vliw_program_add_text(builder->program, message)};
    vliw_build_slot(builder, VLIW_OP_MALFORMED, operands);
}

bool vliw_build_finish(struct vliw_builder *builder)
{
    struct vliw_program *program = builder->program;
    if (!array_reserve(&program->slots, 1) || program->expectations.failed || program->text.failed)
        return false;
    program->bundles.items[builder->index] = (struct vliw_bundle){
        .first_slot = builder->first_slot,
        .slot_count = program->slots.count - builder->first_slot,
        .takes_cycle = builder->takes_cycle,
        .is_built = true,
    };
    return true;
}
