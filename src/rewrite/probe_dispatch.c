#include "rewrite/probe_dispatch.h"

#include "sass/encode.h"
#include "trace/channel_layout.h"

#include <stddef.h>

void dispatch_emit(struct probe_channel *channel, const struct sass_insn *call,
                   const struct sass_hazards *hazards)
{
    struct emitter *e = channel->e;
    sass_reg pointer = regset_next(&call->uses, REG_R0);
    uint32_t entry = channel->parameter + sizeof(struct channel_parameter);

    emit_begin(e, 0, hazards->settle_cycles, hazards->busy_scoreboards);
    for (size_t i = 0; i < channel->pointer_targets; i++, entry += sizeof(struct pointer_target)) {
        uint32_t original = entry + offsetof(struct pointer_target, original);
        emit(e, encode_compare(DISPATCH_PREDICATE, COMPARE_EQ, pointer, from_bank0(original),
                               unless(REG_PT)));
        emit_if(e, when(DISPATCH_PREDICATE));
        emit(e, encode_compare(DISPATCH_PREDICATE, COMPARE_EQ, pointer + 1,
                               from_bank0(original + sizeof(uint32_t)), unless(REG_PT)));
        emit_if(e, when(DISPATCH_PREDICATE));
        emit(e, encode_call_through_bank0(entry + offsetof(struct pointer_target, twin)));
    }
}
