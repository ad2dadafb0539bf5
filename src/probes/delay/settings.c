#include "probes/delay/settings.h"

#include "base/hash.h"

#include <time.h>
#include <unistd.h>

enum {
    WARPGROUP_WARPS = 4,
    WARPGROUP_MASK = 0xf,
};

const char *const delay_mode_names[] = {"random", "fixed", "cluster", "cluster_fixed", NULL};

static bool resolve_warps(struct delay_config *config, struct buffer *warnings, struct error *err)
{
    if (config->warpgroup >= 0) {
        if (config->warp_mask)
            buffer_puts(warnings,
                        "CUTRACER_DELAY_WARPGROUP_ID overrides CUTRACER_DELAY_WARP_MASK\n");
        config->warp_mask = (uint32_t)WARPGROUP_MASK << (WARPGROUP_WARPS * config->warpgroup);
    }
    if (!config->warp_mask)
        return true;

    const char *variable =
        config->warpgroup >= 0 ? "CUTRACER_DELAY_WARPGROUP_ID" : "CUTRACER_DELAY_WARP_MASK";
    if (delay_is_clustered(config))
        return fail(err, "%s cannot be combined with CUTRACER_DELAY_MODE=%s", variable,
                    delay_mode_names[config->mode]);
    if (config->mode == DELAY_RANDOM)
        buffer_printf(warnings, "with %s, CUTRACER_DELAY_MODE=random acts as fixed\n", variable);
    config->mode = DELAY_FIXED;
    return true;
}

bool delay_config_resolve(struct delay_config *config, bool is_on, struct buffer *warnings,
                          struct error *err)
{
    if (config->dump_path && config->load_path)
        return fail(err, "CUTRACER_DELAY_DUMP_PATH and CUTRACER_DELAY_LOAD_PATH are both set; "
                         "keep one");
    if (config->min_ns > config->ns)
        return fail(err, "CUTRACER_DELAY_MIN_NS (%u) is above CUTRACER_DELAY_NS (%u)",
                    config->min_ns, config->ns);
    if (is_on && config->ns == 0)
        return fail(err, "random_delay needs CUTRACER_DELAY_NS, the longest delay in nanoseconds");
    if (!resolve_warps(config, warnings, err))
        return false;

    if (!is_on && (config->ns || config->dump_path || config->load_path))
        buffer_puts(warnings, "nothing is delayed without CUTRACER_ANALYSIS=random_delay\n");
    else if (config->cluster_rank >= 0 && !delay_is_clustered(config))
        buffer_puts(warnings, "CUTRACER_CLUSTER_CTA_ID has no effect outside the cluster modes\n");
    else if (config->cluster_rank >= 0 && config->load_path)
        buffer_puts(warnings, "CUTRACER_CLUSTER_CTA_ID overrides the delay file's cluster seeds\n");
    return true;
}

uint32_t delay_fresh_seed(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint32_t)hash_mix(fnv1a((uint64_t)getpid(), &now, sizeof now));
}
