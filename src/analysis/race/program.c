#include "analysis/race/program.h"

#include "analysis/libraries.h"
#include "analysis/race/heap.h"
#include "analysis/race/idioms.h"
#include "base/util.h"
#include "code/decoded.h"
#include "sass/modifiers.h"
#include "sass/tma.h"

#include <stdlib.h>
#include <string.h>

static void describe(struct operation *operation)
{
    const struct sass_insn *insn = &operation->insn;
    operation->role = sass_role(insn);
    operation->scope = sass_scope(insn);
    sass_memory_operands(insn, operation->memory);
    bool reduces = insn->op == OP_UBLKRED || insn->op == OP_UTMAREDG || insn->op == OP_REDAS;
    operation->is_atomic = reduces || (operation->role == ROLE_ACCESS && operation->memory->loads &&
                                       operation->memory->stores);
    operation->atomic = sass_describe_atomic(insn, &operation->compared);
    operation->returns_success = sass_swap_returns_success(insn);
    operation->adds_floats = sass_atomic_adds_floats(insn);
    struct sass_tma tma;
    operation->is_multicast =
        sass_tma_operands(insn, &tma)
            ? tma.is_multicast
            : insn->op == OP_UBLKCP && sass_get(insn->word, BULK_IS_MULTICAST);
    operation->is_volatile = !operation->is_atomic && sass_is_volatile(insn);
    /* PTX has no atomic without a scope. cuBLAS has, and hands out tiles to the grid with it. */
    if (reduces || (operation->is_atomic && operation->scope == SCOPE_WEAK))
        operation->scope = SCOPE_DEVICE;
}

static bool reads_flag(const struct operation *operation)
{
    const struct sass_memory *memory = operation->memory;
    return operation->polls || (operation->role == ROLE_ACCESS && operation->scope != SCOPE_WEAK &&
                                (!memory->stores || memory->result != REG_RZ));
}

bool program_load(struct program *program, const struct trace_kernel *kernel)
{
    *program = (struct program){
        .operations = calloc(kernel->instruction_count + 1, sizeof *program->operations),
        .count = kernel->instruction_count,
        .unknown_ordering = kernel_find(kernel, sass_ordering_is_unknown),
        .library = library_of(kernel->mangled_name),
        .is_narrowed = kernel->categories != 0,
    };
    if (!program->operations)
        return false;

    const struct sass_arch *arch = sass_arch_find(kernel->sm_family);
    uint8_t waits = 0;
    for (size_t i = 0; i < program->count; i++) {
        struct operation *operation = &program->operations[i];
        struct sass_word word;
        memcpy(&word, kernel->instructions[i].binary, sizeof word);
        if (!kernel->instructions[i].sass || !arch || !sass_decode(arch, word, &operation->insn)) {
            program->is_narrowed = true;
            continue;
        }
        describe(operation);
        program->judges_atomics |=
            operation->adds_floats || (operation->is_atomic && operation->scope == SCOPE_BLOCK);
        program->roles |= BIT(operation->role);
        operation->waits = waits |= (uint8_t)sass_get(word, SASS_WAIT_MASK);
        if (operation->role != ROLE_NONE || operation->insn.flow != FLOW_NEXT)
            waits = 0;
    }
    idioms_find(program);
    if (!heap_follow_calls(program)) {
        free(program->operations);
        return false;
    }
    program->has_flags = program->allocates;
    for (size_t i = 0; i < program->count; i++)
        program->has_flags |= reads_flag(&program->operations[i]);
    return true;
}

uint32_t operand_uniform(const struct record_registers *record, sass_reg first, unsigned offset)
{
    return first == REG_URZ ? 0 : record_uniform(record, first - REG_UR0 + offset, 0);
}

uint64_t operand_uniform_pair(const struct record_registers *record, sass_reg first)
{
    return (uint64_t)operand_uniform(record, first, 1) << 32 | operand_uniform(record, first, 0);
}

static const uint32_t *find_lanes(const struct record_registers *record, unsigned number)
{
    for (unsigned i = 0; i < record->count; i++) {
        if (record->numbers[i] == number)
            return record->values[i];
    }
    return NULL;
}

const uint32_t *operand_lanes(const struct record_registers *record, sass_reg first,
                              unsigned offset)
{
    static const uint32_t zeros[WARP_LANES];
    const uint32_t *lanes = first + offset < REG_RZ ? find_lanes(record, first + offset) : NULL;
    return lanes ? lanes : zeros;
}

const uint32_t *operand_result(const struct record_registers *record)
{
    return find_lanes(record, REG_RZ);
}

void operand_addresses(const struct record_registers *record, const struct sass_memory *memory,
                       uint64_t addresses[WARP_LANES])
{
    const uint32_t *low = operand_lanes(record, memory->base, 0);
    const uint32_t *high = operand_lanes(record, memory->base_is_pair ? memory->base : REG_RZ, 1);
    uint64_t common = memory->uniform_is_pair ? operand_uniform_pair(record, memory->uniform)
                                              : operand_uniform(record, memory->uniform, 0);
    common += (uint64_t)memory->offset;
    uint64_t kept = memory->base_is_pair || memory->uniform_is_pair ? UINT64_MAX : UINT32_MAX;
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        addresses[lane] =
            (((uint64_t)high[lane] << 32 | low[lane]) * memory->scale + common) & kept;
}
