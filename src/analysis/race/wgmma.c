/* A warpgroup's MMAs, which read shared memory until they are waited for. */
#include "analysis/race/accesses.h"
#include "analysis/race/transfers.h"
#include "analysis/wgmma_operands.h"
#include "sass/modifiers.h"

#include <stdlib.h>
#include <string.h>

enum {
    STEPS_KEPT = 256, /* more MMAs than the stages of a pipeline take */
};

static void read_operands(struct accessor *accessor)
{
    const struct warp_step *step = accessor->step;
    const struct sass_insn *insn = &step->operation->insn;
    for (enum matrix_name name = 0; name < MATRICES; name++) {
        sass_reg descriptor = wgmma_descriptor(insn, name);
        if (descriptor == REG_URZ)
            continue;
        uint32_t offsets[MAX_MATRIX_CELLS];
        unsigned count =
            wgmma_cells(insn, name, operand_uniform_pair(step->operands, descriptor), offsets);
        touch_shared_cells(accessor, offsets, count);
    }
}

static uint32_t place_in_warpgroup(const struct warp *warp)
{
    return (uint32_t)(warp - warp->block->warps) % WARPGROUP_WARPS;
}

static uint32_t agent_of(const struct warp *warp)
{
    return warp->cluster->replay->layout.multiplies + warp->index - place_in_warpgroup(warp);
}

/* The four warps issue one MMA, which comes after what any of them has done. */
void wgmma_perform(const struct warp_step *step)
{
    struct warp *warp = step->warp;
    struct block *block = warp->block;
    struct cluster *cluster = warp->cluster;
    if (!warp->multiply_steps && !(warp->multiply_steps = calloc(STEPS_KEPT, sizeof(uint32_t)))) {
        cluster->replay->failed = true;
        return;
    }
    warp->multiply_steps[++warp->multiplies.issued % STEPS_KEPT] = warp->step;
    if (sass_get(step->operation->insn.word, GROUP_SCOREBOARD) != SASS_NO_SCOREBOARD)
        groups_commit(&warp->multiplies);

    uint32_t members = (warp_bit(warp) >> place_in_warpgroup(warp)) * (BIT(WARPGROUP_WARPS) - 1);
    block->multiplying |= warp_bit(warp);
    warp->is_held = true;
    if (members & ~block->multiplying)
        return;

    uint32_t *clock = cluster->scratch_clock;
    memset(clock, 0, cluster->replay->layout.size * sizeof *clock);
    FOR_EACH_LANE (index, members) {
        warp_release(&block->warps[index], clock);
        block->warps[index].is_held = false;
    }
    block->multiplying &= ~members;
    cluster->has_changed = true;

    struct accessor accessor = accessor_of(step);
    accessor.access.agent = agent_of(warp) & AGENT_MASK;
    accessor.access.clock = warp->multiplies.issued;
    accessor.clock = clock;
    accessor.is_async_proxy = true;
    read_operands(&accessor);
}

void wgmma_wait(const struct warp_step *step)
{
    struct warp *warp = step->warp;
    if (warp->multiplies.issued)
        groups_wait(&warp->multiplies, step->operation->insn.depbar_count,
                    &warp->clock[agent_of(warp)]);
}

bool wgmma_follows(const struct warp *warp, uint32_t step, const uint32_t *clock)
{
    uint32_t done = warp->multiply_steps ? clock[agent_of(warp)] : 0;
    return done && warp->multiplies.issued - done < STEPS_KEPT &&
           step < warp->multiply_steps[done % STEPS_KEPT];
}
