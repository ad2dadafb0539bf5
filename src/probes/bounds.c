/* The probe of `bounds_trace`, which sends an event only before a trap, a call out of the cubin, or
   a global access that is misaligned or lies outside its bounds (see trace/twin_parameter.h). The
   first warp opens with the first bounds, which tell whether any are lacking. */
#include "code/pointer_flow.h"
#include "rewrite/inserter.h"
#include "rewrite/probe_address.h"
#include "rewrite/probe_event.h"
#include "rewrite/rewrite.h"
#include "sass/encode.h"
#include "sass/modifiers.h"
#include "sass/ordering.h"
#include "sass/tma.h"
#include "trace/record.h"

#include <stdlib.h>

struct bounds_state {
    struct pointer_terms *terms; /* for each instruction */
};

struct access {
    const struct sass_insn *insn;
    struct sass_memory memory;
    uint32_t bounds; /* where they lie in bank 0 */
};

/* The first bounds are those of an address with no terms. */
static uint32_t bounds_for(struct inserter *in, const struct pointer_terms *terms)
{
    struct twin_code *twin = in->planner->twin;
    size_t number = 0;
    while (number < twin->bounds_count && memcmp(&twin->bounds[number], terms, sizeof *terms) != 0)
        number++;
    twin->has_unbounded_access |= number == MAX_BOUNDS;
    if (number == MAX_BOUNDS)
        number = 0;
    else if (number == twin->bounds_count)
        twin->bounds[twin->bounds_count++] = *terms;
    return in->planner->first_bounds + (uint32_t)(number * sizeof(struct bounds));
}

/* Moves `last` from the first unit's last byte to the last unit's, unless it is before the start.
 */
static void emit_add_units(struct emitter *e, const struct scratch *s, struct reach reach)
{
    sass_reg last = s->address, units = s->data;
    emit(e, encode_compare(s->predicate, COMPARE_GT, last + 1, from_number(INT32_MAX),
                           unless(REG_PT)));
    emit(e, encode_mov(units, from_reg(reach.units)));
    emit(e, encode_and(units, units, BIT(BULK_MASK_SHIFT) - 1));
    emit(e, encode_add(units, units, from_number(UINT32_MAX)));
    emit_if(e, unless(s->predicate));
    emit(e, encode_multiply_add_wide(last, units, reach.size, last, true));
}

/* Sets the predicate in the lanes that go wrong. Bounds start on a
   sector, so an aligned access whose last byte lies within them lies there whole. */
static void emit_test(struct emitter *e, const struct scratch *s, const struct access *access)
{
    sass_reg last = s->address, size = s->data;
    struct reach reach = pointer_flow_reach(access->insn, &access->memory);
    uint32_t within = reach.size - 1;
    emit(e,
         encode_load_bank0(last, ACCESS_64, access->bounds + offsetof(struct bounds, minus_start)));
    probe_add_address(e, &access->memory, (int32_t)within, last, size);
    if (reach.units != REG_URZ)
        emit_add_units(e, s, reach);
    emit(e, encode_load_bank0(size, ACCESS_64, access->bounds + offsetof(struct bounds, size)));
    if (reach.flip)
        emit(e, encode_logic(REG_PT, last, last, from_number(reach.flip), REG_RZ, LUT_A ^ LUT_B));
    if (within > 0) {
        emit(e,
             encode_logic(s->predicate, REG_RZ, last, from_number(within), REG_RZ, ~LUT_A & LUT_B));
        emit_if(e, when(s->predicate));
        emit(e, encode_mov(last + 1, from_number(UINT32_MAX)));
    }
    struct sass_predicate guard = access->insn->guard;
    if (reg_is_uniform_predicate(guard.reg)) {
        emit(e, encode_copy_uniform_predicate(s->predicate, guard));
        emit_if(e, unless(s->predicate));
        emit(e, encode_mov(last + 1, from_number(0)));
        emit_if(e, unless(s->predicate));
        emit(e, encode_mov(size + 1, from_number(1)));
        guard = when(REG_PT);
    }
    emit(e, encode_compare(s->predicate, COMPARE_GE, last, from_reg(size), unless(REG_PT)));
    emit(e, encode_compare_high(s->predicate, COMPARE_GE, last + 1, size + 1, guard));
    struct sass_predicate gate = sass_gate(access->insn);
    if (gate.reg != REG_PT || gate.negated) {
        emit_if(e, (struct sass_predicate){gate.reg, !gate.negated});
        emit(e, encode_compare(s->predicate, COMPARE_LT, REG_RZ, from_reg(REG_RZ), unless(REG_PT)));
    }
}

static void add_pair(struct step_builder *builder, struct wire_step *step, sass_reg first,
                     bool is_pair)
{
    for (unsigned half = 0; !reg_is_constant(first) && half <= is_pair; half++) {
        sass_reg reg = (sass_reg)(first + half);
        step_add_numbered(builder, reg, (uint8_t)(reg_is_uniform(reg) ? reg - REG_UR0 : reg),
                          false);
        step->uniform_count += reg_is_uniform(reg);
    }
}

static void add_bounds(struct step_builder *builder, struct wire_step *step, uint32_t bounds)
{
    for (unsigned word = 0; word < BOUNDS_WORDS; word++)
        step_add_capture(builder, (struct capture){CAPTURE_BANK0, .number = bounds + 4 * word},
                         (uint8_t)(BOUNDS_FIRST_WORD + word));
    step->uniform_count += BOUNDS_WORDS;
}

static void add_opening_step(struct step_builder *builder)
{
    struct wire_step step = step_start(builder);
    step.flags = 0;
    add_bounds(builder, &step, builder->planner->first_bounds);
    step_finish(builder, &step);
}

static void add_step(struct step_builder *builder)
{
    const struct access *access = builder->state;
    struct wire_step step = step_start(builder);
    step.flags = 0;
    if (access) {
        add_pair(builder, &step, access->memory.base, access->memory.base_is_pair);
        add_pair(builder, &step, access->memory.uniform, access->memory.uniform_is_pair);
        add_pair(builder, &step, pointer_flow_reach(access->insn, &access->memory).units, false);
        add_bounds(builder, &step, access->bounds);
        struct sass_predicate gate = sass_gate(access->insn);
        step_add_capture(builder,
                         (struct capture){CAPTURE_MASK, .reg = gate.reg, .negated = gate.negated},
                         BOUNDS_GATE);
        step.uniform_count++;
    }
    step_finish(builder, &step);
}

/* Stores have a ration of their own, and loads share theirs with few others, so that a harmless
   read which every warp makes cannot crowd out the rest. */
static enum channel_topic topic_of(const struct access *access, uint32_t index)
{
    return access->memory.stores ? TOPIC_BAD_STORE
                                 : TOPIC_BAD_LOAD + index % (CHANNEL_TOPICS - TOPIC_BAD_LOAD);
}

static bool probe_access(struct inserter *in, uint32_t index, struct access *access,
                         struct error *err)
{
    struct emitter *e = &in->e;
    struct site site;
    struct scratch s, gate;
    if (!plan_own_site(in->planner, in->function, index, &in->hazards, MODE_BOUNDS, add_step,
                       access, &site, err) ||
        !inserter_open(in, index, &site.sources, &s, err))
        return false;
    struct detour detour = {0};
    bool has_gate = inserter_open_gate(in, index, &site.sources, 2, &gate);
    if (has_gate) {
        emit_test(e, &gate, access);
        detour = inserter_close_gate(in, &gate, when(gate.predicate));
    }
    struct label done = emit_label(e);
    scratch_borrow(e, &s, site.waits);
    channel_emit_rare_selection(&in->channel, &s, done);
    if (!has_gate) {
        emit_test(e, &s, access);
        emit(e, encode_vote(REG_RZ, s.predicate, when(s.predicate)));
        probe_emit_branch_if(e, unless(s.predicate), done);
    }
    if (in->channel.is_quiet)
        channel_emit_turn(&in->channel, &s, topic_of(access, index), done);
    event_send_before(&in->channel, &s, &site);
    if (in->channel.is_quiet)
        channel_emit_turn_taken(&in->channel, &s, topic_of(access, index));
    emit_bind(e, done);
    scratch_return(e, &s);
    if (has_gate)
        emit_end_detour(e, detour);
    return true;
}

/* Before a trap in the warps that run it, or as the first warp's opening. */
static bool probe_plainly(struct inserter *in, uint32_t index, bool is_opening, struct error *err)
{
    struct emitter *e = &in->e;
    struct site site;
    struct scratch s;
    if (!plan_own_site(in->planner, in->function, index, &in->hazards, MODE_BOUNDS,
                       is_opening ? add_opening_step : add_step, NULL, &site, err) ||
        !inserter_open(in, index, &site.sources, &s, err))
        return false;
    struct label done = emit_label(e);
    scratch_borrow(e, &s, site.waits);
    channel_emit_rare_selection(&in->channel, &s, done);
    if (is_opening)
        channel_emit_warp_number(&in->channel, s.data);
    else
        probe_emit_mask(e, &s, s.data, in->function->insns[index].guard);
    emit(e, encode_compare(s.predicate, is_opening ? COMPARE_GT : COMPARE_EQ, s.data,
                           from_reg(REG_RZ), unless(REG_PT)));
    probe_emit_branch_if(e, when(s.predicate), done);
    event_send_before(&in->channel, &s, &site);
    emit_bind(e, done);
    scratch_return(e, &s);
    return true;
}

/* A failed assert calls the device runtime. With callees of its own, a kernel's calls are mostly to
   those. */
static bool may_trap(const struct inserter *in, const struct sass_insn *insn)
{
    return insn->op == OP_BPT || (insn->flow == FLOW_CALL_ABSOLUTE && !in->planner->has_callees);
}

/* Tensor maps and textures hold their own addresses. */
static bool escapes_bounds(const struct sass_insn *insn)
{
    struct sass_tma tma;
    return sass_tma_operands(insn, &tma) || uses_texture_or_surface(insn);
}

static bool emit_before(struct inserter *in, void *state, uint32_t index, struct error *err)
{
    const struct bounds_state *own = state;
    struct access access = {.insn = &in->function->insns[index]};
    if (index == 0 && in->function->source->is_kernel && !in->options->is_checked &&
        !probe_plainly(in, 0, true, err))
        return false;
    if (index < in->group_end || sass_never_runs(access.insn) ||
        !probe_options_select(in->options, in->function, index))
        return true;
    bool is_access = pointer_flow_access(access.insn, &access.memory);
    in->planner->twin->has_unbounded_access |=
        is_access ? own->terms[index].count == 0 : escapes_bounds(access.insn);
    if (!is_access && !may_trap(in, access.insn))
        return true;
    in->result->probe_count++;
    if (!is_access)
        return probe_plainly(in, index, false, err);
    access.bounds = bounds_for(in, &own->terms[index]);
    return probe_access(in, index, &access, err);
}

static bool begin(struct inserter *in, void *state, struct error *err)
{
    struct bounds_state *own = state;
    if (in->function->source->is_kernel)
        in->planner->twin->bounds_count = 1;
    own->terms = pointer_flow_solve(in->function);
    return own->terms || fail_memory(err);
}

static void end(struct inserter *in, void *state, bool succeeded)
{
    (void)in, (void)succeeded;
    free(((struct bounds_state *)state)->terms);
}

const struct probe bounds_probe = {
    MODE_BOUNDS,          .state_size = sizeof(struct bounds_state),
    .sends_rarely = true, .begin = begin,
    .end = end,           .emit_before = emit_before,
};
