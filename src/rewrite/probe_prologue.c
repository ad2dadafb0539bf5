/* What a warp runs first: it works out its number, whether it is traced, and takes a chunk. */
#include "rewrite/probe_chunks.h"
#include "sass/encode.h"
#include "trace/record.h"

enum {
    LANE_BITS = 5,
};

/* Leaves the block's number in `cta`, and the warp's in the first data register. Every warp runs
   this before its first load, so the steps that do not depend on each other stand side by side. */
static void emit_numbers(struct emitter *e, const struct scratch *s, sass_reg cta)
{
    sass_reg thread = cta + 3, block = cta + 6, grid = s->data;
    for (unsigned axis = 0; axis < 3; axis++) {
        emit(e, encode_read_special(cta + axis, SPECIAL_CTA_X + axis));
        emit(e, encode_read_special(thread + axis, SPECIAL_THREAD_X + axis));
        emit(e,
             encode_load_bank0(block + axis, ACCESS_32, e->dialect->bank0->block_size + 4 * axis));
        if (axis < 2)
            emit(e, encode_load_bank0(grid + axis, ACCESS_32,
                                      e->dialect->bank0->grid_size + 4 * axis));
    }
    sass_reg warps = block + 2;
    emit(e, encode_multiply_add(warps, block + 2, from_reg(block + 1), REG_RZ));
    emit(e, encode_multiply_add(thread + 1, thread + 2, from_reg(block + 1), thread + 1));
    emit(e, encode_multiply_add(cta + 1, cta + 2, from_reg(grid + 1), cta + 1));
    emit(e, encode_multiply_add(warps, warps, from_reg(block), REG_RZ));
    emit(e, encode_multiply_add(thread, thread + 1, from_reg(block), thread));
    emit(e, encode_multiply_add(cta, cta + 1, from_reg(grid), cta));
    emit(e, encode_add(warps, warps, from_number(WARP_LANES - 1)));
    emit(e, encode_shift_right(thread, thread, LANE_BITS));
    emit(e, encode_shift_right(warps, warps, LANE_BITS));
    emit(e, encode_multiply_add(s->data, cta, from_reg(warps), thread));
}

/* Sets `rejected` if the selector at `offset` does not take `number`. */
static void emit_select(struct emitter *e, const struct scratch *s, sass_reg number,
                        uint32_t offset, struct sass_predicate already_rejected)
{
    emit(e, encode_load_bank0(s->address, ACCESS_64, offset));
    emit(e, encode_add(s->address, number, from_reg(s->address)));
    emit(e, encode_compare(s->predicate, COMPARE_GT, s->address, from_reg(s->address + 1),
                           already_rejected));
}

/* The first warp's chunk tells the host that the launch has begun. The predicate is set in the
   others. */
static void emit_pass_over_later_warps(struct probe_channel *channel, const struct scratch *s,
                                       struct label done)
{
    struct emitter *e = channel->e;
    sass_reg cursor = channel->state + STATE_CURSOR;
    emit(e, encode_load_uniform(e->dialect, cursor, ACCESS_32,
                                CHANNEL_PARAMETER(channel, host_block)));
    emit(e, encode_uniform_add(e->dialect, cursor, cursor, channel_no_chunk(channel)));
    probe_emit_branch_if(e, when(s->predicate), done);
}

void channel_emit_prologue(struct probe_channel *channel)
{
    enum {
        CTA = 2,
        WARP = CTA + 3, /* its number in the block */
    };
    struct emitter *e = channel->e;
    const struct scratch s = {.address = 10, .data = 12, .predicate = REG_P0};
    struct label done = emit_label(e);

    emit_begin(e, LAST_SCOREBOARD, 0, 0);
    emit(e, encode_load_bank0(REG_STACK_POINTER, ACCESS_32, e->dialect->bank0->stack_pointer));
    emit_numbers(e, &s, CTA);
    if (channel_samples(channel)) {
        emit_select(e, &s, CTA, CHANNEL_PARAMETER(channel, ctas), unless(REG_PT));
        emit_if(e, when(s.predicate));
        emit(e, encode_add(s.data, s.data, from_number(OUTSIDE_SAMPLE)));
    }
    emit(e, encode_to_uniform(e->dialect, channel->state + STATE_WARP, s.data));

    struct sass_predicate traced = when(REG_PT);
    if (channel->selects_warps && !channel->is_quiet) {
        emit_select(e, &s, CTA, CHANNEL_PARAMETER(channel, ctas), unless(REG_PT));
        emit_select(e, &s, WARP, CHANNEL_PARAMETER(channel, warps), when(s.predicate));
        traced = unless(s.predicate);
    }
    if (channel->has_plain_copy)
        probe_emit_branch_if(e, when(s.predicate), channel->plain_copy);
    probe_emit_mask(e, &s, s.data + 1, traced);
    if (channel->is_quiet)
        emit(e, encode_compare(s.predicate, COMPARE_GT, s.data,
                               from_number(channel_samples(channel) ? OUTSIDE_SAMPLE : 0),
                               unless(REG_PT)));
    emit(e, encode_to_uniform(e->dialect, channel->state + STATE_LANES, s.data + 1));
    channel_emit_rare_selection(channel, &s, done);

    emit(e, encode_load_uniform(e->dialect, channel->state + STATE_CURSOR + 1, ACCESS_32,
                                CHANNEL_PARAMETER(channel, host_block) + sizeof(uint32_t)));
    if (channel->is_quiet)
        emit_pass_over_later_warps(channel, &s, done);
    channel_emit_acquire(channel, &s);
    channel_emit_install(channel, &s);
    emit_bind(e, done);
}
