#include "inject/graph/executables.h"

#include "inject/channel/routes.h"
#include "inject/process/manifest.h"

#include <stdlib.h>
#include <string.h>

struct source {
    size_t users;
    bool is_destroyed; /* as far as the program knows */
};

/* Taken before an executable's own lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct id_map executables; /* by CUgraphExec */
static struct id_map sources;     /* by CUgraph */
static atomic_bool is_sink_order_in_doubt;

static void prepare_twins(const struct executable *executable, size_t first, size_t end)
{
    for (size_t i = first; !executable->obstacle && i < end; i++) {
        if (!executable->graph.nodes.items[i].obstacle)
            kernel_node_prepare(&executable->graph.nodes.items[i].launch);
    }
}

static void free_executable(struct executable *executable)
{
    graph_survey_free(&executable->graph);
    id_map_free(&executable->by_handle);
    free(executable);
}

static bool enter(struct executable *executable)
{
    bool ok = true;
    for (size_t i = 0; ok && i < executable->graph.nodes.count; i++) {
        struct graph_node *node = &executable->graph.nodes.items[i];
        ok = id_map_put(&executable->by_handle, (uintptr_t)node->handle, node);
    }
    pthread_mutex_lock(&lock);
    struct source *source =
        ok ? id_map_obtain(&sources, (uintptr_t)executable->source, sizeof *source) : NULL;
    ok = source && id_map_put(&executables, (uintptr_t)executable->handle, executable);
    if (ok)
        source->users++;
    pthread_mutex_unlock(&lock);
    return ok;
}

void executable_add(CUgraphExec handle, CUgraph source, CUcontext current, bool starts_on_device)
{
    struct error err;
    struct executable *executable = malloc(sizeof *executable);
    if (executable)
        *executable = (struct executable){PTHREAD_MUTEX_INITIALIZER, handle, .source = source};
    bool ok = executable ? graph_survey(&executable->graph, source, current, &err) &&
                               (enter(executable) || fail_memory(&err))
                         : fail_memory(&err);
    if (!ok) {
        log_unchecked("a graph's kernels run untraced: %s", err.message);
        if (executable)
            free_executable(executable);
        return;
    }
    pthread_mutex_lock(&executable->lock);
    if (starts_on_device)
        executable->obstacle = "its graph can be launched from the device";
    else if (executable->graph.is_device_updatable)
        executable->obstacle = "its graph can be changed from the device";
    prepare_twins(executable, 0, executable->graph.nodes.count);
    pthread_mutex_unlock(&executable->lock);
}

/* With the lock held. */
static CUgraph leave_source(struct executable *executable)
{
    CUgraph graph = executable->source;
    struct source *source = graph ? id_map_get(&sources, (uintptr_t)graph) : NULL;
    executable->source = NULL;
    if (!source || --source->users > 0)
        return NULL;
    bool is_due = source->is_destroyed;
    free(id_map_remove(&sources, (uintptr_t)graph));
    return is_due ? graph : NULL;
}

CUgraph executable_remove(CUgraphExec handle)
{
    pthread_mutex_lock(&lock);
    struct executable *executable = id_map_remove(&executables, (uintptr_t)handle);
    CUgraph due = executable ? leave_source(executable) : NULL;
    pthread_mutex_unlock(&lock);
    if (executable)
        free_executable(executable);
    return due;
}

struct executable *executable_lock(CUgraphExec handle)
{
    pthread_mutex_lock(&lock);
    struct executable *executable = id_map_get(&executables, (uintptr_t)handle);
    pthread_mutex_unlock(&lock);
    if (executable)
        pthread_mutex_lock(&executable->lock);
    return executable;
}

void executable_unlock(struct executable *executable)
{
    if (executable)
        pthread_mutex_unlock(&executable->lock);
}

/* A body's route lasts as long as its context, so it is kept wherever it still fits. */
static void replace_launch(struct kernel_node *old, struct kernel_node *update)
{
    if (old->kernel == update->kernel &&
        memcmp(&old->given, &update->given, sizeof old->given) == 0)
        route_hold(update->route = old->route);
    kernel_node_clear(old);
    *old = *update;
    *update = (struct kernel_node){0};
}

static bool take_partners(struct graph_node *nodes, size_t count, size_t first_rank,
                          const struct graph_survey *update)
{
    struct graph_node **by_rank = calloc(count + 1, sizeof(struct graph_node *));
    if (!by_rank)
        return false;
    for (size_t i = 0; i < count; i++)
        by_rank[update->nodes.items[i].rank] = &update->nodes.items[i];
    for (size_t i = 0; i < count; i++) {
        struct graph_node *partner = by_rank[nodes[i].rank - first_rank];
        replace_launch(&nodes[i].launch, &partner->launch);
        nodes[i].written = partner->written;
        nodes[i].obstacle = partner->obstacle;
    }
    free(by_rank);
    return true;
}

void executable_update(struct executable *executable, const struct graph_node *child,
                       CUgraph update, CUcontext current)
{
    struct graph_node *nodes = executable->graph.nodes.items;
    size_t first = child ? (size_t)(child - nodes) + 1 : 0;
    size_t end = child ? child->end : executable->graph.nodes.count;
    struct graph_survey survey;
    struct error ignored;
    bool is_paired =
        graph_survey(&survey, update, current, &ignored) && survey.nodes.count == end - first &&
        (first == end ||
         take_partners(nodes + first, end - first, child ? child->rank + 1 : 0, &survey)) &&
        !(survey.has_tied_sinks && is_sink_order_in_doubt);
    graph_survey_free(&survey);
    for (size_t i = first; !is_paired && i < end; i++) {
        nodes[i].launch.runs_twin = false;
        nodes[i].obstacle =
            "its graph was updated, and which node took which kernel is not certain";
    }
    prepare_twins(executable, first, end);
}

void executable_set_kernel(const struct executable *executable, struct graph_node *node,
                           const CUDA_KERNEL_NODE_PARAMS *parameters)
{
    CUDA_KERNEL_NODE_PARAMS in_same_context = *parameters;
    struct kernel_node update = {0};
    struct error err;
    in_same_context.ctx = node->launch.owner;
    memcpy(update.given.cluster, node->launch.given.cluster, sizeof update.given.cluster);
    if (!kernel_node_read(&update, &in_same_context, NULL, &err))
        log_unchecked("a graph's kernel runs untraced: %s", err.message);
    replace_launch(&node->launch, &update);
    size_t index = (size_t)(node - executable->graph.nodes.items);
    prepare_twins(executable, index, index + 1);
}

void executables_doubt_sink_order(void)
{
    is_sink_order_in_doubt = true;
}

bool executables_keep_source(CUgraph graph)
{
    pthread_mutex_lock(&lock);
    struct source *source = id_map_get(&sources, (uintptr_t)graph);
    bool is_kept = source && source->users > 0;
    if (is_kept)
        source->is_destroyed = true;
    pthread_mutex_unlock(&lock);
    return is_kept;
}

static void detach_nodes(struct executable *executable, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        struct graph_node *node = &executable->graph.nodes.items[i];
        if (!node->handle)
            continue;
        kernel_node_swap_out(&node->launch, executable->handle, node->handle);
        id_map_remove(&executable->by_handle, (uintptr_t)node->handle);
        node->handle = NULL;
    }
}

void executables_detach_graph(CUgraph graph)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; id_map_get(&sources, (uintptr_t)graph) && i < executables.capacity; i++) {
        struct executable *executable = executables.slots[i].value;
        if (!executable || executable->source != graph)
            continue;
        pthread_mutex_lock(&executable->lock);
        detach_nodes(executable, 0, executable->graph.nodes.count);
        pthread_mutex_unlock(&executable->lock);
        leave_source(executable);
    }
    pthread_mutex_unlock(&lock);
}

void executables_detach_node(CUgraphNode handle, bool only_inner)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < executables.capacity; i++) {
        struct executable *executable = executables.slots[i].value;
        if (!executable)
            continue;
        pthread_mutex_lock(&executable->lock);
        const struct graph_node *node = id_map_get(&executable->by_handle, (uintptr_t)handle);
        if (node)
            detach_nodes(executable, (size_t)(node - executable->graph.nodes.items) + only_inner,
                         node->end);
        pthread_mutex_unlock(&executable->lock);
    }
    pthread_mutex_unlock(&lock);
}
