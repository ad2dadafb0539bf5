#include "analysis/hang/fault_suspects.h"

#include "analysis/access_cost.h"
#include "analysis/bounds_record.h"
#include "code/operands.h"

#include <stdlib.h>
#include <string.h>

enum {
    STEPS_KEPT = 1024,
    ACCESSES_KEPT = 64,
    /* A warp can get from a bad store to its EXIT. This is more than a GPU holds at once. */
    ENDED_WARPS_KEPT = 16384,

    NULL_PAGE_BYTES = 64 << 10,
    ADDRESS_BITS = 57,
    RESERVED_SHARED_BYTES = 1024,
    SHARED_GRANULE = 128,
};

void *fault_recorder_new(const struct trace_launch *launch)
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

void fault_recorder_add(void *state, const struct record *record)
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

struct suspect fault_judge_warp(struct warp_paths *paths, const struct launch_end *end,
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
