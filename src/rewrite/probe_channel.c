#include "rewrite/probe_channel.h"

#include "sass/encode.h"
#include "trace/record.h"

enum {
    LANE_BITS = 5,
    SLOT_BYTES = 4,
    NO_LAP = 1 << (32 - CHANNEL_RING_BITS),
    LAST_SCOREBOARD = SASS_SCOREBOARDS - 1,
    RATION = 32,
    ANSWER = 1 << 24, /* see channel_emit_turn */
    FIRST_ASKER = CHANNEL_TICKET_BYTES + offsetof(struct channel_tally, askers),
};

#define OUTSIDE_SAMPLE (UINT32_C(1) << 31)

struct refill {
    struct scratch scratch;
    struct label label;
};

static bool samples(const struct probe_channel *channel)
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

/* Leaves the low half of a free chunk's address in the elected lane's second data register. */
static void emit_acquire(struct probe_channel *channel, const struct scratch *s)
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

static void emit_fence(struct emitter *e)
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
    emit_fence(e); /* pairs with the host's acquiring read of the slot */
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
    if (samples(channel))
        emit(channel->e, encode_and(to, to, ~OUTSIDE_SAMPLE));
}

/* Makes the acquired chunk the current one. */
static void emit_install(struct probe_channel *channel, const struct scratch *s)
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

/* The cursor of a warp without a chunk, from the start of the host's block. It seems to be at the
   end of a full one, so the first event fetches another. The host passes over what is handed back
   then, since no chunk lies there. */
static uint32_t no_chunk(const struct probe_channel *channel)
{
    return channel->chunk_size - CHANNEL_EVENT_ALIGNMENT;
}

/* Sets the predicate if the warp has a chunk (COMPARE_LT) or has none (COMPARE_EQ). */
static void emit_test_chunk(struct probe_channel *channel, const struct scratch *s,
                            enum comparison how, struct sass_predicate or_else)
{
    struct emitter *e = channel->e;
    emit(e, encode_load_bank0(s->data, ACCESS_32, CHANNEL_PARAMETER(channel, host_block)));
    emit(e, encode_add(s->data, s->data, from_number(no_chunk(channel))));
    emit(e, encode_compare(s->predicate, how, s->data, from_reg(channel->state + STATE_CURSOR),
                           or_else));
}

/* Counts in the word that lies `offset` and the first data register beyond the tickets, and leaves
   that in the address pair. The second data register holds a limit. If the word had reached it, it
   goes back to 0. The elected lane gets what it held in the first data register, and the others 0.
 */
static void emit_count(struct probe_channel *channel, const struct scratch *s, int32_t offset)
{
    struct emitter *e = channel->e;
    probe_emit_elect(e, s->predicate, s->address, s->address + 1);
    emit(e, encode_load_bank0(s->address, ACCESS_64, CHANNEL_PARAMETER(channel, tickets)));
    emit(e, encode_add_to_pair(s->address, s->data));
    emit(e, encode_mov(s->data, from_number(0)));
    emit_if(e, when(s->predicate));
    emit(e, encode_atomic_increment(e->dialect, s->data, s->address, offset, s->data + 1));
}

/* Sets the predicate in all lanes if what emit_count found is at least the second data register. */
static void emit_count_reached(struct emitter *e, const struct scratch *s)
{
    emit(e,
         encode_compare(s->predicate, COMPARE_GE, s->data, from_reg(s->data + 1), unless(REG_PT)));
    emit(e, encode_vote(REG_RZ, s->predicate, when(s->predicate)));
}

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

static void emit_test_outside_sample(struct probe_channel *channel, const struct scratch *s)
{
    emit(channel->e, encode_mov(s->address, from_reg(channel->state + STATE_WARP)));
    emit(channel->e, encode_compare(s->predicate, COMPARE_GE, s->address,
                                    from_number(OUTSIDE_SAMPLE), unless(REG_PT)));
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
    emit(e, encode_uniform_add(e->dialect, cursor, cursor, no_chunk(channel)));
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
    if (samples(channel)) {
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
                               from_number(samples(channel) ? OUTSIDE_SAMPLE : 0), unless(REG_PT)));
    emit(e, encode_to_uniform(e->dialect, channel->state + STATE_LANES, s.data + 1));
    channel_emit_rare_selection(channel, &s, done);

    emit(e, encode_load_uniform(e->dialect, channel->state + STATE_CURSOR + 1, ACCESS_32,
                                CHANNEL_PARAMETER(channel, host_block) + sizeof(uint32_t)));
    if (channel->is_quiet)
        emit_pass_over_later_warps(channel, &s, done);
    emit_acquire(channel, &s);
    emit_install(channel, &s);
    emit_bind(e, done);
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

/* As emit_count, for the topic in the second data register. */
static void emit_ask(struct probe_channel *channel, const struct scratch *s)
{
    struct emitter *e = channel->e;
    emit(e, encode_load_bank0(s->data, ACCESS_32, CHANNEL_PARAMETER(channel, tally)));
    emit(e,
         encode_multiply_add(s->data, s->data, from_number(sizeof(struct channel_tally)), REG_RZ));
    emit(e, encode_multiply_add(s->data, s->data + 1, from_number(sizeof(uint32_t)), s->data));
    emit(e, encode_mov(s->data + 1, from_number(UINT32_MAX)));
    emit_count(channel, s, FIRST_ASKER);
}

void channel_emit_ration(struct probe_channel *channel, const struct scratch *s, struct label skip)
{
    struct emitter *e = channel->e;
    emit_ask(channel, s);
    emit(e, encode_mov(s->data + 1, from_number(RATION)));
    emit_count_reached(e, s);
    emit_test_chunk(channel, s, COMPARE_LT, unless(s->predicate));
    probe_emit_branch_if(e, unless(s->predicate), skip);
}

/* Each try counts as asking, so the wait ends by itself if no answer comes. */
void channel_emit_turn(struct probe_channel *channel, const struct scratch *s,
                       enum channel_topic topic, struct label skip)
{
    struct emitter *e = channel->e;
    struct label ask = emit_label(e);
    emit_bind(e, ask);
    emit(e, encode_mov(s->data + 1, from_number(topic)));
    emit_ask(channel, s);
    emit(e, encode_add(s->data + 1, s->data, from_number((uint32_t)-RATION)));
    emit(e, encode_compare(s->predicate, COMPARE_LT, s->data + 1, from_number(ANSWER - RATION),
                           unless(REG_PT)));
    emit(e, encode_vote(REG_RZ, s->predicate, when(s->predicate)));
    probe_emit_branch_if(e, when(s->predicate), ask);
    emit(e, encode_mov(s->data + 1, from_number(RATION)));
    emit_count_reached(e, s);
    probe_emit_branch_if(e, when(s->predicate), skip);
}

void channel_emit_turn_taken(struct probe_channel *channel, const struct scratch *s,
                             enum channel_topic topic)
{
    struct emitter *e = channel->e;
    emit_fence(e);
    probe_emit_elect(e, s->predicate, s->address, s->address + 1);
    emit(e, encode_load_bank0(s->data, ACCESS_32, CHANNEL_PARAMETER(channel, tally)));
    emit(e, encode_load_bank0(s->address, ACCESS_64, CHANNEL_PARAMETER(channel, tickets)));
    emit(e, encode_multiply_add_wide(s->address, s->data, sizeof(struct channel_tally), s->address,
                                     false));
    emit(e, encode_mov(s->data, from_number(ANSWER)));
    emit_if(e, when(s->predicate));
    emit(e, encode_atomic_add(e->dialect, s->data, s->address,
                              FIRST_ASKER + (int32_t)(topic * sizeof(uint32_t)), s->data));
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
        emit_acquire(channel, s);
        emit_publish(channel, s, ENDS_NOTHING);
        emit_install(channel, s);
        emit(e, encode_mov(s->address, from_reg(s->link)));
        emit(e, encode_mov(s->address + 1, from_reg(REG_RZ)));
        emit(e, encode_return(s->address));
        emit_retarget(e, 0);
    }
}

/* Sets the predicate in the last warp of its share to end. */
static void emit_count_warp(struct probe_channel *channel, const struct scratch *s)
{
    struct emitter *e = channel->e;
    sass_reg share = s->address, tally = s->data, last = s->data + 1;
    emit(e, encode_load_bank0(tally, ACCESS_64, CHANNEL_PARAMETER(channel, tally)));
    emit(e, encode_mov(share, from_reg(channel->state + STATE_WARP)));
    emit(e, encode_and(share, share, CHANNEL_SHARES - 1));
    emit(e, encode_multiply_add(last, share, from_number(UINT32_MAX), last));
    emit(e, encode_multiply_add(tally, share, from_number(CHANNEL_TALLIES), tally));
    emit(e, encode_shift_right(last, last, CHANNEL_SHARE_BITS));
    emit(e, encode_mov(share + 1, from_number(CHANNEL_FIRST_SHARE)));
    emit(e, encode_multiply_add(tally, tally, from_number(sizeof(uint32_t)), share + 1));
    emit_count(channel, s, 0);
    emit_count_reached(e, s);
}

/* Sets the predicate if the warp's share is the last to end. */
static void emit_count_share(struct probe_channel *channel, const struct scratch *s)
{
    struct emitter *e = channel->e;
    sass_reg tally = s->data, last = s->data + 1;
    emit(e, encode_load_bank0(tally, ACCESS_64, CHANNEL_PARAMETER(channel, tally)));
    emit(e, encode_compare(s->predicate, COMPARE_GE, last, from_number(CHANNEL_SHARES),
                           unless(REG_PT)));
    emit(e, encode_multiply_add(tally, tally, from_number(sizeof(struct channel_tally)), REG_RZ));
    emit_if(e, when(s->predicate));
    emit(e, encode_mov(last, from_number(CHANNEL_SHARES - 1)));
    emit_count(channel, s, CHANNEL_TICKET_BYTES);
    emit_count_reached(e, s);
}

/* The predicate says whether the warp has lanes left. A warp draws the ticket of its last chunk
   before it counts its end, so the host gets the launch's end after all its events. */
static void emit_quiet_end(struct probe_channel *channel, const struct scratch *s,
                           struct label done)
{
    struct emitter *e = channel->e;
    struct label handed_back = emit_label(e);
    emit_test_chunk(channel, s, COMPARE_EQ, when(s->predicate));
    probe_emit_branch_if(e, when(s->predicate), handed_back);
    emit_publish(channel, s, samples(channel) ? ENDS_SAMPLED_WARP : ENDS_NOTHING);
    emit_bind(e, handed_back);

    emit(e, encode_compare(s->predicate, COMPARE_LT, REG_RZ, from_reg(channel->state + STATE_LANES),
                           unless(REG_PT)));
    probe_emit_branch_if(e, when(s->predicate), done);
    emit_count_warp(channel, s);
    probe_emit_branch_if(e, unless(s->predicate), done);
    emit_count_share(channel, s);
    probe_emit_branch_if(e, unless(s->predicate), done);
    for (int32_t at = 0; at < (int32_t)sizeof(struct channel_tally); at += 16)
        emit(e, encode_store(e->dialect, at_pair(s->address, CHANNEL_TICKET_BYTES + at), ACCESS_128,
                             REG_RZ));
    emit_acquire(channel, s);
    emit_install(channel, s);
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
