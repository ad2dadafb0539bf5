/* The probe of `nan_trace`, which sends an event only where a NaN or an infinity is born.
 *
 * An instruction may overwrite its own inputs. So the probe stands before it, and runs a copy of it
 * whose result goes to scratch. A branch for each instruction would cost too much, so the probes of
 * later ones whose inputs are ready stand there too, behind one gate. */
#include "base/util.h"
#include "code/float_flow.h"
#include "probes/nan_gate.h"
#include "rewrite/probe_event.h"
#include "sass/arithmetic.h"
#include "sass/encode.h"

#include <stdlib.h>

enum {
    MAX_MEMBERS = 24,
    LOOK_AHEAD = 128, /* instructions */
};

/* Instructions whose probes stand before the first of them. */
struct group {
    unsigned count;
    uint32_t members[MAX_MEMBERS];
    struct regset sources;
    bool has_wide_result;
};

struct nan_state {
    bool *is_tested; /* for each instruction */
};

struct tester {
    struct emitter *e;
    const struct scratch *scratch;
    const struct sass_insn *insn;
    unsigned result_count;
    struct float_result results[FLOAT_MAX_RESULTS]; /* with their outputs in scratch */
};

static sass_reg in_scratch(const struct tester *t, sass_reg destination)
{
    return (sass_reg)(t->scratch->data + destination - t->insn->operands[0].reg);
}

static void emit_copy(const struct tester *t)
{
    emit(t->e, encode_redirected(t->insn->word, t->scratch->data));
}

/* Sets scratch's predicate to whether the number is of `class` or worse, or else `already`. It
   overwrites the first address register. */
static void emit_test(const struct tester *t, struct float_operand number, enum float_class class,
                      struct sass_predicate already)
{
    const struct scratch *s = t->scratch;
    struct float_masks masks = float_masks_of(number.format);
    sass_reg from = number.reg;
    if (reg_is_uniform(from)) {
        emit(t->e, encode_mov(s->address, from_reg(from)));
        from = s->address;
    }
    emit(t->e, encode_logic(REG_PT, s->address, from, from_number(masks.magnitude), REG_RZ,
                            LUT_A & LUT_B));
    emit(t->e, encode_compare(s->predicate, class == FLOAT_NAN ? COMPARE_GT : COMPARE_GE,
                              s->address, from_number(masks.infinity), already));
}

static void emit_leave_unless_any(const struct tester *t, struct label done)
{
    sass_reg predicate = t->scratch->predicate;
    emit(t->e, encode_vote(REG_RZ, predicate, when(predicate)));
    probe_emit_branch_if(t->e, unless(predicate), done);
}

/* Adds to `born` the lanes whose output is of `class` or worse, while none of their inputs is. */
static void emit_births(const struct tester *t, const struct float_result *result,
                        enum float_class class, sass_reg born)
{
    const struct scratch *s = t->scratch;
    struct sass_predicate innocent = unless(s->predicate);
    emit_test(t, result->output, class, unless(REG_PT));
    for (unsigned i = 0; i < result->input_count; i++) {
        /* A choice passes on only the very number that it is given. */
        if (t->insn->op == OP_FSEL)
            emit(t->e, encode_compare(s->predicate, COMPARE_EQ, result->output.reg,
                                      from_reg(result->inputs[i].reg), innocent));
        else
            emit_test(t, result->inputs[i], class, innocent);
        innocent = when(s->predicate);
    }
    if (result->parameter) {
        emit(t->e, encode_load_bank0(s->address, ACCESS_32, result->parameter));
        emit_test(t, (struct float_operand){s->address, result->parameter_format}, class, innocent);
        innocent = when(s->predicate);
    }
    innocent.negated = !innocent.negated;
    emit(t->e, encode_vote(s->address, REG_PT, innocent));
    emit(t->e, encode_logic(REG_PT, born, born, from_reg(s->address), REG_RZ, LUT_A | LUT_B));
}

/* Skips the probe unless a NaN or an infinity arises here. Finite results take only the first test.
 */
static void emit_leave_unless_born(const struct tester *t, struct label done)
{
    const struct scratch *s = t->scratch;
    for (unsigned i = 0; i < t->result_count; i++)
        emit_test(t, t->results[i].output,
                  t->results[i].expects_infinity ? FLOAT_NAN : FLOAT_INFINITE,
                  i == 0 ? unless(REG_PT) : when(s->predicate));
    emit_leave_unless_any(t, done);

    sass_reg born = s->address + 1;
    emit(t->e, encode_mov(born, from_number(0)));
    for (unsigned i = 0; i < t->result_count; i++) {
        if (!t->results[i].expects_infinity)
            emit_births(t, &t->results[i], FLOAT_INFINITE, born);
        emit_births(t, &t->results[i], FLOAT_NAN, born);
    }
    probe_emit_mask(t->e, s, s->address, t->insn->guard);
    emit(t->e,
         encode_logic(s->predicate, REG_RZ, born, from_reg(s->address), REG_RZ, LUT_A & LUT_B));
    emit_leave_unless_any(t, done);
}

/* An optimiser takes the roots of millions of zeros in each step. */
static bool discards_infinity(const struct function *function, uint32_t index)
{
    bool is_tested = false;
    for (uint32_t i = index > ROOT_TEST_DISTANCE ? index - ROOT_TEST_DISTANCE : 0;
         i <= index + ROOT_TEST_DISTANCE && i < function->count; i++)
        is_tested |= sass_tests_root_range(&function->insns[i], &function->insns[index]);
    return is_tested;
}

static unsigned results_of(const struct function *function, uint32_t index,
                           struct float_result *results)
{
    const struct sass_insn *insn = &function->insns[index];
    unsigned count = sass_float_results(insn, results);
    results->expects_infinity |= insn->op == OP_MUFU && discards_infinity(function, index);
    return count;
}

static void emit_probe(struct inserter *in, const struct scratch *scratch, struct site *site,
                       uint32_t index)
{
    struct probe_channel *channel = &in->channel;
    const struct sass_insn *insn = &in->function->insns[index];
    struct tester t = {channel->e, scratch, .insn = insn};
    t.result_count = results_of(in->function, index, t.results);
    for (unsigned i = 0; i < t.result_count; i++)
        t.results[i].output.reg = in_scratch(&t, t.results[i].output.reg);
    for (unsigned i = 0; i < site->capture_count; i++) {
        if (site->captures[i].after)
            site->captures[i].reg = in_scratch(&t, site->captures[i].reg);
    }

    struct label done = emit_label(t.e);
    scratch_borrow(t.e, scratch, site->waits);
    channel_emit_rare_selection(channel, scratch, done);
    emit_copy(&t);
    emit_leave_unless_born(&t, done);
    event_send_before(channel, scratch, site);
    emit_copy(&t); /* again, since sending took all the scratch */
    event_send_after(channel, scratch, site);
    emit_bind(t.e, done);
    scratch_return(t.e, scratch);
}

/* The record has the result, then the inputs. */
static void add_step(struct step_builder *builder)
{
    struct wire_step step = step_start(builder);
    step.flags = 0;
    REGSET_FOR_EACH (reg, &builder->insn->defs)
        step_add_numbered(builder, reg, (uint8_t)reg, true);
    step_add_inputs(builder, &step);
    step_finish(builder, &step);
}

static bool wants_test(const struct inserter *in, const struct nan_state *own, uint32_t index)
{
    const struct sass_insn *insn = &in->function->insns[index];
    struct float_result results[FLOAT_MAX_RESULTS];
    return !own->is_tested[index] && probe_options_select(in->options, in->function, index) &&
           !sass_never_runs(insn) && sass_float_results(insn, results) > 0 &&
           !sass_keeps_class(insn) && !float_flow_chooses_mask(in->function, index);
}

/* What a probe before the instruction cannot read without waiting longer than that does. */
static struct regset unready_at(const struct inserter *in, uint32_t index)
{
    const struct sass_insn *insn = &in->function->insns[index];
    struct regset unready = function_untouchable(in->function, index, &in->hazards);
    unsigned waits = sass_hazards_waits_to_read(&in->hazards, insn);
    for (unsigned i = 0; i < SASS_SCOREBOARDS; i++) {
        if (!(waits & BIT(i)))
            regset_add(&unready, &in->hazards.scoreboarded[i]);
    }
    regset_remove(&unready, &insn->uses);
    return unready;
}

static struct group gather(const struct inserter *in, const struct nan_state *own, uint32_t first)
{
    const struct function *function = in->function;
    uint64_t end =
        min_u64(function->cfg.blocks[function->cfg.block_of[first]].end, first + LOOK_AHEAD);
    struct regset unready = unready_at(in, first);
    struct group group = {0};
    for (uint32_t i = first; i < end && group.count < MAX_MEMBERS; i++) {
        const struct sass_insn *insn = &function->insns[i];
        if (insn->flags & (INSN_REGISTERS_RELEASE | INSN_REGISTERS_ACQUIRE))
            break;
        if (!regset_overlaps(&insn->uses, &unready) && wants_test(in, own, i)) {
            group.members[group.count++] = i;
            group.has_wide_result |= insn->operands[0].width > 1;
            regset_add(&group.sources, &insn->uses);
        }
        regset_add(&unready, &insn->defs);
    }
    return group;
}

static void test_copy(struct nan_gate *gate, const struct sass_insn *insn, sass_reg copy)
{
    struct float_result results[FLOAT_MAX_RESULTS];
    unsigned count = sass_float_results(insn, results);
    for (unsigned i = 0; i < count; i++) {
        struct float_operand output = results[i].output;
        if (i == 0 || output.reg != results[0].output.reg)
            nan_gate_test(gate, insn->guard, copy + output.reg - insn->operands[0].reg,
                          float_type_of(output.format));
    }
}

/* Where there are two registers for copies, each is made while the one before is tested. */
static void test_copies(struct nan_gate *gate, const struct function *function,
                        const struct group *group)
{
    const struct scratch *s = &gate->scratch;
    sass_reg first = group->has_wide_result ? s->data : s->address + 1;
    sass_reg second = group->has_wide_result ? s->link : s->data;
    unsigned lag = second != REG_RZ;
    const sass_reg copies[2] = {first, lag ? second : first};
    for (unsigned i = 0; i < group->count + lag; i++) {
        if (i < group->count)
            emit(&gate->in->e,
                 encode_redirected(function->insns[group->members[i]].word, copies[i % 2]));
        if (i >= lag)
            test_copy(gate, &function->insns[group->members[i - lag]], copies[(i - lag) % 2]);
    }
}

/* A mask's infinities fail the gate, but are only passed on. So a second gate leads to `done`
   unless some result is a NaN, or is infinite and larger than its inputs. */
static void emit_second_gate(struct nan_gate *gate, const struct function *function,
                             const struct group *group, struct label done)
{
    nan_gate_reopen(gate);
    for (unsigned i = 0; i < group->count; i++) {
        const struct sass_insn *insn = &function->insns[group->members[i]];
        struct float_result results[FLOAT_MAX_RESULTS];
        sass_reg copy = group->has_wide_result ? gate->scratch.data : gate->scratch.address + 1;
        emit(&gate->in->e, encode_redirected(insn->word, copy));
        if (results_of(function, group->members[i], results) == 1 &&
            results->output.format == FLOAT_32) {
            nan_gate_test_birth(gate, insn, results, copy);
        } else {
            test_copy(gate, insn, copy);
            nan_gate_take_sum(gate);
        }
    }
    nan_gate_close_to(gate, done);
}

/* The site has no other mode's records, since it is seldom sent. */
static bool probe_member(struct inserter *in, uint32_t place, uint32_t member, struct error *err)
{
    struct site site;
    struct scratch scratch;
    if (!plan_own_site(in->planner, in->function, member, &in->hazards, MODE_NAN, add_step, NULL,
                       &site, err) ||
        !inserter_open(in, place, &site.sources, &scratch, err))
        return false;
    emit_probe(in, &scratch, &site, member);
    in->result->probe_count++;
    return true;
}

static bool emit_before(struct inserter *in, void *state, uint32_t index, struct error *err)
{
    struct nan_state *own = state;
    if (index < in->group_end || !wants_test(in, own, index))
        return true;
    struct group group = gather(in, own, index);
    struct nan_gate gate;
    if (!nan_gate_open(&gate, in, index, &group.sources, 1 + group.has_wide_result))
        return probe_member(in, index, index, err);
    test_copies(&gate, in->function, &group);
    struct detour detour = nan_gate_close(&gate);
    struct label done = emit_label(&in->e);
    emit_second_gate(&gate, in->function, &group, done);
    for (unsigned i = 0; i < group.count; i++) {
        own->is_tested[group.members[i]] = true;
        if (!probe_member(in, index, group.members[i], err))
            return false;
    }
    emit_bind(&in->e, done);
    emit_end_detour(&in->e, detour);
    return true;
}

static bool begin(struct inserter *in, void *state, struct error *err)
{
    struct nan_state *own = state;
    own->is_tested = calloc(in->function->count, sizeof *own->is_tested);
    return own->is_tested || fail_memory(err);
}

static void end(struct inserter *in, void *state, bool succeeded)
{
    (void)in, (void)succeeded;
    free(((struct nan_state *)state)->is_tested);
}

const struct probe nan_probe = {
    MODE_NAN,
    .state_size = sizeof(struct nan_state),
    .sends_rarely = true,
    .begin = begin,
    .end = end,
    .emit_before = emit_before,
};
