#include "rewrite/plan.h"

#include "base/util.h"
#include "trace/channel_layout.h"

#include <string.h>

enum {
    /* A probe borrows a predicate that it does not capture, so it cannot capture all seven. */
    MAX_GUARDS = 5,
    WORD_BYTES = 4,
};

/* The modes that have a record for the instruction. */
static uint32_t modes_at(const struct probe_set *set, const struct function *function,
                         uint32_t index)
{
    if (!probe_options_select(&set->options, function, index))
        return 0;
    bool never_runs = sass_never_runs(&function->insns[index]);
    uint32_t modes = 0;
    for (size_t i = 0; i < set->count; i++) {
        const struct probe *probe = set->probes[i];
        if (probe->add_steps && (!never_runs || probe->wants_never_run) &&
            (!probe->wants || probe->wants(&set->options, function, index)))
            modes |= BIT(probe->mode);
    }
    return modes;
}

static void add_steps_of(struct step_builder *builder, uint32_t modes)
{
    const struct probe_set *set = builder->planner->set;
    for (size_t i = 0; modes && i < set->count; i++) {
        const struct probe *probe = set->probes[i];
        if (probe->add_steps && modes & BIT(probe->mode)) {
            builder->common.type = (uint8_t)probe->mode;
            builder->state = builder->planner->states[i];
            probe->add_steps(builder);
        }
    }
}

/* The leading modes come first, then those taken before the instruction, then those after it. */
static void add_instruction(struct planner *planner, const struct function *function,
                            uint32_t index, uint32_t modes, struct site *site)
{
    struct step_builder builder = step_builder_at(planner, function, index, site);
    uint32_t leading = modes & planner->set->leading_modes;
    uint32_t after = builder.can_follow ? modes & ~leading & builder.options->after_modes : 0;
    add_steps_of(&builder, leading);
    add_steps_of(&builder, modes & ~leading & ~after);
    add_steps_of(&builder, after);
}

bool plan_wants(const struct planner *planner, const struct function *function, uint32_t index)
{
    uint32_t modes = 0;
    for (uint32_t i = index, last = function_group_end(function, index); i <= last; i++)
        modes |= modes_at(planner->set, function, i);
    return modes != 0;
}

static unsigned guard_count(const struct site *site)
{
    unsigned count = 0;
    for (sass_reg reg = REG_P0; reg != REG_PT; reg++)
        count += regset_has(&site->sources, reg);
    return count;
}

/* `unsettled` is what the instructions of the site so far, or earlier ones, have yet to write. */
static bool sees_guard(const struct site *site, const struct sass_insn *insn,
                       const struct regset *unsettled)
{
    sass_reg guard = insn->guard.reg;
    if (reg_is_constant(guard))
        return true;
    return !regset_has(unsettled, guard) &&
           (regset_has(&site->sources, guard) || guard_count(site) < MAX_GUARDS);
}

/* The instruction that the probe stands before, or its whole collective region. */
static bool add_first_group(struct planner *planner, const struct function *function,
                            struct site *site, struct regset *written, struct error *err)
{
    for (uint32_t last = function_group_end(function, site->first); site->end <= last;) {
        uint32_t index = site->end++;
        const struct sass_insn *insn = &function->insns[index];
        uint32_t modes = modes_at(planner->set, function, index);
        if (modes && !sees_guard(site, insn, written))
            return fail(err, "0x%x: a guard is computed inside a collective region",
                        index * SASS_WORD_BYTES);
        if (modes)
            add_instruction(planner, function, index, modes, site);
        if (modes & VALUE_MODES || (modes && !sass_always_runs(insn)))
            site->waits |= (unsigned)sass_get(insn->word, SASS_WAIT_MASK);
        regset_add(written, &insn->defs);
    }
    return true;
}

static void add_following(struct planner *planner, const struct function *function,
                          struct site *site, struct regset *unsettled)
{
    uint32_t block_end = function->cfg.blocks[function->cfg.block_of[site->first]].end;
    for (; site->end < block_end; site->end++) {
        const struct sass_insn *insn = &function->insns[site->end];
        uint32_t modes = modes_at(planner->set, function, site->end);
        if (may_change_lanes(&insn[-1]) || insn[-1].flags & INSN_COLLECTIVE_END ||
            insn->flags & INSN_COLLECTIVE_BEGIN || modes & VALUE_MODES ||
            (modes && !sees_guard(site, insn, unsettled)))
            return;
        if (modes)
            add_instruction(planner, function, site->end, modes, site);
        regset_add(unsettled, &insn->defs);
    }
}

static bool is_single_word(const struct capture *capture)
{
    return capture->kind < CAPTURE_DESCRIPTOR;
}

/* Single words are stored in pairs, and whole lanes on sector boundaries. */
static void lay_out_event(struct site *site, uint32_t alignment)
{
    uint64_t word = 0;
    for (int after = 0; after <= 1; after++) {
        for (unsigned i = 0; i < site->capture_count; i++) {
            if (is_single_word(&site->captures[i]) && site->captures[i].after == after)
                site->captures[i].word = (uint16_t)word++;
        }
        word = round_up(word, CHANNEL_EVENT_ALIGNMENT / WORD_BYTES);
    }
    word = round_up(word, alignment / WORD_BYTES);
    for (unsigned i = 0; i < site->capture_count; i++) {
        if (!is_single_word(&site->captures[i])) {
            site->captures[i].word = (uint16_t)word;
            word += WARP_LANES;
        }
    }
    site->event_bytes = (uint32_t)word * WORD_BYTES;
}

/* Turns the capture numbers in the site's steps into positions in the event. */
static void resolve_words(struct planner *planner, const struct wire_site *wire,
                          const struct site *site)
{
    for (uint32_t i = 0; i < wire->step_count; i++) {
        struct wire_step *step = &planner->steps.items[wire->first_step + i];
        step->mask_word = (uint8_t)site->captures[step->mask_word].word;
        for (unsigned v = 0; v < step->value_count; v++) {
            struct wire_value *value = &planner->values.items[step->first_value + v];
            value->word = site->captures[value->word].word;
        }
    }
}

static struct wire_site open_site(const struct planner *planner, uint32_t index, struct site *site)
{
    memset(site, 0, offsetof(struct site, captures));
    site->number = (uint32_t)planner->sites.count;
    site->first = site->end = index;
    site_capture(site, (struct capture){.kind = CAPTURE_SITE});
    return (struct wire_site){.first_step = (uint32_t)planner->steps.count};
}

static bool close_site(struct planner *planner, struct wire_site wire,
                       const struct sass_hazards *hazards, struct site *site, struct error *err)
{
    uint32_t index = site->first;
    if (planner->steps.failed || planner->values.failed)
        return fail_memory(err);
    if (site->capture_count > SITE_MAX_CAPTURES)
        return fail(err, "0x%x: too many values for one probe", index * SASS_WORD_BYTES);

    bool has_sectors = planner->set->options.modes & VALUE_MODES && !site->emit;
    lay_out_event(site, has_sectors ? CHANNEL_SECTOR : CHANNEL_EVENT_ALIGNMENT);
    if (site->event_bytes + sizeof(struct chunk_header) >= planner->set->chunk_size)
        return fail(err, "0x%x: an event is larger than a chunk", index * SASS_WORD_BYTES);
    for (unsigned i = 0; i < site->capture_count; i++) {
        if (site->captures[i].kind == CAPTURE_MASK)
            site->waits |= sass_hazards_waits(hazards, site->captures[i].reg);
    }

    wire.step_count = (uint32_t)planner->steps.count - wire.first_step;
    wire.event_words = site->event_bytes / WORD_BYTES;
    resolve_words(planner, &wire, site);
    return array_push(&planner->sites, wire) || fail_memory(err);
}

bool plan_site(struct planner *planner, const struct function *function, uint32_t index,
               const struct sass_hazards *hazards, struct site *site, struct error *err)
{
    struct wire_site wire = open_site(planner, index, site);
    struct regset unsettled = {0};
    if (!add_first_group(planner, function, site, &unsettled, err))
        return false;
    regset_add(&unsettled, &hazards->untracked_writes);
    add_following(planner, function, site, &unsettled);
    return close_site(planner, wire, hazards, site, err);
}

bool plan_own_site(struct planner *planner, const struct function *function, uint32_t index,
                   const struct sass_hazards *hazards, enum mode mode,
                   void (*add_steps)(struct step_builder *builder), void *state, struct site *site,
                   struct error *err)
{
    const struct sass_insn *insn = &function->insns[index];
    struct wire_site wire = open_site(planner, index, site);
    struct step_builder builder = step_builder_at(planner, function, index, site);
    builder.common.type = (uint8_t)mode;
    builder.state = state;
    add_steps(&builder);
    site->waits = sass_hazards_waits_to_read(hazards, insn);
    site->sources = insn->uses;
    return close_site(planner, wire, hazards, site, err);
}

struct planner_mark plan_mark(const struct planner *planner)
{
    return (struct planner_mark){planner->sites.count, planner->steps.count, planner->values.count};
}

void plan_rewind(struct planner *planner, struct planner_mark mark)
{
    planner->sites.count = mark.sites;
    planner->steps.count = mark.steps;
    planner->values.count = mark.values;
}

struct wire_plan plan_finish(struct planner *planner)
{
    struct wire_plan plan = {
        .sites = planner->sites.items,
        .steps = planner->steps.items,
        .values = planner->values.items,
        .site_count = (uint32_t)planner->sites.count,
        .step_count = (uint32_t)planner->steps.count,
        .value_count = (uint32_t)planner->values.count,
    };
    *planner = (struct planner){0};
    return plan;
}
