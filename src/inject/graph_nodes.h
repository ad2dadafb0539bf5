/* The kernel nodes of a graph, and putting twins in them for the length of one driver call.
 *
 * Only executable graphs keep twins. The program's own graph has its originals back before the
 * call returns, so nothing that it reads from a node needs translating. */
#pragma once

#include "inject/launch.h"
#include "inject/twin.h"

struct graph_node {
    CUgraphNode handle;
    CUgraphNode top; /* the node itself, or the top-level child graph that it is in */
    CUcontext context;
    struct kernel *kernel; /* NULL if the driver does not know the function */
    struct launch_shape shape;
    bool is_disabled;
    uint32_t route;       /* 0 unless the node runs a twin */
    char *decline_reason; /* if it is selected but does not */

    CUDA_KERNEL_NODE_PARAMS original;
    struct twin_arguments arguments;
};

struct graph_nodes {
    struct graph_node *nodes;
    size_t count;
};

/* Describes the node from `parameters`, and if it is to be traced, makes those the twin's. */
void graph_node_translate(struct graph_node *node, CUcontext current,
                          CUDA_KERNEL_NODE_PARAMS *parameters, const char *decline_reason);
void graph_node_clear(struct graph_node *node);

/* Lists the graph's kernel nodes, those of child graphs included, and swaps in their twins. With
   a `decline_reason`, it only lists them. */
void graph_nodes_swap_in(struct graph_nodes *list, CUgraph graph, CUcontext current,
                         const char *decline_reason);
void graph_nodes_swap_back(struct graph_nodes *list);
void graph_nodes_free(struct graph_nodes *list);
