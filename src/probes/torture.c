/* The probe that tests the rewriter's model of the hardware. It sends nothing.
 *
 * The verifier shares that model, and the other probes use so few registers that a mistake in it
 * shows only by luck. This one takes every liberty that the model allows. It overwrites all that is
 * free, spills and overwrites live registers, and holds some warps back. If a free register has
 * changed by then, something else owns it, and the probe traps. */
#include "rewrite/inserter.h"
#include "sass/encode.h"

#include <string.h>

enum {
    /* A warp draws a number of 9 bits, and lags for that many trips if they are few enough. So one
       in eight does, for up to some 3,000 cycles: far longer than any one MMA takes. */
    DRAW_BITS = 9,
    MOST_TRIPS = 64,
    PREDICATES = REG_PT - REG_P0,
};

/* A NaN as a float of any width, and a wild and misaligned address. */
#define GARBAGE UINT32_C(0xfffffffd)
#define GOLDEN_RATIO UINT32_C(0x9e3779b1)

/* Scratch that has to be spilled, unless there is no stack. */
static bool find_scratch(const struct function *function, struct point point,
                         struct scratch *scratch, struct error *err)
{
    struct regset keep = {0};
    if (!scratch_find(function, point, &keep, scratch, err))
        return false;
    if (scratch->spilled)
        return true;

    /* The allocator takes the highest free registers. A limit that varies by instruction makes it
     * take each register somewhere. */
    uint32_t limit = point.hazards->register_limit;
    for (uint32_t reg = (uint32_t)((uint64_t)(point.index * GOLDEN_RATIO) * limit >> 32);
         reg < limit; reg++)
        regset_insert(&keep, (sass_reg)reg);
    for (uint32_t i = point.index % PREDICATES + 1; i < PREDICATES; i++)
        regset_insert(&keep, (sass_reg)(REG_P0 + i));

    struct regset everything;
    memset(&everything, UINT8_MAX, sizeof everything);
    point.live = &everything;
    struct scratch crowded;
    struct error ignored;
    if (scratch_find(function, point, &keep, &crowded, &ignored))
        *scratch = crowded;
    return true;
}

static void emit_overwrite(struct emitter *e, const struct regset *regs)
{
    REGSET_FOR_EACH (reg, regs) {
        if (reg_is_general(reg))
            emit(e, encode_mov(reg, from_number(GARBAGE)));
        else if (reg_is_uniform(reg))
            emit(e, encode_uniform_add(e->dialect, reg, REG_URZ, GARBAGE));
    }
}

/* What the last instruction named comes first, while it is most likely to be still in use. */
static void emit_overwrite_at_once(struct emitter *e, const struct function *function,
                                   struct point point, struct regset idle)
{
    const struct sass_insn *last = &function->insns[point.index - (point.index > 0)];
    struct regset others = idle;
    regset_remove(&others, &last->uses);
    regset_remove(&others, &last->defs);
    regset_remove(&idle, &others);
    emit_overwrite(e, &idle);
    emit_overwrite(e, &others);
}

static void emit_draw(struct emitter *e, sass_reg to, sass_reg warp)
{
    emit(e, encode_read_clock(to));
    emit(e, encode_add(to, to, from_reg(warp)));
    emit(e, encode_multiply_add(to, to, from_number(GOLDEN_RATIO), REG_RZ));
}

/* A predicate has no garbage value, so it gets a random one. */
static void emit_overwrite_predicates(struct emitter *e, const struct regset *regs, sass_reg drawn)
{
    for (sass_reg reg = REG_P0; reg != REG_PT; reg++) {
        if (regset_has(regs, reg))
            emit(e,
                 encode_logic(reg, REG_RZ, drawn, from_number(UINT32_C(1) << (31 - (reg - REG_P0))),
                              REG_RZ, LUT_A & LUT_B));
    }
}

static void emit_lag(struct emitter *e, sass_reg drawn, sass_reg predicate)
{
    struct label again = emit_label(e);
    emit(e, encode_shift_right(drawn, drawn, 32 - DRAW_BITS));
    emit_bind(e, again);
    emit(e, encode_add(drawn, drawn, from_number(UINT32_MAX)));
    emit(e, encode_compare(predicate, COMPARE_LT, drawn, from_number(MOST_TRIPS), unless(REG_PT)));
    emit(e, encode_vote(REG_RZ, predicate, when(predicate)));
    probe_emit_branch_if(e, when(predicate), again);
}

static void emit_trap_if_changed(struct emitter *e, const struct regset *regs, sass_reg sum,
                                 sass_reg predicate)
{
    uint32_t wanted = 0;
    sass_reg so_far = REG_RZ;
    for (sass_reg reg = regset_next(regs, REG_R0); reg < REG_RZ;) {
        sass_reg other = regset_next(regs, reg + 1U);
        emit(e, encode_sum(sum, so_far, reg, other < REG_RZ ? other : REG_RZ));
        wanted += other < REG_RZ ? 2 * GARBAGE : GARBAGE;
        so_far = sum;
        reg = regset_next(regs, other + 1U);
    }
    emit(e, encode_compare(predicate, COMPARE_EQ, so_far, from_number(wanted), unless(REG_PT)));

    /* Compilers branch round a trap, and never guard one. */
    struct label unchanged = emit_label(e);
    probe_emit_branch_if(e, when(predicate), unchanged);
    emit(e, encode_trap());
    emit_bind(e, unchanged);
}

/* `uniforms` are those that the probes could have taken, and have not. */
static void emit_probe(struct probe_channel *channel, const struct function *function,
                       struct point point, const struct scratch *s, const struct regset *uniforms)
{
    struct emitter *e = channel->e;
    struct regset taken = scratch_dead(function, point);
    struct regset idle = *uniforms;
    unsigned waits = 0;
    REGSET_FOR_EACH (reg, &taken) {
        unsigned own_waits = sass_hazards_waits(point.hazards, reg);
        waits |= own_waits;
        if (!own_waits)
            regset_insert(&idle, reg);
    }
    emit_begin(e, s->scoreboard, s->settle_cycles, 0);
    emit_overwrite_at_once(e, function, point, idle);

    scratch_borrow(e, s, waits);
    regset_insert(&taken, s->address);
    regset_insert(&taken, s->address + 1);
    regset_insert(&taken, s->link);
    regset_erase(&taken, s->link + 1);
    regset_erase(&taken, s->data);
    regset_erase(&taken, s->data + 1);
    struct regset rest = taken;
    regset_remove(&rest, &idle);
    emit_overwrite(e, &rest);

    emit_draw(e, s->data, channel->state + STATE_WARP);
    emit_overwrite_predicates(e, &taken, s->data);
    emit_lag(e, s->data, s->predicate);
    emit_trap_if_changed(e, &taken, s->data + 1, s->predicate);
    scratch_return(e, s);
}

static bool emit_before(struct inserter *in, void *state, uint32_t index, struct error *err)
{
    (void)state;
    if (index < in->group_end || !probe_options_select(in->options, in->function, index))
        return true;
    struct point point = {index, &in->function->live[index], &in->hazards};
    struct scratch scratch;
    if (!find_scratch(in->function, point, &scratch, err))
        return false;
    inserter_make_room(in, index, &scratch);

    const struct regset *uniforms = &in->planner->spare_uniforms;
    regset_add(&in->result->own_uniforms, uniforms);
    emit_probe(&in->channel, in->function, point, &scratch, uniforms);
    in->result->may_trap = true;
    in->result->probe_count++;
    return true;
}

static bool is_on(const struct probe_options *options)
{
    return options->tortures;
}

const struct probe torture_probe = {.is_on = is_on, .emit_before = emit_before};
