/* Barriers and mbarriers. Writes are in sync_history_writes.c. */
#include "analysis/hang/sync_history.h"

#include "code/operands.h"
#include "sass/atomic.h"
#include "trace/tma.h"

#include <stdlib.h>

ARRAY_TYPE(barriers, struct barrier);

static struct barrier *barrier_among(const struct barriers *barriers, uint32_t name)
{
    for (size_t i = 0; barriers && i < barriers->count; i++) {
        if (barriers->items[i].name == name)
            return &barriers->items[i];
    }
    return NULL;
}

const struct barrier *sync_history_find_barrier(const struct sync_history *history, uint32_t cta,
                                                uint32_t name)
{
    return barrier_among(id_map_get(&history->ctas, cta), name);
}

static struct barrier *add_barrier(struct sync_history *history, uint32_t cta, uint32_t name)
{
    struct barriers *barriers = id_map_obtain(&history->ctas, cta, sizeof *barriers);
    if (barriers && !barrier_among(barriers, name))
        array_push(barriers, (struct barrier){.name = name});
    return barrier_among(barriers, name);
}

static void barriers_free(struct barriers *barriers)
{
    if (!barriers)
        return;
    for (size_t i = 0; i < barriers->count; i++)
        array_free(&barriers->items[i].arrivers);
    array_free(barriers);
    free(barriers);
}

void sync_history_free(struct sync_history *history)
{
    for (size_t i = 0; i < history->ctas.capacity; i++)
        barriers_free(history->ctas.slots[i].value);
    id_map_free(&history->ctas);
    dictionary_free(&history->flag_writes.newer);
    dictionary_free(&history->flag_writes.older);
    dictionary_free(&history->bulk_writes.newer);
    dictionary_free(&history->bulk_writes.older);
}

uint32_t sync_history_evaluate(const struct sync_history *history, struct sass_amount amount,
                               unsigned lane)
{
    return operand_amount(&history->registers, amount, lane);
}

uint32_t mbarrier_name(uint64_t address)
{
    return MBARRIER_BASE + shared_offset((uint32_t)address);
}

static struct sync_op op_of(const struct sync_history *history, uint32_t amount)
{
    struct sync_op op = history->now;
    op.amount = amount;
    op.has_amount = true;
    return op;
}

static void keep_later(struct sync_op *kept, struct sync_op op)
{
    if (op.time >= kept->time)
        *kept = op;
}

static void note_arriver(struct barrier *barrier, struct sync_op op)
{
    struct sync_op *arrivers = barrier->arrivers.items;
    for (size_t i = 0; i < barrier->arrivers.count; i++) {
        if (arrivers[i].warp == op.warp) {
            arrivers[i] = op;
            return;
        }
    }
    array_push(&barrier->arrivers, op);
}

static uint32_t cta_of(const struct trace_launch *launch, const struct record *record)
{
    return record->warp / launch_warps_per_cta(launch);
}

static void add_barrier_use(struct sync_history *history, const struct warp_paths *paths,
                            struct warp_path *path, const struct record *record,
                            const struct sass_sync *sync)
{
    unsigned lane = (unsigned)__builtin_ctz(record->active_mask);
    uint32_t name = sync->kind == SYNC_CLUSTER_BARRIER
                        ? CLUSTER_BARRIER
                        : sync_history_evaluate(history, sync->barrier, lane);
    struct barrier *barrier = add_barrier(history, cta_of(paths->launch, record), name);
    if (barrier && sync->arrives)
        note_arriver(barrier, history->now);
    if (sync->waits) {
        path->blocked_lanes |= record->active_mask;
        path->blocked_at = record->opcode_id;
        path->barrier = name;
        path->barrier_threads = sync_history_evaluate(history, sync->threads, lane);
    }
}

static void update_mbarrier(const struct sync_history *history, struct barrier *barrier,
                            const struct sass_sync *sync, unsigned lane)
{
    uint32_t arrivals = sync_history_evaluate(history, sync->arrivals, lane);
    uint32_t expected = sync_history_evaluate(history, sync->expected_bytes, lane);
    barrier->arrivals += arrivals;
    barrier->expected_bytes += expected;
    barrier->completed_bytes += sync_history_evaluate(history, sync->completed_bytes, lane);
    barrier->count_changed |= sync->drops;
    if (arrivals > 0)
        note_arriver(barrier, history->now);
    if (expected > 0)
        keep_later(&barrier->last_expectation, op_of(history, expected));
}

static void add_mbarrier_use(struct sync_history *history, const struct warp_paths *paths,
                             const struct record *record, const struct sass_sync *sync)
{
    FOR_EACH_LANE (lane, record->active_mask) {
        uint64_t address = record->memory.addresses[lane];
        uint32_t cta = sync->may_be_remote
                           ? launch_cta_of_rank(paths->launch, record->cta,
                                                (uint32_t)address >> CLUSTER_RANK_SHIFT)
                           : cta_of(paths->launch, record);
        struct barrier *barrier = add_barrier(history, cta, mbarrier_name(address));
        if (barrier && sync->kind == SYNC_MBARRIER_UPDATE) {
            update_mbarrier(history, barrier, sync, lane);
        } else if (barrier) {
            /* An init is uniform, and runs once for the whole warp. */
            uint32_t count =
                sass_mbarrier_count(sync_history_evaluate(history, sync->negated_count, 0));
            barrier->count_changed |= barrier->init.happened;
            keep_later(&barrier->init, op_of(history, count));
            return;
        }
    }
}

static void add_tensor_copy(struct sync_history *history, const struct warp_paths *paths,
                            const struct record *record)
{
    const struct record_tma *tma = &record->tma;
    uint32_t own_rank = tma->barrier_address >> CLUSTER_RANK_SHIFT;
    uint32_t ranks = tma->is_multicast ? tma->multicast_mask : BIT(own_rank % 16);
    history->has_uncounted_copies |= tma->is_im2col;
    for (; ranks && !tma->is_im2col; ranks &= ranks - 1) {
        uint32_t cta =
            launch_cta_of_rank(paths->launch, record->cta, (uint32_t)__builtin_ctz(ranks));
        struct barrier *barrier = add_barrier(history, cta, mbarrier_name(tma->barrier_address));
        if (!barrier)
            continue;
        barrier->completed_bytes += tma_byte_count(tma);
        keep_later(&barrier->last_copy, op_of(history, (uint32_t)tma_byte_count(tma)));
    }
}

static void forget_cta_if_done(struct sync_history *history, const struct warp_paths *paths,
                               const struct record *record)
{
    uint32_t cta = cta_of(paths->launch, record);
    uint32_t size = launch_warps_per_cta(paths->launch);
    uint32_t exit;
    for (uint32_t i = 0; i < size; i++) {
        if (!warp_paths_exit(paths, cta * size + i, &exit))
            return;
    }
    barriers_free(id_map_remove(&history->ctas, cta));
}

static void follow_instruction(struct sync_history *history, const struct record *record)
{
    struct sync_op *now = &history->now;
    if (record->type == MODE_TIME || now->warp != record->warp ||
        now->opcode_id != record->opcode_id)
        *now = (struct sync_op){.warp = record->warp, .opcode_id = record->opcode_id};
    now->happened = true;
    if (record->type == MODE_TIME)
        now->time = record->time.nanoseconds;
}

void sync_history_add(struct sync_history *history, struct warp_paths *paths,
                      struct warp_path *path, const struct record *record)
{
    follow_instruction(history, record);
    const struct sass_insn *insn = decoded_at(&paths->code, record->opcode_id);
    if (!path && insn->flow == FLOW_EXIT && history->ctas.count > 0)
        forget_cta_if_done(history, paths, record);
    if (!path || record->active_mask == 0)
        return;

    struct sass_sync sync = sass_describe_sync(insn);
    sass_reg compared;
    if (record->type == MODE_REG &&
        (sync.kind != SYNC_NONE || sass_describe_atomic(insn, &compared) != ATOMIC_NONE))
        history->registers = record->registers;
    history->has_uncounted_copies |= sync.kind == SYNC_PLAIN_COPY || sync.kind == SYNC_UNKNOWN;

    bool is_barrier = sync.kind == SYNC_NAMED_BARRIER || sync.kind == SYNC_CLUSTER_BARRIER;
    bool changes_mbarrier = sync.kind == SYNC_MBARRIER_INIT || sync.kind == SYNC_MBARRIER_UPDATE;
    if (record->type == paths->step_type && is_barrier)
        add_barrier_use(history, paths, path, record, &sync);
    else if (record->type == MODE_MEM_VALUE && changes_mbarrier)
        add_mbarrier_use(history, paths, record, &sync);
    else if (record->type == MODE_MEM_VALUE &&
             (sync.kind == SYNC_NONE || sync.kind == SYNC_UNKNOWN))
        sync_history_add_writes(history, paths, record);
    else if (record->type == MODE_TMA && record->tma.is_load)
        add_tensor_copy(history, paths, record);
}
