#include "code/decoded.h"

#include "sass/cfg.h"

#include <stdlib.h>
#include <string.h>

void decoded_append(struct decoded *code, const void *instructions, size_t bytes)
{
    size_t first = code->words.count, count = bytes / INSTRUCTION_BYTES;
    if (count > 0 && array_extend_to(&code->words, first + count))
        memcpy(&code->words.items[first], instructions, count * INSTRUCTION_BYTES);
}

void decoded_init(struct decoded *code, const struct trace_kernel *kernel)
{
    *code = (struct decoded){.arch = sass_arch_find(kernel->sm_family)};
    for (size_t i = 0; i < kernel->instruction_count; i++)
        decoded_append(code, kernel->instructions[i].binary, INSTRUCTION_BYTES);
}

void decoded_free(struct decoded *code)
{
    for (size_t i = 0; code->insns && i < code->words.count; i++)
        free(code->insns[i]);
    free(code->insns);
    array_free(&code->words);
}

const struct sass_insn *decoded_at(struct decoded *code, uint32_t opcode_id)
{
    static const struct sass_insn unknown = {.op = OP_UNKNOWN};
    if (!code->arch || opcode_id >= code->words.count)
        return &unknown;
    if (!code->insns && !(code->insns = calloc(code->words.count, sizeof(struct sass_insn *))))
        return &unknown;

    struct sass_insn **insn = &code->insns[opcode_id];
    if (!*insn && (*insn = malloc(sizeof **insn)))
        sass_decode(code->arch, code->words.items[opcode_id], *insn);
    return *insn && (*insn)->op != OP_UNKNOWN ? *insn : &unknown;
}

static bool passes(const struct trace_kernel *kernel, size_t opcode_id, instruction_test *test,
                   struct sass_insn *insn)
{
    const struct sass_arch *arch = sass_arch_find(kernel->sm_family);
    struct sass_word word;
    memcpy(&word, kernel->instructions[opcode_id].binary, sizeof word);
    return arch && sass_decode(arch, word, insn) && !sass_never_runs(insn) && test(insn);
}

uint32_t kernel_find(const struct trace_kernel *kernel, instruction_test *test)
{
    struct sass_insn insn;
    for (uint32_t id = 0; id < kernel->instruction_count; id++) {
        if (passes(kernel, id, test, &insn))
            return id;
    }
    return NO_INSTRUCTION;
}

bool kernel_leaves_out(const struct trace_kernel *kernel, instruction_test *test)
{
    struct sass_insn insn;
    for (uint32_t id = 0; id < kernel->instruction_count; id++) {
        if (!kernel->instructions[id].sass ||
            (kernel->categories && passes(kernel, id, test, &insn) &&
             !(insn.categories & kernel->categories)))
            return true;
    }
    return false;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

/* Four chains side by side, since this runs for every register of every record. */
static uint64_t mix_lanes(uint64_t hash, const void *lanes, size_t size)
{
    uint64_t chains[4] = {hash};
    for (size_t at = 0; at < size; at += sizeof chains) {
        uint64_t values[4];
        memcpy(values, (const char *)lanes + at, sizeof values);
        for (unsigned i = 0; i < 4; i++)
            chains[i] = mix(chains[i], values[i]);
    }
    return mix(mix(mix(chains[0], chains[1] + 1), chains[2] + 2), chains[3] + 3);
}

static bool reads(const struct sass_insn *insn, unsigned reg)
{
    return insn->op == OP_UNKNOWN || (reg < REG_END && regset_has(&insn->uses, (sass_reg)reg));
}

static uint64_t mix_sources(uint64_t hash, const struct sass_insn *insn,
                            const struct record_registers *registers)
{
    for (unsigned i = 0; i < registers->count; i++) {
        if (reads(insn, registers->numbers[i]))
            hash = mix_lanes(hash, registers->values[i], sizeof registers->values[i]);
    }
    for (unsigned i = 0; i < registers->uniform_count; i++) {
        if (reads(insn, REG_UR0 + registers->uniform_numbers[i]))
            hash = mix(hash, registers->uniform_values[i]);
    }
    return hash;
}

uint64_t decoded_hash_state(struct decoded *code, const struct record *record, uint64_t hash)
{
    hash = mix(hash, (uint64_t)record->opcode_id << 32 | record->active_mask);
    if (record->type == MODE_REG)
        return mix_sources(hash, decoded_at(code, record->opcode_id), &record->registers);
    if (record->type == MODE_MEM_VALUE)
        return mix_lanes(hash, record->memory.values, sizeof record->memory.values);
    return hash;
}
