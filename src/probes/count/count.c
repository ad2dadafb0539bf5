/* The probes of `instr_profile` (see counters.h). */
#include "base/modes.h"
#include "base/util.h"
#include "probes/count/counters.h"
#include "rewrite/inserter.h"
#include "rewrite/rewrite.h"
#include "sass/encode.h"

#include <stddef.h>

struct counting {
    struct counters counters;
    size_t next_stretch;
};

static void emit_clear(struct emitter *e, sass_reg pair)
{
    emit(e, encode_uniform_add_to_pair(e->dialect, pair, REG_URZ, REG_URZ));
}

static void emit_prologue(struct inserter *in, void *state)
{
    enum {
        COPY = 2,
        COPY_BYTES,
        FIRST_COPY,
        COPY_MASK,
    };
    const struct counters *counters = &((struct counting *)state)->counters;
    struct emitter *e = &in->e;
    uint32_t address =
        in->planner->counter_parameter + offsetof(struct counter_parameter, counters);

    emit_begin(e, SASS_SCOREBOARDS - 1, 0, 0);
    emit(e, encode_read_special(COPY, SPECIAL_SM));
    emit(e, encode_load_bank0(REG_STACK_POINTER, ACCESS_32, e->dialect->bank0->stack_pointer));
    emit(e, encode_load_bank0(FIRST_COPY, ACCESS_32, address));
    emit(e, encode_load_bank0(COPY_BYTES, ACCESS_32,
                              in->planner->counter_parameter +
                                  offsetof(struct counter_parameter, copy_bytes)));
    emit(e, encode_load_bank0(COPY_MASK, ACCESS_32,
                              in->planner->counter_parameter +
                                  offsetof(struct counter_parameter, copy_mask)));
    emit(e, encode_load_uniform(e->dialect, in->planner->counter_state + STATE_COUNTERS + 1,
                                ACCESS_32, address + sizeof(uint32_t)));
    if (counters->held_count > 0)
        emit(e, encode_uniform_add(e->dialect, in->planner->counter_state + STATE_ONE, REG_URZ, 1));
    for (unsigned i = 0; i < counters->held_count; i++)
        emit_clear(e, counters->held[i].pair);
    emit(e, encode_logic(REG_PT, COPY, COPY, from_reg(COPY_MASK), REG_RZ, LUT_A & LUT_B));
    emit(e, encode_multiply_add(COPY, COPY, from_reg(COPY_BYTES), FIRST_COPY));
    emit(e, encode_to_uniform(e->dialect, in->planner->counter_state + STATE_COUNTERS, COPY));
    emit_drain(e);
}

static void emit_stalled(struct emitter *e, struct sass_word word, unsigned stall)
{
    sass_set(&word, SASS_STALL, stall);
    emit_verbatim(e, word);
}

/* For a stretch whose counts are in registers. It touches nothing of the program's, so it neither
   waits nor needs scratch. */
static void emit_in_registers(struct inserter *in, const struct stretch *stretch)
{
    struct emitter *e = &in->e;
    sass_reg lanes = in->planner->counter_state + STATE_TEMPORARY;
    struct sass_word count_pass = encode_uniform_add_to_pair(
        e->dialect, stretch->passes, stretch->passes, in->planner->counter_state + STATE_ONE);
    if (!stretch_counts_lanes(stretch)) {
        emit_stalled(e, count_pass, 2);
        return;
    }
    emit_stalled(e, encode_uniform_vote(lanes, when(REG_PT)), UNIFORM_TO_UNIFORM_CYCLES - 2);
    emit_stalled(e, count_pass, 2);
    emit_stalled(e, encode_uniform_count_bits(lanes, lanes, true), UNIFORM_TO_UNIFORM_CYCLES);
    emit_stalled(
        e, encode_uniform_add_to_pair(e->dialect, stretch->missing, stretch->missing, lanes), 2);
}

/* Borrows scratch, without spilling the pairs that the counting probes do not use. */
static void borrow(struct emitter *e, struct scratch *scratch, bool uses_address, unsigned waits)
{
    if (!uses_address)
        scratch->spilled &= ~BIT(SCRATCH_ADDRESS);
    if (!scratch->saves_predicate)
        scratch->spilled &= ~BIT(SCRATCH_LINK);
    scratch_borrow(e, scratch, waits);
}

/* The elected lane adds the pair to a counter. */
static void emit_add(struct inserter *in, const struct scratch *s, uint32_t counter, sass_reg pair)
{
    int32_t offset = (int32_t)(counter * sizeof(uint64_t));
    emit_if(&in->e, when(s->predicate));
    emit(&in->e,
         encode_add_to_memory(
             in->e.dialect, at_uniform(in->planner->counter_state + STATE_COUNTERS, REG_RZ, offset),
             pair));
}

static void emit_in_memory(struct inserter *in, struct scratch s, const struct stretch *stretch)
{
    struct emitter *e = &in->e;
    sass_reg lanes = in->planner->counter_state + STATE_TEMPORARY;
    bool counts_lanes = stretch_counts_lanes(stretch);

    borrow(e, &s, counts_lanes, 0);
    if (counts_lanes)
        emit(e, encode_uniform_vote(lanes, when(REG_PT)));
    probe_emit_elect(e, s.predicate, s.data, s.data + 1);
    emit(e, encode_mov(s.data, from_number(1)));
    emit(e, encode_mov(s.data + 1, from_reg(REG_RZ)));
    if (counts_lanes) {
        emit(e, encode_mov(s.address + 1, from_reg(REG_RZ)));
        emit(e, encode_uniform_count_bits(lanes, lanes, true));
    }
    emit_add(in, &s, stretch->counter, s.data);
    if (counts_lanes) {
        emit(e, encode_mov(s.address, from_reg(lanes)));
        /* Most passes lack no lane, and an addition to memory costs more than this test. */
        emit_if(e, when(s.predicate));
        emit(e,
             encode_compare(s.predicate, COMPARE_GT, s.address, from_reg(REG_RZ), unless(REG_PT)));
        emit_add(in, &s, stretch->counter + 1, s.address);
    }
    scratch_return(e, &s);
}

/* Leaves in the temporary the lanes that take the exit; goes to `skip` if there are none. */
static void emit_find_leaving(struct inserter *in, const struct scratch *s,
                              const struct sass_insn *exit, struct label skip)
{
    struct emitter *e = &in->e;
    sass_reg lanes = in->planner->counter_state + STATE_TEMPORARY;
    if (sass_always_runs(exit) && !(exit->flags & INSN_CONDITIONAL)) {
        emit(e, encode_uniform_vote(lanes, when(REG_PT)));
        return;
    }
    probe_emit_mask(e, s, s->data, exit->guard);
    probe_emit_mask(e, s, s->data + 1, exit->condition);
    emit(e, encode_logic(s->predicate, s->data, s->data, from_reg(s->data + 1), REG_RZ,
                         LUT_A & LUT_B));
    probe_emit_branch_if(e, unless(s->predicate), skip);
    emit(e, encode_to_uniform(e->dialect, lanes, s->data));
}

static void emit_exit(struct inserter *in, void *state, const struct scratch *scratch,
                      uint32_t index)
{
    const struct counters *counters = &((struct counting *)state)->counters;
    const struct sass_insn *exit = &in->function->insns[index];
    uint64_t held = counters->held_by_block[in->function->cfg.block_of[index]];
    struct scratch s = *scratch;
    struct emitter *e = &in->e;
    sass_reg lanes = in->planner->counter_state + STATE_TEMPORARY;
    struct label done = emit_label(e);

    s.settle_cycles = (uint8_t)max_u64(s.settle_cycles, UNIFORM_SETTLE_CYCLES);
    borrow(e, &s, held != 0, (unsigned)sass_get(exit->word, SASS_WAIT_MASK));
    emit_find_leaving(in, &s, exit, done);
    probe_emit_elect(e, s.predicate, s.data, s.data + 1);
    emit(e, encode_uniform_count_bits(lanes, lanes, false));

    /* Other lanes of the warp may count on, so each pair starts again from 0. */
    for (bool odd = false; held; held &= held - 1, odd = !odd) {
        const struct held_count *count = &counters->held[__builtin_ctzll(held)];
        sass_reg pair = odd ? s.data : s.address;
        emit(e, encode_mov(pair, from_reg(count->pair)));
        emit(e, encode_mov(pair + 1, from_reg(count->pair + 1)));
        emit_clear(e, count->pair);
        emit_add(in, &s, count->counter, pair);
    }
    emit(e, encode_mov(s.data + 1, from_reg(REG_RZ)));
    emit(e, encode_mov(s.data, from_reg(lanes)));
    emit_add(in, &s, COUNTER_OF_ENDED_THREADS, s.data);
    emit_bind(e, done);
    scratch_return(e, &s);
}

static bool emit_before(struct inserter *in, void *state, uint32_t index, struct error *err)
{
    struct counting *counting = state;
    if (counting->next_stretch == counting->counters.stretch_count ||
        counting->counters.stretches[counting->next_stretch].first != index)
        return true;
    const struct stretch *stretch = &counting->counters.stretches[counting->next_stretch++];
    struct scratch scratch;
    in->result->probe_count++;
    if (stretch->passes != REG_URZ) {
        inserter_make_room(in, index, NULL);
        emit_in_registers(in, stretch);
        return true;
    }
    if (!inserter_open(in, index, &(struct regset){0}, &scratch, err))
        return false;
    emit_in_memory(in, scratch, stretch);
    return true;
}

static bool begin(struct inserter *in, void *state, struct error *err)
{
    struct planner *planner = in->planner;
    in->result->counter_state = planner->counter_state;
    for (unsigned i = 0; i < STATE_REGISTERS; i++)
        regset_insert(&in->result->own_uniforms, planner->counter_state + i);
    /* A count in registers cannot stand between other probes, and beside events it gains little. */
    bool is_alone = !probe_set_uses(planner->set, PARAMETER_CHANNEL);
    return counters_plan(&((struct counting *)state)->counters, in->function,
                         planner->twin->counter_count,
                         is_alone ? planner->spare_uniforms : (struct regset){0}, err);
}

static void end(struct inserter *in, void *state, bool succeeded)
{
    struct counters *counters = &((struct counting *)state)->counters;
    if (succeeded) {
        counters_describe(counters, in->function, &in->planner->stretches);
        in->planner->twin->counter_count = counters->end_counter;
        for (unsigned i = 0; i < counters->held_count; i++) {
            regset_insert(&in->result->own_uniforms, counters->held[i].pair);
            regset_insert(&in->result->own_uniforms, counters->held[i].pair + 1);
        }
    }
    counters_free(counters);
}

static bool is_on(const struct probe_options *options)
{
    return options->counts;
}

const struct probe count_probe = {
    .is_on = is_on,
    .state_size = sizeof(struct counting),
    .parameter_regions = BIT(PARAMETER_COUNTERS),
    .begin = begin,
    .end = end,
    .emit_prologue = emit_prologue,
    .emit_before = emit_before,
    .emit_exit = emit_exit,
};
