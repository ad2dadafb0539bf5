/* The probe of `nan_trace`, which sends an event only where a NaN or an infinity is born.
 *
 * An instruction may overwrite its own inputs. So the probe stands before it, and runs a copy of it
 * whose result goes to scratch. */
#include "code/float_flow.h"
#include "rewrite/inserter.h"
#include "rewrite/probe_event.h"
#include "sass/arithmetic.h"
#include "sass/encode.h"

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

static void emit_probe(struct inserter *in, const struct scratch *scratch, struct site *site,
                       uint32_t index)
{
    struct probe_channel *channel = &in->channel;
    const struct sass_insn *insn = &in->function->insns[index];
    struct tester t = {channel->e, scratch, .insn = insn};
    t.result_count = sass_float_results(insn, t.results);
    t.results->expects_infinity |= insn->op == OP_MUFU && discards_infinity(in->function, index);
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

/* The site has no other mode's records, since it is seldom sent. */
static bool emit_before(struct inserter *in, void *state, uint32_t index, struct error *err)
{
    (void)state;
    const struct sass_insn *insn = &in->function->insns[index];
    struct float_result results[FLOAT_MAX_RESULTS];
    if (index < in->group_end || !probe_options_select(in->options, in->function, index) ||
        sass_never_runs(insn) || sass_float_results(insn, results) == 0 ||
        float_flow_chooses_mask(in->function, index))
        return true;
    struct site site;
    struct scratch scratch;
    if (!plan_own_site(in->planner, in->function, index, &in->hazards, MODE_NAN, add_step, NULL,
                       &site, err) ||
        !inserter_open(in, index, &site.sources, &scratch, err))
        return false;
    emit_probe(in, &scratch, &site, index);
    in->result->probe_count++;
    return true;
}

const struct probe nan_probe = {MODE_NAN, .sends_rarely = true, .emit_before = emit_before};
