#include "rewrite/rewrite.h"

#include "code/callees.h"
#include "rewrite/relocate.h"
#include "rewrite/verify/verify.h"
#include "sass/tables/form.h"

#include <stdlib.h>

enum {
    /* Instructions hold offsets into a constant bank as signed 16-bit numbers. */
    BANK_OFFSET_LIMIT = 1 << 15,
    MAX_REGISTERS = 255,
    MAX_COUNTERS = 1 << 20, /* what the offset of a memory instruction reaches */
};

static unsigned uniform_register_count(const struct call_tree *tree)
{
    return tree->functions[0].arch->uniform_register_count;
}

/* ptxas never uses the first four, so these also outlive calls of printf and malloc. */
static bool find_state_registers(const struct call_tree *tree, sass_reg *state, struct error *err)
{
    for (unsigned first = 0; first + STATE_REGISTERS <= uniform_register_count(tree); first += 2) {
        *state = (sass_reg)(REG_UR0 + first);
        if (regset_next(&tree->named, *state) >= *state + STATE_REGISTERS)
            return true;
    }
    return fail(err, "it leaves no four uniform registers unused");
}

static struct regset spare_uniforms(const struct call_tree *tree, sass_reg state)
{
    struct regset spare = {0};
    for (sass_reg reg = REG_UR0; reg != REG_UR0 + uniform_register_count(tree); reg++) {
        if (!regset_has(&tree->named, reg) && (reg < state || reg >= state + STATE_REGISTERS))
            regset_insert(&spare, reg);
    }
    return spare;
}

/* The highest, since the lowest spare register is left to the probes. URZ if there is none. */
static sass_reg take_spare_pair(struct regset *spare)
{
    sass_reg pair = REG_URZ;
    sass_reg lowest = regset_next(spare, REG_UR0);
    REGSET_FOR_EACH (reg, spare) {
        if (reg != lowest && reg % 2 == 0 && regset_has(spare, reg + 1))
            pair = reg;
    }
    if (pair != REG_URZ) {
        regset_erase(spare, pair);
        regset_erase(spare, pair + 1);
    }
    return pair;
}

static bool find_dispatch_pair(const struct call_tree *tree, struct regset *spare,
                               struct probe_channel *channel, struct error *err)
{
    channel->dispatch_pair = REG_URZ;
    if (tree->pointer_targets == 0 || tree->functions[0].dialect->has_constant_operands)
        return true;
    channel->dispatch_pair = take_spare_pair(spare);
    return channel->dispatch_pair != REG_URZ ||
           fail(err, "it leaves no uniform registers to redirect its calls with");
}

/* The counters take the channel's registers if there is no channel, or else four spare ones. */
static bool find_counter_state(struct planner *planner, sass_reg state, struct error *err)
{
    const struct probe_set *set = planner->set;
    planner->counter_state = state;
    if (!probe_set_uses(set, PARAMETER_COUNTERS) || !probe_set_uses(set, PARAMETER_CHANNEL))
        return true;
    struct regset spare = planner->spare_uniforms;
    regset_erase(&spare, planner->probe_uniform);
    REGSET_FOR_EACH (first, &spare) {
        unsigned run = 0;
        while (run < STATE_REGISTERS && regset_has(&spare, first + run))
            run++;
        if (first % 2 != 0 || run < STATE_REGISTERS)
            continue;
        planner->counter_state = first;
        for (unsigned i = 0; i < STATE_REGISTERS; i++)
            regset_erase(&planner->spare_uniforms, first + i);
        return true;
    }
    return fail(err, "it has no uniform registers to spare for counting beside a mode; run "
                     "instr_profile by itself");
}

static bool changes_register_count(const struct call_tree *tree)
{
    for (size_t i = 0; i < tree->count; i++) {
        if (tree->functions[i].changes_register_count)
            return true;
    }
    return false;
}

/* A setmaxnreg kernel's warps share a pool that the original count has already spent. */
static uint32_t twin_registers(const struct call_tree *tree)
{
    uint32_t registers = tree->functions[0].source->registers;
    if (changes_register_count(tree))
        return registers;
    return scratch_register_count(tree->functions[0].dialect, registers);
}

static bool try_function(struct function *function, struct planner *planner,
                         const struct probe_channel *channel, const struct call_tree *tree,
                         struct relocated *result, struct error *err)
{
    uint32_t registers = twin_registers(tree);
    struct planner_mark mark = plan_mark(planner);
    if (function_analyse(function, tree->functions[0].source->registers, registers, err) &&
        relocate(function, planner, *channel, result, err)) {
        result->registers = registers;
        return true;
    }
    plan_rewind(planner, mark);
    relocated_free(result);
    return false;
}

/* Code that was assembled by hand often has no stack, and uses R1 like any other register. */
static void give_stack(struct function *function, struct planner *planner)
{
    if (function->spill_base != REG_RZ || function->source->stack_size > 0)
        return;
    sass_reg spare = regset_next(&planner->spare_uniforms, planner->probe_uniform + 1U);
    if (spare == REG_END)
        return;
    function->spill_base = spare;
    regset_erase(&planner->spare_uniforms, spare);
}

static bool rewrite_function(struct function *function, struct planner *planner,
                             const struct probe_channel *channel, const struct call_tree *tree,
                             struct relocated *result, struct error *err)
{
    if (function->cancels_blocks && planner->set->options.has_kernel_timeout)
        return fail(err, "it may cancel its own blocks, which the kernel timeout would wait for");
    for (size_t i = 0; i < planner->set->count; i++) {
        const struct probe *probe = planner->set->probes[i];
        if (probe->prepare && !probe->prepare(planner, function, err))
            return false;
    }
    /* The usual cause of a failure is that nearly every register is in flight somewhere. */
    if (!try_function(function, planner, channel, tree, result, err)) {
        function_add_scoreboards(function);
        give_stack(function, planner);
        if (!try_function(function, planner, channel, tree, result, err))
            return false;
    }
    if (tree->count > 1 && function_shares_wgmma(function))
        return fail(err, "a wgmma owns registers across a call of separately compiled code");
    return verify(function, result, err) || fail_at(err, "the rewritten code failed verification");
}

static bool rewrite_functions(struct call_tree *tree, struct planner *planner, uint32_t parameter,
                              struct relocated *results, struct error *err)
{
    const struct probe_set *set = planner->set;
    uint32_t regions = set->parameter_regions;
    planner->counter_parameter = parameter + parameter_region_offset(regions, PARAMETER_COUNTERS);
    struct probe_channel channel = {
        .parameter = parameter + parameter_region_offset(regions, PARAMETER_CHANNEL),
        .first_pointer_target = parameter + parameter_region_offset(regions, PARAMETER_REGIONS),
        .pointer_targets = tree->pointer_targets,
        .chunk_size = set->chunk_size,
        .spare_room = set->spare_room,
        .selects_warps = set->options.selects_warps,
        .is_quiet = planner->twin->is_quiet,
    };
    channel.has_plain_copy = channel.selects_warps && !channel.is_quiet && tree->count == 1 &&
                             tree->functions[0].source->relocation_count == 0;
    if (!find_state_registers(tree, &channel.state, err))
        return false;
    struct regset spare = spare_uniforms(tree, channel.state);
    if (!find_dispatch_pair(tree, &spare, &channel, err))
        return false;
    planner->probe_pair = set->options.marks_waits ? take_spare_pair(&spare) : REG_URZ;
    if (channel.state != REG_UR0 && tree->functions[0].calls_outside)
        return fail(err, "it leaves no uniform registers that outlive its calls");
    if (tree->count > 1 && changes_register_count(tree))
        return fail(err, "it changes its register count and calls separately compiled code");

    sass_reg lowest = regset_next(&spare, REG_UR0);
    planner->probe_uniform = lowest == REG_END ? REG_URZ : lowest;
    /* Code in other sections, printf's among it, may overwrite any beyond the first four. */
    if (!tree->functions[0].calls_outside)
        planner->spare_uniforms = spare;
    if (!find_counter_state(planner, channel.state, err))
        return false;
    for (size_t i = 0; i < tree->count; i++) {
        struct function *function = &tree->functions[i];
        if (!rewrite_function(function, planner, &channel, tree, &results[i], err))
            return i == 0 ? false : fail_at(err, "its callee %s", function->source->name);
        /* A callee's spills lie below the deepest frame, which the kernel's stack ends with. */
        results[0].extra_stack |= results[i].extra_stack;
    }
    if (planner->twin->counter_count > MAX_COUNTERS)
        return fail(err, "it needs more than %d counters", MAX_COUNTERS);
    return planner->stretches.failed ? fail_memory(err) : true;
}

static bool apply(const struct call_tree *tree, const struct relocated *results,
                  uint32_t parameter_size, struct cubin_edit *edit, struct error *err)
{
    if (!cubin_edit_add_parameter(edit, tree->functions[0].source, parameter_size, err))
        return false;
    for (size_t i = 0; i < tree->count; i++) {
        struct cubin_new_code code = {
            .code = results[i].words,
            .code_size = results[i].count * SASS_WORD_BYTES,
            .moved_to = results[i].moved_to,
            .registers = results[i].registers,
            .extra_stack = results[i].extra_stack,
        };
        const struct cubin_function *source = tree->functions[i].source;
        if (!cubin_edit_has_new_code(edit, source) &&
            !cubin_edit_replace_code(edit, source, &code, err))
            return false;
    }
    return true;
}

static bool describe(const struct call_tree *tree, const struct relocated *results,
                     struct twin_code *twin, struct error *err)
{
    twin->functions = calloc(tree->count, sizeof(const struct cubin_function *));
    if (!twin->functions)
        return fail_memory(err);
    for (size_t i = 0; i < tree->count; i++) {
        const struct function *function = &tree->functions[i];
        twin->functions[twin->function_count++] = function->source;
        twin->instruction_count += function->count;
        twin->probe_count += results[i].probe_count;
        twin->reads_constants |= function->reads_constants;
    }
    twin->pointer_targets = tree->pointer_targets;
    twin->takes_addresses = tree->takes_addresses;
    return true;
}

static bool rewrite_tree(struct call_tree *tree, const struct probe_set *set,
                         struct cubin_edit *edit, struct twin_code *twin, struct error *err)
{
    const struct cubin_function *kernel = tree->functions[0].source;
    twin->parameter_offset = cubin_next_parameter_offset(kernel);
    uint32_t parameter = kernel->parameter_base + twin->parameter_offset;
    twin->parameter_regions = set->parameter_regions;
    twin->parameter_size = parameter_region_offset(set->parameter_regions, PARAMETER_REGIONS) +
                           (uint32_t)(tree->pointer_targets * sizeof(struct pointer_target));
    uint32_t first_bounds = parameter + twin->parameter_size;
    size_t most_bounds = set->options.modes & BIT(MODE_BOUNDS) ? MAX_BOUNDS : 0;
    if (first_bounds + most_bounds * sizeof(struct bounds) > BANK_OFFSET_LIMIT)
        return fail(err, "its parameters leave no room for the channel's");
    if (kernel->registers <= SASS_HIDDEN_REGISTERS || kernel->registers > MAX_REGISTERS)
        return fail(err, "it declares %u registers", kernel->registers);

    struct relocated *results = calloc(tree->count, sizeof *results);
    if (!results)
        return fail_memory(err);
    for (size_t i = 0; i < tree->count; i++)
        twin->cancels_blocks |= tree->functions[i].cancels_blocks;
    /* A tally that no last warp zeroes would be wrong for its next launch. */
    twin->is_quiet = set->is_quiet && !twin->cancels_blocks;

    struct planner planner = {
        .set = set, .twin = twin, .first_bounds = first_bounds, .has_callees = tree->count > 1};
    bool ok = rewrite_functions(tree, &planner, parameter, results, err);
    twin->parameter_size += (uint32_t)(twin->bounds_count * sizeof(struct bounds));
    ok = ok && describe(tree, results, twin, err) &&
         apply(tree, results, twin->parameter_size, edit, err);
    twin->stretches = planner.stretches.items;
    twin->stretch_count = planner.stretches.count;
    twin->plan = plan_finish(&planner);
    for (size_t i = 0; i < tree->count; i++)
        relocated_free(&results[i]);
    free(results);
    return ok;
}

bool rewrite_kernel(const struct cubin *cubin, const struct cubin_function *kernel,
                    const struct probe_set *set, struct cubin_edit *edit, struct twin_code *twin,
                    struct error *err)
{
    *twin = (struct twin_code){.counter_count = FIRST_STRETCH_COUNTER};
    struct call_tree tree;
    bool ok =
        call_tree_decode(&tree, cubin, kernel, err) && rewrite_tree(&tree, set, edit, twin, err);
    call_tree_free(&tree);
    if (!ok)
        twin_code_free(twin);
    return ok;
}

void twin_code_free(struct twin_code *twin)
{
    free((void *)twin->plan.sites);
    free((void *)twin->plan.steps);
    free((void *)twin->plan.values);
    free(twin->stretches);
    if (twin->free_delays)
        twin->free_delays(twin);
    free(twin->functions);
    *twin = (struct twin_code){0};
}
