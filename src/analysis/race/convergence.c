#include "analysis/race/convergence.h"

#include <stdlib.h>
#include <string.h>

static void pool_knowledge(uint32_t (*met)[WARP_LANES], uint32_t lanes, uint32_t step)
{
    uint32_t pooled[WARP_LANES] = {0};
    FOR_EACH_LANE (lane, lanes) {
        for (unsigned other = 0; other < WARP_LANES; other++)
            pooled[other] = pooled[other] > met[lane][other] ? pooled[other] : met[lane][other];
    }
    FOR_EACH_LANE (lane, lanes)
        pooled[lane] = step;
    FOR_EACH_LANE (lane, lanes)
        memcpy(met[lane], pooled, sizeof pooled);
}

static void convergence_note(struct warp *warp, uint32_t lanes)
{
    struct convergence *convergence = &warp->convergence;
    if (!((warp->live | convergence->strayed) & ~lanes)) {
        convergence->whole = warp->step;
        convergence->mask = 0;
        return;
    }
    if (lanes == convergence->mask)
        return;
    if (!convergence->met && !(convergence->met = calloc(WARP_LANES, sizeof *convergence->met))) {
        warp->cluster->replay->failed = true;
        return;
    }
    pool_knowledge(convergence->met, convergence->mask, warp->step - 1);
    pool_knowledge(convergence->met, lanes, warp->step);
    convergence->mask = lanes;
}

/* Among lanes that run together, a __syncwarp leaves a NOP, or a branch on the warp's state. */
void convergence_step(const struct warp_step *step)
{
    struct warp *warp = step->warp;
    const struct operation *operation = step->operation;
    bool is_branch = operation->insn.op == OP_BRA && operation->insn.flags & INSN_CONDITIONAL;
    bool is_lone = operation->role == ROLE_NONE || operation->role == ROLE_EXIT ||
                   (operation->role == ROLE_ACCESS && !moves_matrices(operation));
    if (is_branch)
        warp->convergence.strayed = 0;
    if (is_branch || !is_lone || warp->landmarks & (LANDMARK_NOP | LANDMARK_COLLECTIVE))
        warp->convergence.synced = warp->step + !is_lone;
    convergence_note(warp, step->active);
}

/* Lanes may reach a __syncwarp on different paths. Those that came first are still waiting. */
void convergence_sync(const struct warp_step *step)
{
    struct warp *warp = step->warp;
    struct convergence *convergence = &warp->convergence;
    uint32_t members = step->operands->count ? step->lanes : UINT32_MAX;
    FOR_EACH_LANE (lane, step->operands->count ? step->lanes : 0)
        members |= step->operands->values[0][lane];

    convergence->syncing |= step->lanes;
    convergence->strayed = 0;
    convergence_note(warp, convergence->syncing & members);
    if (!(members & warp->live & ~convergence->syncing))
        convergence->syncing &= ~members;
}

bool convergence_orders(const struct warp_step *step, const struct access *earlier)
{
    const struct convergence *convergence = &step->warp->convergence;
    if (earlier->clock <= convergence->whole || earlier->lanes & step->active || !convergence->met)
        return true;
    const uint32_t *met = convergence->met[__builtin_ctz(step->active)];
    FOR_EACH_LANE (lane, earlier->lanes) {
        if (met[lane] >= earlier->clock)
            return true;
    }
    return false;
}
