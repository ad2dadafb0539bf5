/* What the tracer knows of each executable graph, and keeps up to date as the program changes it.
 *
 * A node can be changed only through its handle in the graph that it was made from. So that graph's
 * destruction is put off for as long as the executable lives. */
#pragma once

#include "inject/graph/survey.h"

struct executable {
    /* One thread may destroy a node of the source while another launches the executable. */
    pthread_mutex_t lock;
    CUgraphExec handle;
    CUgraph source;
    struct graph_survey graph;
    struct id_map by_handle; /* into `graph` */
    const char *obstacle;    /* why none of its nodes can run a twin */
};

void executable_add(CUgraphExec handle, CUgraph source, CUcontext current, bool starts_on_device);

/* Ahead of the executable's destruction. Returns its source, if that is now due for its own. */
CUgraph executable_remove(CUgraphExec handle);

/* NULL if it is not known. */
struct executable *executable_lock(CUgraphExec handle);
void executable_unlock(struct executable *executable);

/* These follow the driver's successful calls. `child` is NULL for an update of the whole. */
void executable_update(struct executable *executable, const struct graph_node *child,
                       CUgraph update, CUcontext current);
void executable_set_kernel(const struct executable *executable, struct graph_node *node,
                           const CUDA_KERNEL_NODE_PARAMS *parameters);

/* From now on, some graph may list its sinks in another order than that of their creation. */
void executables_doubt_sink_order(void);

/* If the graph is some executable's source, puts off its destruction and returns true. */
bool executables_keep_source(CUgraph graph);

/* Ahead of a destruction that cannot be put off. The nodes get their originals back for good. */
void executables_detach_graph(CUgraph graph);
void executables_detach_node(CUgraphNode handle, bool only_inner);
