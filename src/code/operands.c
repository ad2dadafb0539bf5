#include "code/operands.h"

#include "sass/modifiers.h"
#include "trace/tma.h"

uint32_t operand_value(const struct record_registers *registers, sass_reg reg, unsigned lane)
{
    for (unsigned i = registers->count; i-- > 0;) {
        if (registers->numbers[i] == reg)
            return registers->values[i][lane];
    }
    for (unsigned i = registers->uniform_count; i-- > 0;) {
        if (REG_UR0 + registers->uniform_numbers[i] == reg)
            return registers->uniform_values[i];
    }
    return 0;
}

uint32_t operand_amount(const struct record_registers *registers, struct sass_amount amount,
                        unsigned lane)
{
    return (operand_value(registers, amount.reg, lane) >> amount.shift & amount.mask) +
           amount.constant;
}

static uint32_t address_from(const struct record *record, const struct sass_memory *memory,
                             sass_reg base, unsigned lane)
{
    return operand_value(&record->registers, base, lane) +
           operand_value(&record->registers, memory->uniform, lane) + (uint32_t)memory->offset;
}

uint32_t operand_address(const struct record *record, const struct sass_insn *insn, unsigned lane)
{
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    return sass_memory_operands(insn, memory) ? address_from(record, memory, memory->base, lane)
                                              : 0;
}

static struct delivery tensor_delivery(const struct record_tma *tma)
{
    return (struct delivery){
        .address = tma->shared_address,
        .barrier = tma->barrier_address,
        .bytes = tma->is_im2col ? 0 : (uint32_t)tma_byte_count(tma),
        .multicast = tma->is_multicast ? tma->multicast_mask : 0,
    };
}

static struct delivery bulk_delivery(const struct record *record, const struct sass_insn *insn)
{
    sass_reg target = insn->operands[0].reg;
    uint32_t size = operand_value(&record->registers, insn->operands[2].reg, 0);
    return (struct delivery){
        .address = operand_value(&record->registers, target, 0),
        .barrier = operand_value(&record->registers, target + 1, 0),
        .bytes = size % BIT(BULK_MASK_SHIFT) * BULK_UNIT,
        .multicast = sass_get(insn->word, BULK_IS_MULTICAST) ? size >> BULK_MASK_SHIFT : 0,
    };
}

/* The second register of the address's pair names the barrier, and takes no offset. */
static unsigned remote_deliveries(const struct record *record, const struct sass_insn *insn,
                                  struct delivery *deliveries)
{
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    unsigned count = 0;
    sass_memory_operands(insn, memory);
    FOR_EACH_LANE (lane, record->active_mask) {
        deliveries[count++] = (struct delivery){
            .address = address_from(record, memory, memory->base, lane),
            .barrier =
                address_from(record, memory, memory->base + 1, lane) - (uint32_t)memory->offset,
            .bytes = memory->size,
        };
    }
    return count;
}

unsigned operand_deliveries(const struct record *record, const struct sass_insn *insn,
                            struct delivery deliveries[WARP_LANES])
{
    if (record->type == MODE_TMA && record->tma.is_load) {
        deliveries[0] = tensor_delivery(&record->tma);
        return 1;
    }
    if (record->type != MODE_OPERANDS || sass_describe_sync(insn).kind != SYNC_PLAIN_COPY)
        return 0;
    if (insn->op == OP_STAS || insn->op == OP_REDAS)
        return remote_deliveries(record, insn, deliveries);
    deliveries[0] = bulk_delivery(record, insn);
    return 1;
}
