/* Barriers and mbarriers. Writes are in signals_writes.c. */
#include "analysis/hang/sync_history.h"

#include "code/operands.h"
#include "sass/atomic.h"
#include "trace/tma.h"

#include <stdlib.h>

static struct barrier *barrier_among(const struct buffer *barriers, uint32_t name)
{
    struct barrier *all = barriers ? (struct barrier *)barriers->data : NULL;
    for (size_t i = 0; all && i < barriers->size / sizeof *all; i++) {
        if (all[i].name == name)
            return &all[i];
    }
    return NULL;
}

const struct barrier *signals_find_barrier(const struct signals *signals, uint32_t cta,
                                           uint32_t name)
{
    return barrier_among(id_map_get(&signals->ctas, cta), name);
}

static struct barrier *add_barrier(struct signals *signals, uint32_t cta, uint32_t name)
{
    struct buffer *barriers = id_map_obtain(&signals->ctas, cta, sizeof *barriers);
    if (barriers && !barrier_among(barriers, name))
        buffer_append(barriers, &(struct barrier){.name = name}, sizeof(struct barrier));
    return barrier_among(barriers, name);
}

static void barriers_free(struct buffer *barriers)
{
    if (!barriers)
        return;
    for (size_t i = 0; i < barriers->size / sizeof(struct barrier); i++)
        buffer_free(&((struct barrier *)barriers->data)[i].arrivers);
    buffer_free(barriers);
    free(barriers);
}

void signals_free(struct signals *signals)
{
    for (size_t i = 0; i < signals->ctas.capacity; i++)
        barriers_free(signals->ctas.slots[i].value);
    id_map_free(&signals->ctas);
    dictionary_free(&signals->flag_writes.newer);
    dictionary_free(&signals->flag_writes.older);
    dictionary_free(&signals->bulk_writes.newer);
    dictionary_free(&signals->bulk_writes.older);
}

uint32_t signals_evaluate(const struct signals *signals, struct sass_amount amount, unsigned lane)
{
    return operand_amount(&signals->registers, amount, lane);
}

uint32_t mbarrier_name(uint64_t address)
{
    return MBARRIER_BASE + shared_offset((uint32_t)address);
}

static struct deed deed_of(const struct signals *signals, uint32_t amount)
{
    struct deed deed = signals->now;
    deed.amount = amount;
    deed.has_amount = true;
    return deed;
}

static void keep_later(struct deed *kept, struct deed deed)
{
    if (deed.time >= kept->time)
        *kept = deed;
}

static void note_arriver(struct barrier *barrier, struct deed deed)
{
    struct deed *arrivers = (struct deed *)barrier->arrivers.data;
    for (size_t i = 0; i < barrier->arrivers.size / sizeof deed; i++) {
        if (arrivers[i].warp == deed.warp) {
            arrivers[i] = deed;
            return;
        }
    }
    buffer_append(&barrier->arrivers, &deed, sizeof deed);
}

static uint32_t cta_of(const struct trace_launch *launch, const struct record *record)
{
    return record->warp / launch_warps_per_cta(launch);
}

static void add_barrier_use(struct signals *signals, const struct warp_paths *paths,
                            struct warp_path *path, const struct record *record,
                            const struct sass_sync *sync)
{
    unsigned lane = (unsigned)__builtin_ctz(record->active_mask);
    uint32_t name = sync->kind == SYNC_CLUSTER_BARRIER
                        ? CLUSTER_BARRIER
                        : signals_evaluate(signals, sync->barrier, lane);
    struct barrier *barrier = add_barrier(signals, cta_of(paths->launch, record), name);
    if (barrier && sync->arrives)
        note_arriver(barrier, signals->now);
    if (sync->waits) {
        path->blocked_lanes |= record->active_mask;
        path->blocked_at = record->opcode_id;
        path->barrier = name;
        path->barrier_threads = signals_evaluate(signals, sync->threads, lane);
    }
}

static void update_mbarrier(const struct signals *signals, struct barrier *barrier,
                            const struct sass_sync *sync, unsigned lane)
{
    uint32_t arrivals = signals_evaluate(signals, sync->arrivals, lane);
    uint32_t expected = signals_evaluate(signals, sync->expected_bytes, lane);
    barrier->arrivals += arrivals;
    barrier->expected_bytes += expected;
    barrier->completed_bytes += signals_evaluate(signals, sync->completed_bytes, lane);
    barrier->count_changed |= sync->drops;
    if (arrivals > 0)
        note_arriver(barrier, signals->now);
    if (expected > 0)
        keep_later(&barrier->last_expectation, deed_of(signals, expected));
}

static void add_mbarrier_use(struct signals *signals, const struct warp_paths *paths,
                             const struct record *record, const struct sass_sync *sync)
{
    for (uint32_t lanes = record->active_mask; lanes; lanes &= lanes - 1) {
        unsigned lane = (unsigned)__builtin_ctz(lanes);
        uint64_t address = record->memory.addresses[lane];
        uint32_t cta = sync->may_be_remote
                           ? launch_cta_of_rank(paths->launch, record->cta,
                                                (uint32_t)address >> CLUSTER_RANK_SHIFT)
                           : cta_of(paths->launch, record);
        struct barrier *barrier = add_barrier(signals, cta, mbarrier_name(address));
        if (barrier && sync->kind == SYNC_MBARRIER_UPDATE) {
            update_mbarrier(signals, barrier, sync, lane);
        } else if (barrier) {
            /* An init is uniform, and runs once for the whole warp. */
            uint32_t count = sass_mbarrier_count(signals_evaluate(signals, sync->negated_count, 0));
            barrier->count_changed |= barrier->init.happened;
            keep_later(&barrier->init, deed_of(signals, count));
            return;
        }
    }
}

static void add_tensor_copy(struct signals *signals, const struct warp_paths *paths,
                            const struct record *record)
{
    const struct record_tma *tma = &record->tma;
    uint32_t own_rank = tma->barrier_address >> CLUSTER_RANK_SHIFT;
    uint32_t ranks = tma->is_multicast ? tma->multicast_mask : BIT(own_rank % 16);
    signals->has_uncounted_copies |= tma->is_im2col;
    for (; ranks && !tma->is_im2col; ranks &= ranks - 1) {
        uint32_t cta =
            launch_cta_of_rank(paths->launch, record->cta, (uint32_t)__builtin_ctz(ranks));
        struct barrier *barrier = add_barrier(signals, cta, mbarrier_name(tma->barrier_address));
        if (!barrier)
            continue;
        barrier->completed_bytes += tma_byte_count(tma);
        keep_later(&barrier->last_copy, deed_of(signals, (uint32_t)tma_byte_count(tma)));
    }
}

static void forget_cta_if_done(struct signals *signals, const struct warp_paths *paths,
                               const struct record *record)
{
    uint32_t cta = cta_of(paths->launch, record);
    uint32_t size = launch_warps_per_cta(paths->launch);
    uint32_t exit;
    for (uint32_t i = 0; i < size; i++) {
        if (!warp_paths_exit(paths, cta * size + i, &exit))
            return;
    }
    barriers_free(id_map_remove(&signals->ctas, cta));
}

static void follow_instruction(struct signals *signals, const struct record *record)
{
    struct deed *now = &signals->now;
    if (record->type == MODE_TIME || now->warp != record->warp ||
        now->opcode_id != record->opcode_id)
        *now = (struct deed){.warp = record->warp, .opcode_id = record->opcode_id};
    now->happened = true;
    if (record->type == MODE_TIME)
        now->time = record->time.nanoseconds;
}

void signals_add(struct signals *signals, struct warp_paths *paths, struct warp_path *path,
                 const struct record *record)
{
    follow_instruction(signals, record);
    const struct sass_insn *insn = decoded_at(&paths->code, record->opcode_id);
    if (!path && insn->flow == FLOW_EXIT && signals->ctas.count > 0)
        forget_cta_if_done(signals, paths, record);
    if (!path || record->active_mask == 0)
        return;

    struct sass_sync sync = sass_describe_sync(insn);
    sass_reg compared;
    if (record->type == MODE_REG &&
        (sync.kind != SYNC_NONE || sass_describe_atomic(insn, &compared) != ATOMIC_NONE))
        signals->registers = record->registers;
    signals->has_uncounted_copies |= sync.kind == SYNC_PLAIN_COPY || sync.kind == SYNC_UNKNOWN;

    bool is_barrier = sync.kind == SYNC_NAMED_BARRIER || sync.kind == SYNC_CLUSTER_BARRIER;
    bool changes_mbarrier = sync.kind == SYNC_MBARRIER_INIT || sync.kind == SYNC_MBARRIER_UPDATE;
    if (record->type == paths->step_type && is_barrier)
        add_barrier_use(signals, paths, path, record, &sync);
    else if (record->type == MODE_MEM_VALUE && changes_mbarrier)
        add_mbarrier_use(signals, paths, record, &sync);
    else if (record->type == MODE_MEM_VALUE &&
             (sync.kind == SYNC_NONE || sync.kind == SYNC_UNKNOWN))
        signals_add_writes(signals, paths, record);
    else if (record->type == MODE_TMA && record->tma.is_load)
        add_tensor_copy(signals, paths, record);
}
