/* The edges among one graph's own nodes, which are named by their indices. */
#pragma once

#include "base/array.h"
#include "driver/driver.h"

struct graph_edges {
    size_t count; /* of nodes */
    /* Node i's dependencies are from first[i] to first[i + 1], in the driver's order. */
    size_t *first;
    ARRAY(size_t) dependencies;
    size_t *order; /* each node after its dependencies; see graph_edges_order */
    bool has_tied_sinks;
    bool allows_overlap; /* some edge lets a node start before its dependency has ended */
};

/* The caller frees `edges` after a failure too. */
bool graph_edges_read(struct graph_edges *edges, const CUgraphNode *handles, size_t count,
                      struct error *err);
void graph_edges_free(struct graph_edges *edges);

/* Sets `order` so that an update pairs the nodes at the same place in it. The driver pairs the
   sinks in order, and from there the dependencies in order. It does not tell the sinks' order, but
   only sinks with the same structure can pair; those are taken in the order of their creation.
   `kinds` tells apart the nodes that cannot pair. */
bool graph_edges_order(struct graph_edges *edges, const uint64_t *kinds);

/* Whether each node waits for the end of the one before it, and for no other. Needs `order`. */
bool graph_edges_form_chain(const struct graph_edges *edges);

/* Marks `node`, and every node that runs before it or after it. Needs `order`. */
void graph_edges_mark_ordered(const struct graph_edges *edges, size_t node, bool *marks);
