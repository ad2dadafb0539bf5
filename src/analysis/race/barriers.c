#include "analysis/race/barriers.h"

#include <string.h>

enum {
    PACKED_COUNT_SHIFT = 16, /* one register can hold both the barrier and the count */
    THREAD_COUNT_MASK = 0xfff,
};

static void complete_if_due(struct cluster *cluster, struct block *block,
                            struct named_barrier *barrier)
{
    const struct replay *replay = cluster->replay;
    bool has_all =
        (uint32_t)__builtin_popcount(barrier->arrived | block->exited) == replay->block_warps;
    bool has_enough =
        barrier->warps && (uint32_t)__builtin_popcount(barrier->arrived) >= barrier->warps;
    if (!barrier->arrived || (!has_all && !has_enough))
        return;
    if (!has_enough)
        clock_join(replay, barrier->clock, block->exit_clock);
    FOR_EACH_LANE (index, barrier->waiting) {
        clock_join(replay, block->warps[index].clock, barrier->clock);
        block->warps[index].is_held = false;
    }
    memset(barrier->clock, 0, replay->layout.size * sizeof *barrier->clock);
    barrier->arrived = barrier->waiting = 0;
    cluster->has_changed = true;
}

/* A warp cannot arrive twice in one generation, so a second arrival belongs to the next. */
static bool arrive(struct warp *warp)
{
    struct named_barrier *barrier = &warp->block->barriers[warp->barrier_id];
    if (barrier->arrived & warp_bit(warp))
        return false;
    warp_release(warp, barrier->clock);
    barrier->arrived |= warp_bit(warp);
    barrier->waiting |= warp->barrier_waits ? warp_bit(warp) : 0;
    barrier->warps = warp->barrier_threads / WARP_LANES;
    warp->is_held = warp->barrier_waits;
    warp->barrier_lanes = 0;
    warp->convergence.strayed = 0;
    complete_if_due(warp->cluster, warp->block, barrier);
    return true;
}

static void arrive_if_whole(struct warp *warp)
{
    if (warp->barrier_lanes && !(warp->live & ~warp->barrier_lanes))
        arrive(warp);
}

static uint32_t value_of(const struct warp_step *step, const struct sass_operand *operand)
{
    if (operand->kind == OPERAND_IMMEDIATE)
        return (uint32_t)operand->value;
    return operand_lanes(step->operands, operand->reg, 0)[__builtin_ctz(step->lanes)];
}

void barrier_reach(const struct warp_step *step)
{
    struct warp *warp = step->warp;
    const struct sass_insn *insn = &step->operation->insn;
    const struct sass_operand *id = &insn->operands[0];
    const struct sass_operand *count = &insn->operands[1];
    uint32_t threads = insn->operand_count > 1 ? value_of(step, count) : 0;
    if (id->kind == OPERAND_REGISTER && count->kind == OPERAND_REGISTER)
        threads >>= PACKED_COUNT_SHIFT;

    warp->barrier_id = value_of(step, id) % NAMED_BARRIERS;
    warp->barrier_threads = threads & THREAD_COUNT_MASK;
    warp->barrier_waits = step->operation->role == ROLE_BARRIER_SYNC;
    warp->barrier_lanes |= step->lanes;
    if (!warp->barrier_threads)
        warp->cluster->replay->barrier_warps[step->opcode_id] |= warp_bit(warp);
    arrive_if_whole(warp);
}

/* It waits for each warp's WARPGROUP.ARRIVE, which cuBLAS puts directly ahead of it. Taking the
   arrival to be here could only hide a race. */
void warpgroup_barrier_reach(const struct warp_step *step)
{
    struct warp *warp = step->warp;
    warp->barrier_id = NAMED_BARRIERS + (uint32_t)(warp - warp->block->warps) / WARPGROUP_WARPS;
    warp->barrier_threads = WARPGROUP_WARPS * WARP_LANES;
    warp->barrier_waits = true;
    warp->barrier_lanes |= step->lanes;
    arrive_if_whole(warp);
}

static void advance_cluster_if_due(struct cluster *cluster)
{
    const struct replay *replay = cluster->replay;
    for (uint32_t i = 0; i < replay->cluster_warps; i++) {
        if (cluster->warps[i].live && cluster->warps[i].cluster_arrivals <= cluster->phase)
            return;
    }
    clock_join(replay, cluster->phase_clock, cluster->arrival_clock);
    cluster->phase++;
    cluster->has_changed = true;
}

static void arrive_in_cluster(struct warp *warp, uint32_t lanes)
{
    warp->cluster_lanes |= lanes;
    if (warp->live & ~warp->cluster_lanes)
        return;
    warp_release(warp, warp->cluster->arrival_clock);
    warp->cluster_lanes = 0;
    warp->cluster_arrivals++;
    advance_cluster_if_due(warp->cluster);
}

void cluster_barrier_reach(const struct warp_step *step)
{
    arrive_in_cluster(step->warp, step->lanes);
}

void cluster_barrier_wait(const struct warp_step *step)
{
    step->warp->cluster_waiters |= step->lanes;
}

void barriers_exit(const struct warp_step *step)
{
    struct warp *warp = step->warp;
    struct cluster *cluster = warp->cluster;
    if (!warp->live)
        return;
    if (warp->convergence.whole != warp->step)
        warp->convergence.strayed |= step->lanes;
    warp->live &= ~step->lanes;
    arrive_if_whole(warp);
    if (cluster->replay->program.roles & BIT(ROLE_CLUSTER_ARRIVE))
        arrive_in_cluster(warp, 0);
    if (warp->live)
        return;
    warp_release(warp, warp->block->exit_clock);
    warp->block->exited |= warp_bit(warp);
    cluster->live_warps--;
    for (unsigned i = 0; i < BLOCK_BARRIERS; i++)
        complete_if_due(cluster, warp->block, &warp->block->barriers[i]);
}

static bool pass_cluster_barrier(struct warp *warp, uint32_t lanes)
{
    if (warp->cluster->phase < warp->cluster_arrivals)
        return false;
    clock_join(warp->cluster->replay, warp->clock, warp->cluster->phase_clock);
    warp->cluster_waiters &= ~lanes;
    return true;
}

bool barriers_let_pass(const struct warp_step *step)
{
    struct warp *warp = step->warp;
    if (warp->barrier_lanes & step->active && !arrive(warp))
        return false;
    if (warp->is_held)
        return false;
    return !(warp->cluster_waiters & step->active) || pass_cluster_barrier(warp, step->active);
}
