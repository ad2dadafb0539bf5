/* The layout: each original instruction is there once, in order, and every branch lands rightly. */
#include "rewrite/verify/verify.h"

#include "rewrite/verify/probe.h"

#include <stdlib.h>
#include <string.h>

struct verifier {
    const struct function *function;
    const struct relocated *code;
    uint32_t *entries; /* where each landing pad leads */
    struct routines routines;
};

static bool read_landing_pads(struct verifier *v, struct error *err)
{
    const struct relocated *code = v->code;
    uint32_t count = v->function->count;
    for (uint32_t i = 0; i < count; i++) {
        const struct sass_insn *pad =
            decode_cached(v->routines.decoded, v->function->arch, code->words[i]);
        if (!pad || pad->flow != FLOW_BRANCH || !sass_always_runs(pad) ||
            pad->flags & INSN_CONDITIONAL || pad->offset % SASS_WORD_BYTES)
            return broken(err, i, "a landing pad is not a plain branch");

        int64_t entry = sass_offset_address(pad, i) / SASS_WORD_BYTES;
        int64_t earliest = i == 0 ? count : code->moved_to[i - 1] + 1;
        if (entry < earliest || entry > code->moved_to[i] || (i == 0 && entry != earliest))
            return broken(err, i, "a landing pad does not lead to its instruction");
        if (code->moved_to[i] >= code->first_detour)
            return broken(err, i, "an instruction is missing");
        v->entries[i] = (uint32_t)entry;
    }
    return true;
}

/* A branch back to a kernel's first instruction must pass over the prologue. */
static bool lands_at(const struct verifier *v, int64_t address, uint32_t target)
{
    if (target == 0 && v->function->source->is_kernel)
        return address == (int64_t)v->code->first_copy * SASS_WORD_BYTES;
    return address == (int64_t)v->entries[target] * SASS_WORD_BYTES;
}

static bool check_offset(const struct verifier *v, uint32_t index, struct sass_word *copy,
                         struct error *err)
{
    const struct sass_insn *original = &v->function->insns[index];
    uint32_t at = v->code->moved_to[index];
    struct sass_insn insn;
    if (!sass_decode(v->function->arch, *copy, &insn) || insn.offset_kind != original->offset_kind)
        return broken(err, at, "an original instruction has changed");

    int64_t address = sass_offset_address(&insn, at);
    if (insn.offset_kind == OFFSET_TARGET ? !lands_at(v, address, sass_target(original, index))
                                          : address != sass_offset_address(original, index))
        return broken(err, at, "a branch leads to the wrong place");
    sass_set_offset(v->function->arch, copy, original->offset);
    return true;
}

/* The copy may differ in its offset, by losing its reuse flags, and by gaining a scoreboard. */
static bool check_copy(const struct verifier *v, uint32_t index, bool probe_follows,
                       struct error *err)
{
    const struct sass_insn *original = &v->function->insns[index];
    uint32_t at = v->code->moved_to[index];
    struct sass_word copy = v->code->words[at];
    if (original->offset_kind != OFFSET_NONE && !check_offset(v, index, &copy, err))
        return false;

    struct sass_word expected = original->word;
    if (probe_follows && sass_get(copy, SASS_KEEP_ISSUING)) {
        if (sass_clear_reuse(original, &copy))
            return broken(err, at, "an operand is cached across a probe");
        sass_clear_reuse(original, &expected);
    }
    if (probe_follows && original->flags & INSN_ASYNC &&
        sass_get(original->word, SASS_WRITE_SCOREBOARD) == SASS_NO_SCOREBOARD)
        sass_set(&copy, SASS_WRITE_SCOREBOARD, SASS_NO_SCOREBOARD);
    if (copy.low != expected.low || copy.high != expected.high)
        return broken(err, at, "an original instruction has changed");
    return true;
}

static bool check_inserted(struct verifier *v, uint32_t first, uint32_t end, struct point point,
                           struct error *err)
{
    return first == end || verify_probe(v->function, v->code, &v->routines, first, end, point, err);
}

static bool check_block(struct verifier *v, uint32_t block_number, struct error *err)
{
    const struct function *function = v->function;
    const struct sass_block *block = &function->cfg.blocks[block_number];
    const uint32_t *moved_to = v->code->moved_to;
    struct sass_hazards hazards = function->hazards[block_number];
    uint32_t group_end = block->first;

    for (uint32_t i = block->first; i < block->end; i++) {
        bool is_last = i + 1 == function->count;
        uint32_t entry = i == 0 ? v->code->first_copy : v->entries[i];
        uint32_t next_entry = is_last ? v->code->first_detour : v->entries[i + 1];
        bool probe_follows = (is_last ? next_entry : moved_to[i + 1]) > moved_to[i] + 1;
        if (i >= group_end)
            group_end = function_group_end(function, i);
        if (probe_follows && (i < group_end || is_last))
            return broken(err, moved_to[i] + 1, "a probe stands where none may");

        if (block->reachable && entry == moved_to[i] && function->delayed && function->delayed[i])
            return broken(err, entry, "a delay point has no probe");

        struct point before = {i, &function->live[i], &hazards};
        if (!check_copy(v, i, probe_follows, err) ||
            !check_inserted(v, entry, moved_to[i], before, err))
            return false;
        if (block->reachable && function->insns[i].flags & INSN_OWN_ADDRESS &&
            next_entry == moved_to[i] + 1)
            return broken(err, moved_to[i], "a moved LEPC is not corrected");
        sass_hazards_step(&hazards, &function->insns[i]);
        struct point after = {i + 1, &function->live[i + 1], &hazards};
        if (!check_inserted(v, moved_to[i] + 1, next_entry, after, err))
            return false;
    }
    return true;
}

static bool check_prologue(struct verifier *v, struct error *err)
{
    const struct function *function = v->function;
    const struct relocated *code = v->code;
    if (code->first_copy < function->count || code->first_copy > code->moved_to[0] ||
        (code->first_copy > function->count) != function->source->is_kernel)
        return broken(err, function->count, "the prologue is misplaced");

    struct regset nothing = {0};
    struct sass_hazards idle = {.register_limit = function->hazards[0].register_limit};
    return check_inserted(v, function->count, code->first_copy, (struct point){0, &nothing, &idle},
                          err);
}

static bool check_plain_copy(const struct function *function, const struct relocated *code,
                             struct error *err)
{
    if (code->plain_copy == 0)
        return true;
    if (function->source->relocation_count > 0 || code->plain_copy < code->first_routine ||
        code->count - function->count < code->plain_copy)
        return broken(err, code->plain_copy, "a plain copy cannot stand here");
    for (uint32_t i = 0; i < function->count; i++) {
        if (memcmp(&code->words[code->plain_copy + i], &function->insns[i].word, SASS_WORD_BYTES) !=
            0)
            return broken(err, code->plain_copy + i, "the plain copy differs from the original");
    }
    return true;
}

static bool check_budget(const struct function *function, const struct relocated *code,
                         struct error *err)
{
    if (regset_overlaps(&function->named, &code->own_uniforms))
        return broken(err, 0, "the program names a uniform register of the probes");
    for (unsigned i = 0; i < STATE_REGISTERS; i++) {
        if (regset_has(&function->named, (sass_reg)(code->state + i)))
            return broken(err, 0, "the program names a register of the warp's state");
    }
    if (function->hazards[0].register_limit + (uint32_t)SASS_HIDDEN_REGISTERS > code->registers)
        return broken(err, 0, "the probes were planned for more registers than the twin has");
    if (function->changes_register_count && code->registers != function->source->registers)
        return broken(err, 0, "the register count of a setmaxnreg kernel has changed");
    if (code->count < function->count || code->first_detour > code->first_routine ||
        code->first_routine > code->count)
        return broken(err, 0, "the code is too short");
    return true;
}

bool verify(const struct function *function, const struct relocated *code, struct error *err)
{
    struct verifier v = {function, code, .entries = malloc(function->count * sizeof *v.entries)};
    struct decode_cache decoded = {0};
    v.routines.decoded = &decoded;
    bool ok = v.entries ? check_budget(function, code, err) : fail_memory(err);
    ok = ok && read_landing_pads(&v, err) && verify_routines(function, code, &v.routines, err) &&
         check_prologue(&v, err) && check_plain_copy(function, code, err);
    for (uint32_t b = 0; ok && b < function->cfg.block_count; b++)
        ok = check_block(&v, b, err);
    free(v.entries);
    array_free(&v.routines.summaries);
    return ok;
}
