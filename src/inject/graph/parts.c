#include "inject/graph/parts.h"

#include "base/id_map.h"

#include <pthread.h>
#include <stdlib.h>

struct conditional {
    CUgraphConditionalHandle condition;
    size_t count;
    CUgraph bodies[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct id_map conditionals; /* by CUgraphNode */

bool graph_list_nodes(CUgraph graph, CUgraphNode **handles, size_t *count, struct error *err)
{
    *handles = NULL;
    *count = 0;
    if (!DRIVER_CALL(err, cuGraphGetNodes, graph, NULL, count))
        return false;
    if (*count == 0)
        return true;
    *handles = calloc(*count, sizeof(CUgraphNode));
    return *handles ? DRIVER_CALL(err, cuGraphGetNodes, graph, *handles, count) : fail_memory(err);
}

static bool list_bodies(CUgraphNode node, struct graph_list *graphs,
                        CUgraphConditionalHandle *condition, struct error *err)
{
    pthread_mutex_lock(&lock);
    const struct conditional *known = id_map_get(&conditionals, (uintptr_t)node);
    for (size_t i = 0; known && i < known->count; i++)
        array_push(graphs, known->bodies[i]);
    if (known && condition)
        *condition = known->condition;
    pthread_mutex_unlock(&lock);
    return known ? true : fail(err, "the bodies of a conditional node are not known");
}

bool graph_list_inner(CUgraphNode node, CUgraphNodeType type, struct graph_list *graphs,
                      CUgraphConditionalHandle *condition, struct error *err)
{
    CUgraph child = NULL;
    if (type == CU_GRAPH_NODE_TYPE_CONDITIONAL && !list_bodies(node, graphs, condition, err))
        return false;
    if (type == CU_GRAPH_NODE_TYPE_GRAPH) {
        if (!DRIVER_CALL(err, cuGraphChildGraphNodeGetGraph, node, &child))
            return false;
        array_push(graphs, child);
    }
    return !graphs->failed || fail_memory(err);
}

void graph_note_conditional(CUgraphNode node, const CUDA_CONDITIONAL_NODE_PARAMS *parameters)
{
    size_t size = parameters->size * sizeof(CUgraph);
    struct conditional *added = malloc(sizeof *added + size);
    graph_forget_conditional(node);
    if (!added)
        return;
    *added = (struct conditional){parameters->handle, parameters->size};
    memcpy(added->bodies, parameters->phGraph_out, size);
    pthread_mutex_lock(&lock);
    if (!id_map_put(&conditionals, (uintptr_t)node, added))
        free(added);
    pthread_mutex_unlock(&lock);
}

void graph_forget_conditional(CUgraphNode node)
{
    pthread_mutex_lock(&lock);
    free(id_map_remove(&conditionals, (uintptr_t)node));
    pthread_mutex_unlock(&lock);
}
