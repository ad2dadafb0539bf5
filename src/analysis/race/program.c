#include "analysis/race/program.h"

#include "code/decoded.h"
#include "sass/atomic.h"
#include "sass/cfg.h"
#include "sass/waiting.h"

#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_POLLING_LOOP = 24, /* instructions */
};

static void describe(struct operation *operation)
{
    const struct sass_insn *insn = &operation->insn;
    operation->role = sass_role(insn);
    operation->scope = sass_scope(insn);
    sass_memory_operands(insn, operation->memory);
    bool reduces = insn->op == OP_UBLKRED || insn->op == OP_UTMAREDG || insn->op == OP_REDAS;
    operation->is_atomic = reduces || (operation->role == ROLE_ACCESS && operation->memory->loads &&
                                       operation->memory->stores);
    sass_reg compared;
    operation->is_swap = sass_describe_atomic(insn, &compared) == ATOMIC_COMPARE_AND_SWAP;
    if (reduces)
        operation->scope = SCOPE_DEVICE;
}

/* Whether the loop could do with loading once, were the load not volatile. */
static bool only_repeats(const struct operation *load, const struct loop_body *body)
{
    return !(body->traits & (LOOP_WORKS | LOOP_TRIES)) &&
           !regset_has(&body->written, load->memory->base) &&
           !regset_has(&body->written, load->memory->uniform);
}

/* The compiler may also put a copy of the load ahead of the loop. */
static void mark_polling(struct program *program, size_t index)
{
    const struct sass_memory *flag = program->operations[index].memory;
    for (size_t back = 0; back <= index && back < LONGEST_POLLING_LOOP; back++) {
        struct operation *each = &program->operations[index - back];
        each->polls |= each->insn.op == OP_LDS && each->memory->base == flag->base &&
                       each->memory->uniform == flag->uniform &&
                       each->memory->offset == flag->offset;
    }
    program->polls_shared = true;
}

static void find_polling(struct program *program, size_t branch)
{
    const struct operation *last = &program->operations[branch];
    int64_t length = -last->insn.offset / SASS_WORD_BYTES;
    if (length < 1 || length > LONGEST_POLLING_LOOP || (size_t)length > branch + 1)
        return;
    const struct operation *first = last + 1 - length;
    struct loop_body body = {0};
    for (const struct operation *each = first; each <= last; each++)
        loop_body_add(&body, &each->insn);
    for (const struct operation *each = first; each < last; each++) {
        if (each->insn.op == OP_LDS && !sass_never_runs(&each->insn) && only_repeats(each, &body))
            mark_polling(program, (size_t)(each - program->operations));
    }
}

bool program_load(struct program *program, const struct trace_kernel *kernel)
{
    *program = (struct program){
        .operations = calloc(kernel->instruction_count + 1, sizeof *program->operations),
        .count = kernel->instruction_count,
        .unknown_ordering = kernel_find(kernel, sass_ordering_is_unknown),
        .is_narrowed = kernel->categories != 0,
    };
    if (!program->operations)
        return false;

    const struct sass_arch *arch = sass_arch_find(kernel->sm_family);
    bool has_strong = false;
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
        program->roles |= BIT(operation->role);
        operation->waits = waits |= (uint8_t)sass_get(word, SASS_WAIT_MASK);
        if (operation->role != ROLE_NONE || operation->insn.flow != FLOW_NEXT)
            waits = 0;
        has_strong |= operation->role == ROLE_ACCESS && operation->scope != SCOPE_WEAK;
        if (operation->insn.flow == FLOW_BRANCH)
            find_polling(program, i);
    }
    program->has_flags = program->polls_shared || (has_strong && program->roles & BIT(ROLE_FENCE));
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
