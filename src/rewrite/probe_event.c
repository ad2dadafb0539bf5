#include "rewrite/probe_event.h"

#include "sass/encode.h"

enum {
    WORD_BYTES = 4,
    PAIR_BYTES = 8,
};

/* One half of a probe. */
struct sender {
    struct emitter *e;
    const struct scratch *scratch;
    const struct site *site;
    sass_reg cursor;
    int32_t event; /* where the event starts, from the cursor */
    bool after;
};

static struct address place_of(const struct sender *sender, unsigned word, sass_reg index)
{
    return at_uniform(sender->cursor, index, sender->event + (int32_t)word * WORD_BYTES);
}

static void send_lanes(const struct sender *sender)
{
    struct emitter *e = sender->e;
    sass_reg lane_offset = REG_RZ;
    for (unsigned i = 0; i < sender->site->capture_count; i++) {
        const struct capture *capture = &sender->site->captures[i];
        if (capture->kind != CAPTURE_LANES || capture->after != sender->after)
            continue;
        if (lane_offset == REG_RZ) {
            lane_offset = sender->scratch->address;
            emit(e, encode_read_special(lane_offset, SPECIAL_LANE));
            emit(e, encode_multiply_add(lane_offset, lane_offset, from_number(WORD_BYTES), REG_RZ));
        }
        emit(e, encode_store(e->dialect, place_of(sender, capture->word, lane_offset), ACCESS_32,
                             capture->reg));
    }
}

/* The descriptor is read under the instruction's own guard: when that is off, its address may be
 * invalid. */
static void send_descriptor(const struct sender *sender, const struct capture *descriptor,
                            const struct capture *mask)
{
    struct emitter *e = sender->e;
    const struct scratch *s = sender->scratch;
    struct sass_predicate guard = {mask->reg, mask->negated};
    if (reg_is_uniform_predicate(guard.reg)) {
        emit(e, encode_copy_uniform_predicate(s->predicate, guard));
        guard = when(s->predicate);
    }
    for (int32_t i = 0; i < TMA_DESCRIPTOR_WORDS; i++) {
        emit_if(e, guard);
        emit(e, encode_load(e->dialect, s->data, ACCESS_64,
                            at_uniform(descriptor->reg, REG_RZ, i * PAIR_BYTES)));
        emit(e,
             encode_store(e->dialect, place_of(sender, descriptor->word + 2U * (unsigned)i, REG_RZ),
                          ACCESS_64, s->data));
    }
}

/* This comes last, so that the event is there if the address faults. */
static void send_memory(const struct sender *sender, const struct capture *capture,
                        const struct capture *mask)
{
    struct emitter *e = sender->e;
    const struct scratch *s = sender->scratch;
    emit(e, encode_mov(s->address, from_reg(capture->reg)));
    emit(e, encode_mov(s->address + 1, from_reg(capture->reg + 1)));
    emit_if(e, (struct sass_predicate){mask->reg, mask->negated});
    emit(e, encode_load(e->dialect, s->data, ACCESS_32,
                        at_pair(s->address, (int32_t)capture->number)));
    emit(e, encode_read_special(s->address, SPECIAL_LANE));
    emit(e, encode_multiply_add(s->address, s->address, from_number(WORD_BYTES), REG_RZ));
    emit(e,
         encode_store(e->dialect, place_of(sender, capture->word, s->address), ACCESS_32, s->data));
}

static void fetch_word(const struct sender *sender, const struct capture *capture, sass_reg to)
{
    struct emitter *e = sender->e;
    switch (capture->kind) {
    case CAPTURE_SITE:
        emit(e, encode_mov(to, from_number(sender->site->number + 1)));
        break;
    case CAPTURE_NUMBER:
        emit(e, encode_mov(to, from_number(capture->number)));
        break;
    case CAPTURE_BANK0:
        emit(e, encode_load_bank0(to, ACCESS_32, capture->number));
        break;
    case CAPTURE_MASK:
        probe_emit_mask(e, sender->scratch, to,
                        (struct sass_predicate){capture->reg, capture->negated});
        break;
    case CAPTURE_SPECIAL:
        emit(e, encode_read_special(to, capture->reg));
        break;
    default:
        emit(e, encode_mov(to, from_reg(capture->reg)));
        break;
    }
}

/* Every lane stores the same pair to the same place, which is one write. They go backwards, so
   that the word which marks the event as present is the last. */
static void send_words(const struct sender *sender)
{
    sass_reg pair = sender->scratch->data;
    sass_reg other_pair = sender->scratch->address;
    enum access_size size = ACCESS_32;
    for (unsigned i = sender->site->capture_count; i-- > 0;) {
        const struct capture *capture = &sender->site->captures[i];
        if (capture->kind >= CAPTURE_DESCRIPTOR || capture->after != sender->after)
            continue;
        fetch_word(sender, capture, pair + capture->word % 2);
        if (capture->word % 2) {
            size = ACCESS_64;
            continue;
        }
        emit(sender->e,
             encode_store(sender->e->dialect, place_of(sender, capture->word, REG_RZ), size, pair));
        sass_reg sent = pair;
        pair = other_pair;
        other_pair = sent;
    }
}

void event_send_before(struct probe_channel *channel, const struct scratch *scratch,
                       const struct site *site)
{
    struct sender sender = {channel->e, scratch, site, .cursor = channel->state + STATE_CURSOR};
    channel_emit_reserve(channel, scratch, site->event_bytes);
    send_lanes(&sender);
    for (unsigned i = 0; i < site->capture_count; i++) {
        if (site->captures[i].kind == CAPTURE_DESCRIPTOR)
            send_descriptor(&sender, &site->captures[i], &site->captures[SITE_FIRST_MASK]);
    }
    send_words(&sender);
    for (unsigned i = 0; i < site->capture_count; i++) {
        if (site->captures[i].kind == CAPTURE_MEMORY)
            send_memory(&sender, &site->captures[i], &site->captures[SITE_FIRST_MASK]);
    }
    emit(channel->e,
         encode_uniform_add(channel->e->dialect, sender.cursor, sender.cursor, site->event_bytes));
}

void event_send_after(struct probe_channel *channel, const struct scratch *scratch,
                      const struct site *site)
{
    struct sender sender = {
        .e = channel->e,
        .scratch = scratch,
        .site = site,
        .cursor = channel->state + STATE_CURSOR,
        .event = -(int32_t)site->event_bytes,
        .after = true,
    };
    send_lanes(&sender);
    send_words(&sender);
}

void event_emit_before(struct probe_channel *channel, const struct scratch *scratch,
                       const struct site *site)
{
    struct label done = emit_label(channel->e);
    scratch_borrow(channel->e, scratch, site->waits);
    channel_emit_selection(channel, scratch, done);
    event_send_before(channel, scratch, site);
    emit_bind(channel->e, done);
    scratch_return(channel->e, scratch);
}

void event_emit_after(struct probe_channel *channel, const struct scratch *scratch,
                      const struct site *site, unsigned waits)
{
    struct label done = emit_label(channel->e);
    scratch_borrow(channel->e, scratch, waits);
    channel_emit_selection(channel, scratch, done);
    event_send_after(channel, scratch, site);
    emit_bind(channel->e, done);
    scratch_return(channel->e, scratch);
}
