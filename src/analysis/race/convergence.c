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

void convergence_note(struct warp *warp, uint32_t lanes)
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

/* Lanes may reach a __syncwarp on different paths. Those that came first are still waiting. */
void convergence_sync(const struct event *event)
{
    struct warp *warp = event->warp;
    struct convergence *convergence = &warp->convergence;
    uint32_t members = event->operands->count ? event->lanes : UINT32_MAX;
    FOR_EACH_LANE (lane, event->operands->count ? event->lanes : 0)
        members |= event->operands->values[0][lane];

    convergence->syncing |= event->lanes;
    convergence->strayed = 0;
    convergence_note(warp, convergence->syncing & members);
    if (!(members & warp->live & ~convergence->syncing))
        convergence->syncing &= ~members;
}

bool convergence_orders(const struct event *event, const struct access *earlier)
{
    const struct convergence *convergence = &event->warp->convergence;
    if (earlier->clock <= convergence->whole || earlier->lanes & event->active || !convergence->met)
        return true;
    const uint32_t *met = convergence->met[__builtin_ctz(event->active)];
    FOR_EACH_LANE (lane, earlier->lanes) {
        if (met[lane] >= earlier->clock)
            return true;
    }
    return false;
}
