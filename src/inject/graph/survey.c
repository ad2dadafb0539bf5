#include "inject/graph/survey.h"

#include "inject/graph/captured.h"
#include "inject/graph/edges.h"
#include "inject/graph/parts.h"

#include <stdlib.h>
#include <string.h>

struct surveyor {
    struct graph_survey *survey;
    CUcontext current;
    struct error *err;
};

/* One graph's own nodes. The arrays are by their place in it. */
struct level {
    size_t first; /* in the survey, as are `indices` */
    CUgraphNode *handles;
    size_t count;
    size_t *indices;
    uint64_t *kinds;
    CUgraphConditionalHandle *conditions;
    struct graph_edges edges;
};

static bool read_graph(struct surveyor *surveyor, CUgraph graph, bool is_body);

static bool read_kernel(const struct surveyor *surveyor, struct graph_node *node)
{
    CUDA_KERNEL_NODE_PARAMS parameters = {0};
    CUlaunchAttributeValue value = {0};
    if (!driver.cuGraphKernelNodeGetAttribute(node->handle, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                              &value))
        memcpy(node->launch.given.cluster, &value.clusterDim, sizeof node->launch.given.cluster);
    if (!driver.cuGraphKernelNodeGetAttribute(
            node->handle, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, &value))
        surveyor->survey->is_device_updatable |= value.deviceUpdatableKernelNode.deviceUpdatable;
    if (!DRIVER_CALL(surveyor->err, cuGraphKernelNodeGetParams_v2, node->handle, &parameters) ||
        !kernel_node_read(&node->launch, &parameters, surveyor->current, surveyor->err))
        return false;
    struct captured captured = captured_find(node->handle, node->launch.kernel->info.mangled_name);
    node->launch.given.origin = captured.origin;
    bounds_find_lent(&node->launch.arguments, captured.moment, &node->launch.blocks);
    return true;
}

static bool read_parameters(const struct surveyor *surveyor, struct graph_node *node)
{
    CUDA_MEMCPY3D copy = {0};
    CUDA_MEMSET_NODE_PARAMS fill = {0};
    struct error *err = surveyor->err;
    if (!DRIVER_CALL(err, cuGraphNodeGetType, node->handle, &node->type))
        return false;
    if (node->type == CU_GRAPH_NODE_TYPE_KERNEL)
        return read_kernel(surveyor, node);
    if (node->type == CU_GRAPH_NODE_TYPE_MEMCPY)
        driver.cuGraphMemcpyNodeGetParams(node->handle, &copy);
    if (node->type == CU_GRAPH_NODE_TYPE_MEMSET)
        driver.cuGraphMemsetNodeGetParams(node->handle, &fill);
    node->written = copy_destination(&copy) + fill.dst;
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): graphs nest as deep as the driver let them. */
static bool read_node(struct surveyor *surveyor, struct level *level, size_t place, bool is_in_body)
{
    struct graph_survey *survey = surveyor->survey;
    size_t index = level->indices[place] = survey->nodes.count;
    if (!array_push(&survey->nodes,
                    (struct graph_node){level->handles[place], .rank = index,
                                        .is_in_body = is_in_body, .follows_kernel = is_in_body}))
        return fail_memory(surveyor->err);

    struct graph_node *node = array_last(&survey->nodes); /* until inner nodes are added */
    struct graph_list inner = {0};
    bool ok = read_parameters(surveyor, node) &&
              graph_list_inner(node->handle, node->type, &inner, &level->conditions[place],
                               surveyor->err);
    CUgraphNodeType type = node->type;
    for (size_t i = 0; ok && i < inner.count; i++)
        ok = read_graph(surveyor, inner.items[i],
                        is_in_body || type == CU_GRAPH_NODE_TYPE_CONDITIONAL);
    array_free(&inner);
    survey->nodes.items[index].end = survey->nodes.count;
    level->kinds[place] = (uint64_t)type << 32 | (survey->nodes.count - index);
    return ok;
}

/* A node takes its inner nodes along, so that their ranks follow its own. */
static void rank_nodes(struct graph_survey *survey, const struct level *level)
{
    size_t rank = level->first;
    for (size_t i = 0; i < level->count; i++) {
        size_t index = level->indices[level->edges.order[i]];
        size_t end = survey->nodes.items[index].end;
        for (size_t moved = index; moved < end; moved++)
            survey->nodes.items[moved].rank += rank - index;
        rank += end - index;
    }
    survey->has_tied_sinks |= level->edges.has_tied_sinks;
}

/* Without an edge between them, a kernel sets a condition in time only because it is quick. */
static bool find_racing_setters(struct graph_survey *survey, const struct level *level,
                                size_t conditional)
{
    bool *is_ordered = calloc(level->count, sizeof *is_ordered);
    if (!is_ordered)
        return false;
    graph_edges_mark_ordered(&level->edges, conditional, is_ordered);
    for (size_t place = 0; place < level->count; place++) {
        size_t first = level->indices[place];
        for (size_t index = first; !is_ordered[place] && index < survey->nodes.items[first].end;
             index++) {
            struct graph_node *node = &survey->nodes.items[index];
            if (kernel_node_is_given(&node->launch, level->conditions[conditional], 1))
                node->obstacle =
                    "it is given the handle of a conditional node that does not depend "
                    "on it. They race, so any delay could change the branch";
        }
    }
    free(is_ordered);
    return true;
}

/* A node with inner nodes counts as a kernel. Bodies are marked from the start, as they may loop.
 */
static void mark_followers(struct graph_survey *survey, const struct level *level)
{
    const struct graph_edges *edges = &level->edges;
    for (size_t i = 0; i < level->count; i++) {
        size_t place = edges->order[i];
        bool follows = false;
        for (size_t at = edges->first[place]; at < edges->first[place + 1]; at++) {
            size_t index = level->indices[edges->dependencies.items[at]];
            const struct graph_node *earlier = &survey->nodes.items[index];
            follows |= earlier->follows_kernel || earlier->type == CU_GRAPH_NODE_TYPE_KERNEL ||
                       earlier->end > index + 1;
        }
        size_t first = level->indices[place];
        for (size_t index = first; follows && index < survey->nodes.items[first].end; index++)
            survey->nodes.items[index].follows_kernel = true;
    }
}

static bool follow_edges(const struct surveyor *surveyor, struct level *level)
{
    struct graph_survey *survey = surveyor->survey;
    if (!graph_edges_read(&level->edges, level->handles, level->count, surveyor->err))
        return false;
    bool ok = graph_edges_order(&level->edges, level->kinds);
    if (ok) {
        rank_nodes(survey, level);
        mark_followers(survey, level);
        survey->is_chain =
            level->count == survey->nodes.count && graph_edges_form_chain(&level->edges);
    }
    for (size_t i = 0; ok && i < level->count; i++) {
        if (survey->nodes.items[level->indices[i]].type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
            ok = find_racing_setters(survey, level, i);
    }
    return ok || fail_memory(surveyor->err);
}

/* NOLINTNEXTLINE(misc-no-recursion): see read_node. */
static bool read_graph(struct surveyor *surveyor, CUgraph graph, bool is_body)
{
    struct level level = {.first = surveyor->survey->nodes.count};
    bool ok = graph_list_nodes(graph, &level.handles, &level.count, surveyor->err);
    if (ok && level.count > 0) {
        level.indices = calloc(level.count, sizeof *level.indices);
        level.kinds = calloc(level.count, sizeof *level.kinds);
        level.conditions = calloc(level.count, sizeof *level.conditions);
        ok = (level.indices && level.kinds && level.conditions) || fail_memory(surveyor->err);
        for (size_t i = 0; ok && i < level.count; i++)
            ok = read_node(surveyor, &level, i, is_body);
        ok = ok && follow_edges(surveyor, &level);
    }
    graph_edges_free(&level.edges);
    free(level.conditions);
    free(level.kinds);
    free(level.indices);
    free(level.handles);
    return ok;
}

bool graph_survey(struct graph_survey *survey, CUgraph graph, CUcontext current, struct error *err)
{
    *survey = (struct graph_survey){0};
    if (read_graph(&(struct surveyor){survey, .current = current, .err = err}, graph, false))
        return true;
    graph_survey_free(survey);
    return false;
}

void graph_survey_free(struct graph_survey *survey)
{
    for (size_t i = 0; i < survey->nodes.count; i++)
        kernel_node_clear(&survey->nodes.items[i].launch);
    array_free(&survey->nodes);
    *survey = (struct graph_survey){0};
}
