#include "inject/launch/regions.h"

#include "inject/hooks/hooks.h"
#include "inject/process/log.h"
#include "inject/process/session.h"

#include <stdatomic.h>

static atomic_int depth;
static atomic_bool profiler_is_on; /* its calls do not nest */
static atomic_bool are_expected;
static atomic_bool was_one_opened;
static atomic_bool has_admitted_unasked;
static atomic_bool has_refused;

void regions_expect(void)
{
    /* This may run before the log is open, but only a process that has launched warns. */
    if (!atomic_exchange(&are_expected, true) && has_admitted_unasked)
        log_warning("the launches before the first cutracer.region() were traced too. To skip "
                    "them, add --regions to `cutracer trace`, or set CUTRACER_REGIONS=1");
}

void region_begin(void)
{
    depth++;
    was_one_opened = true;
    regions_expect();
}

void region_end(void)
{
    depth--;
}

bool regions_admit_launch(void)
{
    const struct config *config = session_config();
    if (config->regions_are_chosen && !config->only_regions)
        return true;
    if (depth > 0 || profiler_is_on)
        return true;
    if (!config->only_regions && !are_expected) {
        has_admitted_unasked = true;
        return true;
    }
    has_refused = true;
    return false;
}

void regions_finish(void)
{
    if (has_refused && !was_one_opened)
        log_warning("tracing was limited to regions, but the program opened none with "
                    "cutracer.region() or cudaProfilerStart(). To trace all of it, use "
                    "--no-regions, or set CUTRACER_REGIONS=0");
}

/* Many programs make this call for other tools, so it counts only on request. */
static void start_profiler(const struct call *call)
{
    (void)call;
    static atomic_bool has_hinted;
    if (session_config()->only_regions)
        profiler_is_on = was_one_opened = true;
    else if (!atomic_exchange(&has_hinted, true))
        log_info("The program calls cudaProfilerStart; --regions would trace only from there");
}

static void stop_profiler(const struct call *call)
{
    (void)call;
    profiler_is_on = false;
}

const struct hook region_hooks[] = {
    {CALL_ID(cuProfilerStart), start_profiler, NULL},
    {CALL_ID(cuProfilerStop), stop_profiler, NULL},
    {0},
};
