/* A graph's nodes, and the graphs inside them. The driver tells a conditional node's bodies only
   to the call that adds it, so those are kept here. */
#pragma once

#include "base/array.h"
#include "driver/driver.h"

ARRAY_TYPE(graph_list, CUgraph);

/* The caller frees `handles`. */
bool graph_list_nodes(CUgraph graph, CUgraphNode **handles, size_t *count, struct error *err);

/* Appends a child graph or a conditional node's bodies. `condition` may be NULL. */
bool graph_list_inner(CUgraphNode node, CUgraphNodeType type, struct graph_list *graphs,
                      CUgraphConditionalHandle *condition, struct error *err);

void graph_note_conditional(CUgraphNode node, const CUDA_CONDITIONAL_NODE_PARAMS *parameters);
void graph_forget_conditional(CUgraphNode node);
