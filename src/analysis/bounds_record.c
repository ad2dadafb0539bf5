#include "analysis/bounds_record.h"

#include "code/operands.h"
#include "sass/modifiers.h"
#include "trace/twin_parameter.h"

static uint64_t read_pair(const struct record *record, sass_reg first, bool is_pair, unsigned lane)
{
    if (reg_is_constant(first))
        return 0;
    uint64_t high = is_pair ? operand_value(&record->registers, first + 1, lane) : 0;
    return high << 32 | operand_value(&record->registers, first, lane);
}

static struct bounds read_bounds(const struct record *record)
{
    uint32_t words[BOUNDS_WORDS];
    struct bounds bounds;
    for (unsigned i = 0; i < BOUNDS_WORDS; i++)
        words[i] = record_uniform(&record->registers, BOUNDS_FIRST_WORD + i, 0);
    memcpy(&bounds, words, sizeof bounds);
    return bounds;
}

bool bounds_record_lacks_some(const struct record *record)
{
    return read_bounds(record).size == bounds_of_any().size + BOUNDS_ARE_LACKING;
}

bool bounds_record_read(const struct record *record, const struct sass_insn *insn,
                        struct suspect_access *access)
{
    struct sass_memory *memory = &access->memory;
    if (!pointer_flow_access(insn, memory) || record->registers.uniform_count <= BOUNDS_WORDS)
        return false;
    struct reach reach = pointer_flow_reach(insn, memory);
    access->reach = access->alignment = reach.size;
    if (reach.units != REG_URZ)
        access->reach *= operand_value(&record->registers, reach.units, 0) % BIT(BULK_MASK_SHIFT);
    access->lanes =
        record->active_mask & record_uniform(&record->registers, BOUNDS_GATE, UINT32_MAX);
    if (access->reach == 0)
        access->lanes = 0;
    FOR_EACH_LANE (lane, access->lanes)
        access->addresses[lane] =
            reach.flip ^
            (read_pair(record, memory->base, memory->base_is_pair, lane) * memory->scale +
             read_pair(record, memory->uniform, memory->uniform_is_pair, lane) +
             (uint64_t)memory->offset);

    struct bounds bounds = read_bounds(record);
    access->has_bounds = bounds.size < bounds_of_any().size;
    access->bounds = (struct host_memory){-bounds.minus_start, .size = bounds.size};
    return true;
}
