#include "rewrite/probe_time.h"

#include "sass/activity.h"
#include "sass/encode.h"

enum {
    /* Probes keep room for this many events, so that one after a wait need not change chunks. */
    EVENTS_IN_HAND = 4,
    /* Measured on an H200, by the timed_regions kernel of the GPU tests. */
    UNSEEN_CYCLES = 50,
    RESERVE_CYCLES = 47,
    RESTORE_PREDICATE_CYCLES = 14,
};

/* Four scratch registers. */
struct quad {
    sass_reg low; /* pairs */
    sass_reg high;
};

/* The nearest activity on one side of `index`, within its block. */
static enum sass_activity activity_beside(const struct function *function, uint32_t index, int step)
{
    const struct sass_block *block = &function->cfg.blocks[function->cfg.block_of[index]];
    enum sass_activity found = ACTIVITY_NONE;
    for (uint32_t i = index + step; !found && i >= block->first && i < block->end; i += step)
        found = sass_activity(&function->insns[i]);
    return found;
}

/* Every second clock read probably ends a region. Its probe comes after it, outside the region. */
static bool is_timed_afterwards(const struct function *function, uint32_t index)
{
    const struct sass_insn *insns = function->insns;
    uint32_t block_end = function->cfg.blocks[function->cfg.block_of[index]].end;
    if (!sass_always_runs(&insns[index]) || index + 1 == block_end ||
        insns[index + 1].flags & INSN_CLOCK_READ)
        return false;
    bool closes = false;
    for (uint32_t i = 0; i < index; i++)
        closes ^= (insns[i].flags & INSN_CLOCK_READ) != 0;
    return closes;
}

/* MMAs come in runs, which are timed as a whole so that their pipeline stays full. */
static bool starts_slice(const struct function *function, uint32_t index)
{
    enum sass_activity activity = sass_activity(&function->insns[index]);
    if (activity == ACTIVITY_CLOCK)
        return !is_timed_afterwards(function, index);
    return activity == ACTIVITY_MMA ? activity_beside(function, index, -1) != ACTIVITY_MMA
                                    : activity != ACTIVITY_NONE;
}

static bool ends_slice(const struct function *function, uint32_t index)
{
    enum sass_activity activity = sass_activity(&function->insns[index]);
    if (activity == ACTIVITY_MMA)
        return activity_beside(function, index, 1) != ACTIVITY_MMA;
    if (activity == ACTIVITY_CLOCK)
        return is_timed_afterwards(function, index);
    return activity != ACTIVITY_NONE && activity != ACTIVITY_MBARRIER;
}

bool time_marks_slice(const struct function *function, uint32_t index)
{
    const struct sass_insn *insn = &function->insns[index];
    bool only_jumps =
        insn->flow == FLOW_BRANCH && sass_always_runs(insn) && !(insn->flags & INSN_CONDITIONAL);
    bool starts_block = function->cfg.blocks[function->cfg.block_of[index]].first == index;
    if (starts_block && !only_jumps)
        return true;
    return insn->flow == FLOW_EXIT || starts_slice(function, index) ||
           (index > 0 && ends_slice(function, index - 1));
}

void time_count_unseen(struct planner *planner, const struct scratch *scratch)
{
    struct wire_step *latest = (struct wire_step *)(planner->steps.data + planner->steps.size) - 1;
    latest->address_offset =
        UNSEEN_CYCLES + (scratch->saves_predicate ? RESTORE_PREDICATE_CYCLES : 0);
}

static bool is_aligned(struct quad quad)
{
    return quad.low % 4 == 0 && quad.high == quad.low + 2;
}

/* The link to the host takes only so many stores a second, so wide ones are worth looking for.
   Three pairs in a row, as spare registers are, always hold an aligned four. */
static struct quad choose_quad(const struct scratch *s)
{
    struct quad with_link = {s->link, s->data};
    return is_aligned(with_link) && !s->saves_predicate ? with_link
                                                        : (struct quad){s->data, s->address};
}

static void emit_store(struct probe_channel *channel, const struct scratch *s, enum time_word word,
                       enum access_size size, sass_reg from)
{
    int32_t offset = (int32_t)(word * sizeof(uint32_t));
    emit_if(channel->e, when(s->predicate));
    emit(channel->e,
         encode_store(channel->e->dialect,
                      at_uniform(channel->state + STATE_CURSOR, REG_RZ, offset), size, from));
}

/* By the elected lane. The first word goes last, since it marks the event as present. */
static void emit_half(struct probe_channel *channel, const struct scratch *s, enum time_word word,
                      struct quad quad)
{
    if (!is_aligned(quad))
        emit_store(channel, s, word + 2, ACCESS_64, quad.high);
    emit_store(channel, s, word, is_aligned(quad) ? ACCESS_128 : ACCESS_64, quad.low);
}

/* Leaves the clock at the warp's arrival in `arrival`, and room for the event. Only the link's
   second register outlives a change of chunk; if a saved predicate has it, the read comes late. */
static void emit_arrival(struct probe_channel *channel, const struct scratch *s, sass_reg arrival,
                         uint32_t room, struct label skip)
{
    struct emitter *e = channel->e;
    if (!s->saves_predicate)
        emit(e, encode_read_clock(s->link + 1));
    channel_emit_selection(channel, s, skip);
    channel_emit_reserve(channel, s, room);
    if (s->saves_predicate) {
        emit(e, encode_read_clock(arrival));
        emit(e, encode_add(arrival, arrival, from_number((uint32_t)-RESERVE_CYCLES)));
    } else {
        emit(e, encode_mov(arrival, from_reg(s->link + 1)));
    }
}

void time_emit(struct probe_channel *channel, const struct scratch *s,
               const struct function *function, const struct site *site)
{
    struct emitter *e = channel->e;
    const struct capture *guard = &site->captures[SITE_FIRST_MASK];
    sass_reg cursor = channel->state + STATE_CURSOR;
    struct quad quad = choose_quad(s);
    struct label done = emit_label(e);

    /* A warp runs on for a few instructions past a barrier, so it does its waiting in this probe.
       That must not be mistaken for a wait for the host. */
    bool follows_wait =
        site->first > 0 && activity_is_wait(sass_activity(&function->insns[site->first - 1]));
    scratch_borrow(e, s, site->waits);
    emit_arrival(channel, s, quad.high + 1, site->event_bytes * (follows_wait ? 1 : EVENTS_IN_HAND),
                 done);
    emit(e, encode_read_special(quad.high, SPECIAL_SM));
    probe_emit_elect(e, s->predicate, quad.low, quad.low + 1);
    emit(e, encode_read_timer(quad.low));
    emit_half(channel, s, TIME_WORD_TIMER, quad);

    probe_emit_mask(e, s, quad.low + 1, (struct sass_predicate){guard->reg, guard->negated});
    if (reg_is_uniform_predicate(guard->reg))
        probe_emit_elect(e, s->predicate, quad.low, quad.high);
    emit(e, encode_mov(quad.low, from_number(site->number + 1)));
    probe_emit_mask(e, s, quad.high, when(REG_PT));
    emit(e, encode_read_clock(quad.high + 1));
    emit_half(channel, s, TIME_WORD_SITE, quad);
    emit(e, encode_uniform_add(e->dialect, cursor, cursor, site->event_bytes));
    emit_bind(e, done);
    scratch_return(e, s);
}
