/* The probe that keeps each warp's mark (see trace/mark_layout.h), in kernels that can hang. The
   mark's address stays in a uniform pair. */
#include "code/waits.h"
#include "rewrite/inserter.h"
#include "rewrite/probe_address.h"
#include "rewrite/rewrite.h"
#include "sass/encode.h"
#include "trace/mark_layout.h"

_Static_assert((int)WAIT_MAX_POLLS == (int)MARK_POLLS, "a mark holds a wait's polls");

struct marks_state {
    struct waits waits;
    bool owes_end; /* a wait has ended where no probe may stand */
};

#define FIELD(in, member) at_uniform((in)->result->mark, REG_RZ, offsetof(struct mark, member))

static void emit_find_mark(struct inserter *in, const struct scratch *s)
{
    enum {
        WARP_SHIFT = 8, /* within the special register */
    };
    struct emitter *e = &in->e;
    sass_reg warp = s->data, sm = s->data + 1;
    emit(e, encode_read_special(warp, SPECIAL_PLACE));
    emit(e, encode_read_special(sm, SPECIAL_SM));
    emit(e, encode_load_bank0(s->address, ACCESS_64, CHANNEL_PARAMETER(&in->channel, tickets)));
    emit(e, encode_shift_right(warp, warp, WARP_SHIFT));
    emit(e, encode_and(sm, sm, MARK_SMS - 1));
    emit(e, encode_and(warp, warp, MARK_WARPS_PER_SM - 1));
    emit(e, encode_multiply_add(warp, sm, from_number(MARK_WARPS_PER_SM), warp));
    emit(e, encode_mov(sm, from_number(FIRST_MARK)));
    emit(e, encode_multiply_add(warp, warp, from_number(sizeof(struct mark)), sm));
    emit(e, encode_add_to_pair(s->address, warp));
    for (unsigned half = 0; half < 2; half++)
        emit(e, encode_to_uniform(e->dialect, in->result->mark + half, s->address + half));
}

/* Only in the lanes where scratch's predicate holds. */
static void emit_count_holder(struct inserter *in, const struct scratch *s, int64_t change)
{
    emit(&in->e, encode_mov(s->data, from_number((uint32_t)change)));
    emit(&in->e, encode_mov(s->data + 1, from_number((uint32_t)(change >> 32))));
    emit_if(&in->e, when(s->predicate));
    emit(&in->e, encode_add_to_memory(in->e.dialect, FIELD(in, holders), s->data));
}

static void emit_end_of_wait(struct inserter *in, const struct scratch *s)
{
    struct emitter *e = &in->e;
    emit(e, encode_read_clock(s->address));
    emit(e, encode_store(e->dialect, FIELD(in, wait), ACCESS_32, REG_RZ));
    emit(e, encode_store(e->dialect, FIELD(in, clock), ACCESS_32, s->address));
}

static void emit_prologue(struct inserter *in, void *state)
{
    (void)state;
    if (in->result->mark == REG_URZ)
        return;
    struct emitter *e = &in->e;
    const struct scratch s = {.address = 10, .data = 12, .link = 8, .predicate = REG_P0};
    emit_find_mark(in, &s);
    emit(e, encode_load_bank0(s.link, ACCESS_32, CHANNEL_PARAMETER(&in->channel, route)));
    channel_emit_warp_number(&in->channel, s.link + 1);
    probe_emit_elect(e, s.predicate, s.address, s.address + 1);
    emit(e, encode_store(e->dialect, FIELD(in, route), ACCESS_64, s.link));
    emit_end_of_wait(in, &s);
    emit_count_holder(in, &s, 1);
    emit_drain(e);
}

static void emit_exited(struct inserter *in, void *state, const struct scratch *s)
{
    (void)state;
    if (in->result->mark == REG_URZ)
        return;
    struct emitter *e = &in->e;
    scratch_borrow(e, s, 0);
    probe_emit_elect(e, s->predicate, s->address, s->address + 1);
    emit_if(e, when(s->predicate));
    emit(e, encode_compare(s->predicate, COMPARE_EQ, REG_RZ,
                           from_reg(in->channel.state + STATE_LANES), unless(REG_PT)));
    emit_count_holder(in, s, -1);
    scratch_return(e, s);
}

static uint32_t word_for(const struct inserter *in, const struct waits *waits,
                         const struct wait *wait)
{
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS] = {0};
    sass_memory_operands(&in->function->insns[wait->subject], memory);
    bool is_shared = memory->space != SPACE_GLOBAL && memory->space != SPACE_GENERIC;
    bool others_may_work =
        waits->has_working_loop || in->function->calls_outside || !in->function->source->is_kernel;
    return (in->function->first_opcode_id + wait->subject + 1) |
           wait->poll_count << MARK_POLLS_SHIFT | (is_shared ? MARK_FIRST_IS_SHARED : 0) |
           (wait->may_give_up ? MARK_MAY_GIVE_UP : 0) |
           (wait->has_more_polls ? MARK_HAS_MORE_POLLS : 0) |
           (others_may_work ? MARK_OTHERS_MAY_WORK : 0);
}

static void emit_wait(struct inserter *in, const struct scratch *s, uint32_t word)
{
    struct emitter *e = &in->e;
    sass_reg absent = s->address + 1;
    emit(e, encode_vote(absent, REG_PT, when(REG_PT)));
    emit(e, encode_mov(s->address, from_number(word)));
    emit(e, encode_logic(REG_PT, absent, absent, from_reg(in->channel.state + STATE_LANES), REG_RZ,
                         ~LUT_A & LUT_B));
    emit(e, encode_store(e->dialect, FIELD(in, wait), ACCESS_64, s->address));
}

/* One lane's address stays. */
static void emit_poll(struct inserter *in, const struct scratch *s, const struct sass_insn *insn,
                      unsigned number)
{
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    sass_memory_operands(insn, memory);
    for (unsigned half = 0; half < 2; half++)
        emit(&in->e, encode_mov(s->address + half, from_number(0)));
    probe_add_address(&in->e, memory, 0, s->address, s->data);
    struct address to = FIELD(in, polls);
    to.offset += (int32_t)(number * sizeof(uint64_t));
    if (!reg_is_uniform_predicate(insn->guard.reg))
        emit_if(&in->e, insn->guard);
    emit(&in->e, encode_store(in->e.dialect, to, ACCESS_64, s->address));
}

static bool emit_before(struct inserter *in, void *state, uint32_t index, struct error *err)
{
    struct marks_state *own = state;
    if (in->result->mark == REG_URZ)
        return true;
    const struct sass_insn *insn = &in->function->insns[index];
    struct wait_step step = own->waits.steps[index];
    const struct wait *wait = step.wait ? &own->waits.list.items[step.wait - 1] : NULL;
    bool ends = !wait && (step.ends_wait || own->owes_end);
    own->owes_end = ends && index < in->group_end;
    unsigned poll = 0;
    while (wait && poll < wait->poll_count && wait->polls[poll] != index)
        poll++;
    bool polls = wait && poll < wait->poll_count, starts = wait && wait->start == index;
    /* Code outside the cubin, such as printf's, may have overwritten the pair. */
    bool follows_call = index > 0 && insn[-1].flow == FLOW_CALL_ABSOLUTE;
    if (index < in->group_end || !(ends || polls || starts || follows_call))
        return true;

    struct scratch s;
    if (!inserter_open_plain(in, index, polls ? &insn->uses : &(struct regset){0},
                             polls || follows_call ? 2 : 1, &s, err))
        return false;
    scratch_borrow(&in->e, &s, polls ? sass_hazards_waits_to_read(&in->hazards, insn) : 0);
    if (follows_call)
        emit_find_mark(in, &s);
    if (ends)
        emit_end_of_wait(in, &s);
    if (polls)
        emit_poll(in, &s, insn, poll);
    if (starts)
        emit_wait(in, &s, word_for(in, &own->waits, wait));
    scratch_return(&in->e, &s);
    return true;
}

/* The kernel comes first, and decides for its callees. */
static bool begin(struct inserter *in, void *state, struct error *err)
{
    struct marks_state *own = state;
    struct twin_code *twin = in->planner->twin;
    if (!waits_find(&own->waits, in->function, err))
        return false;
    if (in->function->source->is_kernel)
        twin->keeps_marks =
            own->waits.can_hang && twin->is_quiet && in->planner->probe_pair != REG_URZ;
    if (!twin->keeps_marks)
        return true;
    in->result->mark = in->planner->probe_pair;
    regset_insert(&in->result->own_uniforms, in->result->mark);
    regset_insert(&in->result->own_uniforms, in->result->mark + 1);
    return in->function->first_opcode_id + in->function->count < MARK_INSTRUCTION_MASK ||
           fail(err, "it has too many instructions to mark");
}

static void end(struct inserter *in, void *state, bool succeeded)
{
    (void)in, (void)succeeded;
    waits_free(&((struct marks_state *)state)->waits);
}

static bool is_on(const struct probe_options *options)
{
    return options->marks_waits;
}

const struct probe marks_probe = {
    .is_on = is_on,
    .state_size = sizeof(struct marks_state),
    .sends_rarely = true,
    .begin = begin,
    .end = end,
    .emit_prologue = emit_prologue,
    .emit_before = emit_before,
    .emit_exited = emit_exited,
};
