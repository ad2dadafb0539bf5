#include "probes/delay/plan.h"

#include "base/array.h"
#include "base/hash.h"
#include "base/span.h"
#include "base/util.h"
#include "probes/delay/match.h"
#include "sass/delay_points.h"
#include "sass/listing.h"

#include <stdlib.h>

static bool is_every_instruction(const char *patterns)
{
    return patterns && span_is(span_trim(span_of(patterns)), "*");
}

static bool list_code(const struct function *function, struct sass_listing *listing,
                      struct error *err)
{
    struct sass_word *code = malloc(function->count * sizeof *code);
    if (!code)
        return fail_memory(err);
    for (uint32_t i = 0; i < function->count; i++)
        code[i] = function->insns[i].word;
    bool ok = sass_listing_create(function->arch, code, function->count, listing, err);
    free(code);
    return ok;
}

static bool matches(const struct probe_options *options, const struct function *function,
                    const struct sass_listing *listing, uint32_t index)
{
    if (index < options->instr_begin || index >= options->instr_end ||
        sass_never_runs(&function->insns[index]))
        return false;
    if (listing->lines)
        return filters_select(options->delay->patterns, listing->lines[index], "");
    return options->delay->patterns || sass_is_delay_point(&function->insns[index]);
}

static bool find_points(struct delay_plan *plan, const struct probe_options *options,
                        const struct function *function, struct error *err)
{
    const char *patterns = options->delay->patterns;
    struct sass_listing listing = {0};
    if (patterns && !is_every_instruction(patterns) && !list_code(function, &listing, err))
        return false;

    ARRAY(struct delay_point) points = {0};
    for (uint32_t i = 0; i < function->count; i = function_group_end(function, i) + 1) {
        struct delay_point point = {.pc = i * SASS_WORD_BYTES, .ns = options->delay->ns};
        if (matches(options, function, &listing, i))
            array_push(&points, point);
    }
    sass_listing_free(&listing);
    plan->entry.points = points.items;
    plan->entry.count = points.count;
    return points.failed ? fail_memory(err) : true;
}

uint64_t delay_plan_draw(const struct delay_plan *plan, const struct delay_config *config,
                         uint32_t pc)
{
    uint64_t name = fnv1a(FNV_BASIS, plan->entry.name, strlen(plan->entry.name));
    return hash_mix(name ^ hash_mix((uint64_t)config->seed << 32 | pc));
}

static void switch_at_random(struct delay_plan *plan, const struct delay_config *config)
{
    for (size_t i = 0; i < plan->entry.count; i++) {
        struct delay_point *point = &plan->entry.points[i];
        uint64_t draw = hash_mix(delay_plan_draw(plan, config, point->pc));
        point->is_on = (double)(draw >> 32) < config->chance * 0x1p32;
        point->cluster_seed = delay_is_clustered(config) ? (uint32_t)draw : 0;
    }
}

static int compare_pc(const void *wanted, const void *point)
{
    return compare_u64(*(const uint32_t *)wanted, ((const struct delay_point *)point)->pc);
}

static struct delay_point *point_at(const struct delay_entry *entry, uint32_t pc)
{
    return entry->count
               ? bsearch(&pc, entry->points, entry->count, sizeof *entry->points, compare_pc)
               : NULL;
}

/* Copies the file's points into the plan. Only those get a `sass`, which marks them as listed. */
static void take_listed(struct delay_plan *plan, const struct delay_entry *listed,
                        struct buffer *mismatch)
{
    for (size_t i = 0; i < listed->count; i++) {
        const struct delay_point *from = &listed->points[i];
        struct delay_point *point = point_at(&plan->entry, from->pc);
        if (point) {
            *point = *from;
            point->sass = from->sass ? from->sass : "";
        } else if (from->is_on && mismatch->size == 0) {
            buffer_printf(mismatch,
                          "pc 0x%x is on, but is no delay point under this run's "
                          "CUTRACER_DELAY_PATTERNS, INSTR_BEGIN and INSTR_END",
                          from->pc);
        }
    }
}

static void set_unlisted_aside(struct delay_plan *plan)
{
    size_t kept = 0;
    for (size_t i = 0; i < plan->entry.count; i++) {
        const struct delay_point *point = &plan->entry.points[i];
        if (point->sass)
            plan->entry.points[kept++] = *point;
        else
            array_push(&plan->unlisted, point->pc);
    }
    plan->entry.count = kept;
}

static void switch_as_listed(struct delay_plan *plan, const struct delay_entries *file,
                             const struct function *function)
{
    struct buffer mismatch = {0};
    const struct delay_entry *listed =
        delay_match(file, function->arch, function->source, &mismatch);
    plan->is_in_file = listed != NULL;
    if (listed)
        take_listed(plan, listed, &mismatch);
    set_unlisted_aside(plan);
    if (mismatch.size > 0)
        plan->mismatch = strdup(buffer_string(&mismatch));
    buffer_free(&mismatch);
}

bool delay_plan_init(struct delay_plan *plan, const struct probe_options *options,
                     const struct function *function, struct error *err)
{
    *plan = (struct delay_plan){
        .entry.name = function->source->name,
        .entry.checksum = delay_checksum(function->source),
        .entry.has_checksum = true,
        .first_opcode_id = function->first_opcode_id,
        .visit_counter = REG_URZ,
    };
    if (!find_points(plan, options, function, err))
        return false;
    if (options->delay->replay)
        switch_as_listed(plan, options->delay->replay, function);
    else
        switch_at_random(plan, options->delay);
    return true;
}

void delay_plan_free(struct delay_plan *plan)
{
    free(plan->entry.points);
    free(plan->mismatch);
    array_free(&plan->unlisted);
}

const struct delay_point *delay_plan_at(const struct delay_plan *plan, uint32_t index)
{
    const struct delay_point *point = point_at(&plan->entry, index * SASS_WORD_BYTES);
    return point && point->is_on && point->ns > 0 ? point : NULL;
}
