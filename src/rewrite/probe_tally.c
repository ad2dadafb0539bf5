/* What a quiet twin's warps count in device memory: their ends, and their wishes to send. */
#include "rewrite/probe_chunks.h"
#include "sass/encode.h"

enum {
    RATION = 32,
    ANSWER = 1 << 24, /* see channel_emit_turn */
    FIRST_ASKER = CHANNEL_TICKET_BYTES + offsetof(struct channel_tally, askers),
};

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
    channel_emit_test_chunk(channel, s, COMPARE_LT, unless(s->predicate));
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
    probe_emit_fence(e);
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

void channel_emit_count_end(struct probe_channel *channel, const struct scratch *s,
                            struct label done)
{
    struct emitter *e = channel->e;
    emit_count_warp(channel, s);
    probe_emit_branch_if(e, unless(s->predicate), done);
    emit_count_share(channel, s);
    probe_emit_branch_if(e, unless(s->predicate), done);
    for (int32_t at = 0; at < (int32_t)sizeof(struct channel_tally); at += 16)
        emit(e, encode_store(e->dialect, at_pair(s->address, CHANNEL_TICKET_BYTES + at), ACCESS_128,
                             REG_RZ));
}
