#include "rewrite/probe_chunks.h"

#include "sass/encode.h"
#include "trace/record.h"

enum {
    SLOT_BYTES = 4,
    NO_LAP = 1 << (32 - CHANNEL_RING_BITS),
};

struct refill {
    struct scratch scratch;
    struct label label;
};

bool channel_samples(const struct probe_channel *channel)
{
    return channel->is_quiet && channel->selects_warps;
}

void probe_emit_branch_if(struct emitter *e, struct sass_predicate condition, struct label target)
{
    emit_if(e, condition);
    emit(e, encode_branch());
    emit_fixup(e, FIXUP_OFFSET, target);
}

void probe_emit_mask(struct emitter *e, const struct scratch *scratch, sass_reg to,
                     struct sass_predicate predicate)
{
    if (reg_is_uniform_predicate(predicate.reg)) {
        emit(e, encode_copy_uniform_predicate(scratch->predicate, predicate));
        predicate = when(scratch->predicate);
    }
    emit(e, encode_vote(to, REG_PT, predicate));
}

void probe_emit_elect(struct emitter *e, sass_reg predicate, sass_reg spare, sass_reg other_spare)
{
    if (e->dialect->has_elect) {
        emit(e, encode_elect(e->dialect, predicate));
        return;
    }
    emit(e, encode_read_special(spare, SPECIAL_LOWER_LANES));
    emit(e, encode_vote(other_spare, REG_PT, when(REG_PT)));
    emit(e, encode_logic(REG_PT, spare, spare, from_reg(other_spare), REG_RZ, LUT_A & LUT_B));
    emit(e, encode_compare(predicate, COMPARE_EQ, spare, from_reg(REG_RZ), unless(REG_PT)));
}

/* Elects a lane. It gets a ticket in `data`, and in `address` that ticket's slot of the first
   ring. */
static void emit_draw_ticket(struct probe_channel *channel, const struct scratch *s, int counter,
                             sass_reg lap)
{
    struct emitter *e = channel->e;
    probe_emit_elect(e, s->predicate, s->address, s->address + 1);
    emit(e, encode_load_bank0(s->address, ACCESS_64, CHANNEL_PARAMETER(channel, tickets)));
    emit(e, encode_mov(s->data, from_number(1)));
    emit_if(e, when(s->predicate));
    emit(e, encode_atomic_add(e->dialect, s->data, s->address, counter, s->data));
    emit(e, encode_load_bank0(s->address, ACCESS_64, CHANNEL_PARAMETER(channel, host_block)));
    if (lap != REG_RZ)
        emit(e, encode_shift_right(lap, s->data, CHANNEL_RING_BITS));
    emit(e, encode_and(s->data, s->data, CHANNEL_RING_SLOTS - 1));
    emit(e, encode_multiply_add(s->address, s->data, from_number(SLOT_BYTES), s->address));
}

void channel_emit_acquire(struct probe_channel *channel, const struct scratch *s)
{
    struct emitter *e = channel->e;
    sass_reg slot = s->data;
    sass_reg lap = s->data + 1;
    emit_draw_ticket(channel, s, CHANNEL_FREE_TICKETS, lap);

    /* The loop has no registers for another election, so only the elected lane keeps a lap. */
    emit_if(e, unless(s->predicate));
    emit(e, encode_mov(lap, from_number(NO_LAP)));

    struct label poll = emit_label(e);
    emit_bind(e, poll);
    emit(e, encode_compare(s->predicate, COMPARE_LT, lap, from_number(NO_LAP), unless(REG_PT)));
    emit_if(e, when(s->predicate));
    emit(e, encode_load(e->dialect, slot, ACCESS_32, at_pair(s->address, CHANNEL_FREE_RING)));
    emit_if(e, when(s->predicate));
    emit(e, encode_logic(s->predicate, REG_RZ, slot, from_number(CHANNEL_LAP_MASK), lap,
                         (LUT_A ^ LUT_C) & LUT_B));
    emit(e, encode_vote(REG_RZ, s->predicate, when(s->predicate)));
    probe_emit_branch_if(e, when(s->predicate), poll);
    emit(e, encode_and(s->data + 1, slot, ~(uint32_t)CHANNEL_LAP_MASK));
}

void probe_emit_fence(struct emitter *e)
{
    emit_drain(e);
    const struct sass_word *fence;
    unsigned fence_words = encode_fence(e->dialect, &fence);
    for (unsigned i = 0; i < fence_words; i++)
        emit_verbatim(e, fence[i]);
}

enum ending {
    ENDS_NOTHING,
    ENDS_WARP,
    ENDS_SAMPLED_WARP, /* and nothing outside the sample */
};

/* Hands the current chunk to the host. It preserves the second data register. */
static void emit_publish(struct probe_channel *channel, const struct scratch *s, enum ending ending)
{
    struct emitter *e = channel->e;
    probe_emit_fence(e); /* pairs with the host's acquiring read of the slot */
    emit_draw_ticket(channel, s, CHANNEL_FULL_TICKETS, REG_RZ);
    uint32_t flags = CHANNEL_PUBLISHED | (ending == ENDS_NOTHING ? 0 : CHANNEL_WARP_ENDED);
    if (ending == ENDS_SAMPLED_WARP) {
        emit(e, encode_mov(s->data, from_reg(channel->state + STATE_WARP)));
        emit(e, encode_shift_right(s->data, s->data, 31));
        emit(e, encode_multiply_add(s->data, s->data, from_number((uint32_t)-CHANNEL_WARP_ENDED),
                                    REG_RZ));
        emit(e, encode_add(s->data, s->data, from_number(flags)));
    } else {
        emit(e, encode_mov(s->data, from_number(flags)));
    }
    emit(e, encode_add(s->data, s->data, from_reg(channel->state + STATE_CURSOR)));
    emit_if(e, when(s->predicate));
    emit(e, encode_store(e->dialect, at_pair(s->address, CHANNEL_FULL_RING), ACCESS_32, s->data));
}

void channel_emit_warp_number(struct probe_channel *channel, sass_reg to)
{
    emit(channel->e, encode_mov(to, from_reg(channel->state + STATE_WARP)));
    if (channel_samples(channel))
        emit(channel->e, encode_and(to, to, ~OUTSIDE_SAMPLE));
}

void channel_emit_install(struct probe_channel *channel, const struct scratch *s)
{
    struct emitter *e = channel->e;
    sass_reg cursor = channel->state + STATE_CURSOR;
    probe_emit_elect(e, s->predicate, s->address, s->address + 1);
    emit_if(e, when(s->predicate));
    emit(e, encode_to_uniform(e->dialect, cursor, s->data + 1));
    emit(e, encode_load_bank0(s->data, ACCESS_32, CHANNEL_PARAMETER(channel, route)));
    channel_emit_warp_number(channel, s->data + 1);
    emit(e, encode_store(e->dialect, at_uniform(cursor, REG_RZ, 0), ACCESS_64, s->data));
    emit(e, encode_uniform_add(e->dialect, cursor, cursor, sizeof(struct chunk_header)));
}

uint32_t channel_no_chunk(const struct probe_channel *channel)
{
    return channel->chunk_size - CHANNEL_EVENT_ALIGNMENT;
}

void channel_emit_test_chunk(struct probe_channel *channel, const struct scratch *s,
                             enum comparison how, struct sass_predicate or_else)
{
    struct emitter *e = channel->e;
    emit(e, encode_load_bank0(s->data, ACCESS_32, CHANNEL_PARAMETER(channel, host_block)));
    emit(e, encode_add(s->data, s->data, from_number(channel_no_chunk(channel))));
    emit(e, encode_compare(s->predicate, how, s->data, from_reg(channel->state + STATE_CURSOR),
                           or_else));
}

static void emit_test_outside_sample(struct probe_channel *channel, const struct scratch *s)
{
    emit(channel->e, encode_mov(s->address, from_reg(channel->state + STATE_WARP)));
    emit(channel->e, encode_compare(s->predicate, COMPARE_GE, s->address,
                                    from_number(OUTSIDE_SAMPLE), unless(REG_PT)));
}

void channel_emit_selection(struct probe_channel *channel, const struct scratch *scratch,
                            struct label skip)
{
    if (!channel->selects_warps || channel->has_plain_copy)
        return;
    if (channel->is_quiet)
        emit_test_outside_sample(channel, scratch);
    else
        emit(channel->e, encode_compare(scratch->predicate, COMPARE_EQ, REG_RZ,
                                        from_reg(channel->state + STATE_LANES), unless(REG_PT)));
    probe_emit_branch_if(channel->e, when(scratch->predicate), skip);
}

void channel_emit_rare_selection(struct probe_channel *channel, const struct scratch *scratch,
                                 struct label skip)
{
    if (!channel->is_quiet)
        channel_emit_selection(channel, scratch, skip);
}

static struct label refill_for(struct probe_channel *channel, const struct scratch *scratch)
{
    const struct refill *refills = channel->refills.items;
    for (size_t i = channel->refills.count; i-- > 0;) {
        const struct scratch *known = &refills[i].scratch;
        if (known->address == scratch->address && known->data == scratch->data &&
            known->link == scratch->link && known->predicate == scratch->predicate)
            return refills[i].label;
    }
    struct refill refill = {*scratch, emit_label(channel->e)};
    array_push(&channel->refills, refill);
    return refill.label;
}

void channel_emit_reserve(struct probe_channel *channel, const struct scratch *s, uint32_t bytes)
{
    struct emitter *e = channel->e;
    struct label retry = emit_label(e);
    bytes += channel->spare_room;
    emit_bind(e, retry);
    emit(e, encode_mov(s->data, from_reg(channel->state + STATE_CURSOR)));
    emit(e, encode_mov(s->link, from_number(0)));
    emit_fixup(e, FIXUP_ADDRESS, retry);
    emit(e, encode_and(s->data, s->data, channel->chunk_size - 1));
    emit(e, encode_compare(s->predicate, COMPARE_GE, s->data,
                           from_number(channel->chunk_size - bytes), unless(REG_PT)));
    probe_emit_branch_if(e, when(s->predicate), refill_for(channel, s));
}

void channel_emit_refills(struct probe_channel *channel)
{
    struct emitter *e = channel->e;
    const struct refill *refills = channel->refills.items;
    for (size_t i = 0; i < channel->refills.count; i++) {
        const struct scratch *s = &refills[i].scratch;
        emit_bind(e, refills[i].label);
        e->scoreboard = LAST_SCOREBOARD;
        channel_emit_acquire(channel, s);
        emit_publish(channel, s, ENDS_NOTHING);
        channel_emit_install(channel, s);
        emit(e, encode_mov(s->address, from_reg(s->link)));
        emit(e, encode_mov(s->address + 1, from_reg(REG_RZ)));
        emit(e, encode_return(s->address));
        emit_retarget(e, 0);
    }
}

/* The predicate says whether the warp has lanes left. A warp draws the ticket of its last chunk
   before it counts its end, so the host gets the launch's end after all its events. */
static void emit_quiet_end(struct probe_channel *channel, const struct scratch *s,
                           struct label done)
{
    struct emitter *e = channel->e;
    struct label handed_back = emit_label(e);
    channel_emit_test_chunk(channel, s, COMPARE_EQ, when(s->predicate));
    probe_emit_branch_if(e, when(s->predicate), handed_back);
    emit_publish(channel, s, channel_samples(channel) ? ENDS_SAMPLED_WARP : ENDS_NOTHING);
    emit_bind(e, handed_back);

    emit(e, encode_compare(s->predicate, COMPARE_LT, REG_RZ, from_reg(channel->state + STATE_LANES),
                           unless(REG_PT)));
    probe_emit_branch_if(e, when(s->predicate), done);
    channel_emit_count_end(channel, s, done);
    channel_emit_acquire(channel, s);
    channel_emit_install(channel, s);
}

void channel_emit_retire(struct probe_channel *channel, const struct scratch *s,
                         const struct sass_insn *exit)
{
    struct emitter *e = channel->e;
    sass_reg lanes = channel->state + STATE_LANES;
    struct label done = emit_label(e);

    scratch_borrow(e, s, 0);
    channel_emit_rare_selection(channel, s, done);
    probe_emit_mask(e, s, s->data, exit->guard);
    probe_emit_mask(e, s, s->data + 1, exit->condition);
    emit(e, encode_logic(s->predicate, s->data, s->data, from_reg(lanes), s->data + 1,
                         LUT_B & ~(LUT_A & LUT_C)));
    emit(e, encode_to_uniform(e->dialect, lanes, s->data));
    if (channel->is_quiet)
        emit_quiet_end(channel, s, done);
    else
        probe_emit_branch_if(e, when(s->predicate), done);
    emit_publish(channel, s, ENDS_WARP);
    emit_bind(e, done);
    scratch_return(e, s);
}
