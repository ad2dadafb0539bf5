/* A copy of what matters in a program's graph, which is only read. */
#pragma once

#include "base/array.h"
#include "inject/graph/kernel_node.h"

struct graph_node {
    CUgraphNode handle; /* NULL once the program has destroyed the node */
    CUgraphNodeType type;
    size_t end;      /* the nodes of its child graph or its bodies follow it, up to this index */
    size_t rank;     /* an update pairs the nodes that have the same one */
    bool is_in_body; /* of a conditional node, so the host cannot tell how often it runs */
    bool follows_kernel; /* one may have ended in the same replay before it starts */
    bool is_disabled;

    CUdeviceptr written; /* where a copy or a fill starts */
    struct kernel_node launch;
    const char *obstacle; /* why it cannot run a twin */
};

/* Each graph's nodes are in the order of their creation. */
struct graph_survey {
    ARRAY(struct graph_node) nodes;
    bool is_device_updatable;
    bool is_chain;       /* its nodes run one after another, and none has inner ones */
    bool has_tied_sinks; /* so the ranks depend on the order in which the driver lists them */
};

/* Leaves the survey empty if it fails. */
bool graph_survey(struct graph_survey *survey, CUgraph graph, CUcontext current, struct error *err);
void graph_survey_free(struct graph_survey *survey);

static inline CUdeviceptr copy_destination(const CUDA_MEMCPY3D *copy)
{
    return copy->dstDevice + copy->dstXInBytes;
}
