/* Says where an instruction's addresses point and what moves through them. */
#include "sass/decode.h"
#include "sass/tables/form.h"

enum {
    WIDEST_TRANSFER = 32,
};

static sass_reg or_zero(sass_reg uniform)
{
    return uniform == REG_END ? REG_URZ : uniform;
}

/* Of a compare-and-swap's two sources, the last is the one stored. */
static sass_reg last_data(const struct sass_insn *insn, bool written)
{
    sass_reg found = REG_RZ;
    for (unsigned i = 0; i < insn->operand_count; i++) {
        const struct sass_operand *operand = &insn->operands[i];
        if (operand->is_data && operand->written == written &&
            (reg_is_general(operand->reg) || insn->op != OP_SYNCS))
            found = operand->reg;
    }
    return found;
}

/* The operands are `upper, lower, [address], mask` or `[address], lower, upper, mask`. */
static void describe_halves(const struct sass_insn *insn, struct sass_memory *memory)
{
    memory->data = insn->operands[1].reg;
    memory->upper_data = insn->operands[memory->loads ? 0 : 2].reg;
    memory->skipped_words = (uint8_t)~insn->operands[3].value;
}

static struct sass_memory describe(const struct sass_insn *insn,
                                   const struct sass_operand_form *form,
                                   const struct sass_operand *operand)
{
    static const uint8_t scales[] = {1, 4, 8, 16};
    /* In the other spaces, only the first register of a pair is part of the address. */
    bool is_pointer = form->space == SPACE_GLOBAL || form->space == SPACE_GENERIC;
    bool uniform_is_pair = sass_property(insn->word, form->address->uniform_is_pair);
    uint64_t scale = sass_get_optional(insn->word, form->address->scale);

    struct sass_memory memory = {
        .space = form->space,
        .base = operand->reg,
        .uniform = or_zero(operand->uniform),
        .descriptor = or_zero(operand->descriptor),
        .data = last_data(insn, form->access == ACCESS_LOAD),
        .upper_data = REG_RZ,
        .result = form->access == ACCESS_ATOMIC ? last_data(insn, true) : REG_RZ,
        .base_is_pair = is_pointer && operand->width == 2,
        .uniform_is_pair = is_pointer && operand->uniform != REG_END && uniform_is_pair,
        .loads = form->access & ACCESS_LOAD,
        .stores = form->access & ACCESS_STORE,
        .scale = operand->reg == REG_RZ ? 1 : scales[scale],
        .size = (uint8_t)insn->form->size(insn->word),
        .offset = operand->value,
    };
    if (memory.size == WIDEST_TRANSFER)
        describe_halves(insn, &memory);
    return memory;
}

unsigned sass_memory_operands(const struct sass_insn *insn,
                              struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS])
{
    const struct sass_operand_form *form = insn->form->operands;
    unsigned count = 0;
    for (unsigned i = 0; i < insn->operand_count; i++) {
        if (insn->operands[i].kind != OPERAND_ADDRESS)
            continue;
        while (form->slot != SLOT_ADDRESS)
            form++;
        if (form->access != ACCESS_NONE)
            memory[count++] = describe(insn, form, &insn->operands[i]);
        form++;
    }
    return count;
}

/* An address that is one register of either file, plus an offset. */
static struct sass_memory at_offset(enum sass_space space, const struct sass_operand *operand)
{
    return (struct sass_memory){
        .space = space,
        .base = reg_is_general(operand->reg) ? operand->reg : REG_RZ,
        .uniform = reg_is_uniform(operand->reg) ? operand->reg : or_zero(operand->uniform),
        .descriptor = REG_URZ,
        .data = REG_RZ,
        .upper_data = REG_RZ,
        .result = REG_RZ,
        .scale = 1,
        .offset = operand->value,
    };
}

bool sass_indexed_constant(const struct sass_insn *insn, struct sass_memory *memory)
{
    if (insn->op != OP_LDC && insn->op != OP_ULDC && insn->op != OP_LDCU)
        return false;
    const struct sass_operand *constant = &insn->operands[insn->operand_count - 1];
    /* A pair names a bindless bank, not an offset. */
    if (constant->kind != OPERAND_CONSTANT ||
        (or_zero(constant->uniform) != REG_URZ && regset_has(&insn->uses, constant->uniform + 1)))
        return false;
    *memory = at_offset(SPACE_CONSTANT, constant);
    memory->data = insn->operands[0].reg;
    memory->loads = true;
    memory->size = (uint8_t)insn->form->size(insn->word);
    return memory->base != REG_RZ || memory->uniform != REG_URZ;
}

bool sass_tensor_cells(const struct sass_insn *insn, struct sass_memory *memory)
{
    if (insn->op != OP_LDTM && insn->op != OP_STTM)
        return false;
    bool loads = insn->op == OP_LDTM;
    const struct sass_operand *last_two = &insn->operands[insn->operand_count - 2];
    const struct sass_operand *cells = &last_two[loads];
    const struct sass_operand *data = &last_two[!loads];
    *memory = at_offset(SPACE_TENSOR_MEMORY, cells);
    memory->data = data->reg;
    memory->loads = loads;
    memory->stores = !loads;
    memory->size = (uint8_t)(4 * (data->width < 4 ? data->width : 4));
    return true;
}

bool uses_texture_or_surface(const struct sass_insn *insn)
{
    static const bool uses[OP_COUNT] = {
        [OP_TEX] = true,  [OP_TLD] = true,  [OP_TLD4] = true,  [OP_TXD] = true,
        [OP_SULD] = true, [OP_SUST] = true, [OP_SURED] = true, [OP_SUATOM] = true,
    };
    return uses[insn->op];
}
