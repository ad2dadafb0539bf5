#include "inject/launch/launch.h"

#include "base/hash.h"
#include "base/util.h"
#include "inject/channel/routes.h"
#include "inject/hang/monitor.h"
#include "inject/hang/streams.h"
#include "inject/kernel/listing_queue.h"
#include "inject/kernel/twin.h"
#include "inject/launch/delays.h"
#include "inject/launch/eager_loading.h"
#include "inject/launch/profiles.h"
#include "inject/launch/regions.h"
#include "inject/launch/unmatched.h"
#include "inject/output/journal.h"
#include "inject/process/callstack.h"
#include "inject/process/counts.h"
#include "inject/process/launch_log.h"
#include "inject/process/log.h"
#include "inject/process/manifest.h"
#include "inject/process/session.h"
#include "inject/process/stream_numbers.h"

#include <string.h>

struct launch_shape launch_real_shape(const struct kernel *kernel, const struct launch_shape *given)
{
    const struct cubin_geometry *fixed = &kernel->geometry;
    struct launch_shape shape = *given;
    if (fixed->block[0] != 0 && volume_of(given->block) == 1)
        memcpy(shape.block, fixed->block, sizeof shape.block);
    for (int axis = 0; fixed->grid_counts_clusters && axis < 3; axis++)
        shape.grid[axis] *=
            max_u64(fixed->cluster[axis] ? fixed->cluster[axis] : given->cluster[axis], 1);
    return shape;
}

void launch_require_cluster(struct kernel *kernel, uint32_t cluster[3])
{
    if (cluster[0] != 0)
        return;
    for (int axis = 0; axis < 3; axis++)
        cluster[axis] = (uint32_t)attribute_cache_get(&kernel->attributes, kernel->function,
                                                      SETTABLE_CLUSTER_WIDTH + axis);
}

static void find_cluster(struct trace_launch *info, struct kernel *kernel,
                         const struct launch_shape *shape, enum launch_source source)
{
    memcpy(info->cluster, shape->cluster, sizeof info->cluster);
    if (source != LAUNCH_IN_BODY)
        launch_require_cluster(kernel, info->cluster);
    info->cluster_source = shape->cluster[0]  ? CLUSTER_SOURCE_LAUNCH
                           : info->cluster[0] ? CLUSTER_SOURCE_FUNCTION
                                              : CLUSTER_SOURCE_UNKNOWN;
    for (int axis = 0; axis < 3; axis++)
        info->cluster[axis] = (uint32_t)max_u64(info->cluster[axis], 1);
}

void launch_begin(struct launch *launch, struct context *context, struct kernel *kernel,
                  const struct launch_shape *shape, uint64_t stream, enum launch_source source)
{
    const struct config *config = session_config();
    *launch = (struct launch){
        .context = context,
        .kernel = kernel,
        .stream = streams_key((uintptr_t)context->handle, stream),
        .info.kernel = &kernel->info,
        .info.context = (uintptr_t)context->handle,
        .info.launch_id = host_number_launch(),
        .info.shared_dynamic = shape->shared_bytes,
    };
    memcpy(launch->info.grid, shape->grid, sizeof shape->grid);
    memcpy(launch->info.block, shape->block, sizeof shape->block);
    bool is_admitted = kernel->is_selected && (source == LAUNCH_IN_BODY || regions_admit_launch());
    uint64_t iteration = atomic_fetch_add(&kernel->counts->launched, is_admitted);
    bool is_empty =
        volume_of(shape->grid) * volume_of(shape->block) == 0; /* the driver refuses it */
    launch->is_selected = is_admitted && !is_empty &&
                          range_has(config->launches, launch->info.launch_id) &&
                          range_has(config->iterations, iteration);
    launch->has_selected_future = kernel->is_selected &&
                                  launch->info.launch_id < config->launches.last &&
                                  iteration + is_admitted <= config->iterations.last;

    if (!kernel->was_launched && !atomic_exchange(&kernel->was_launched, true))
        unmatched_see_kernel(kernel->info.mangled_name);
    unmatched_see_launch(&launch->info, is_admitted, launch->is_selected);

    bool gets_trace = launch->is_selected && config->modes;
    if (gets_trace) {
        find_cluster(&launch->info, kernel, shape, source);
        launch->info.source.stream = stream_number(stream);
    }
    if (gets_trace && source != LAUNCH_IN_BODY)
        outputs_bound_backlog(context->collector);
    bool knows_origin = gets_trace && shape->origin;
    /* Only a trace keeps the stack, and the checks write none. */
    bool wants_stack = gets_trace && !(knows_origin && config->checks);
    if (source != LAUNCH_IN_BODY && (wants_stack || launch_log_wants_callstack()))
        callstack_capture(&launch->info, gets_trace && !knows_origin);
    if (knows_origin)
        callstack_give_origin(&launch->info, shape->origin);
    if (!launch->is_selected && !is_empty)
        counts_add(&kernel->info, COUNT_UNSELECTED, 1);
    if (launch->is_selected && kernel->deep)
        launch->depth = depth_choose(&launch->info, source == LAUNCH_DIRECT);
    if (kernel->is_selected && !launch->is_selected)
        journal_pass_over(launch->info.launch_id);
    launch_log_write(&launch->info, stream, source != LAUNCH_DIRECT);
    /* To the watchdog, a light launch is work that it cannot see. */
    host_add_launch((CUstream)stream, launch->info.launch_id,
                    launch->is_selected && (!kernel->is_light || launch->depth.is_deep));
}

static double warp_count(const struct launch_shape *shape)
{
    return volume_of(shape->grid) *
           (double)divide_up((uint64_t)volume_of(shape->block), WARP_LANES);
}

bool launch_prepare_twin(struct context *context, struct kernel *kernel,
                         const struct launch_shape *shape, struct error *err)
{
    if (!kernel->is_prepared && kernel->is_preloaded && !eager_await_idle(context, kernel, true))
        return fail(err,
                    "its traced copy cannot be loaded while other kernels run, and they may be "
                    "waiting for it. Call cudaFuncGetAttributes on it before launching them");
    if (!context_prepare(context, kernel))
        return fail(err, "%s", kernel->decline_reason ? kernel->decline_reason : "out of memory");
    if (warp_count(shape) > (kernel->twin->code.is_quiet ? INT32_MAX : UINT32_MAX))
        return fail(err, "its grid has more warps than a trace can number");
    return twin_copy_attributes(kernel->twin, kernel->function, &kernel->attributes,
                                shape->shared_bytes, err);
}

static struct channel_selector selector_for(struct range range)
{
    uint64_t first = min_u64(range.first, UINT32_MAX);
    uint64_t last = min_u64(range.last, UINT32_MAX);
    return (struct channel_selector){(uint32_t)-first, (uint32_t)(last - first)};
}

static uint64_t warps_of(const struct launch_shape *shape)
{
    return (uint64_t)volume_of(shape->grid) *
           divide_up((uint64_t)volume_of(shape->block), WARP_LANES);
}

/* Even if every warp waits, their tries then take only part of the link. The figures are the best
   for cuBLAS's bf16 GEMM on an H200. */
static uint32_t pause_for(const struct launch_shape *shape)
{
    enum {
        NS_FOR_EACH_WARP = 14,
        MOST_WARPS = 1600,
    };
    return (uint32_t)min_u64(warps_of(shape), MOST_WARPS) * NS_FOR_EACH_WARP;
}

static struct channel_parameter channel_parameter(struct context *context, const struct twin *twin,
                                                  const struct launch_shape *shape, uint32_t route)
{
    struct channel_parameter channel = {
        .tickets = context->memory.tickets,
        .host_block = context->memory.device_block,
        .ctas = selector_for(session_config()->ctas),
        .warps = selector_for(session_config()->warps),
        .route = route,
        .pause_ns = pause_for(shape),
    };
    if (twin->code.is_quiet) {
        channel.tally = route_tally(route);
        channel.last_warp = (uint32_t)(warp_count(shape) - 1);
    }
    return channel;
}

bool launch_new_route(const struct kernel *kernel, uint32_t *route, struct error *err)
{
    *route = route_new(kernel->twin->code.is_quiet);
    return *route != 0 ||
           fail(err, "more than %d launches and graph nodes are being traced at once",
                CHANNEL_TALLIES);
}

struct twin_parameter launch_parameter(struct context *context, const struct kernel *kernel,
                                       const struct launch_shape *shape, uint32_t route)
{
    struct twin_parameter parameter = {0};
    if (twin_uses(kernel->twin, PARAMETER_CHANNEL))
        parameter.channel = channel_parameter(context, kernel->twin, shape, route);
    if (twin_uses(kernel->twin, PARAMETER_COUNTERS))
        parameter.counters = profile_parameter(kernel->profile, warps_of(shape));
    return parameter;
}

void launch_deepen(struct launch *launch, const struct launch_shape *shape)
{
    struct kernel *deep = launch->kernel->deep;
    struct error err;
    if (launch_prepare_twin(launch->context, deep, shape, &err)) {
        launch->kernel = deep;
        launch->info.kernel = &deep->info;
        return;
    }
    launch->depth = (struct depth){0};
    host_decline_launch(launch->info.launch_id);
    if (!atomic_exchange(&deep->decline_reported, true))
        log_unchecked("%.200s gets only the light checks: %s", deep->info.unmangled_name,
                      err.message);
}

void launch_choose_blocks(const struct launch *launch, struct twin_parameter *parameter)
{
    if (launch->depth.is_deep)
        parameter->channel.ctas = selector_for(launch->depth.ctas);
}

/* How many of 0 to count - 1 are in the range. */
static uint64_t count_selected(struct range range, uint64_t count)
{
    return range.first < count ? min_u64(range.last, count - 1) - range.first + 1 : 0;
}

/* A launch with no chosen warp never reaches the collector, so it gets no hang monitor. */
static struct event_sink *new_sink(struct launch *launch, uint32_t route, uint64_t warps)
{
    if (launch->lacks_bounds && session_config()->checks)
        counts_add(launch->info.kernel, COUNT_UNBOUNDED, 1);
    if (session_config()->checks)
        return checked_launch_new(&(struct watched_launch){launch->context->watchdog,
                                                           launch->kernel, launch->info, route,
                                                           .stream = launch->stream},
                                  &launch->depth);
    kernel_listing_prefetch(launch->kernel);
    delays_before_launch(launch->kernel, &launch->info);
    struct output *output = output_new(launch->kernel, &launch->info);
    if (!output)
        return NULL;
    return warps > 0 ? hang_monitor_new(launch->context->watchdog, output) : output_sink(output);
}

static bool expect_events(struct launch *launch, uint32_t route)
{
    const struct config *config = session_config();
    struct range ctas = launch->depth.is_deep ? launch->depth.ctas : config->ctas;
    uint64_t warps = count_selected(ctas, (uint64_t)volume_of(launch->info.grid)) *
                     count_selected(config->warps, launch_warps_per_cta(&launch->info));
    struct event_sink *sink = launch->is_selected ? new_sink(launch, route, warps) : NULL;
    if (warps == 0) {
        if (sink)
            sink->end(sink, (struct stop){0});
        return false;
    }
    uint64_t ends = warps;
    if (launch->kernel->twin->code.is_quiet)
        ends = 1 + (launch->depth.is_deep ? warps : 0);
    bool expected = collector_expect(launch->context->collector, route, sink, ends);
    if (sink && !expected)
        sink->discard(sink);
    if (launch->is_selected && !(sink && expected))
        launch_decline(launch, "memory ran out");
    return expected;
}

struct expectation launch_expect(struct launch *launch, uint32_t route)
{
    struct kernel *kernel = launch->kernel;
    struct expectation expectation = {.route = route};
    if (twin_uses(kernel->twin, PARAMETER_CHANNEL) && expect_events(launch, route))
        expectation.collector = launch->context->collector;
    if (twin_uses(kernel->twin, PARAMETER_COUNTERS)) {
        expectation.profile = kernel->profile;
        expectation.threads =
            (uint64_t)(volume_of(launch->info.grid) * volume_of(launch->info.block));
        kernel_listing_prefetch(kernel);
        profile_expect(kernel->profile, expectation.threads);
    }
    journal_expect(launch->info.launch_id);
    return expectation;
}

void launch_cancel(const struct expectation *expectation)
{
    if (expectation->collector)
        collector_cancel(expectation->collector, expectation->route);
    if (expectation->profile)
        profile_cancel(expectation->profile, expectation->threads);
    journal_retract();
}

void launch_decline(const struct launch *launch, const char *reason)
{
    struct kernel *kernel = launch->kernel;
    struct context *context = launch->context;
    const char *failure = context->failure;
    host_decline_launch(launch->info.launch_id);
    if (failure && !atomic_exchange(&context->failure_reported, true))
        log_warning("every kernel on GPU %d runs untraced: %s", context->device.ordinal, failure);
    if (!failure && !atomic_exchange(&kernel->decline_reported, true))
        log_warning("%.200s runs untraced: %s", kernel->info.unmangled_name, reason);
    counts_add(&kernel->info, COUNT_DECLINED, 1);
    if (counts_add_repeat("declined", fnv1a(kernel->info.checksum, reason, strlen(reason)),
                          launch->info.launch_id))
        return;
    manifest_write(&(struct manifest_entry){
        .launch = &launch->info,
        .device = kernel->device.ordinal,
        .device_uuid = kernel->device.uuid,
        .declined = reason,
    });
}
