/* How well each instruction's accesses suit global memory's sectors and shared memory's banks. */
#include "analysis/access_cost.h"
#include "analysis/analysis.h"
#include "base/util.h"
#include "code/decoded.h"
#include "sass/ordering.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    STACK_POINTER = 1, /* R1 */
};

enum region {
    REGION_GLOBAL,
    REGION_SHARED,
    REGION_LOCAL,
    REGION_COUNT,
};

static const struct region_words {
    const char *name;
    const char *unit;
    const char *least_unit;
    const char *sound_kind;
    const char *wasteful_kind;
} region_words[REGION_COUNT] = {
    {"global", "sectors", "ideal_sectors", "global_access", "uncoalesced"},
    {"shared", "wavefronts", "ideal_wavefronts", "shared_access", "bank_conflict"},
    {"local", .wasteful_kind = "local_memory"},
};

static const char *const pattern_names[PATTERN_COUNT] = {
    "one_lane", "broadcast", "contiguous", "strided", "irregular",
};

struct traffic {
    uint64_t requests;
    uint64_t bytes;
    uint64_t spent;
    uint64_t least;
    uint64_t patterns[PATTERN_COUNT];
    int64_t stride; /* 0 once two strided requests have differed */
    const char *operation;
    bool has_unknown_lanes; /* a gate may have kept some of those counted from reading */
    uint64_t doubtful;      /* generic requests that may have gone to a stack */
};

/* Of the last `race_trace` record, which comes just ahead of its instruction's addresses. */
struct gate {
    uint32_t warp; /* plus one */
    uint32_t opcode_id;
    uint32_t open_lanes;
};

struct memory_use {
    const struct trace_kernel *kernel;
    struct decoded code;
    size_t instruction_count;
    bool expects_copy_source; /* a cp.async has two records in a row: its target, then its source */
    struct gate gate;
    struct traffic traffic[][REGION_COUNT];
};

static void *memory_start(const struct trace_launch *launch)
{
    size_t count = launch->kernel->instruction_count;
    struct memory_use *use = calloc(1, sizeof *use + count * sizeof *use->traffic);
    if (use) {
        use->kernel = launch->kernel;
        use->instruction_count = count;
        decoded_init(&use->code, launch->kernel);
    }
    return use;
}

static struct access_cost cost_in(enum region region, struct warp_access access)
{
    if (region == REGION_LOCAL)
        return (struct access_cost){.bytes =
                                        (unsigned)__builtin_popcount(access.lanes) * access.size};
    return region == REGION_GLOBAL ? access_sectors(access) : access_wavefronts(access);
}

static void count(struct traffic *row, enum region region, const struct sass_memory *operand,
                  struct warp_access access)
{
    if (!access.lanes)
        return;
    struct traffic *traffic = &row[region];
    struct access_cost cost = cost_in(region, access);
    traffic->operation = !operand->stores ? "load" : operand->loads ? "atomic" : "store";
    traffic->requests++;
    traffic->bytes += cost.bytes;
    traffic->spent += cost.spent;
    traffic->least += cost.least;

    int64_t stride = 0;
    enum access_pattern pattern = access_pattern(access, &stride);
    if (traffic->patterns[pattern]++ == 0 && pattern == PATTERN_STRIDED)
        traffic->stride = stride;
    if (pattern == PATTERN_STRIDED && traffic->stride != stride)
        traffic->stride = 0;
}

static struct warp_access access_of(const struct sass_insn *insn, const struct sass_memory *operand,
                                    const struct record *record)
{
    struct warp_access access = {record->memory.addresses, record->active_mask, operand->size,
                                 insn->op == OP_LDSM || insn->op == OP_STSM};
    if (access.is_matrix) {
        access.lanes &= matrix_row_lanes(access.size);
        access.size = MATRIX_ROW_BYTES;
    }
    return access;
}

static bool may_be_local(struct warp_access access)
{
    FOR_EACH_LANE (lane, access.lanes) {
        if (!may_be_in_stack(access.addresses[lane]))
            return false;
    }
    return access.lanes != 0;
}

/* Leaves out the lanes that read nothing, as where a cp.async fills with zeros. Returns false if
   the trace does not show them. */
static bool apply_gate(const struct gate *gate, const struct record *record,
                       const struct sass_insn *insn, struct warp_access *access)
{
    struct sass_predicate predicate = sass_gate(insn);
    if (predicate.reg == REG_PT) {
        access->lanes = predicate.negated ? 0 : access->lanes;
        return true;
    }
    bool is_known = gate->warp == record->warp + 1 && gate->opcode_id == record->opcode_id;
    access->lanes &= is_known ? gate->open_lanes : UINT32_MAX;
    return is_known;
}

static void memory_add(void *state, const struct record *record)
{
    struct memory_use *use = state;
    if (record->type == MODE_RACE)
        use->gate = (struct gate){record->warp + 1, record->opcode_id,
                                  record_uniform(&record->registers, RACE_GATE, UINT32_MAX)};
    const struct sass_insn *insn = decoded_at(&use->code, record->opcode_id);
    struct sass_memory operands[SASS_MAX_MEMORY_OPERANDS];
    if (record->type != MODE_MEM_ADDR || insn->op == OP_UNKNOWN || insn->op == OP_SYNCS ||
        insn->op == OP_ARRIVES || sass_memory_operands(insn, operands) == 0)
        return;
    bool is_copy = insn->op == OP_LDGSTS;
    const struct sass_memory *operand = &operands[is_copy && use->expects_copy_source];
    use->expects_copy_source = is_copy && !use->expects_copy_source;
    if (operand->size == 0)
        return;

    struct traffic *row = use->traffic[record->opcode_id];
    struct warp_access access = access_of(insn, operand, record);
    if (!operand->stores && !apply_gate(&use->gate, record, insn, &access)) {
        row[REGION_GLOBAL].has_unknown_lanes = true;
        row[REGION_SHARED].has_unknown_lanes = operand->space == SPACE_GENERIC;
    }
    if (operand->space == SPACE_GENERIC) {
        struct warp_access shared = access;
        shared.lanes &= record->memory.cluster_shared_mask;
        access.lanes &= ~shared.lanes;
        count(row, REGION_SHARED, operand, shared);
        row[REGION_GLOBAL].doubtful += may_be_local(access);
    }
    if (operand->space == SPACE_GENERIC || operand->space == SPACE_GLOBAL)
        count(row, REGION_GLOBAL, operand, access);
    else
        count(row, operand->space == SPACE_LOCAL ? REGION_LOCAL : REGION_SHARED, operand, access);
}

static void describe_pattern(const struct traffic *traffic, struct finding *finding)
{
    static const char *const sentences[PATTERN_COUNT] = {
        "One lane is active.",
        "All lanes have the same address.",
        "The lanes' addresses are consecutive.",
        "The lanes' addresses are evenly spaced, by a step that varies.",
        "The lanes' addresses are not evenly spaced.",
    };
    enum access_pattern usual = 0;
    for (enum access_pattern pattern = 0; pattern < PATTERN_COUNT; pattern++)
        usual = traffic->patterns[pattern] > traffic->patterns[usual] ? pattern : usual;
    json_put_string(&finding->facts, "pattern", pattern_names[usual]);
    if (usual == PATTERN_STRIDED && traffic->stride) {
        json_put_signed(&finding->facts, "stride", traffic->stride);
        buffer_printf(&finding->message, "\nThe lanes' addresses are %" PRId64 " bytes apart.",
                      traffic->stride);
    } else {
        buffer_printf(&finding->message, "\n%s", sentences[usual]);
    }
}

static void describe_cost(enum region region, const struct traffic *traffic, struct buffer *text,
                          struct buffer *facts)
{
    const struct region_words *words = &region_words[region];
    json_put_unsigned(facts, "requests", traffic->requests);
    json_put_unsigned(facts, "bytes", traffic->bytes);
    buffer_printf(text, "%" PRIu64 " bytes in %" PRIu64 " request%s", traffic->bytes,
                  traffic->requests, plural_s(traffic->requests));
    if (words->unit) {
        json_put_unsigned(facts, words->unit, traffic->spent);
        json_put_unsigned(facts, words->least_unit, traffic->least);
        buffer_printf(text, "; %s: %" PRIu64 ", where %" PRIu64 " would do", words->unit,
                      traffic->spent, traffic->least);
    }
    if (region == REGION_SHARED)
        json_put_unsigned(facts, "bank_conflicts", traffic->spent - traffic->least);
    buffer_putc(text, '.');
}

static void report_instruction(uint32_t opcode_id, enum region region,
                               const struct traffic *traffic, struct findings *findings)
{
    /* Half as much again as is needed. A run of words that is merely misaligned stays below it. */
    bool seems_wasteful = 2 * traffic->spent >= 3 * traffic->least;
    bool is_unknown = seems_wasteful && traffic->has_unknown_lanes;
    bool is_wasteful = seems_wasteful && !is_unknown;
    uint64_t weight = region == REGION_LOCAL ? divide_up(traffic->bytes, SECTOR_BYTES)
                                             : traffic->spent - (is_wasteful ? traffic->least : 0);
    const struct region_words *words = &region_words[region];
    const char *kind = is_wasteful ? words->wasteful_kind : words->sound_kind;
    struct finding *finding =
        findings_add(findings, is_unknown ? "unknown" : kind,
                     is_wasteful ? SEVERITY_WARNING : SEVERITY_NOTE, opcode_id, weight);
    json_put_string(&finding->facts, "space", words->name);
    json_put_string(&finding->facts, "operation", traffic->operation);
    buffer_printf(&finding->message, "A %s %s of ", words->name, traffic->operation);
    describe_cost(region, traffic, &finding->message, &finding->facts);
    if (region != REGION_LOCAL)
        describe_pattern(traffic, finding);
    if (traffic->has_unknown_lanes)
        buffer_puts(&finding->message, "\nThat counts the lanes that only fill with zeros. To "
                                       "tell them apart, add -i race_trace.");
}

static bool moves_stack_pointer(const struct sass_insn *insn)
{
    return regset_has(&insn->defs, STACK_POINTER) && regset_has(&insn->uses, STACK_POINTER);
}

static void report_doubt(uint32_t opcode_id, struct findings *findings)
{
    buffer_puts(&findings_add(findings, "unknown", SEVERITY_NOTE, opcode_id, 0)->message,
                "This generic address seems to point to local memory, so its cost is not judged.");
}

static void report_region(const struct memory_use *use, enum region region,
                          struct findings *findings)
{
    bool has_stack = kernel_find(use->kernel, moves_stack_pointer) != NO_INSTRUCTION;
    struct traffic total = {0};
    for (uint32_t id = 0; id < use->instruction_count; id++) {
        const struct traffic *traffic = &use->traffic[id][region];
        if (traffic->requests == 0)
            continue;
        if (has_stack && traffic->doubtful == traffic->requests) {
            report_doubt(id, findings);
            continue;
        }
        report_instruction(id, region, traffic, findings);
        total.requests += traffic->requests;
        total.bytes += traffic->bytes;
        total.spent += traffic->spent;
        total.least += traffic->least;
    }
    json_open_object(&findings->facts, region_words[region].name);
    buffer_printf(&findings->summary, "In %s memory: ", region_words[region].name);
    describe_cost(region, &total, &findings->summary, &findings->facts);
    buffer_putc(&findings->summary, '\n');
    json_close_object(&findings->facts);
}

static bool memory_finish(void *state, const struct launch_end *end, struct report *report,
                          struct error *err)
{
    (void)err;
    (void)end;
    struct memory_use *use = state;
    struct findings *findings = &report->findings;
    for (enum region region = 0; region < REGION_COUNT; region++)
        report_region(use, region, findings);
    findings_add_unmodelled(findings, kernel_find(use->kernel, uses_texture_or_surface),
                            "The cost of textures and surfaces, as here, is not judged.");
    return true;
}

static void memory_free(void *state)
{
    struct memory_use *use = state;
    decoded_free(&use->code);
    free(use);
}

const struct analysis memory_analysis = {
    .needs.extra_modes = BIT(MODE_MEM_ADDR),
    .command =
        {
            .name = "memory",
            .summary = "Find uncoalesced accesses, bank conflicts and local-memory traffic",
            .description =
                "Needs a trace of `cutracer trace -a memory`, or of `-i mem_addr_trace`.",
            .example_purpose = "Fail a build if an access is wasteful",
            .example = "cutracer analyze memory kernel.cutrace --error-exitcode 3",
        },
    .report = REPORT_FINDINGS,
    .file_suffix = "_memory.json",
    .start = memory_start,
    .add = memory_add,
    .finish = memory_finish,
    .free = memory_free,
};
