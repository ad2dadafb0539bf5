#include "rewrite/relocate.h"

#include "base/util.h"
#include "rewrite/inserter.h"
#include "rewrite/probe_dispatch.h"
#include "rewrite/probe_event.h"
#include "sass/encode.h"

#include <stdlib.h>

enum {
    /* Code is padded to whole 128-byte lines, with one to spare for the prefetcher. */
    LINE_WORDS = 8,
};

/* Labels are numbered from 0, and the first are made one for each instruction. */
static struct label entry_of(uint32_t index)
{
    return (struct label){index};
}

static void emit_prologue(struct inserter *in)
{
    struct emitter *e = &in->e;
    sass_reg spill_base = in->function->spill_base;
    const struct probe_set *set = in->planner->set;
    if (probe_set_uses(set, PARAMETER_CHANNEL))
        channel_emit_prologue(&in->channel);
    for (size_t i = 0; i < set->count; i++) {
        if (set->probes[i]->emit_prologue)
            set->probes[i]->emit_prologue(in, in->planner->states[i]);
    }
    if (reg_is_uniform(spill_base)) {
        emit(e, encode_load_uniform(e->dialect, spill_base, ACCESS_32,
                                    e->dialect->bank0->stack_pointer));
        emit_drain(e);
        regset_insert(&in->result->own_uniforms, spill_base);
    }
}

static void emit_landing_pads(struct inserter *in)
{
    struct emitter *e = &in->e;
    for (uint32_t i = 0; i < in->function->count; i++)
        emit_label(e);
    struct label prologue = emit_label(e);
    in->channel.plain_copy = emit_label(e);
    bool is_kernel = in->function->source->is_kernel;

    struct sass_word pad = encode_branch();
    sass_set(&pad, SASS_STALL, SASS_BRANCH_STALL);
    for (uint32_t i = 0; i < in->function->count; i++) {
        emit_verbatim(e, pad);
        emit_fixup(e, FIXUP_OFFSET, i == 0 && is_kernel ? prologue : entry_of(i));
    }
    emit_bind(e, prologue);
    if (is_kernel)
        emit_prologue(in);
    in->result->first_copy = emit_position(e);
}

static bool probe_before(struct inserter *in, uint32_t index, struct site *site, struct error *err)
{
    struct scratch scratch;
    if (!plan_site(in->planner, in->function, index, &in->hazards, site, err) ||
        !inserter_open(in, index, &site->sources, &scratch, err))
        return false;
    if (site->emit)
        site->emit(in, &scratch, site);
    else
        event_emit_before(&in->channel, &scratch, site);
    in->result->probe_count++;
    return true;
}

static bool open_probe_after(struct inserter *in, uint32_t index, const struct regset *keep,
                             struct scratch *scratch, struct error *err)
{
    if (index + 1 == in->function->count)
        return fail(err, "0x%x: the code runs off its end", index * SASS_WORD_BYTES);
    return inserter_open(in, index + 1, keep, scratch, err);
}

/* The program makes a return address from the result, which must lead to a landing pad. */
static bool correct_own_address(struct inserter *in, uint32_t index, struct error *err)
{
    const struct sass_insn *insn = &in->function->insns[index];
    struct regset keep = insn->defs;
    struct scratch scratch;
    regset_add(&keep, &insn->uses);
    if (!open_probe_after(in, index, &keep, &scratch, err))
        return false;

    scratch_borrow(&in->e, &scratch, sass_hazards_waits(&in->hazards, insn->operands[0].reg));
    emit(&in->e,
         encode_mov(scratch.data, from_number((uint32_t)relocated_correction(in->result, index))));
    emit_if(&in->e, insn->guard);
    emit(&in->e, encode_add_to_pair(insn->operands[0].reg, scratch.data));
    scratch_return(&in->e, &scratch);
    return true;
}

static bool probe_after(struct inserter *in, uint32_t index, const struct site *site,
                        struct error *err)
{
    const struct sass_insn *insn = &in->function->insns[index];
    struct scratch scratch;
    if (!open_probe_after(in, index, &insn->defs, &scratch, err))
        return false;

    /* In a run of loads, often only the last has a scoreboard. */
    uint64_t scoreboard = sass_get(insn->word, SASS_WRITE_SCOREBOARD);
    if (scoreboard == SASS_NO_SCOREBOARD && insn->flags & INSN_ASYNC && !in->e.words.failed) {
        scoreboard = scratch.scoreboard;
        sass_set(inserter_copy_of(in, index), SASS_WRITE_SCOREBOARD, scoreboard);
    }
    event_emit_after(&in->channel, &scratch, site,
                     scoreboard < SASS_SCOREBOARDS ? BIT(scoreboard) : 0);
    return true;
}

static bool probe_exit(struct inserter *in, uint32_t index, struct error *err)
{
    const struct sass_insn *insn = &in->function->insns[index];
    struct scratch scratch;
    if (!inserter_open(in, index, &insn->uses, &scratch, err))
        return false;
    scratch.waits |= sass_hazards_waits_to_read(&in->hazards, insn);
    const struct probe_set *set = in->planner->set;
    for (size_t i = 0; i < set->count; i++) {
        if (set->probes[i]->emit_exit)
            set->probes[i]->emit_exit(in, in->planner->states[i], &scratch, index);
    }
    if (probe_set_uses(set, PARAMETER_CHANNEL))
        channel_emit_retire(&in->channel, &scratch, insn);
    for (size_t i = 0; i < set->count; i++) {
        if (set->probes[i]->emit_exited)
            set->probes[i]->emit_exited(in, in->planner->states[i], &scratch);
    }
    return true;
}

static bool dispatch_call(struct inserter *in, uint32_t index, struct error *err)
{
    const struct sass_insn *call = &in->function->insns[index];
    if (!sass_always_runs(call) || call->flags & INSN_CONDITIONAL ||
        !reg_is_general(regset_next(&call->uses, REG_R0)))
        return fail(err, "0x%x: a guarded or uniform call through a pointer",
                    index * SASS_WORD_BYTES);
    struct regset untouchable = sass_hazards_untouchable(&in->hazards);
    if (regset_has(&untouchable, DISPATCH_PREDICATE))
        return fail(err, "0x%x: no predicate can be borrowed", index * SASS_WORD_BYTES);
    inserter_make_room(in, index, NULL);
    dispatch_emit(&in->channel, call, &in->hazards);
    if (in->channel.dispatch_pair != REG_URZ) {
        regset_insert(&in->result->own_uniforms, in->channel.dispatch_pair);
        regset_insert(&in->result->own_uniforms, in->channel.dispatch_pair + 1);
    }
    return true;
}

static void copy_instruction(struct inserter *in, uint32_t index)
{
    const struct sass_insn *insn = &in->function->insns[index];
    in->result->moved_to[index] = emit_position(&in->e);
    emit_verbatim(&in->e, insn->word);
    if (insn->offset_kind == OFFSET_TARGET)
        emit_fixup(&in->e, FIXUP_OFFSET, entry_of(sass_target(insn, index)));
    else if (insn->offset_kind == OFFSET_BASE)
        emit_retarget(&in->e, sass_offset_address(insn, index));
}

static bool emit_own_probes(struct inserter *in, uint32_t index, bool is_last, struct error *err)
{
    const struct probe_set *set = in->planner->set;
    for (size_t i = 0; i < set->count; i++) {
        const struct probe *probe = set->probes[i];
        bool (*hook)(struct inserter *, void *, uint32_t, struct error *) =
            is_last ? probe->emit_last : probe->emit_before;
        if (hook && !hook(in, in->planner->states[i], index, err))
            return false;
    }
    return true;
}

/* `site` is the latest, which may cover this instruction too. */
static bool copy_with_probes(struct inserter *in, uint32_t index, struct site *site,
                             struct error *err)
{
    const struct sass_insn *insn = &in->function->insns[index];
    bool starts_site = index >= site->end && plan_wants(in->planner, in->function, index);
    if (!emit_own_probes(in, index, false, err) ||
        (starts_site && !probe_before(in, index, site, err)) ||
        !emit_own_probes(in, index, true, err) ||
        (insn->flow == FLOW_EXIT && !probe_exit(in, index, err)))
        return false;
    if (is_pointer_call(insn) && in->channel.pointer_targets > 0 && !dispatch_call(in, index, err))
        return false;
    if (index >= in->group_end)
        in->group_end = function_group_end(in->function, index) + 1;
    copy_instruction(in, index);
    sass_hazards_step(&in->hazards, insn);
    if (insn->flags & INSN_OWN_ADDRESS && !correct_own_address(in, index, err))
        return false;
    return !(starts_site && site->has_after) || probe_after(in, index, site, err);
}

static bool copy_blocks(struct inserter *in, struct error *err)
{
    const struct sass_cfg *cfg = &in->function->cfg;
    struct site site = {0};
    for (uint32_t b = 0; b < cfg->block_count; b++) {
        const struct sass_block *block = &cfg->blocks[b];
        in->hazards = in->function->hazards[b];
        for (uint32_t i = block->first; i < block->end; i++) {
            emit_bind(&in->e, entry_of(i));
            if (!block->reachable)
                copy_instruction(in, i);
            else if (!copy_with_probes(in, i, &site, err))
                return false;
        }
    }
    return true;
}

static void emit_padding(struct emitter *e)
{
    uint64_t padded = round_up(emit_position(e), LINE_WORDS) + LINE_WORDS;
    for (uint64_t i = emit_position(e); i < padded; i++)
        emit_verbatim(e, encode_nop());
}

static void emit_plain_copy(struct inserter *in)
{
    emit_bind(&in->e, in->channel.plain_copy);
    in->result->plain_copy = emit_position(&in->e);
    for (uint32_t i = 0; i < in->function->count; i++)
        emit_verbatim(&in->e, in->function->insns[i].word);
    emit_padding(&in->e);
}

static bool begin_probes(struct inserter *in, struct error *err)
{
    const struct probe_set *set = in->planner->set;
    void **states = in->planner->states;
    for (size_t i = 0; i < set->count; i++) {
        const struct probe *probe = set->probes[i];
        if (probe->state_size && !(states[i] = calloc(1, probe->state_size)))
            return fail_memory(err);
        if (probe->begin && !probe->begin(in, states[i], err))
            return false;
    }
    return true;
}

static void end_probes(struct inserter *in, bool succeeded)
{
    const struct probe_set *set = in->planner->set;
    void **states = in->planner->states;
    for (size_t i = 0; i < set->count; i++) {
        if (states[i] && set->probes[i]->end)
            set->probes[i]->end(in, states[i], succeeded);
        free(states[i]);
        states[i] = NULL;
    }
}

static bool emit_function(struct inserter *in, struct error *err)
{
    emit_landing_pads(in);
    if (!copy_blocks(in, err))
        return false;
    in->result->first_detour = emit_position(&in->e);
    emit_place_detours(&in->e);
    in->result->first_routine = emit_position(&in->e);
    channel_emit_refills(&in->channel);
    emit_padding(&in->e);
    if (in->channel.has_plain_copy)
        emit_plain_copy(in);
    return emit_finish(&in->e, err);
}

bool relocate(const struct function *function, struct planner *planner,
              struct probe_channel channel, struct relocated *result, struct error *err)
{
    *result =
        (struct relocated){.state = channel.state, .counter_state = channel.state, .mark = REG_URZ};
    result->moved_to = malloc(function->count * sizeof *result->moved_to);
    if (!result->moved_to)
        return fail_memory(err);

    struct inserter in = {function, planner, &planner->set->options, channel, .result = result};
    in.channel.e = &in.e;
    emitter_init(&in.e, function->arch);
    bool ok = begin_probes(&in, err) && emit_function(&in, err);
    end_probes(&in, ok);

    result->count = emit_position(&in.e);
    result->words = emitted_word(&in.e, 0);
    in.e.words.items = NULL;
    emitter_free(&in.e);
    array_free(&in.channel.refills);
    return ok;
}

void relocated_free(struct relocated *result)
{
    free(result->words);
    free(result->moved_to);
    *result = (struct relocated){0};
}
