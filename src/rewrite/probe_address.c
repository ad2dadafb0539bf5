#include "rewrite/probe_address.h"

#include "sass/encode.h"

void probe_add_address(struct emitter *e, const struct sass_memory *memory, int32_t more,
                       sass_reg pair, sass_reg spare)
{
    if (memory->offset + more != 0) {
        emit(e, encode_mov(spare, from_number((uint32_t)(memory->offset + more))));
        emit(e, encode_add_to_pair(pair, spare));
    }
    if (memory->uniform != REG_URZ) {
        emit(e, encode_mov(spare, from_reg(memory->uniform)));
        emit(e, encode_multiply_add_wide(pair, spare, 1, pair, false));
        if (memory->uniform_is_pair)
            emit(e, encode_add(pair + 1, pair + 1, from_reg(memory->uniform + 1)));
    }
    if (memory->base != REG_RZ) {
        emit(e, encode_multiply_add_wide(pair, memory->base, memory->scale, pair, false));
        if (memory->base_is_pair)
            emit(e, encode_add(pair + 1, pair + 1, from_reg(memory->base + 1)));
    }
}
