/* A launch of an executable graph counts as a launch of each of its kernel nodes. */
#include "inject/hooks/hooks.h"

#include "base/array.h"
#include "inject/graph/addresses.h"
#include "inject/graph/executables.h"
#include "inject/host/stream_calls.h"
#include "inject/kernel/twin.h"
#include "inject/launch/regions.h"
#include "inject/process/session.h"

#include <stdlib.h>

struct replay {
    struct executable *executable;
    CUstream stream;       /* as the program named it */
    CUstream queue;        /* as the tracer's own calls name it */
    struct id_map hazards; /* by a module's constants: why a twin's would be stale, or "" */
};

/* A kernel in a conditional node's body. Each of its runs becomes a launch when its events come. */
struct body {
    struct open_route route;
    struct context *context;
    struct kernel *kernel;
    struct launch_shape shape;
    uint64_t stream;
};

/* Between a call's start and its end. */
static _Thread_local ARRAY(struct expectation) expected;

/* A twin's constants are refreshed ahead of the graph, which is too early if they change in it. */
static const char *find_constant_hazard(const struct graph_survey *graph, uint64_t start,
                                        uint64_t size)
{
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct graph_node *node = &graph->nodes.items[i];
        if (node->written - start < size)
            return "its graph writes the constants that it reads";
        if (kernel_node_is_given(&node->launch, start, size))
            return "a kernel of its graph is given the address of the constants that it reads";
        if (node->type == CU_GRAPH_NODE_TYPE_WAIT_EVENT || node->type == CU_GRAPH_NODE_TYPE_HOST ||
            node->type == CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT ||
            node->type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP)
            return "its graph waits for other work, which may write the constants that it reads";
    }
    return "";
}

static bool check_constants(struct replay *replay, const struct graph_node *node, struct error *err)
{
    const struct twin *twin = node->launch.kernel->twin;
    if (twin->constant_bytes == 0)
        return true;
    const char *hazard = id_map_get(&replay->hazards, twin->original_constants);
    if (!hazard) {
        hazard = find_constant_hazard(&replay->executable->graph, twin->original_constants,
                                      twin->constant_bytes);
        id_map_put(&replay->hazards, twin->original_constants, (void *)hazard);
    }
    if (*hazard)
        return fail(err, "%s", hazard);
    if (node->follows_kernel &&
        (twin->code_has_constants_address ||
         program_has_address_in(twin->original_constants, twin->constant_bytes)))
        return fail(err, "an earlier kernel of its graph may write the constants that it reads");
    return true;
}

static bool use_twin(struct replay *replay, struct graph_node *node, struct error *err)
{
    const struct executable *executable = replay->executable;
    const struct kernel *kernel = node->launch.kernel;
    if (executable->obstacle || node->obstacle)
        return fail(err, "%s", executable->obstacle ? executable->obstacle : node->obstacle);
    if (!node->handle)
        return fail(err, "the program destroyed the node that it was instantiated from");
    if (node->is_in_body && config_profiles(session_config()))
        return fail(err, "it is in a conditional node, so its launches cannot be counted");
    kernel_node_prepare(&node->launch);
    return (!kernel->twin || check_constants(replay, node, err)) &&
           kernel_node_swap_in(&node->launch, executable->handle, node->handle, err) &&
           twin_copy_constants(kernel->twin, replay->queue, err);
}

/* If the driver refuses the original, the twin does its work, and needs its constants. */
static void use_original(const struct replay *replay, struct graph_node *node)
{
    struct error ignored;
    if (node->handle)
        kernel_node_swap_out(&node->launch, replay->executable->handle, node->handle);
    if (node->launch.runs_twin)
        twin_copy_constants(node->launch.kernel->twin, replay->queue, &ignored);
}

static void begin_node(const struct replay *replay, const struct kernel_node *node,
                       struct launch *launch)
{
    struct launch_shape shape = launch_real_shape(node->kernel, &node->given);
    launch_begin(launch, node->context, node->kernel, &shape, (uintptr_t)replay->stream,
                 LAUNCH_NODE);
}

static void launch_node(struct replay *replay, struct graph_node *node)
{
    struct launch launch;
    struct error err;
    begin_node(replay, &node->launch, &launch);
    bool is_traced = launch.is_selected && use_twin(replay, node, &err);
    if (launch.is_selected && !is_traced)
        launch_decline(&launch, err.message);
    if (!is_traced)
        use_original(replay, node);
    launch.is_selected = is_traced;
    launch.lacks_bounds = node->launch.lacks_bounds;
    if (node->launch.runs_twin) {
        struct expectation run = launch_expect(&launch, node->launch.route);
        array_push(&expected, run);
    }
}

static void begin_body_run(struct open_route *route)
{
    const struct body *body = (const struct body *)route;
    struct launch launch;
    launch_begin(&launch, body->context, body->kernel, &body->shape, body->stream, LAUNCH_IN_BODY);
    launch_expect(&launch, route->route);
}

static void free_body(struct open_route *route)
{
    kernel_release(((struct body *)route)->kernel);
    free(route);
}

static bool open_body_route(const struct replay *replay, const struct kernel_node *node,
                            struct error *err)
{
    struct body *body = malloc(sizeof *body);
    if (!body)
        return fail_memory(err);
    *body = (struct body){{node->route, begin_body_run, free_body},
                          node->context,
                          kernel_hold(node->kernel),
                          launch_real_shape(node->kernel, &node->given),
                          (uintptr_t)replay->stream};
    launch_require_cluster(node->kernel, body->shape.cluster);
    return collector_open_route(node->context->collector, &body->route) || fail_memory(err);
}

/* A body's kernel that is declined counts once a replay, however often it runs. */
static void launch_in_body(struct replay *replay, struct graph_node *node)
{
    struct error err;
    bool is_wanted = node->launch.kernel->is_selected && regions_admit_launch();
    if (is_wanted && use_twin(replay, node, &err) && open_body_route(replay, &node->launch, &err))
        return;
    use_original(replay, node);
    if (!is_wanted) {
        host_add_launch(replay->stream, 0, false);
        return;
    }
    struct launch launch;
    begin_node(replay, &node->launch, &launch);
    if (launch.is_selected)
        launch_decline(&launch, err.message);
}

static void begin_replay(const struct call *call)
{
    const cuGraphLaunch_params *p = call->parameters;
    struct replay replay = {executable_lock(p->hGraph), p->hStream,
                            .queue = call_stream(call, p->hStream)};
    if (!replay.executable)
        return;
    const struct graph_survey *graph = &replay.executable->graph;
    host_set_branches(!graph->is_chain);
    bool is_captured = stream_is_capturing(replay.queue);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        struct graph_node *node = &graph->nodes.items[i];
        /* A graph that has outlived its kernels' module or context is the driver's to refuse. */
        if (!node->launch.kernel || node->launch.kernel->is_unloaded || node->is_disabled)
            continue;
        if (is_captured)
            use_original(&replay, node);
        else if (node->is_in_body)
            launch_in_body(&replay, node);
        else
            launch_node(&replay, node);
    }
    id_map_free(&replay.hazards);
    executable_unlock(replay.executable);
}

static void end_replay(const struct call *call)
{
    for (size_t i = 0; *call->result != CUDA_SUCCESS && i < expected.count; i++)
        launch_cancel(&expected.items[i]);
    array_free(&expected);
}

const struct hook replay_hooks[] = {
    BOTH_FORMS(cuGraphLaunch, begin_replay, end_replay),
    {0},
};
