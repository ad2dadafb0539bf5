#include "rewrite/relocate.h"

#include "base/util.h"
#include "probes/count/count.h"
#include "probes/delay/delay.h"
#include "probes/nan.h"
#include "probes/time.h"
#include "probes/torture.h"
#include "rewrite/choice.h"
#include "rewrite/probe_dispatch.h"
#include "rewrite/probe_event.h"
#include "sass/encode.h"

#include <stdlib.h>

enum {
    /* Code is padded to whole 128-byte lines, with one to spare for the prefetcher. */
    LINE_WORDS = 8,
};

struct relocator {
    const struct function *function;
    struct planner *planner;
    struct probe_channel channel;
    struct emitter e;
    struct relocated *result;
    struct sass_hazards hazards;
    struct site site;   /* the latest */
    uint32_t group_end; /* no probe may stand before an instruction below this */
    bool counts;
    struct counters counters;
    size_t next_stretch;
};

/* Labels are numbered from 0, and the first are made one for each instruction. */
static struct label entry_of(uint32_t index)
{
    return (struct label){index};
}

static void emit_prologue(struct relocator *r)
{
    struct emitter *e = &r->e;
    sass_reg spill_base = r->function->spill_base;
    if (r->counts)
        count_emit_prologue(&r->channel, &r->counters);
    else
        channel_emit_prologue(&r->channel);
    delay_emit_prologue(e, r->function->delays);
    if (reg_is_uniform(spill_base)) {
        emit(e, encode_load_uniform(e->dialect, spill_base, ACCESS_32,
                                    e->dialect->bank0->stack_pointer));
        emit_drain(e);
        regset_insert(&r->result->own_uniforms, spill_base);
    }
}

static void emit_landing_pads(struct relocator *r)
{
    struct emitter *e = &r->e;
    for (uint32_t i = 0; i < r->function->count; i++)
        emit_label(e);
    struct label prologue = emit_label(e);
    r->channel.plain_copy = emit_label(e);
    bool is_kernel = r->function->source->is_kernel;

    struct sass_word pad = encode_branch();
    sass_set(&pad, SASS_STALL, SASS_BRANCH_STALL);
    for (uint32_t i = 0; i < r->function->count; i++) {
        emit_verbatim(e, pad);
        emit_fixup(e, FIXUP_OFFSET, i == 0 && is_kernel ? prologue : entry_of(i));
    }
    emit_bind(e, prologue);
    if (is_kernel)
        emit_prologue(r);
    r->result->first_copy = emit_position(e);
}

static struct sass_word *copy_of(struct relocator *r, uint32_t index)
{
    return emitted_word(&r->e, r->result->moved_to[index]);
}

/* An operand that is cached for the next instruction does not survive a probe. */
static void end_operand_reuse(struct relocator *r, uint32_t index)
{
    if (index > 0 && !r->e.words.failed && sass_get(*copy_of(r, index - 1), SASS_KEEP_ISSUING))
        sass_clear_reuse(&r->function->insns[index - 1], copy_of(r, index - 1));
}

/* Readies the place before instruction `index` for a probe. */
static void make_room(struct relocator *r, uint32_t index, const struct scratch *scratch)
{
    end_operand_reuse(r, index);
    if (scratch_uses_stack(scratch))
        r->result->extra_stack = SCRATCH_STACK_BYTES;
}

static bool open_probe(struct relocator *r, uint32_t index, const struct regset *keep,
                       struct scratch *scratch, struct error *err)
{
    struct point point = {index, &r->function->live[index], &r->hazards};
    if (!scratch_find(r->function, point, keep, scratch, err))
        return false;
    make_room(r, index, scratch);
    return true;
}

static bool probe_before(struct relocator *r, uint32_t index, struct error *err)
{
    struct scratch scratch;
    if (!plan_site(r->planner, r->function, index, &r->hazards, &r->site, err) ||
        !open_probe(r, index, &r->site.sources, &scratch, err))
        return false;
    if (r->site.is_time_only) {
        time_count_unseen(r->planner, &scratch);
        time_emit(&r->channel, &scratch, r->function, &r->site);
    } else {
        event_emit_before(&r->channel, &scratch, &r->site);
    }
    r->result->probe_count++;
    return true;
}

static bool open_probe_after(struct relocator *r, uint32_t index, const struct regset *keep,
                             struct scratch *scratch, struct error *err)
{
    if (index + 1 == r->function->count)
        return fail(err, "0x%x: the code runs off its end", index * SASS_WORD_BYTES);
    return open_probe(r, index + 1, keep, scratch, err);
}

/* The program makes a return address from the result, which must lead to a landing pad. */
static bool correct_own_address(struct relocator *r, uint32_t index, struct error *err)
{
    const struct sass_insn *insn = &r->function->insns[index];
    struct regset keep = insn->defs;
    struct scratch scratch;
    regset_add(&keep, &insn->uses);
    if (!open_probe_after(r, index, &keep, &scratch, err))
        return false;

    scratch_borrow(&r->e, &scratch, sass_hazards_waits(&r->hazards, insn->operands[0].reg));
    emit(&r->e,
         encode_mov(scratch.data, from_number((uint32_t)relocated_correction(r->result, index))));
    emit_if(&r->e, insn->guard);
    emit(&r->e, encode_add_to_pair(insn->operands[0].reg, scratch.data));
    scratch_return(&r->e, &scratch);
    return true;
}

static bool probe_after(struct relocator *r, uint32_t index, struct error *err)
{
    const struct sass_insn *insn = &r->function->insns[index];
    struct scratch scratch;
    if (!open_probe_after(r, index, &insn->defs, &scratch, err))
        return false;

    /* In a run of loads, often only the last has a scoreboard. */
    uint64_t scoreboard = sass_get(insn->word, SASS_WRITE_SCOREBOARD);
    if (scoreboard == SASS_NO_SCOREBOARD && insn->flags & INSN_ASYNC && !r->e.words.failed) {
        scoreboard = scratch.scoreboard;
        sass_set(copy_of(r, index), SASS_WRITE_SCOREBOARD, scoreboard);
    }
    event_emit_after(&r->channel, &scratch, &r->site,
                     scoreboard < SASS_SCOREBOARDS ? BIT(scoreboard) : 0);
    return true;
}

static bool probe_count(struct relocator *r, uint32_t index, struct error *err)
{
    if (r->next_stretch == r->counters.stretch_count ||
        r->counters.stretches[r->next_stretch].first != index)
        return true;
    const struct stretch *stretch = &r->counters.stretches[r->next_stretch++];
    struct scratch scratch;
    r->result->probe_count++;
    if (stretch->passes != REG_URZ) {
        end_operand_reuse(r, index);
        count_emit_in_registers(&r->channel, stretch);
        return true;
    }
    if (!open_probe(r, index, &(struct regset){0}, &scratch, err))
        return false;
    count_emit_in_memory(&r->channel, scratch, stretch);
    return true;
}

static bool probe_exit(struct relocator *r, uint32_t index, struct error *err)
{
    const struct sass_insn *insn = &r->function->insns[index];
    struct scratch scratch;
    if (!open_probe(r, index, &insn->uses, &scratch, err))
        return false;
    REGSET_FOR_EACH (predicate, &insn->uses)
        scratch.waits |= sass_hazards_waits(&r->hazards, predicate);
    if (r->counts)
        count_emit_exit(&r->channel, scratch, insn, &r->counters,
                        r->counters.held_by_block[r->function->cfg.block_of[index]]);
    else
        channel_emit_retire(&r->channel, &scratch, insn);
    return true;
}

static bool open_guarded_probe(struct relocator *r, uint32_t index, struct scratch *scratch,
                               struct error *err)
{
    struct regset guard = {0};
    regset_insert(&guard, r->function->insns[index].guard.reg);
    return open_probe(r, index, &guard, scratch, err);
}

static bool probe_pause(struct relocator *r, uint32_t index, struct error *err)
{
    struct scratch scratch;
    if (!delay_wants_pause(r->planner->config, r->function, index))
        return true;
    if (!open_guarded_probe(r, index, &scratch, err))
        return false;
    delay_emit_pause(&r->channel, &scratch, &r->function->insns[index], &r->hazards);
    return true;
}

static bool probe_delay(struct relocator *r, uint32_t index, struct error *err)
{
    const struct delay_plan *plan = r->function->delays;
    struct delay_probe probe = {&r->planner->config->delay, plan, delay_plan_at(plan, index),
                                &r->function->insns[index], &r->hazards};
    if (!probe.point)
        return true;

    struct scratch scratch;
    if (!open_guarded_probe(r, index, &scratch, err))
        return false;
    delay_emit(&r->channel, &scratch, &probe);
    r->result->probe_count++;
    return true;
}

static bool probe_nan(struct relocator *r, uint32_t index, struct error *err)
{
    if (index < r->group_end || !choice_tests_for_nan(r->planner->config, r->function, index))
        return true;
    struct site site;
    struct scratch scratch;
    if (!plan_nan_site(r->planner, r->function, index, &r->hazards, &site, err) ||
        !open_probe(r, index, &site.sources, &scratch, err))
        return false;
    nan_emit(&r->channel, &scratch, &site, &r->function->insns[index]);
    r->result->probe_count++;
    return true;
}

static bool probe_torture(struct relocator *r, uint32_t index, struct error *err)
{
    if (index < r->group_end || !choice_tortures(r->planner->config, r->function, index))
        return true;
    struct point point = {index, &r->function->live[index], &r->hazards};
    struct scratch scratch;
    if (!torture_find_scratch(r->function, point, &scratch, err))
        return false;
    make_room(r, index, &scratch);

    struct regset uniforms = r->planner->spare_uniforms;
    if (r->function->delays)
        regset_erase(&uniforms, r->function->delays->visit_counter);
    regset_add(&r->result->own_uniforms, &uniforms);
    torture_emit(&r->channel, r->function, point, &scratch, &uniforms);
    r->result->may_trap = true;
    r->result->probe_count++;
    return true;
}

static bool dispatch_call(struct relocator *r, uint32_t index, struct error *err)
{
    const struct sass_insn *call = &r->function->insns[index];
    if (!sass_always_runs(call) || call->flags & INSN_CONDITIONAL ||
        !reg_is_general(regset_next(&call->uses, REG_R0)))
        return fail(err, "0x%x: a guarded or uniform call through a pointer",
                    index * SASS_WORD_BYTES);
    struct regset untouchable = sass_hazards_untouchable(&r->hazards);
    if (regset_has(&untouchable, DISPATCH_PREDICATE))
        return fail(err, "0x%x: no predicate can be borrowed", index * SASS_WORD_BYTES);
    end_operand_reuse(r, index);
    dispatch_emit(&r->channel, call, &r->hazards);
    if (r->channel.dispatch_pair != REG_URZ) {
        regset_insert(&r->result->own_uniforms, r->channel.dispatch_pair);
        regset_insert(&r->result->own_uniforms, r->channel.dispatch_pair + 1);
    }
    return true;
}

static void copy_instruction(struct relocator *r, uint32_t index)
{
    const struct sass_insn *insn = &r->function->insns[index];
    r->result->moved_to[index] = emit_position(&r->e);
    emit_verbatim(&r->e, insn->word);
    if (insn->offset_kind == OFFSET_TARGET)
        emit_fixup(&r->e, FIXUP_OFFSET, entry_of(sass_target(insn, index)));
    else if (insn->offset_kind == OFFSET_BASE)
        emit_retarget(&r->e, sass_offset_address(insn, index));
}

static bool copy_with_probes(struct relocator *r, uint32_t index, struct error *err)
{
    const struct sass_insn *insn = &r->function->insns[index];
    bool starts_site = index >= r->site.end && plan_wants(r->planner, r->function, index);
    if (!probe_torture(r, index, err) || !probe_delay(r, index, err) ||
        !probe_count(r, index, err) || !probe_nan(r, index, err) ||
        (starts_site && !probe_before(r, index, err)))
        return false;
    if (!probe_pause(r, index, err) || (insn->flow == FLOW_EXIT && !probe_exit(r, index, err)))
        return false;
    if (is_pointer_call(insn) && r->channel.pointer_targets > 0 && !dispatch_call(r, index, err))
        return false;
    if (index >= r->group_end)
        r->group_end = function_group_end(r->function, index) + 1;
    copy_instruction(r, index);
    sass_hazards_step(&r->hazards, insn);
    if (insn->flags & INSN_OWN_ADDRESS && !correct_own_address(r, index, err))
        return false;
    return !(starts_site && r->site.has_after) || probe_after(r, index, err);
}

static bool copy_blocks(struct relocator *r, struct error *err)
{
    const struct sass_cfg *cfg = &r->function->cfg;
    for (uint32_t b = 0; b < cfg->block_count; b++) {
        const struct sass_block *block = &cfg->blocks[b];
        r->hazards = r->function->hazards[b];
        for (uint32_t i = block->first; i < block->end; i++) {
            emit_bind(&r->e, entry_of(i));
            if (!block->reachable)
                copy_instruction(r, i);
            else if (!copy_with_probes(r, i, err))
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

static void emit_plain_copy(struct relocator *r)
{
    emit_bind(&r->e, r->channel.plain_copy);
    r->result->plain_copy = emit_position(&r->e);
    for (uint32_t i = 0; i < r->function->count; i++)
        emit_verbatim(&r->e, r->function->insns[i].word);
    emit_padding(&r->e);
}

static void keep_counters(struct relocator *r)
{
    counters_describe(&r->counters, r->function, &r->planner->stretches);
    r->planner->counter_count = r->counters.end_counter;
    for (unsigned i = 0; i < r->counters.held_count; i++) {
        regset_insert(&r->result->own_uniforms, r->counters.held[i].pair);
        regset_insert(&r->result->own_uniforms, r->counters.held[i].pair + 1);
    }
}

bool relocate(const struct function *function, struct planner *planner,
              struct probe_channel channel, struct relocated *result, struct error *err)
{
    *result = (struct relocated){.state = channel.state};
    result->moved_to = malloc(function->count * sizeof *result->moved_to);
    if (!result->moved_to)
        return fail_memory(err);

    struct relocator r = {function, planner, channel, .result = result};
    r.channel.e = &r.e;
    emitter_init(&r.e, function->arch);
    r.counts = config_profiles(planner->config);
    bool ok = !r.counts || counters_plan(&r.counters, function, planner->counter_count,
                                         planner->spare_uniforms, err);
    emit_landing_pads(&r);
    ok = ok && copy_blocks(&r, err);
    if (ok) {
        result->first_routine = emit_position(&r.e);
        channel_emit_refills(&r.channel);
        emit_padding(&r.e);
        if (channel.has_plain_copy)
            emit_plain_copy(&r);
        ok = emit_finish(&r.e, err);
    }

    if (ok && r.counts)
        keep_counters(&r);

    counters_free(&r.counters);
    result->count = emit_position(&r.e);
    result->words = emitted_word(&r.e, 0);
    r.e.words = (struct buffer){0};
    emitter_free(&r.e);
    buffer_free(&r.channel.refills);
    return ok;
}

void relocated_free(struct relocated *result)
{
    free(result->words);
    free(result->moved_to);
    *result = (struct relocated){0};
}
