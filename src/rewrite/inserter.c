#include "rewrite/inserter.h"

#include "sass/encode.h"

void inserter_make_room(struct inserter *in, uint32_t index, const struct scratch *scratch)
{
    /* An operand that is cached for the next instruction does not survive a probe. */
    if (index > 0 && !in->e.words.failed &&
        sass_get(*inserter_copy_of(in, index - 1), SASS_KEEP_ISSUING))
        sass_clear_reuse(&in->function->insns[index - 1], inserter_copy_of(in, index - 1));
    if (scratch && scratch_uses_stack(scratch))
        in->result->extra_stack = SCRATCH_STACK_BYTES;
}

bool inserter_open(struct inserter *in, uint32_t index, const struct regset *keep,
                   struct scratch *scratch, struct error *err)
{
    struct point point = {index, &in->function->live[index], &in->hazards};
    if (!scratch_find(in->function, point, keep, scratch, err))
        return false;
    inserter_make_room(in, index, scratch);
    return true;
}

bool inserter_open_plain(struct inserter *in, uint32_t index, const struct regset *keep,
                         unsigned pairs, struct scratch *scratch, struct error *err)
{
    struct point point = {index, &in->function->live[index], &in->hazards};
    if (!scratch_find_pairs(in->function, point, keep, pairs, scratch, err))
        return false;
    scratch->saves_predicate = scratch->saves_rpc = false;
    inserter_make_room(in, index, scratch);
    return true;
}

/* The predicate must outlast what is given back, so it has to be a dead one. */
bool inserter_open_gate(struct inserter *in, uint32_t index, const struct regset *keep,
                        unsigned pairs, struct scratch *scratch)
{
    struct point point = {index, &in->function->live[index], &in->hazards};
    struct error unused;
    if (!scratch_find_pairs(in->function, point, keep, pairs, scratch, &unused) ||
        scratch->saves_predicate || scratch->saves_rpc)
        return false;
    inserter_make_room(in, index, scratch);
    scratch_borrow(&in->e, scratch,
                   sass_hazards_waits_to_read(&in->hazards, &in->function->insns[index]));
    return true;
}

struct detour inserter_close_gate(struct inserter *in, const struct scratch *scratch,
                                  struct sass_predicate alarm)
{
    emit(&in->e, encode_vote(REG_RZ, scratch->predicate, alarm));
    scratch_return(&in->e, scratch);
    return emit_begin_detour(&in->e, when(scratch->predicate));
}
