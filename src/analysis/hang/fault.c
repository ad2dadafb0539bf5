/* Finds the access or trap that stopped a launch among its warps' last records.
 *
 * A record is sent ahead of its instruction, and a warp runs on for a while after a bad access, so
 * the last record proves nothing. Only an address that cannot be right is blamed. */
#include "analysis/access_cost.h"
#include "analysis/bounds_record.h"
#include "analysis/hang/allocations.h"
#include "analysis/hang/explanation.h"
#include "base/dictionary.h"
#include "code/operands.h"
#include "sass/ordering.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    STEPS_KEPT = 1024,
    ACCESSES_KEPT = 64,
    /* A warp can get from a bad store to its EXIT. This is more than a GPU holds at once. */
    ENDED_WARPS_KEPT = 16384,
    STEPS_SHOWN = 8,
    FINDINGS_IN_TEXT = 4,

    NULL_PAGE_BYTES = 64 << 10,
    ADDRESS_BITS = 57,
    RESERVED_SHARED_BYTES = 1024,
    SHARED_GRANULE = 128,
};

enum flaw {
    FLAW_UNMAPPED,
    FLAW_MISALIGNED,
    FLAW_OUTSIDE_SHARED,
    FLAW_TRAP,
    FLAW_BETWEEN_ALLOCATIONS, /* from here on, nothing is proved */
    FLAW_CALL,
    FLAW_UNKNOWN,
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

struct access {
    uint64_t step; /* how many the warp had taken by then */
    uint64_t addresses[WARP_LANES];
    uint32_t opcode_id;
    uint32_t lanes;
    uint32_t pointer_lanes; /* those whose address must lie in an allocation */
    uint8_t space;
    uint8_t size;
};

struct suspect_key {
    uint32_t flaw;
    uint32_t opcode_id;
};

/* The details are those of the first warp. */
struct suspect {
    struct suspect_key key;
    struct number_set warps;
    const struct warp_path *path;
    const struct access *access;
    uint32_t lanes;
    size_t age; /* of the guilty step */
};

struct recorder {
    struct warp_paths paths;
    unsigned operand; /* of the instruction that the next address record is for */
    struct allocation_list allocations;
};

static void *start(const struct trace_launch *launch)
{
    struct recorder *recorder = calloc(1, sizeof *recorder);
    if (!recorder)
        return NULL;
    warp_paths_init(&recorder->paths, launch, STEPS_KEPT,
                    (struct ring){.item_size = sizeof(struct access), .limit = ACCESSES_KEPT});
    recorder->paths.ended_order.limit = ENDED_WARPS_KEPT;
    return recorder;
}

/* Lanes that copy nothing, such as those of a cp.async that fills with zeros, may hold any
   source address. */
static bool uses_every_address(const struct sass_insn *insn, unsigned number)
{
    if (insn->op == OP_LDGSTS && number == 0)
        return true;
    for (unsigned i = 0; i < insn->operand_count; i++) {
        const struct sass_operand *operand = &insn->operands[i];
        bool is_predicate = operand->reg >= REG_P0 && operand->reg < REG_PT;
        if (operand->kind == OPERAND_REGISTER && is_predicate && !operand->written)
            return false;
    }
    return insn->op != OP_UNKNOWN;
}

static uint32_t find_pointer_lanes(const struct record *record, enum sass_space space)
{
    if (space != SPACE_GENERIC)
        return space == SPACE_GLOBAL ? record->active_mask : 0;
    uint32_t lanes = record->active_mask & ~record->memory.cluster_shared_mask;
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        if (may_be_in_stack(record->memory.addresses[lane]))
            lanes &= ~BIT(lane);
    }
    return lanes;
}

/* Takes the bytes at `offset` for an access of their own. */
static void add_suspect_part(struct warp_path *path, const struct record *record,
                             const struct suspect_access *read, uint32_t offset)
{
    struct access *access = ring_add(&path->accesses);
    if (!access)
        return;
    *access = (struct access){
        .step = path->steps.total + !path->is_sparse, /* a traced warp's own record comes next */
        .opcode_id = record->opcode_id,
        .lanes = read->lanes,
        .pointer_lanes = read->lanes,
        .space = (uint8_t)read->memory.space,
        .size = (uint8_t)read->alignment,
    };
    FOR_EACH_LANE (lane, read->lanes) {
        access->addresses[lane] = read->addresses[lane] + offset;
        /* It may be in the shared or the local window. */
        if (read->memory.space == SPACE_GENERIC && !read->has_bounds &&
            read->addresses[lane] % read->alignment != 0)
            access->pointer_lanes &= ~BIT(lane);
    }
}

/* A warp that is not traced sends only what may go wrong. In one that is, this shows a bulk copy.
 */
static void add_suspicion(struct recorder *recorder, const struct record *record)
{
    struct warp_path *path = warp_paths_add_sparse(&recorder->paths, record);
    struct suspect_access read;
    if (!path ||
        !bounds_record_read(record, decoded_at(&recorder->paths.code, record->opcode_id), &read) ||
        (!path->is_sparse && read.memory.base != REG_RZ))
        return;
    add_suspect_part(path, record, &read, 0);
    if (read.reach > read.alignment)
        add_suspect_part(path, record, &read, read.reach - read.alignment);
}

static void add(void *state, const struct record *record)
{
    struct recorder *recorder = state;
    if (record->type == MODE_BOUNDS) {
        add_suspicion(recorder, record);
        return;
    }
    struct warp_path *path = warp_paths_add(&recorder->paths, record);
    if (record->type != MODE_MEM_ADDR) {
        recorder->operand = 0;
        return;
    }
    const struct sass_insn *insn = decoded_at(&recorder->paths.code, record->opcode_id);
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    unsigned operand = recorder->operand++;
    if (!path || !uses_every_address(insn, operand) ||
        operand >= sass_memory_operands(insn, memory))
        return;

    struct access *access = ring_add(&path->accesses);
    if (!access)
        return;
    *access = (struct access){
        .step = path->steps.total,
        .opcode_id = record->opcode_id,
        .lanes = record->active_mask,
        .pointer_lanes = find_pointer_lanes(record, memory[operand].space),
        .space = (uint8_t)memory[operand].space,
        .size = memory[operand].size,
    };
    if (insn->op == OP_LDSM || insn->op == OP_STSM) {
        access->lanes &= matrix_row_lanes(access->size);
        access->size = MATRIX_ROW_BYTES;
    }
    memcpy(access->addresses, record->memory.addresses, sizeof access->addresses);
}

static uint64_t shared_bytes(const struct trace_launch *launch)
{
    return round_up((uint64_t)RESERVED_SHARED_BYTES + launch->kernel->shared_static +
                        launch->shared_dynamic,
                    SHARED_GRANULE);
}

static enum flaw judge_lane(const struct trace_launch *launch, const struct launch_end *end,
                            const struct access *access, unsigned lane)
{
    uint64_t address = access->addresses[lane];
    bool is_pointer = access->pointer_lanes & BIT(lane);
    if (is_pointer && (address < NULL_PAGE_BYTES || address >> ADDRESS_BITS))
        return FLAW_UNMAPPED;
    enum mapping mapping = is_pointer && end->mapping_of ? end->mapping_of(address) : MAPPED;
    if (mapping == UNMAPPED)
        return FLAW_UNMAPPED;
    if (access->size > 0 && address % access->size != 0)
        return FLAW_MISALIGNED;
    if (access->space == SPACE_SHARED && shared_offset((uint32_t)address) >= shared_bytes(launch))
        return FLAW_OUTSIDE_SHARED;
    return mapping == BETWEEN_ALLOCATIONS ? FLAW_BETWEEN_ALLOCATIONS : FLAW_UNKNOWN;
}

/* Takes the place of the warp's suspect so far if it is more telling. */
static void judge_access(const struct trace_launch *launch, const struct launch_end *end,
                         const struct access *access, struct suspect *suspect)
{
    FOR_EACH_LANE (lane, access->lanes) {
        enum flaw flaw = judge_lane(launch, end, access, lane);
        if (flaw < suspect->key.flaw)
            *suspect = (struct suspect){
                .key = {flaw, access->opcode_id},
                .path = suspect->path,
                .access = access,
                .age =
                    suspect->path->steps.total - min_u64(access->step, suspect->path->steps.total),
            };
        if (flaw == suspect->key.flaw && access == suspect->access)
            suspect->lanes |= BIT(lane);
    }
}

static struct suspect judge_warp(struct warp_paths *paths, const struct launch_end *end,
                                 const struct warp_path *path)
{
    struct suspect suspect = {
        .key = {FLAW_UNKNOWN, warp_path_step(path, 0)->opcode_id},
        .path = path,
    };
    for (size_t age = ring_count(&path->accesses); age-- > 0;)
        judge_access(paths->launch, end, ring_at(&path->accesses, age), &suspect);

    /* A divergent path may have run since a trap. */
    for (size_t age = 0; age < ring_count(&path->steps); age++) {
        const struct path_step *step = warp_path_step(path, age);
        const struct sass_insn *insn = decoded_at(&paths->code, step->opcode_id);
        bool is_in_call = age == 0 && insn->flow == FLOW_CALL_ABSOLUTE &&
                          (!path->is_sparse || end->stop.kind == STOP_FAULT);
        enum flaw flaw = insn->op == OP_BPT ? FLAW_TRAP : is_in_call ? FLAW_CALL : FLAW_UNKNOWN;
        if (flaw < suspect.key.flaw)
            suspect = (struct suspect){
                .key = {flaw, step->opcode_id}, .path = path, .lanes = step->lanes, .age = age};
    }
    return suspect;
}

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
            judge_warp(out->paths, end, live ? live : id_map_get(&out->paths->ended, warp));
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
    .start = start,
    .add = add,
    .finish = finish,
    .free = free_state,
    .join_allocations = join_allocations,
};
