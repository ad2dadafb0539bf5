#include "probes/time.h"

#include "rewrite/rewrite.h"
#include "sass/activity.h"
#include "sass/encode.h"

enum {
    /* Probes keep room for this many events, so that one after a wait need not change chunks. */
    EVENTS_IN_HAND = 4,
    LONGEST_BRIEF_RUN = 8,
    /* On an H200, the least between two brief probes that have next to nothing between them. */
    BRIEF_CYCLES = 62,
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

/* Divergent paths take turns at barriers, so each lane may be in the middle of a run of its own. */
uint32_t time_spare_room(const struct config *config)
{
    uint32_t room = sizeof(uint32_t[WARP_LANES][LONGEST_BRIEF_RUN][TIME_BRIEF_WORDS]);
    bool is_timeline =
        config->modes == BIT(MODE_TIME) && config->time_points == BIT(TIME_AT_SLICES);
    return is_timeline && rewrite_chunk_size(config) >= 4 * room ? room : 0;
}

/* A region's probes must time themselves, and so must those after the rarer kinds of wait. */
static bool needs_whole_probe(const struct function *function, uint32_t index)
{
    const struct sass_insn *insn = &function->insns[index];
    enum sass_activity before = sass_activity(insn - 1);
    return insn->flow == FLOW_EXIT || insn->flags & INSN_CLOCK_READ || before == ACTIVITY_CLOCK ||
           (activity_is_wait(before) && before != ACTIVITY_MMA_WAIT && before != ACTIVITY_BARRIER);
}

bool time_choose_brief(struct planner *planner, const struct function *function, uint32_t index)
{
    const struct sass_block *block = &function->cfg.blocks[function->cfg.block_of[index]];
    bool is_brief = planner->timed_block == block && planner->brief_run < LONGEST_BRIEF_RUN &&
                    time_spare_room(planner->config) > 0 && !needs_whole_probe(function, index);
    planner->timed_block = block;
    planner->brief_run = is_brief ? planner->brief_run + 1 : 0;
    return is_brief;
}

void time_count_unseen(struct planner *planner, const struct scratch *scratch)
{
    struct wire_step *latest = (struct wire_step *)(planner->steps.data + planner->steps.size) - 1;
    latest->address_offset = (planner->brief_run > 0 ? BRIEF_CYCLES : UNSEEN_CYCLES) +
                             (scratch->saves_predicate ? RESTORE_PREDICATE_CYCLES : 0);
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

static void emit_store(struct probe_channel *channel, const struct scratch *s, int word,
                       enum access_size size, sass_reg from)
{
    int32_t offset = word * (int32_t)sizeof(uint32_t);
    emit_if(channel->e, when(s->predicate));
    emit(channel->e,
         encode_store(channel->e->dialect,
                      at_uniform(channel->state + STATE_CURSOR, REG_RZ, offset), size, from));
}

/* By the elected lane. The first word goes last, since it marks the event as present. */
static void emit_half(struct probe_channel *channel, const struct scratch *s, int word,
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

static void emit_whole(struct probe_channel *channel, const struct scratch *s,
                       const struct site *site, bool follows_wait, struct label skip)
{
    struct emitter *e = channel->e;
    const struct capture *guard = &site->captures[SITE_FIRST_MASK];
    sass_reg cursor = channel->state + STATE_CURSOR;
    struct quad quad = choose_quad(s);

    /* A warp runs on for a few instructions past a barrier, so it does its waiting in this probe.
       That must not be mistaken for a wait for the host. */
    emit_arrival(channel, s, quad.high + 1, site->event_bytes * (follows_wait ? 1 : EVENTS_IN_HAND),
                 skip);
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
}

/* The clock and the cursor take longest, so they go first. */
static void emit_brief(struct probe_channel *channel, const struct scratch *s,
                       const struct site *site, bool follows_barrier, struct label skip)
{
    struct emitter *e = channel->e;
    const struct capture *guard = &site->captures[SITE_FIRST_MASK];
    sass_reg cursor = channel->state + STATE_CURSOR;
    struct quad quad = choose_quad(s);

    /* A warp that waits at a barrier still reads the clock, but stops at any branch. */
    if (follows_barrier)
        probe_emit_branch_if(e, unless(REG_PT), skip);
    channel_emit_selection(channel, s, skip);
    emit(e, encode_read_clock(quad.high + 1));
    emit(e, encode_uniform_add(e->dialect, cursor, cursor, site->event_bytes));
    probe_emit_mask(e, s, quad.low + 1, (struct sass_predicate){guard->reg, guard->negated});
    probe_emit_elect(e, s->predicate, quad.low, quad.high);
    emit(e, encode_mov(quad.low, from_number(site->number + 1)));
    probe_emit_mask(e, s, quad.high, when(REG_PT));
    emit_half(channel, s, TIME_WORD_SITE - TIME_BRIEF_WORDS, quad);
}

void time_emit(struct probe_channel *channel, const struct scratch *s,
               const struct function *function, const struct site *site)
{
    struct label done = emit_label(channel->e);
    enum sass_activity before =
        site->first > 0 ? sass_activity(&function->insns[site->first - 1]) : ACTIVITY_NONE;
    scratch_borrow(channel->e, s, site->waits);
    if (site->capture_count == TIME_BRIEF_WORDS)
        emit_brief(channel, s, site, before == ACTIVITY_BARRIER, done);
    else
        emit_whole(channel, s, site, activity_is_wait(before), done);
    emit_bind(channel->e, done);
    scratch_return(channel->e, s);
}
