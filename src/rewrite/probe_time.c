#include "rewrite/probe_time.h"

#include "sass/activity.h"
#include "sass/encode.h"

/* The nearest activity on one side of `index`, within its block. */
static enum sass_activity activity_beside(const struct function *function, uint32_t index, int step)
{
    const struct sass_block *block = &function->cfg.blocks[function->cfg.block_of[index]];
    enum sass_activity found = ACTIVITY_NONE;
    for (uint32_t i = index + step; !found && i >= block->first && i < block->end; i += step)
        found = sass_activity(&function->insns[i]);
    return found;
}

/* MMAs come in runs, which are timed as a whole so that their pipeline stays full. */
static bool starts_slice(const struct function *function, uint32_t index)
{
    enum sass_activity activity = sass_activity(&function->insns[index]);
    return activity == ACTIVITY_MMA ? activity_beside(function, index, -1) != ACTIVITY_MMA
                                    : activity != ACTIVITY_NONE;
}

static bool ends_slice(const struct function *function, uint32_t index)
{
    enum sass_activity activity = sass_activity(&function->insns[index]);
    if (activity == ACTIVITY_MMA)
        return activity_beside(function, index, 1) != ACTIVITY_MMA;
    return activity != ACTIVITY_NONE && activity != ACTIVITY_MBARRIER && activity != ACTIVITY_CLOCK;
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

static void emit_pair(struct probe_channel *channel, enum time_word word, sass_reg pair)
{
    int32_t offset = (int32_t)(word * sizeof(uint32_t));
    struct address place = at_uniform(channel->state + STATE_CURSOR, REG_RZ, offset);
    emit(channel->e, encode_store(place, ACCESS_64, pair));
}

void time_emit(struct probe_channel *channel, const struct scratch *s, const struct site *site)
{
    struct emitter *e = channel->e;
    const struct capture *guard = &site->captures[SITE_FIRST_MASK];
    sass_reg cursor = channel->state + STATE_CURSOR;
    struct label done = emit_label(e);

    /* Only the link's second register outlives a change of chunk. If a saved predicate has it, the
       warp's arrival is noted late. */
    sass_reg arrival = s->saves_predicate ? s->address : s->link;
    scratch_borrow(e, s, site->waits);
    if (!s->saves_predicate)
        emit(e, encode_read_clock(arrival + 1));
    channel_emit_selection(channel, s, done);
    channel_emit_reserve(channel, s, site->event_bytes);
    if (s->saves_predicate)
        emit(e, encode_read_clock(arrival + 1));

    emit(e, encode_read_special(arrival, SPECIAL_SM));
    emit(e, encode_read_timer(s->data));
    emit_pair(channel, TIME_WORD_TIMER, s->data);
    emit_pair(channel, TIME_WORD_SM, arrival);

    probe_emit_mask(e, s, s->data + 1, (struct sass_predicate){guard->reg, guard->negated});
    emit(e, encode_mov(s->data, from_number(site->number + 1)));
    probe_emit_mask(e, s, s->address, when(REG_PT));
    emit(e, encode_read_clock(s->address + 1));
    emit_pair(channel, TIME_WORD_ACTIVE, s->address);
    emit_pair(channel, TIME_WORD_SITE, s->data);
    emit(e, encode_uniform_add(cursor, cursor, site->event_bytes));
    emit_bind(e, done);
    scratch_return(e, s);
}
