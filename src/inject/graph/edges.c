#include "inject/graph/edges.h"

#include "base/hash.h"
#include "base/id_map.h"
#include "base/util.h"

#include <stdlib.h>

struct sink {
    uint64_t structure;
    size_t node;
};

static const size_t *dependencies_of(const struct graph_edges *edges, size_t node, size_t *count)
{
    *count = edges->first[node + 1] - edges->first[node];
    return *count ? edges->dependencies.items + edges->first[node] : NULL;
}

/* `places` leads from a handle to its place in `handles`. */
static bool read_dependencies(struct graph_edges *edges, CUgraphNode node,
                              const CUgraphNode *handles, const struct id_map *places,
                              struct error *err)
{
    size_t count = 0;
    if (!DRIVER_CALL(err, cuGraphNodeGetDependencies_v2, node, NULL, NULL, &count))
        return false;
    if (count == 0)
        return true;
    CUgraphNode *found = calloc(count, sizeof(CUgraphNode));
    CUgraphEdgeData *kinds = calloc(count, sizeof *kinds);
    bool ok = found && kinds
                  ? DRIVER_CALL(err, cuGraphNodeGetDependencies_v2, node, found, kinds, &count)
                  : fail_memory(err);
    for (size_t i = 0; ok && i < count; i++) {
        const CUgraphNode *place = id_map_get(places, (uintptr_t)found[i]);
        edges->allows_overlap |= kinds[i].type || kinds[i].from_port || kinds[i].to_port;
        if (place)
            array_push(&edges->dependencies, (size_t)(place - handles));
    }
    free(found);
    free(kinds);
    return ok && (!edges->dependencies.failed || fail_memory(err));
}

bool graph_edges_read(struct graph_edges *edges, const CUgraphNode *handles, size_t count,
                      struct error *err)
{
    struct id_map places = {0};
    *edges = (struct graph_edges){count, .first = calloc(count + 1, sizeof(size_t)),
                                  .order = calloc(count, sizeof(size_t))};
    bool ok = edges->first && edges->order;
    for (size_t i = 0; ok && i < count; i++)
        ok = id_map_put(&places, (uintptr_t)handles[i], (void *)&handles[i]);
    ok = ok || fail_memory(err);
    for (size_t i = 0; ok && i < count; i++) {
        ok = read_dependencies(edges, handles[i], handles, &places, err);
        edges->first[i + 1] = edges->dependencies.count;
    }
    id_map_free(&places);
    return ok;
}

void graph_edges_free(struct graph_edges *edges)
{
    free(edges->first);
    free(edges->order);
    array_free(&edges->dependencies);
}

/* Depth first, without recursion, since a captured stream is a chain of thousands of nodes. */
static bool walk_from(struct graph_edges *edges, const struct sink *sinks, size_t sink_count)
{
    size_t *stack = calloc(edges->count, sizeof *stack);
    size_t *visits = calloc(edges->count, sizeof *visits);
    bool ok = stack && visits;
    for (size_t i = 0, done = 0; ok && i < sink_count; i++) {
        stack[0] = sinks[i].node;
        for (size_t depth = 1; depth > 0;) {
            size_t node = stack[depth - 1];
            size_t count;
            const size_t *dependencies = dependencies_of(edges, node, &count);
            size_t next = visits[node]++;
            if (next == count)
                edges->order[done++] = stack[--depth];
            else if (visits[dependencies[next]] == 0)
                stack[depth++] = dependencies[next];
        }
    }
    free(stack);
    free(visits);
    return ok;
}

/* `sinks` has room for every node, and is all zeros. */
static size_t find_sinks(const struct graph_edges *edges, struct sink *sinks)
{
    for (size_t i = 0; i < edges->first[edges->count]; i++)
        sinks[edges->dependencies.items[i]].structure = 1;
    size_t count = 0;
    for (size_t node = 0; node < edges->count; node++) {
        if (sinks[node].structure == 0)
            sinks[count++].node = node;
    }
    return count;
}

/* A node's structure is a hash of its kind, and of the structures of its dependencies. */
static void hash_structures(const struct graph_edges *edges, const uint64_t *kinds,
                            uint64_t *structures)
{
    for (size_t i = 0; i < edges->count; i++) {
        size_t node = edges->order[i];
        size_t count;
        const size_t *dependencies = dependencies_of(edges, node, &count);
        uint64_t hash = fnv1a(FNV_BASIS, &kinds[node], sizeof *kinds);
        for (size_t j = 0; j < count; j++)
            hash = fnv1a(hash, &structures[dependencies[j]], sizeof *structures);
        structures[node] = hash;
    }
}

static int compare_sinks(const void *left, const void *right)
{
    const struct sink *a = left;
    const struct sink *b = right;
    return a->structure != b->structure ? compare_u64(a->structure, b->structure)
                                        : compare_u64(a->node, b->node);
}

bool graph_edges_order(struct graph_edges *edges, const uint64_t *kinds)
{
    struct sink *sinks = calloc(edges->count, sizeof *sinks);
    uint64_t *structures = calloc(edges->count, sizeof *structures);
    size_t count = sinks ? find_sinks(edges, sinks) : 0;
    bool ok = sinks && structures && walk_from(edges, sinks, count);
    if (ok && count > 1) {
        hash_structures(edges, kinds, structures);
        for (size_t i = 0; i < count; i++)
            sinks[i].structure = structures[sinks[i].node];
        qsort(sinks, count, sizeof *sinks, compare_sinks);
        for (size_t i = 1; i < count; i++)
            edges->has_tied_sinks |= sinks[i].structure == sinks[i - 1].structure;
        ok = walk_from(edges, sinks, count);
    }
    free(sinks);
    free(structures);
    return ok;
}

bool graph_edges_form_chain(const struct graph_edges *edges)
{
    for (size_t i = 1; i < edges->count; i++) {
        size_t count;
        const size_t *dependencies = dependencies_of(edges, edges->order[i], &count);
        if (count != 1 || *dependencies != edges->order[i - 1])
            return false;
    }
    return !edges->allows_overlap;
}

void graph_edges_mark_ordered(const struct graph_edges *edges, size_t node, bool *marks)
{
    size_t place = 0;
    size_t count;
    while (edges->order[place] != node)
        place++;
    marks[node] = true;
    for (size_t i = place + 1; i < edges->count; i++) {
        const size_t *dependencies = dependencies_of(edges, edges->order[i], &count);
        for (size_t j = 0; j < count; j++)
            marks[edges->order[i]] |= marks[dependencies[j]];
    }
    for (size_t i = place + 1; i-- > 0;) {
        const size_t *dependencies = dependencies_of(edges, edges->order[i], &count);
        for (size_t j = 0; marks[edges->order[i]] && j < count; j++)
            marks[dependencies[j]] = true;
    }
}
