#include "probes/nan_gate.h"

#include "sass/encode.h"
#include "sass/tables/form.h"

bool nan_gate_can_test(const struct function *function, enum float_type type)
{
    return type < FLOAT_TYPE_BFLOAT ||
           (type == FLOAT_TYPE_BFLOAT && function->arch->generation >= SM_80);
}

bool nan_gate_open(struct nan_gate *gate, struct inserter *in, uint32_t index,
                   const struct regset *keep, unsigned pairs)
{
    *gate = (struct nan_gate){in, .sum = REG_RZ};
    return inserter_open_gate(in, index, keep, pairs, &gate->scratch);
}

/* A double's upper half is taken for a float, which raises a false alarm only beyond 2^1017. */
void nan_gate_test(struct nan_gate *gate, struct sass_predicate guard, sass_reg reg,
                   enum float_type type)
{
    sass_reg sum = gate->scratch.address;
    if (reg_is_uniform_predicate(guard.reg))
        guard = when(REG_PT);
    if (gate->sum == REG_RZ && guard.reg != REG_PT) {
        emit(&gate->in->e, encode_mov(sum, from_number(0)));
        gate->sum = sum;
    }
    emit_if(&gate->in->e, guard);
    emit(&gate->in->e, encode_add_times_zero(type, sum, reg, gate->sum));
    gate->sum = sum;
}

struct detour nan_gate_close(struct nan_gate *gate)
{
    sass_reg predicate = gate->scratch.predicate;
    emit(&gate->in->e,
         encode_compare(predicate, COMPARE_EQ, gate->sum, from_reg(REG_RZ), unless(REG_PT)));
    return inserter_close_gate(gate->in, &gate->scratch, unless(predicate));
}

void nan_gate_reopen(struct nan_gate *gate)
{
    struct emitter *e = &gate->in->e;
    gate->sum = REG_RZ;
    scratch_borrow(e, &gate->scratch, 0);
    emit(e, encode_compare(gate->scratch.predicate, COMPARE_GT, REG_RZ, from_reg(REG_RZ),
                           unless(REG_PT)));
}

/* To leave out an input only raises a false alarm. */
void nan_gate_test_birth(struct nan_gate *gate, const struct sass_insn *insn,
                         const struct float_result *result, sass_reg copy)
{
    struct emitter *e = &gate->in->e;
    sass_reg largest = gate->scratch.address, alarm = gate->scratch.predicate;
    struct source bound =
        from_number(float_masks_of(FLOAT_32).infinity - !result->expects_infinity);
    for (unsigned i = 0; insn->op != OP_FSEL && i < result->input_count; i++) {
        if (result->inputs[i].format != FLOAT_32 || reg_is_uniform(result->inputs[i].reg))
            continue;
        emit(e, encode_larger_magnitude(largest, result->inputs[i].reg, bound));
        bound = from_reg(largest);
    }
    if (!reg_is_uniform_predicate(insn->guard.reg))
        emit_if(e, insn->guard);
    emit(e, encode_exceeds(alarm, copy, bound, when(alarm)));
}

void nan_gate_take_sum(struct nan_gate *gate)
{
    sass_reg alarm = gate->scratch.predicate;
    emit(&gate->in->e, encode_compare(alarm, COMPARE_GT, gate->sum, from_reg(REG_RZ), when(alarm)));
    gate->sum = REG_RZ;
}

void nan_gate_close_to(struct nan_gate *gate, struct label done)
{
    struct emitter *e = &gate->in->e;
    sass_reg alarm = gate->scratch.predicate;
    emit(e, encode_vote(REG_RZ, alarm, when(alarm)));
    scratch_return(e, &gate->scratch);
    probe_emit_branch_if(e, unless(alarm), done);
}
