#include "rewrite/probe_address.h"

#include "sass/encode.h"

static void emit_narrow(struct emitter *e, const struct sass_memory *memory, sass_reg pair)
{
    emit(e, encode_mov(pair, from_number((uint32_t)memory->offset)));
    emit(e, encode_mov(pair + 1, from_number(0)));
    if (memory->uniform != REG_URZ)
        emit(e, encode_add(pair, pair, from_reg(memory->uniform)));
    if (memory->base != REG_RZ)
        emit(e, encode_multiply_add(pair, memory->base, from_number(memory->scale), pair));
}

sass_reg probe_emit_address(struct emitter *e, const struct sass_memory *memory, sass_reg pair,
                            sass_reg spare)
{
    bool has_uniform = memory->uniform != REG_URZ;
    if (!memory->base_is_pair && !(has_uniform && memory->uniform_is_pair)) {
        emit_narrow(e, memory, pair);
        return pair;
    }
    sass_reg sum = memory->base;
    if (!memory->base_is_pair) {
        for (unsigned half = 0; half < 2; half++)
            emit(e, encode_mov(pair + half, from_reg(memory->uniform + half)));
        emit(e, encode_multiply_add_wide(pair, memory->base, memory->scale, pair, false));
        sum = pair;
    } else if (has_uniform) {
        emit(e, encode_mov(spare, from_reg(memory->uniform)));
        emit(e, encode_multiply_add_wide(pair, spare, 1, sum, false));
        if (memory->uniform_is_pair)
            emit(e, encode_add(pair + 1, pair + 1, from_reg(memory->uniform + 1)));
        sum = pair;
    }
    if (memory->offset == 0 && sum != REG_RZ)
        return sum;
    emit(e, encode_mov(spare, from_number((uint32_t)memory->offset)));
    emit(e, encode_multiply_add_wide(pair, spare, 1, sum, true));
    return pair;
}
