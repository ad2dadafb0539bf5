/* Gives warps their turns, and keeps the records of those that wait. */
#include "analysis/race/replay.h"

#include "analysis/race/barriers.h"
#include "analysis/race/convergence.h"
#include "analysis/race/lanes.h"
#include "analysis/race/mbarriers.h"
#include "analysis/race/transfers.h"
#include "base/util.h"
#include "code/decoded.h"

#include <stdlib.h>
#include <string.h>

enum {
    SHARED_DEPTH = 8,
    CLUSTER_CLOCKS = 3,
    MAX_BACKLOG_BYTES = 256 << 20, /* of a cluster, before its waits are given up */
};

/* What it takes for a warp to get past a wait. */
enum passage {
    PASS_WHEN_ENDED,
    PASS_IF_STALE, /* see mbarriers_let_pass */
    PASS_REGARDLESS,
};

static uint32_t take(uint32_t *used, bool is_needed, uint32_t count)
{
    uint32_t first = *used;
    *used += is_needed ? count : 0;
    return first;
}

static struct clock_layout lay_out_clock(const struct replay *replay)
{
    uint32_t roles = replay->program.roles;
    uint32_t bulk = BIT(ROLE_BULK_COPY) | BIT(ROLE_TENSOR_COPY);
    uint32_t used = replay->cluster_warps;
    struct clock_layout layout = {0};
    layout.copies = take(&used, roles & (bulk | BIT(ROLE_COPY)), replay->cluster_warps);
    layout.multiplies = take(&used, roles & BIT(ROLE_WGMMA), replay->cluster_warps);
    layout.bulk_writes = take(&used, roles & bulk, replay->cluster_warps);
    layout.transfers = take(&used, roles & (bulk | BIT(ROLE_REMOTE_STORE)),
                            replay->cluster_blocks * TRANSFER_AGENTS);
    bool has_flags = replay->program.has_flags;
    layout.calls = take(&used, true, 1);
    layout.sights = take(&used, has_flags, replay->cluster_warps);
    layout.agents = used;
    take(&used, has_flags, (SIGHTS - 1) * replay->cluster_warps);
    if (roles & (bulk | BIT(ROLE_WGMMA)))
        layout.proxy_fenced = take(&used, true, layout.agents);
    if (roles & bulk && replay->program.fences_global && !replay->program.library)
        layout.global_proxy_fenced = take(&used, true, layout.agents);
    if ((has_flags || replay->cluster_blocks > 1) && roles & BIT(ROLE_FENCE)) {
        layout.block_fenced = take(&used, true, layout.agents);
        layout.device_fenced = take(&used, true, layout.agents);
    }
    layout.size = used;
    return layout;
}

bool replay_init(struct replay *replay, const struct trace_launch *launch)
{
    *replay = (struct replay){
        .launch = launch,
        .block_warps = launch_warps_per_cta(launch),
        .cluster_blocks = 1,
        .parts = 1,
        .first_unfollowed = NO_INSTRUCTION,
        .first_merged = NO_INSTRUCTION,
    };
    for (unsigned i = 0; i < COUNT_OF(replay->cluster_shape); i++) {
        replay->cluster_shape[i] = launch->cluster[i] ? launch->cluster[i] : 1;
        if (replay->cluster_shape[i] > min_u64(MAX_CLUSTER_BLOCKS, launch->grid[i]))
            return false;
        replay->cluster_blocks *= replay->cluster_shape[i];
    }
    replay->cluster_warps = replay->cluster_blocks * replay->block_warps;
    if (replay->block_warps == 0 || replay->block_warps > MAX_BLOCK_WARPS ||
        replay->cluster_blocks > MAX_CLUSTER_BLOCKS ||
        !program_load(&replay->program, launch->kernel))
        return false;
    replay->layout = lay_out_clock(replay);
    replay->barrier_warps = calloc(replay->program.count + 1, sizeof *replay->barrier_warps);
    replay->global = calloc(1, sizeof *replay->global);
    replay->flags = flags_new(replay->cluster_warps, replay->layout.agents);
    if (replay->barrier_warps && replay->global && replay->flags)
        return true;
    replay_free(replay);
    return false;
}

uint64_t replay_block_number(const struct replay *replay, uint32_t cluster, uint32_t rank)
{
    uint64_t number = 0;
    uint64_t stride = 1;
    for (unsigned i = 0; i < COUNT_OF(replay->cluster_shape); i++) {
        uint32_t side = replay->cluster_shape[i];
        uint32_t clusters = replay->launch->grid[i] / side;
        number += stride * (cluster % clusters * side + rank % side);
        stride *= replay->launch->grid[i];
        cluster /= clusters;
        rank /= side;
    }
    return number;
}

void cluster_free(struct cluster *cluster)
{
    const struct replay *replay = cluster->replay;
    for (uint32_t i = 0; cluster->warps && i < replay->cluster_warps; i++) {
        buffer_free(&cluster->warps[i].backlog);
        free(cluster->warps[i].convergence.met);
        free(cluster->warps[i].multiply_steps);
    }
    for (uint32_t i = 0; cluster->blocks && i < replay->cluster_blocks; i++)
        shadow_free(&cluster->blocks[i].shared);
    id_map_free_values(&cluster->mbarriers);
    free(cluster->warps);
    free(cluster->blocks);
    free(cluster->clocks);
    free(cluster);
}

static uint32_t *next_clock(const struct cluster *cluster, uint32_t *used)
{
    return cluster->clocks + take(used, true, cluster->replay->layout.size);
}

static uint32_t block_threads(const struct replay *replay)
{
    const uint32_t *sides = replay->launch->block;
    return sides[0] * sides[1] * sides[2];
}

static void block_init(struct cluster *cluster, uint32_t rank, uint32_t *used)
{
    const struct replay *replay = cluster->replay;
    struct block *block = &cluster->blocks[rank];
    block->rank = rank;
    block->warps = &cluster->warps[(size_t)rank * replay->block_warps];
    block->exit_clock = next_clock(cluster, used);
    block->shared.depth = SHARED_DEPTH;
    block->shared.crowd_bytes = &block->crowd_bytes;
    for (unsigned i = 0; i < BLOCK_BARRIERS; i++)
        block->barriers[i].clock = next_clock(cluster, used);
    for (uint32_t i = 0; i < replay->block_warps; i++) {
        uint32_t threads = block_threads(replay) - i * WARP_LANES;
        struct warp *warp = &block->warps[i];
        warp->cluster = cluster;
        warp->block = block;
        warp->index = rank * replay->block_warps + i;
        warp->clock = next_clock(cluster, used);
        warp->flags.sights = replay->program.has_flags ? next_clock(cluster, used) : NULL;
        warp->landmarks = replay->program.first_landmarks;
        warp->live = threads < WARP_LANES ? BIT(threads) - 1 : UINT32_MAX;
    }
}

static struct cluster *cluster_new(struct replay *replay, uint32_t number)
{
    struct cluster *cluster = malloc(sizeof *cluster);
    if (!cluster)
        return NULL;
    size_t clocks = CLUSTER_CLOCKS + replay->cluster_warps * (1U + replay->program.has_flags) +
                    replay->cluster_blocks * (1 + BLOCK_BARRIERS);
    *cluster = (struct cluster){
        .replay = replay,
        .number = number,
        .blocks = calloc(replay->cluster_blocks, sizeof *cluster->blocks),
        .warps = calloc(replay->cluster_warps, sizeof *cluster->warps),
        .clocks = calloc(clocks * replay->layout.size, sizeof *cluster->clocks),
        .live_warps = replay->cluster_warps,
        .unended_threads = replay->cluster_blocks * block_threads(replay),
    };
    if (!cluster->blocks || !cluster->warps || !cluster->clocks ||
        !id_map_put(&replay->clusters, number, cluster)) {
        cluster_free(cluster);
        return NULL;
    }
    replay->started_blocks += replay->cluster_blocks;
    uint32_t used = 0;
    cluster->arrival_clock = next_clock(cluster, &used);
    cluster->phase_clock = next_clock(cluster, &used);
    cluster->scratch_clock = next_clock(cluster, &used);
    for (uint32_t rank = 0; rank < replay->cluster_blocks; rank++)
        block_init(cluster, rank, &used);
    return cluster;
}

static void pass_fence(struct warp *warp, uint32_t layer)
{
    if (layer == 0)
        return;
    memcpy(warp->clock + layer, warp->clock,
           warp->cluster->replay->layout.agents * sizeof *warp->clock);
    warp->clock[layer + warp->index] = warp->step;
}

static void perform(const struct warp_step *step)
{
    static void (*const handlers[])(const struct warp_step *) = {
        [ROLE_ACCESS] = access_perform,
        [ROLE_COPY] = copy_perform,
        [ROLE_REMOTE_STORE] = remote_store_perform,
        [ROLE_BULK_COPY] = bulk_copy_perform,
        [ROLE_TENSOR_COPY] = tensor_copy_prepare,
        [ROLE_COMMIT] = copies_commit,
        [ROLE_GROUP_WAIT] = copies_wait,
        [ROLE_WGMMA] = wgmma_perform,
        [ROLE_WGMMA_WAIT] = wgmma_wait,
        [ROLE_WARP_SYNC] = convergence_sync,
        [ROLE_BARRIER_ARRIVE] = barrier_reach,
        [ROLE_BARRIER_SYNC] = barrier_reach,
        [ROLE_WARPGROUP_SYNC] = warpgroup_barrier_reach,
        [ROLE_CLUSTER_ARRIVE] = cluster_barrier_reach,
        [ROLE_CLUSTER_WAIT] = cluster_barrier_wait,
        [ROLE_MBARRIER_INIT] = mbarrier_init,
        [ROLE_MBARRIER_ARRIVE] = mbarrier_arrive,
        [ROLE_MBARRIER_COPY_ARRIVE] = mbarrier_arrive_after_copies,
        [ROLE_MBARRIER_TEST] = mbarrier_test,
        [ROLE_EXIT] = barriers_exit,
    };
    const struct operation *operation = step->operation;
    const struct clock_layout *layout = &step->warp->cluster->replay->layout;
    if (handlers[operation->role])
        handlers[operation->role](step);
    if (operation->role == ROLE_PROXY_FENCE && sass_fences_shared(&operation->insn))
        pass_fence(step->warp, layout->proxy_fenced);
    if (operation->fences_global)
        pass_fence(step->warp, layout->global_proxy_fenced);
    if (operation->role == ROLE_FENCE)
        pass_fence(step->warp, layout->block_fenced);
    if (operation->role == ROLE_FENCE && operation->scope == SCOPE_DEVICE)
        pass_fence(step->warp, layout->device_fenced);
}

/* A cp.async stores zeros where its gate is shut. */
static uint32_t enabled_lanes(const struct record_registers *operands, enum sass_role role)
{
    uint32_t gate = record_uniform(operands, RACE_GATE, UINT32_MAX);
    return record_uniform(operands, RACE_GUARD, UINT32_MAX) &
           (role == ROLE_COPY ? UINT32_MAX : gate);
}

/* False if the warp has to wait, in which case the same entry is tried again later. */
static bool run(struct warp *warp, const struct entry *entry, const void *payload,
                enum passage passage)
{
    struct warp_step step = {
        .warp = warp,
        .operation = &warp->cluster->replay->program.operations[entry->opcode_id],
        .opcode_id = entry->opcode_id,
        .active = entry->active,
        .lanes = entry->active,
        .operands = payload,
    };
    if (entry->type == MODE_TMA) {
        tensor_copy_perform(&step, payload);
        return true;
    }
    step.lanes &= enabled_lanes(step.operands, step.operation->role);
    bool passes = barriers_let_pass(&step) && mbarriers_let_pass(&step, passage == PASS_IF_STALE);
    if (!passes && passage != PASS_REGARDLESS)
        return false;

    warp->is_held = false;
    warp->step++;
    if (warp->landmarks && warp->cluster->replay->program.has_flags)
        flags_pass(warp, warp->landmarks);
    convergence_step(&step);
    warp->landmarks = step.operation->landmarks;
    copies_wait_on_scoreboards(&step);
    if (step.lanes)
        perform(&step);
    if (step.lanes && step.operation->role != ROLE_NONE && warp->flags.poll != warp->step)
        warp->flags.poll = 0;
    return true;
}

/* The `passage` is that of the first entry alone. */
static void run_backlog(struct warp *warp, enum passage passage)
{
    struct buffer *backlog = &warp->backlog;
    for (; warp->backlog_start < backlog->size; passage = PASS_WHEN_ENDED) {
        const struct entry *entry = (const struct entry *)(backlog->data + warp->backlog_start);
        if (!run(warp, entry, entry + 1, passage))
            break;
        warp->backlog_start += entry->size;
        warp->cluster->backlog_bytes -= entry->size;
    }
    if (warp->backlog_start > backlog->size / 2) {
        backlog->size -= warp->backlog_start;
        memmove(backlog->data, backlog->data + warp->backlog_start, backlog->size);
        warp->backlog_start = 0;
    }
}

static void take_turns(struct cluster *cluster)
{
    while (cluster->has_changed) {
        cluster->has_changed = false;
        for (uint32_t i = 0; i < cluster->replay->cluster_warps; i++) {
            if (!cluster->warps[i].is_held)
                run_backlog(&cluster->warps[i], PASS_WHEN_ENDED);
        }
    }
}

/* A wait on the wrong parity passes on the GPU only if it comes before the phase's end, which the
   replay may have reached first. That shows once all records are in and no warp can go on. */
static void pass_stale_waits(struct cluster *cluster, size_t backlog_bytes)
{
    uint32_t warp_count = cluster->replay->cluster_warps;
    uint32_t stuck = 0;
    for (uint32_t i = 0; cluster->backlog_bytes > backlog_bytes && stuck < warp_count; i++) {
        size_t before = cluster->backlog_bytes;
        run_backlog(&cluster->warps[i % warp_count], PASS_IF_STALE);
        take_turns(cluster);
        stuck = cluster->backlog_bytes < before ? 0 : stuck + 1;
    }
}

static bool lacks_a_block(const struct cluster *cluster)
{
    uint32_t heard = 0;
    for (uint32_t i = 0; i < cluster->replay->cluster_warps; i++)
        heard |= cluster->warps[i].step ? BIT(cluster->warps[i].block->rank) : 0;
    return (uint32_t)__builtin_popcount(heard) < cluster->replay->cluster_blocks;
}

/* The GPU went on where the replay cannot: records are missing, or synchronisation is unknown. */
static void give_up_waits(struct cluster *cluster, size_t backlog_bytes)
{
    struct replay *replay = cluster->replay;
    for (uint32_t i = 0; cluster->backlog_bytes > backlog_bytes; i++) {
        struct warp *warp = &cluster->warps[i % replay->cluster_warps];
        if (warp->backlog.size == 0)
            continue;
        const struct entry *entry = (struct entry *)(warp->backlog.data + warp->backlog_start);
        if (!cluster->is_unsure && replay->unsure_clusters++ == 0)
            replay->first_unsure = entry->opcode_id;
        replay->has_cut_cluster |= !cluster->is_unsure && lacks_a_block(cluster);
        cluster->is_unsure = true;
        run_backlog(warp, PASS_REGARDLESS);
        take_turns(cluster);
    }
}

bool replay_make_entry(const struct replay *replay, const struct record *record,
                       struct entry *entry)
{
    if (!record->active_mask || record->opcode_id >= replay->program.count)
        return false;
    enum sass_role role = replay->program.operations[record->opcode_id].role;
    if (record->type != MODE_RACE && !(record->type == MODE_TMA && role == ROLE_TENSOR_COPY))
        return false;
    uint32_t number = 0;
    uint32_t rank = 0;
    for (unsigned i = COUNT_OF(replay->cluster_shape); i-- > 0;) {
        uint32_t side = replay->cluster_shape[i];
        number = number * (replay->launch->grid[i] / side) + record->cta[i] / side;
        rank = rank * side + record->cta[i] % side;
    }
    size_t size = record->type == MODE_TMA
                      ? sizeof record->tma
                      : offsetof(struct record_registers, values) +
                            record->registers.count * sizeof *record->registers.values;
    *entry = (struct entry){
        .size = (uint32_t)round_up(sizeof *entry + size, sizeof(uint64_t)),
        .opcode_id = record->opcode_id,
        .active = record->active_mask,
        .cluster = number,
        .warp = rank * replay->block_warps + record->warp % replay->block_warps,
        .type = record->type,
    };
    return true;
}

void replay_add(struct replay *replay, const struct entry *entry, const void *payload)
{
    if (replay->failed)
        return;
    struct cluster *cluster = id_map_get(&replay->clusters, entry->cluster);
    if (!cluster && !(cluster = cluster_new(replay, entry->cluster))) {
        replay->failed = true;
        return;
    }

    struct warp *warp = &cluster->warps[entry->warp];
    if (warp->backlog.size > 0 || !run(warp, entry, payload, PASS_WHEN_ENDED)) {
        entry_append(&warp->backlog, entry, payload);
        cluster->backlog_bytes += entry->size;
        replay->failed |= warp->backlog.failed;
    }
    if (replay->failed)
        return;
    enum sass_role role = replay->program.operations[entry->opcode_id].role;
    take_turns(cluster);
    if (role == ROLE_EXIT)
        cluster->unended_threads -=
            (uint32_t)__builtin_popcount(entry->active & enabled_lanes(payload, role));
    size_t backlog_limit = cluster->unended_threads > 0 ? MAX_BACKLOG_BYTES : 0;
    pass_stale_waits(cluster, backlog_limit);
    give_up_waits(cluster, backlog_limit);
    if (cluster->live_warps == 0)
        cluster_free(id_map_remove(&replay->clusters, cluster->number));
}

void replay_finish(struct replay *replay)
{
    for (size_t i = 0; i < replay->clusters.capacity && !replay->failed; i++) {
        if (replay->clusters.slots[i].value)
            give_up_waits(replay->clusters.slots[i].value, 0);
    }
}

void replay_free(struct replay *replay)
{
    for (size_t i = 0; i < replay->clusters.capacity; i++) {
        if (replay->clusters.slots[i].value)
            cluster_free(replay->clusters.slots[i].value);
    }
    id_map_free(&replay->clusters);
    if (replay->global)
        global_memory_free(replay->global);
    free(replay->global);
    id_map_free_values(&replay->suspects);
    id_map_free_values(&replay->conflicts);
    flags_free(replay->flags);
    free(replay->barrier_warps);
    free(replay->program.operations);
}
