/* One kernel node of an executable graph. The driver is always given the program's own kernel; the
   twin is swapped in just ahead of a replay that is to be traced, and out ahead of one that is not.
 */
#pragma once

#include "inject/launch/bounds.h"
#include "inject/launch/launch.h"

struct kernel_node {
    struct kernel *kernel;   /* NULL if it could not be read */
    struct context *context; /* valid until the kernel is unloaded */
    CUcontext owner;         /* the context's handle, or a green context of it */
    struct launch_shape given;
    struct buffer arguments; /* laid out as the kernel reads them */
    uint32_t route;          /* 0 until it has run a twin */
    bool runs_twin;
    struct lent_blocks blocks;
    bool lacks_bounds; /* as in `struct launch` */
};

/* `node` is all zeros but for `given.cluster`. `current` is the owner if `parameters` name none. */
bool kernel_node_read(struct kernel_node *node, const CUDA_KERNEL_NODE_PARAMS *parameters,
                      CUcontext current, struct error *err);
void kernel_node_clear(struct kernel_node *node);

/* Whether an argument is an address in that range. */
bool kernel_node_is_given(const struct kernel_node *node, uint64_t start, uint64_t size);

/* Builds the twin if its kernel is selected, so that no replay has to wait for that. */
void kernel_node_prepare(const struct kernel_node *node);

/* `handle` names the node in the graph that `executable` was made from. After a failure the node
   runs what it ran before. */
bool kernel_node_swap_in(struct kernel_node *node, CUgraphExec executable, CUgraphNode handle,
                         struct error *err);
void kernel_node_swap_out(struct kernel_node *node, CUgraphExec executable, CUgraphNode handle);
