/* `flight_recorder`: groups the suspects of a launch's warps, and explains them. */
#include "analysis/hang/fault_suspects.h"
#include "base/dictionary.h"
#include "sass/ordering.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    STEPS_SHOWN = 8,
    FINDINGS_IN_TEXT = 4,
};

const struct wording suspect_kinds[] = {
    [FLAW_UNMAPPED] = {"unmapped", "Access outside every allocation"},
    [FLAW_MISALIGNED] = {"misaligned", "Misaligned access"},
    [FLAW_OUTSIDE_SHARED] = {"outside_shared", "Access beyond the CTA's shared memory"},
    [FLAW_TRAP] = {"trap", "Trap"},
    [FLAW_BETWEEN_ALLOCATIONS] = {"between_allocations",
                                  "Access near an allocation but outside it"},
    [FLAW_CALL] = {"in_call", "Inside a call to the device runtime, as for a failed assert"},
    [FLAW_UNKNOWN] = {"last_seen", "Last seen"},
    {0},
};

static void explain_lanes(struct explanation *out, const struct suspect *suspect,
                          const struct allocation_list *allocations)
{
    struct number_set lanes = {0};
    if (suspect->access)
        json_open_array(&out->json, "addresses");
    FOR_EACH_LANE (lane, suspect->lanes) {
        number_set_add(&lanes, lane, 1);
        if (suspect->access)
            explanation_hex(out, NULL, suspect->access->addresses[lane]);
    }
    if (suspect->access)
        json_close_array(&out->json);
    explanation_ranges(out, "lanes", &lanes);
    explanation_say(out, "In %s, %s", explanation_warp_phrase(out, suspect->path->warp).text,
                    number_set_phrase(&lanes, "lane").text);
    if (suspect->access) {
        uint64_t address = suspect->access->addresses[number_set_first(&lanes)];
        json_put_unsigned(&out->json, "size", suspect->access->size);
        explanation_say(out, "Lane %" PRIu64 " uses %u bytes at 0x%" PRIx64,
                        number_set_first(&lanes), suspect->access->size, address);
        if (suspect->key.flaw == FLAW_UNMAPPED || suspect->key.flaw == FLAW_BETWEEN_ALLOCATIONS)
            allocations_explain(out, allocations, address);
    }
    array_free(&lanes.ranges);
}

static void explain_suspect(struct explanation *out, const struct suspect *suspect,
                            const struct allocation_list *allocations)
{
    json_open_object(&out->json, NULL);
    json_put_string(&out->json, "kind", suspect_kinds[suspect->key.flaw].name);
    json_put_unsigned(&out->json, "warp_count", suspect->warps.count);
    explanation_ranges(out, "warps", &suspect->warps);
    explanation_say(out, "%s: %s", suspect_kinds[suspect->key.flaw].words,
                    number_set_phrase(&suspect->warps, "warp").text);
    explanation_place(out, suspect->key.opcode_id);

    out->depth++;
    if (suspect->lanes)
        explain_lanes(out, suspect, allocations);
    explanation_say(out, "The steps of warp %u before that:", suspect->path->warp);
    json_open_array(&out->json, "steps_before");
    size_t end = min_u64(ring_count(&suspect->path->steps), suspect->age + 1 + STEPS_SHOWN);
    for (size_t age = end; age-- > suspect->age + 1;) {
        /* A sparse path has gaps. */
        if (suspect->path->is_sparse &&
            warp_path_step(suspect->path, age)->opcode_id + (age - suspect->age) !=
                suspect->key.opcode_id)
            continue;
        json_open_object(&out->json, NULL);
        explanation_brief_place(out, warp_path_step(suspect->path, age)->opcode_id);
        json_close_object(&out->json);
    }
    json_close_array(&out->json);
    json_close_object(&out->json);
    out->depth--;
}

/* Returns the most telling kind of flaw among them. */
static enum flaw gather_suspects(struct explanation *out, const struct launch_end *end,
                                 struct dictionary *suspects)
{
    enum flaw best = FLAW_UNKNOWN;
    struct warp_list warps = {0};
    warp_paths_list(&out->paths->live, &warps);
    warp_paths_list(&out->paths->ended, &warps);
    for (size_t i = 0; i < warps.count; i++) {
        uint32_t warp = warps.items[i];
        const struct warp_path *live = id_map_get(&out->paths->live, warp);
        struct suspect own =
            fault_judge_warp(out->paths, end, live ? live : id_map_get(&out->paths->ended, warp));
        if ((!live || live->is_sparse) && own.key.flaw == FLAW_UNKNOWN)
            continue;
        struct suspect *suspect = dictionary_add(suspects, KEY_OF(own.key));
        out->failed |= !suspect;
        if (suspect && !suspect->path)
            *suspect = own;
        if (suspect)
            number_set_add(&suspect->warps, warp, 1);
        best = (enum flaw)min_u64(best, own.key.flaw);
    }
    out->failed |= warps.failed;
    array_free(&warps);
    return best;
}

static bool copies_in_bulk(const struct sass_insn *insn)
{
    return insn->op == OP_UTMALDG || insn->op == OP_UTMASTG || insn->op == OP_UTMAREDG ||
           insn->op == OP_UBLKCP || insn->op == OP_UBLKRED;
}

static bool may_fill_zeros(const struct sass_insn *insn)
{
    return insn->op != OP_EXIT && sass_gate(insn).reg != REG_PT;
}

static bool uses_stack(const struct sass_insn *insn)
{
    return insn->op == OP_LDL || insn->op == OP_STL;
}

/* Where the cause may lie although no record shows it. */
static void explain_blind_spots(struct explanation *out)
{
    static const struct {
        struct wording wording;
        instruction_test *test;
    } spots[] = {
        {{"tma", "TMA and bulk copies"}, copies_in_bulk},
        {{"textures", "textures and surfaces"}, uses_texture_or_surface},
        {{"zero_fill", "loads that may fill with zeros"}, may_fill_zeros},
        {{"stack", "accesses to the stack"}, uses_stack},
    };
    json_open_array(&out->json, "not_judged");
    for (size_t i = 0; i < COUNT_OF(spots); i++) {
        if (kernel_find(out->paths->launch->kernel, spots[i].test) == NO_INSTRUCTION)
            continue;
        json_put_string(&out->json, NULL, spots[i].wording.name);
        explanation_say(out, "The kernel's %s were not checked.", spots[i].wording.words);
    }
    json_close_array(&out->json);
}

/* Returns whether there are any. */
static bool explain_suspects(struct explanation *out, const struct launch_end *end,
                             const struct allocation_list *allocations)
{
    struct dictionary suspects = {.item_size = sizeof(struct suspect)};
    enum flaw best = gather_suspects(out, end, &suspects);
    json_put_bool(&out->json, "is_known", best <= FLAW_TRAP);
    if (best > FLAW_TRAP) {
        explanation_say(out, "No record shows a trap or an address that is surely wrong.");
        explain_blind_spots(out);
    }

    json_open_array(&out->json, "suspects");
    size_t told = 0;
    for (size_t i = 0; i < suspects.count; i++) {
        struct suspect *suspect = dictionary_item(&suspects, i);
        size_t text_size = out->text->size;
        if (suspect->key.flaw <= FLAW_TRAP || suspect->key.flaw == best) {
            explain_suspect(out, suspect, allocations);
            told++;
        }
        if (told > FINDINGS_IN_TEXT)
            out->text->size = text_size;
        array_free(&suspect->warps.ranges);
    }
    json_close_array(&out->json);
    if (told > FINDINGS_IN_TEXT)
        explanation_say(out, "The JSON has %zu more places.", told - FINDINGS_IN_TEXT);
    bool has_any = suspects.count > 0;
    dictionary_free(&suspects);
    return has_any;
}

static void join_allocations(void *state, const struct allocation_log *log)
{
    struct recorder *recorder = state;
    allocation_log_copy(log, recorder->paths.launch->launch_id, false, &recorder->allocations);
}

static bool finish(void *state, const struct launch_end *end, struct report *report,
                   struct error *err)
{
    struct recorder *recorder = state;
    if (recorder->paths.failed)
        return fail_memory(err);
    struct explanation out;
    explanation_begin(&out, &recorder->paths, end, &report->text);
    bool has_suspects = explain_suspects(&out, end, &recorder->allocations);
    bool ok = explanation_end(&out, true, &report->body, err);
    /* Another launch is then as likely to be the cause. */
    if (!has_suspects && !(recorder->paths.launch->kernel->modes & BIT(recorder->paths.step_type)))
        report->text.size = report->body.size = 0;
    return ok;
}

static void free_state(void *state)
{
    struct recorder *recorder = state;
    warp_paths_free(&recorder->paths);
    array_free(&recorder->allocations);
    free(recorder);
}

const struct analysis fault_analysis = {
    .needs =
        {
            .modes = BIT(MODE_OPCODE) | BIT(MODE_MEM_ADDR),
            .host_events = HOST_ALLOCATION_EVENTS,
            .records = LAST_RECORDS,
        },
    .command =
        {
            .name = "fault",
            .alias = "flight_recorder",
            .summary = "Find the bad access or trap that stopped a kernel",
            .description = "Gives the explanation that flight_recorder does, from a trace of "
                           "mem_addr_trace records and either opcode_only or reg_trace records. "
                           "Only the live analysis can ask which memory was allocated.",
            .example_purpose = "Explain a fault after the run",
            .example = "cutracer analyze fault kernel.ndjson",
        },
    .report = REPORT_EXPLANATION,
    .file_suffix = "_fault.json",
    .start = fault_recorder_new,
    .add = fault_recorder_add,
    .finish = finish,
    .free = free_state,
    .join_allocations = join_allocations,
};
