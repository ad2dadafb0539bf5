/* The probe that holds a warp back ahead of an instruction.
 *
 * It watches the GPU's timer with all its active lanes together, for as long as the slowest of
 * them asks. NANOSLEEP would let a sibling path run, in the middle of a block whose temporaries
 * are in the uniform registers that both share. */
#include "base/util.h"
#include "probes/delay/plan.h"
#include "rewrite/inserter.h"
#include "rewrite/rewrite.h"
#include "sass/encode.h"
#include "sass/waiting.h"

enum {
    LANE_BITS = 5,
    MAX_CLUSTER_SIZE = 16,
    RANK_BITS = 4,
    RANK_MASK = 0xf,
    RANKS_PER_WORD = 8,
};

/* Odd numbers with no pattern. The last two are those of the "lowbias32" integer hash. */
#define WARP_FACTOR UINT32_C(0x9e3779b1)
#define LANE_FACTOR UINT32_C(0x85ebca77)
#define VISIT_STEP UINT32_C(0xc2b2ae3d)
#define FIRST_MIX UINT32_C(0x7feb352d)
#define SECOND_MIX UINT32_C(0x846ca68b)

/* A probe's registers. The second of `link` may hold the borrowed predicate. */
struct waiter {
    struct emitter *e;
    sass_reg remaining; /* nanoseconds, for each lane */
    sass_reg a;
    sass_reg b;
    sass_reg c;
    sass_reg predicate;
};

/* One delay point, with what its probe needs. */
struct delay_site {
    const struct delay_config *config;
    const struct delay_plan *plan;
    const struct delay_point *point;
};

static void emit_no_wait(const struct waiter *w, struct sass_predicate lanes)
{
    emit_if(w->e, lanes);
    emit(w->e, encode_mov(w->remaining, from_number(0)));
}

static void emit_fold(const struct waiter *w, unsigned bits)
{
    emit(w->e, encode_shift_right(w->b, w->a, bits));
    emit(w->e, encode_logic(REG_PT, w->a, w->a, from_reg(w->b), REG_RZ, LUT_A ^ LUT_B));
}

/* Hashes the seed, point, warp, lane and visit into a duration. Without a counter, the timer
   tells visits apart, and the durations do not repeat. */
static void emit_random_duration(const struct waiter *w, const struct delay_site *site,
                                 sass_reg warp)
{
    struct emitter *e = w->e;
    sass_reg counter = site->plan->visit_counter;
    uint32_t salt = (uint32_t)delay_plan_draw(site->plan, site->config, site->point->pc);
    emit(e, encode_read_special(w->c, SPECIAL_LANE));
    if (counter == REG_URZ) {
        emit(e, encode_read_special(w->a, SPECIAL_TIMER_LOW));
    } else {
        emit(e, encode_mov(w->a, from_reg(counter)));
        emit(e, encode_uniform_add(e->dialect, counter, counter, VISIT_STEP));
    }
    emit(e, encode_mov(w->b, from_reg(warp)));
    emit(e, encode_add(w->a, w->a, from_number(salt)));
    emit(e, encode_multiply_add(w->a, w->b, from_number(WARP_FACTOR), w->a));
    emit(e, encode_multiply_add(w->a, w->c, from_number(LANE_FACTOR), w->a));

    emit_fold(w, 16);
    emit(e, encode_multiply_add(w->a, w->a, from_number(FIRST_MIX), REG_RZ));
    emit_fold(w, 15);
    emit(e, encode_multiply_add(w->a, w->a, from_number(SECOND_MIX), REG_RZ));

    uint32_t shortest = (uint32_t)min_u64(site->config->min_ns, site->point->ns);
    uint32_t choices = (uint32_t)min_u64(site->point->ns - shortest + UINT64_C(1), UINT32_MAX);
    emit(e, encode_multiply_high(w->a, w->a, choices));
    emit(e, encode_add(w->remaining, w->a, from_number(shortest)));
}

static void emit_warp_choice(const struct waiter *w, uint32_t mask)
{
    struct emitter *e = w->e;
    emit(e, encode_read_special(w->a, SPECIAL_THREAD_X + 2));
    for (unsigned axis = 2; axis-- > 0;) {
        emit(e, encode_read_special(w->b, SPECIAL_THREAD_X + axis));
        emit(e, encode_load_bank0(w->c, ACCESS_32, e->dialect->bank0->block_size + 4 * axis));
        emit(e, encode_multiply_add(w->a, w->a, from_reg(w->c), w->b));
    }
    emit(e, encode_shift_right(w->a, w->a, LANE_BITS));
    emit(e, encode_mov(w->b, from_number(mask)));
    emit(e, encode_shift_right_by(w->b, w->b, w->a));
    emit(e, encode_logic(w->predicate, REG_RZ, w->b, from_number(1), REG_RZ, LUT_A & LUT_B));
    emit_no_wait(w, unless(w->predicate));
}

/* The delayed rank for each cluster size from 1 on. A cluster of one gets a rank that it lacks. */
static uint64_t ranks_by_size(uint32_t number)
{
    uint64_t ranks = RANK_MASK;
    for (uint32_t size = 2; size <= MAX_CLUSTER_SIZE; size++)
        ranks |= (uint64_t)(number % size) << (RANK_BITS * (size - 1));
    return ranks;
}

static void emit_read_cluster_size(struct emitter *e, sass_reg to)
{
    const struct bank0_layout *bank0 = e->dialect->bank0;
    sass_reg shape = REG_RZ;
    if (bank0->cluster_shape_step) {
        shape = to;
        emit(e, encode_read_special_at_once(shape, SPECIAL_CLUSTER_SHAPE));
        emit(e, encode_multiply_add(shape, shape, from_number(-(uint32_t)bank0->cluster_shape_step),
                                    REG_RZ));
    }
    emit(e, encode_load_bank0_indexed(to, shape, bank0->cluster_size));
}

/* Each launch may have another cluster size, and a table is shorter than a division. */
static void emit_rank_choice(const struct waiter *w, uint32_t number)
{
    struct emitter *e = w->e;
    uint64_t ranks = ranks_by_size(number);
    if (!e->dialect->has_clusters) {
        emit_no_wait(w, when(REG_PT));
        return;
    }
    emit_read_cluster_size(e, w->a);
    emit(e, encode_read_special(w->c, SPECIAL_CLUSTER_RANK));
    emit(e, encode_mov(w->b, from_number((uint32_t)ranks)));
    emit(e, encode_compare(w->predicate, COMPARE_GT, w->a, from_number(RANKS_PER_WORD),
                           unless(REG_PT)));
    emit_if(e, when(w->predicate));
    emit(e, encode_mov(w->b, from_number((uint32_t)(ranks >> 32))));

    emit(e, encode_add(w->a, w->a, from_number(UINT32_MAX)));
    emit(e,
         encode_logic(REG_PT, w->a, w->a, from_number(RANKS_PER_WORD - 1), REG_RZ, LUT_A & LUT_B));
    emit(e, encode_multiply_add(w->a, w->a, from_number(RANK_BITS), REG_RZ));
    emit(e, encode_shift_right_by(w->b, w->b, w->a));
    emit(e, encode_logic(w->predicate, REG_RZ, w->b, from_number(RANK_MASK), w->c,
                         (LUT_A ^ LUT_C) & LUT_B));
    emit_no_wait(w, when(w->predicate));
}

static void emit_guard_choice(const struct waiter *w, struct sass_predicate guard)
{
    if (reg_is_uniform_predicate(guard.reg)) {
        emit(w->e, encode_copy_uniform_predicate(w->predicate, guard));
        guard = when(w->predicate);
    }
    emit_no_wait(w, (struct sass_predicate){guard.reg, !guard.negated});
}

/* Counts down step by step, so that the timer's low half may wrap during the longest delay. */
static void emit_wait(const struct waiter *w, struct label done)
{
    struct emitter *e = w->e;
    sass_reg before = w->a;
    sass_reg now = w->b;
    sass_reg step = w->c;
    emit(e, encode_compare(w->predicate, COMPARE_GT, w->remaining, from_number(0), unless(REG_PT)));
    emit(e, encode_vote(REG_RZ, w->predicate, when(w->predicate)));
    probe_emit_branch_if(e, unless(w->predicate), done);
    emit(e, encode_read_special(before, SPECIAL_TIMER_LOW));

    struct label again = emit_label(e);
    emit_bind(e, again);
    emit(e, encode_read_special(now, SPECIAL_TIMER_LOW));
    emit(e, encode_multiply_add(step, before, from_number(UINT32_MAX), now));
    emit(e, encode_mov(before, from_reg(now)));
    emit(e, encode_compare(w->predicate, COMPARE_GT, w->remaining, from_reg(step), unless(REG_PT)));
    emit(e, encode_multiply_add(w->remaining, step, from_number(UINT32_MAX), w->remaining));
    emit_no_wait(w, unless(w->predicate));
    emit(e, encode_vote(REG_RZ, w->predicate, when(w->predicate)));
    probe_emit_branch_if(e, when(w->predicate), again);
}

static bool open_waiter(struct inserter *in, uint32_t index, struct scratch *s, struct waiter *w,
                        struct error *err)
{
    const struct sass_insn *insn = &in->function->insns[index];
    struct regset guard = {0};
    regset_insert(&guard, insn->guard.reg);
    if (!inserter_open(in, index, &guard, s, err))
        return false;
    unsigned waits = (unsigned)sass_get(insn->word, SASS_WAIT_MASK) |
                     sass_hazards_waits(&in->hazards, insn->guard.reg);
    scratch_borrow(&in->e, s, sass_always_runs(insn) ? 0 : waits);
    *w = (struct waiter){&in->e, s->data, s->address, s->address + 1, s->data + 1, s->predicate};
    return true;
}

static void close_waiter(const struct waiter *w, const struct scratch *s,
                         const struct sass_insn *insn, struct label done)
{
    if (!sass_always_runs(insn))
        emit_guard_choice(w, insn->guard);
    emit_wait(w, done);
    emit_bind(w->e, done);
    scratch_return(w->e, s);
}

static bool only_waits(const struct function *function, uint32_t first, uint32_t last)
{
    struct loop_body body = {0};
    for (uint32_t i = first; i <= last && !(body.traits & LOOP_COMPUTES); i++)
        loop_body_add(&body, &function->insns[i]);
    return body.traits & LOOP_BLOCKS_ON_MBARRIER && !(body.traits & LOOP_COMPUTES);
}

/* Traced, a loop that only waits on an mbarrier would fill the link to the host, and so hold up the
   very warps that it waits for. So the lanes that go round again pause before its branch. */
static bool emit_pause(struct inserter *in, void *state, uint32_t index, struct error *err)
{
    (void)state;
    const struct sass_insn *insn = &in->function->insns[index];
    if (insn->flow != FLOW_BRANCH || insn->offset >= 0 || insn->flags & INSN_CONDITIONAL ||
        !only_waits(in->function, sass_target(insn, index), index))
        return true;
    struct scratch scratch;
    struct waiter w;
    if (!open_waiter(in, index, &scratch, &w, err))
        return false;
    emit(w.e, encode_load_bank0(w.remaining, ACCESS_32, CHANNEL_PARAMETER(&in->channel, pause_ns)));
    close_waiter(&w, &scratch, insn, emit_label(w.e));
    return true;
}

/* Pauses would falsify times, and a few chosen warps cannot fill the link. */
static bool needs_pauses(const struct probe_options *options)
{
    return options->modes & (BIT(MODE_OPCODE) | BIT(MODE_REG)) &&
           !(options->modes & BIT(MODE_TIME)) && !options->selects_warps;
}

const struct probe pause_probe = {.is_on = needs_pauses, .emit_last = emit_pause};

static void free_plans(struct twin_code *twin)
{
    for (size_t i = 0; i < twin->delay_count; i++)
        delay_plan_free(&twin->delays[i]);
    free(twin->delays);
}

static bool prepare(struct planner *planner, struct function *function, struct error *err)
{
    struct twin_code *twin = planner->twin;
    struct delay_plan *plans = realloc(twin->delays, (twin->delay_count + 1) * sizeof *plans);
    if (!plans)
        return fail_memory(err);
    twin->delays = plans;
    twin->free_delays = free_plans;
    struct delay_plan *plan = &plans[twin->delay_count++];
    if (!delay_plan_init(plan, &planner->set->options, function, err))
        return false;
    /* If other code overwrites the counter, the durations are merely different ones. */
    plan->visit_counter = planner_take_uniform(planner);

    function->delayed = calloc(function->count + 1UL, sizeof *function->delayed);
    if (!function->delayed)
        return fail_memory(err);
    for (uint32_t i = 0; i < function->count; i++)
        function->delayed[i] = delay_plan_at(plan, i) != NULL;
    return true;
}

static const struct delay_plan *current_plan(const struct inserter *in)
{
    return &in->planner->twin->delays[in->planner->twin->delay_count - 1];
}

static bool begin(struct inserter *in, void *state, struct error *err)
{
    (void)state;
    (void)err;
    if (current_plan(in)->visit_counter != REG_URZ)
        regset_insert(&in->result->own_uniforms, current_plan(in)->visit_counter);
    return true;
}

static void emit_prologue(struct inserter *in, void *state)
{
    (void)state;
    sass_reg counter = current_plan(in)->visit_counter;
    if (counter == REG_URZ)
        return;
    emit(&in->e, encode_uniform_add(in->e.dialect, counter, REG_URZ, 0));
    emit_drain(&in->e);
}

static bool emit_delay(struct inserter *in, void *state, uint32_t index, struct error *err)
{
    (void)state;
    if (!in->function->delayed[index])
        return true;
    const struct delay_config *config = in->options->delay;
    struct delay_site site = {config, current_plan(in), delay_plan_at(current_plan(in), index)};
    struct scratch scratch;
    struct waiter w;
    if (!open_waiter(in, index, &scratch, &w, err))
        return false;
    struct label done = emit_label(w.e);

    channel_emit_selection(&in->channel, &scratch, done);
    if (delay_is_random(config))
        emit_random_duration(&w, &site, in->channel.state + STATE_WARP);
    else
        emit(w.e, encode_mov(w.remaining, from_number(site.point->ns)));

    if (config->warp_mask)
        emit_warp_choice(&w, config->warp_mask);
    if (delay_is_clustered(config))
        emit_rank_choice(&w, config->cluster_rank >= 0 ? (uint32_t)config->cluster_rank
                                                       : site.point->cluster_seed);
    close_waiter(&w, &scratch, &in->function->insns[index], done);
    in->result->probe_count++;
    return true;
}

const struct probe delay_probe = {
    .mode = MODE_DELAY,
    .prepare = prepare,
    .begin = begin,
    .emit_prologue = emit_prologue,
    .emit_before = emit_delay,
};
