/* `gpu_time`. A twin that records nothing but time has a shorter probe than the general one, which
 * times itself, so that a timeline can leave it out of the program's waits and regions.
 *
 * Further on in a block, a timeline of a few CTAs has *brief* probes. These read only the cycle
 * counter, and write to room that every other probe leaves spare. */
#include "base/util.h"
#include "rewrite/inserter.h"
#include "sass/activity.h"
#include "sass/encode.h"

/* The event of that probe. Each half is one store, if the scratch registers allow. */
enum time_word {
    TIME_WORD_SITE,
    TIME_WORD_GUARD = SITE_FIRST_MASK,
    TIME_WORD_ACTIVE,
    TIME_WORD_DEPARTURE,
    TIME_BRIEF_WORDS,
    TIME_WORD_TIMER = TIME_BRIEF_WORDS, /* a pair */
    TIME_WORD_SM = TIME_WORD_TIMER + 2,
    TIME_WORD_ARRIVAL,
    TIME_WORDS,
};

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
    /* On a busy GPU, changing chunks stops a warp for 10 microseconds. That spoils a timeline of a
       few CTAs; with many, the link to the host is the greater limit. */
    TIMELINE_CHUNK_BYTES = 32768,
};

struct timer {
    const struct sass_block *block; /* of the latest probe of time alone */
    unsigned brief_run;             /* how many brief ones have come in a row */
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

/* Whether a timeline needs to know when warps reach this place, whatever the guard there. */
static bool marks_slice(const struct function *function, uint32_t index)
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

static bool writes_memory(const struct sass_insn *insn)
{
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    bool writes = insn->categories & BIT(CATEGORY_TMA);
    for (unsigned i = sass_memory_operands(insn, memory); i-- > 0;)
        writes |= memory[i].stores && memory[i].space != SPACE_LOCAL;
    return writes;
}

/* A point that marks a place in the code, and so is timed whatever the instruction's guard. */
static bool is_timed_place(uint32_t points, const struct function *function, uint32_t index)
{
    bool starts_block = function->cfg.blocks[function->cfg.block_of[index]].first == index;
    bool follows_wait = index > 0 && function->insns[index - 1].flags & INSN_YIELDS;
    return (points & BIT(TIME_AT_BLOCKS) && starts_block) ||
           (points & BIT(TIME_AT_WAITS) && follows_wait) ||
           (points & BIT(TIME_AT_SLICES) && marks_slice(function, index));
}

static bool wants(const struct probe_options *options, const struct function *function,
                  uint32_t index)
{
    uint32_t points = options->time_points;
    const struct sass_insn *insn = &function->insns[index];
    return is_timed_place(points, function, index) ||
           (points & BIT(TIME_AT_BLOCKS) && (insn->categories || insn->flags & INSN_CLOCK_READ)) ||
           (points & BIT(TIME_AT_WAITS) && insn->flags & INSN_YIELDS) ||
           (points & BIT(TIME_AT_WRITES) && writes_memory(insn));
}

/* Divergent paths take turns at barriers, so each lane may be in the middle of a run of brief
   probes of its own. Only a large chunk has the room for that. */
static void size_chunks(struct probe_set *set)
{
    if (set->options.modes != BIT(MODE_TIME) || !set->options.selects_few_ctas)
        return;
    set->chunk_size = TIMELINE_CHUNK_BYTES;
    if (set->options.time_points == BIT(TIME_AT_SLICES))
        set->spare_room = sizeof(uint32_t[WARP_LANES][LONGEST_BRIEF_RUN][TIME_BRIEF_WORDS]);
}

/* A region's probes must time themselves, and so must those after the rarer kinds of wait. */
static bool needs_whole_probe(const struct function *function, uint32_t index)
{
    const struct sass_insn *insn = &function->insns[index];
    enum sass_activity before = sass_activity(insn - 1);
    return insn->flow == FLOW_EXIT || insn->flags & INSN_CLOCK_READ || before == ACTIVITY_CLOCK ||
           (activity_is_wait(before) && before != ACTIVITY_MMA_WAIT && before != ACTIVITY_BARRIER);
}

/* Ask once for each probe, in order. */
static bool choose_brief(const struct step_builder *builder)
{
    struct timer *timer = builder->state;
    const struct sass_cfg *cfg = &builder->function->cfg;
    const struct sass_block *block = &cfg->blocks[cfg->block_of[builder->index]];
    bool is_brief = timer->block == block && timer->brief_run < LONGEST_BRIEF_RUN &&
                    builder->planner->set->spare_room > 0 &&
                    !needs_whole_probe(builder->function, builder->index);
    timer->block = block;
    timer->brief_run = is_brief ? timer->brief_run + 1 : 0;
    return is_brief;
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

/* The elected lane stores four words. The first goes last, since it marks the event as present. */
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

/* The clock read and the cursor's update have the longest latency, so they come first. */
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

static void emit_lone(struct inserter *in, const struct scratch *s, const struct site *site)
{
    struct probe_channel *channel = &in->channel;
    bool is_brief = site->capture_count == TIME_BRIEF_WORDS;
    /* The step notes what its probe takes before its first clock read and after its last. */
    array_last(&in->planner->steps)->address_offset =
        (is_brief ? BRIEF_CYCLES : UNSEEN_CYCLES) +
        (s->saves_predicate ? RESTORE_PREDICATE_CYCLES : 0);

    struct label done = emit_label(channel->e);
    enum sass_activity before =
        site->first > 0 ? sass_activity(&in->function->insns[site->first - 1]) : ACTIVITY_NONE;
    scratch_borrow(channel->e, s, site->waits);
    if (is_brief)
        emit_brief(channel, s, site, before == ACTIVITY_BARRIER, done);
    else
        emit_whole(channel, s, site, activity_is_wait(before), done);
    emit_bind(channel->e, done);
    scratch_return(channel->e, s);
}

static void add_time_step(struct step_builder *builder, bool ignores_guard)
{
    static const sass_reg specials[WIRE_TIME_GUARD] = {
        [WIRE_TIME_LOW] = SPECIAL_TIMER_LOW,
        [WIRE_TIME_HIGH] = SPECIAL_TIMER_HIGH,
        [WIRE_TIME_CYCLES] = SPECIAL_CLOCK,
        [WIRE_TIME_SM] = SPECIAL_SM,
    };
    struct wire_step step = step_start(builder);
    step.flags = 0;
    if (ignores_guard)
        step.mask_word =
            (uint8_t)site_capture(builder->site, (struct capture){CAPTURE_MASK, .reg = REG_PT});
    for (unsigned i = 0; i < COUNT_OF(specials); i++)
        step_add_capture(builder, (struct capture){CAPTURE_SPECIAL, .reg = specials[i]}, 0);
    if (builder->common.mask_word < SITE_MAX_CAPTURES)
        step_add_capture(builder, builder->site->captures[builder->common.mask_word], 0);
    step_finish(builder, &step);
}

/* For a site that has nothing else, and so has no captures yet but its number and its guard. */
static void add_lone_time_step(struct step_builder *builder, bool ignores_guard, bool is_brief)
{
    static const enum time_word words[WIRE_TIME_VALUES] = {
        [WIRE_TIME_LOW] = TIME_WORD_TIMER,      [WIRE_TIME_HIGH] = TIME_WORD_TIMER + 1,
        [WIRE_TIME_CYCLES] = TIME_WORD_ARRIVAL, [WIRE_TIME_SM] = TIME_WORD_SM,
        [WIRE_TIME_GUARD] = TIME_WORD_GUARD,    [WIRE_TIME_DEPARTURE] = TIME_WORD_DEPARTURE,
    };
    struct site *site = builder->site;
    site->emit = emit_lone;
    while (site->capture_count < (is_brief ? TIME_BRIEF_WORDS : TIME_WORDS))
        site_capture(site, (struct capture){CAPTURE_OWN, .reg = (sass_reg)site->capture_count});

    struct wire_step step = step_start(builder);
    step.flags = 0;
    step.mask_word = ignores_guard ? TIME_WORD_ACTIVE : TIME_WORD_GUARD;
    for (unsigned i = 0; i < COUNT_OF(words); i++) {
        enum time_word word = is_brief && i == WIRE_TIME_CYCLES ? TIME_WORD_DEPARTURE : words[i];
        if (word < site->capture_count)
            step_add_capture(builder, site->captures[word], 0);
        else
            step_add_register(builder, REG_URZ, false);
    }
    step_finish(builder, &step);
}

static void add_steps(struct step_builder *builder)
{
    uint32_t index = builder->index;
    bool ignores_guard = is_timed_place(builder->options->time_points, builder->function, index);
    if (builder->options->modes == BIT(MODE_TIME) && index == builder->site->first &&
        function_group_end(builder->function, index) == index)
        add_lone_time_step(builder, ignores_guard, choose_brief(builder));
    else
        add_time_step(builder, ignores_guard);
}

const struct probe time_probe = {
    .mode = MODE_TIME,
    .size_chunks = size_chunks,
    .state_size = sizeof(struct timer),
    .wants = wants,
    .add_steps = add_steps,
    .leads = true,
};
