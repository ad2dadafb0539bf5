#include "rewrite/probe_dispatch.h"

#include "sass/encode.h"
#include "trace/channel_layout.h"

#include <stddef.h>

/* Half 0 or 1 of the address at `offset`, as an operand. */
static struct source fetch_half(struct probe_channel *channel, uint32_t offset, unsigned half)
{
    struct emitter *e = channel->e;
    uint32_t place = offset + half * (uint32_t)sizeof(uint32_t);
    if (e->dialect->has_constant_operands)
        return from_bank0(place);
    emit(e, encode_load_uniform(e->dialect, channel->dispatch_pair + half, ACCESS_32, place));
    return from_reg(channel->dispatch_pair + half);
}

static void emit_match(struct probe_channel *channel, sass_reg pointer, uint32_t offset)
{
    for (unsigned half = 0; half < 2; half++) {
        struct source wanted = fetch_half(channel, offset, half);
        emit_if(channel->e, when(half == 0 ? REG_PT : DISPATCH_PREDICATE));
        emit(channel->e, encode_compare(DISPATCH_PREDICATE, COMPARE_EQ, pointer + half, wanted,
                                        unless(REG_PT)));
    }
}

static void emit_call_if_matched(struct probe_channel *channel, uint32_t offset)
{
    struct emitter *e = channel->e;
    struct sass_word call = encode_call_through_bank0(offset);
    if (!e->dialect->has_constant_operands) {
        emit(e, encode_load_uniform(e->dialect, channel->dispatch_pair, ACCESS_64, offset));
        call = encode_call_through_uniform(channel->dispatch_pair);
    }
    emit_if(e, when(DISPATCH_PREDICATE));
    emit(e, call);
}

void dispatch_emit(struct probe_channel *channel, const struct sass_insn *call,
                   const struct sass_hazards *hazards)
{
    sass_reg pointer = regset_next(&call->uses, REG_R0);
    uint32_t entry = channel->first_pointer_target;

    emit_begin(channel->e, 0, hazards->settle_cycles, hazards->busy_scoreboards);
    for (size_t i = 0; i < channel->pointer_targets; i++, entry += sizeof(struct pointer_target)) {
        emit_match(channel, pointer, entry + offsetof(struct pointer_target, original));
        emit_call_if_matched(channel, entry + offsetof(struct pointer_target, twin));
    }
}
