/* Any 16 bytes must decode to facts that agree with each other, or be called unknown. */
#include "base/util.h"
#include "sass/print.h"
#include "sass/tma.h"
#include "sass/traced_registers.h"

#include <assert.h>
#include <string.h>

static void check_operands(const struct sass_insn *insn)
{
    assert(insn->operand_count <= SASS_MAX_OPERANDS);
    for (unsigned i = 0; i < insn->operand_count; i++) {
        const struct sass_operand *operand = &insn->operands[i];
        if (operand->kind != OPERAND_OTHER && !reg_is_constant(operand->reg))
            assert(regset_has(operand->written ? &insn->defs : &insn->uses, operand->reg));
    }
    REGSET_FOR_EACH (reg, &insn->uses)
        assert(!reg_is_constant(reg));
    REGSET_FOR_EACH (reg, &insn->defs)
        assert(!reg_is_constant(reg));
}

static void check_memory(const struct sass_insn *insn)
{
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    unsigned count = sass_memory_operands(insn, memory);
    for (unsigned i = 0; i < count; i++) {
        assert(memory[i].size > 0 && memory[i].size <= 32);
        assert(memory[i].loads || memory[i].stores);
        assert(reg_is_general(memory[i].base) && reg_is_uniform(memory[i].uniform));
    }
}

static void check_offset(const struct sass_arch *arch, const struct sass_insn *insn)
{
    struct sass_word word = insn->word;
    bool has_offset = sass_set_offset(arch, &word, 0) && sass_set_offset(arch, &word, insn->offset);
    assert(has_offset == (insn->offset_kind != OFFSET_NONE));
    assert(memcmp(&word, &insn->word, sizeof word) == 0);
}

static void check_code(const struct sass_arch *arch, const uint8_t *data, size_t size)
{
    struct buffer text = {0};
    for (size_t at = 0; at + SASS_WORD_BYTES <= size; at += SASS_WORD_BYTES) {
        struct sass_word word;
        struct sass_insn insn;
        memcpy(&word, data + at, sizeof word);
        bool known = sass_decode(arch, word, &insn);
        assert(known == (insn.op != OP_UNKNOWN));
        check_operands(&insn);
        check_memory(&insn);
        if (known)
            check_offset(arch, &insn);

        struct sass_traced_registers traced;
        struct sass_tma tma;
        sass_trace_registers(&insn, &traced);
        if (sass_tma_operands(&insn, &tma))
            assert(tma.rank >= 1 && tma.rank <= 5);
        sass_print(&insn, at, &text);
    }
    buffer_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const unsigned architectures[] = {75, 80, 86, 89, 90, 100, 103, 110, 120};
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        check_code(sass_arch_find(architectures[i]), data, size);
    return 0;
}
