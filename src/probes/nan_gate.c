#include "probes/nan_gate.h"

#include "sass/encode.h"
#include "sass/tables/form.h"

bool nan_gate_can_test(const struct function *function, enum float_type type)
{
    return type < FLOAT_TYPE_BFLOAT ||
           (type == FLOAT_TYPE_BFLOAT && function->arch->generation >= SM_80);
}

/* The predicate must outlast what is given back, so it has to be a dead one. */
bool nan_gate_open(struct nan_gate *gate, struct inserter *in, uint32_t index,
                   const struct regset *keep, unsigned pairs)
{
    *gate = (struct nan_gate){&in->e, .sum = REG_RZ};
    struct point point = {index, &in->function->live[index], &in->hazards};
    struct scratch *s = &gate->scratch;
    struct error unused;
    if (!scratch_find_pairs(in->function, point, keep, pairs, s, &unused) || s->saves_predicate ||
        s->saves_rpc)
        return false;
    inserter_make_room(in, index, s);
    scratch_borrow(gate->e, s, sass_hazards_waits_to_read(&in->hazards, &in->function->insns[index]));
    return true;
}

/* A double's upper half is taken for a float, which raises a false alarm only beyond 2^1017. */
void nan_gate_test(struct nan_gate *gate, struct sass_predicate guard, sass_reg reg,
                   enum float_type type)
{
    sass_reg sum = gate->scratch.address;
    if (reg_is_uniform_predicate(guard.reg))
        guard = when(REG_PT);
    if (gate->sum == REG_RZ && guard.reg != REG_PT) {
        emit(gate->e, encode_mov(sum, from_number(0)));
        gate->sum = sum;
    }
    emit_if(gate->e, guard);
    emit(gate->e, encode_add_times_zero(type, sum, reg, gate->sum));
    gate->sum = sum;
}

struct detour nan_gate_close(struct nan_gate *gate)
{
    sass_reg predicate = gate->scratch.predicate;
    emit(gate->e, encode_compare(predicate, COMPARE_EQ, gate->sum, from_reg(REG_RZ), unless(REG_PT)));
    emit(gate->e, encode_vote(REG_RZ, predicate, unless(predicate)));
    scratch_return(gate->e, &gate->scratch);
    return emit_begin_detour(gate->e, when(predicate));
}
