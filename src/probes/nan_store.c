/* The probe of `nan_store_trace`, which sends an event only where a NaN or an infinity is stored.
 */
#include "code/float_flow.h"
#include "probes/nan_gate.h"
#include "rewrite/probe_event.h"
#include "sass/encode.h"

struct store_state {
    struct stored_floats_list stores;
    size_t next;
};

/* Sets the predicate if some lane that runs the store has a number of `class` or worse. */
static void emit_test(struct emitter *e, const struct scratch *s, const struct sass_insn *insn,
                      const struct stored_floats *stored, enum float_class class,
                      bool only_positive)
{
    sass_reg found = REG_RZ;
    for (unsigned i = 0; i < stored->count; i++) {
        for (enum float_type type = 0; type < FLOAT_TYPES; type++) {
            struct float_test test = float_test_for(stored->places[i], type, class);
            if (!test.signs)
                continue;
            emit(e, encode_logic(REG_PT, s->address, stored->registers[i],
                                 from_number(test.magnitudes), REG_RZ, LUT_A & LUT_B));
            emit(e, encode_add(s->address, s->address, from_number(test.bias)));
            if (only_positive)
                emit(e, encode_logic(REG_PT, s->address, s->address, from_reg(stored->registers[i]),
                                     REG_RZ, LUT_A & ~LUT_B));
            emit(e, encode_logic(REG_PT, s->data, s->address, from_number(test.signs), found,
                                 (LUT_A & LUT_B) | LUT_C));
            found = s->data;
        }
    }
    struct sass_predicate is_off = {insn->guard.reg, !insn->guard.negated};
    if (reg_is_uniform_predicate(is_off.reg)) {
        emit(e, encode_copy_uniform_predicate(s->predicate, is_off));
        is_off = when(s->predicate);
    }
    emit(e, encode_compare(s->predicate, COMPARE_EQ, found, from_reg(REG_RZ), is_off));
    emit(e, encode_vote(REG_RZ, s->predicate, unless(s->predicate)));
}

static void emit_ration(struct probe_channel *channel, const struct scratch *s,
                        const struct sass_insn *insn, const struct stored_floats *stored,
                        struct label done)
{
    struct emitter *e = channel->e;
    emit(e, encode_mov(s->data + 1, from_number(TOPIC_DOUBTFUL)));
    if (!(stored->facts & (STORED_MAY_BE_INTEGER | STORED_MAY_BE_CHOSEN))) {
        emit_test(e, s, insn, stored, FLOAT_INFINITE, true);
        emit_if(e, when(s->predicate));
        emit(e, encode_mov(s->data + 1, from_number(TOPIC_PLUS_INFINITY)));
    }
    emit_test(e, s, insn, stored, FLOAT_NAN, stored->facts & STORED_MAY_BE_INTEGER);
    emit_if(e, when(s->predicate));
    emit(e, encode_mov(s->data + 1, from_number(TOPIC_NAN)));
    channel_emit_ration(channel, s, done);
}

static bool has_type(uint32_t places, enum float_type type)
{
    return float_test_for(places, type, FLOAT_INFINITE).signs != 0;
}

/* Returns whether there is one. */
static bool emit_gate(struct inserter *in, const struct stored_floats *stored,
                      struct detour *detour)
{
    struct nan_gate gate;
    const struct sass_insn *insn = &in->function->insns[stored->index];
    for (unsigned i = 0; i < stored->count; i++) {
        for (enum float_type type = 0; type < FLOAT_TYPES; type++) {
            if (has_type(stored->places[i], type) && !nan_gate_can_test(in->function, type))
                return false;
        }
    }
    if (!nan_gate_open(&gate, in, stored->index, &insn->uses, 1))
        return false;
    for (unsigned i = 0; i < stored->count; i++) {
        for (enum float_type type = 0; type < FLOAT_TYPES; type++) {
            if (has_type(stored->places[i], type))
                nan_gate_test(&gate, insn->guard, stored->registers[i], type);
        }
    }
    *detour = nan_gate_close(&gate);
    return true;
}

static void add_fact(struct step_builder *builder, struct wire_step *step, unsigned name,
                     uint32_t value)
{
    step_add_capture(builder, (struct capture){CAPTURE_NUMBER, .number = value}, (uint8_t)name);
    step->uniform_count++;
}

static void add_step(struct step_builder *builder)
{
    const struct stored_floats *stored = builder->state;
    struct wire_step step = step_start(builder);
    step.flags = 0;
    for (unsigned i = 0; i < stored->count; i++)
        step_add_numbered(builder, stored->registers[i], (uint8_t)stored->registers[i], false);
    add_fact(builder, &step, STORE_FACTS, stored->facts);
    add_fact(builder, &step, STORE_MMA,
             stored->mma ? builder->function->first_opcode_id + stored->mma : 0);
    for (unsigned i = 0; i < stored->count; i++)
        add_fact(builder, &step, STORE_PLACES + i, stored->places[i]);
    step_finish(builder, &step);
}

static bool emit_before(struct inserter *in, void *state, uint32_t index, struct error *err)
{
    struct store_state *own = state;
    if (own->next == own->stores.count || own->stores.items[own->next].index != index)
        return true;
    struct stored_floats *stored = &own->stores.items[own->next++];
    if (!probe_options_select(in->options, in->function, index))
        return true;
    if (index < in->group_end)
        return fail(err, "0x%x: a store inside a collective region", index * SASS_WORD_BYTES);
    struct site site;
    struct scratch scratch;
    if (!plan_own_site(in->planner, in->function, index, &in->hazards, MODE_NAN_STORE, add_step,
                       stored, &site, err) ||
        !inserter_open(in, index, &site.sources, &scratch, err))
        return false;

    const struct sass_insn *insn = &in->function->insns[index];
    struct detour detour;
    bool has_gate = emit_gate(in, stored, &detour);
    struct label done = emit_label(&in->e);
    scratch_borrow(&in->e, &scratch, site.waits);
    channel_emit_rare_selection(&in->channel, &scratch, done);
    emit_test(&in->e, &scratch, insn, stored, FLOAT_INFINITE, false);
    probe_emit_branch_if(&in->e, unless(scratch.predicate), done);
    if (in->channel.is_quiet)
        emit_ration(&in->channel, &scratch, insn, stored, done);
    event_send_before(&in->channel, &scratch, &site);
    emit_bind(&in->e, done);
    scratch_return(&in->e, &scratch);
    if (has_gate)
        emit_end_detour(&in->e, detour);
    in->result->probe_count++;
    return true;
}

static bool begin(struct inserter *in, void *state, struct error *err)
{
    return float_flow_find_stores(in->function, &((struct store_state *)state)->stores, err);
}

static void end(struct inserter *in, void *state, bool succeeded)
{
    (void)in, (void)succeeded;
    array_free(&((struct store_state *)state)->stores);
}

const struct probe nan_store_probe = {
    MODE_NAN_STORE,       .state_size = sizeof(struct store_state),
    .sends_rarely = true, .begin = begin,
    .end = end,           .emit_before = emit_before,
};
