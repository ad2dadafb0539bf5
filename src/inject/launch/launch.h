/* What every launch goes through, whether it is direct or a graph's node. */
#pragma once

#include "inject/host/stream_calls.h"
#include "inject/launch/context.h"
#include "inject/launch/depth.h"

struct launch_shape {
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t cluster[3]; /* from the launch's attributes; zeros if it has none */
    uint32_t shared_bytes;
    uint32_t origin; /* of a node that was captured; otherwise 0 */
};

enum launch_source {
    LAUNCH_DIRECT,
    LAUNCH_NODE,
    /* A run of a conditional node's kernel that has begun. The thread that sees it is not the
       launching one, and may make no driver call. */
    LAUNCH_IN_BODY,
};

struct launch {
    struct context *context;
    struct kernel *kernel;
    uint64_t stream; /* see streams_key */
    struct trace_launch info;
    bool is_selected;
    bool has_selected_future; /* a later launch of its kernel may be selected */
    bool lacks_bounds;        /* for some global access */
    struct depth depth;
};

/* The grid and block that run, which for a `__block_size__` kernel are not those of the launch. */
struct launch_shape launch_real_shape(const struct kernel *kernel,
                                      const struct launch_shape *given);

/* Gives a `cluster` of zeros the size that the kernel requires, if it requires one. */
void launch_require_cluster(struct kernel *kernel, uint32_t cluster[3]);

/* Numbers and logs the launch, and decides whether it is selected. From here on, shapes are real.
 */
void launch_begin(struct launch *launch, struct context *context, struct kernel *kernel,
                  const struct launch_shape *shape, uint64_t stream, enum launch_source source);

/* Gets the kernel's twin ready to run with that shape. */
bool launch_prepare_twin(struct context *context, struct kernel *kernel,
                         const struct launch_shape *shape, struct error *err);

/* A route for the twin's events. Release it once no more launches are to be expected on it. */
bool launch_new_route(const struct kernel *kernel, uint32_t *route, struct error *err);

/* The regions that the twin's probes ask for. */
struct twin_parameter launch_parameter(struct context *context, const struct kernel *kernel,
                                       const struct launch_shape *shape, uint32_t route);

/* For a launch that is to be deep, once its kernel is prepared. It exchanges the launch's kernel
   for the deep copy. If that cannot run, the launch becomes a light one. */
void launch_deepen(struct launch *launch, const struct launch_shape *shape);

/* Narrows the parameter of a deep launch to the blocks that it traces. */
void launch_choose_blocks(const struct launch *launch, struct twin_parameter *parameter);

/* What to take back if a launch is not made after all. */
struct expectation {
    struct collector *collector;
    uint32_t route;
    struct kernel_profile *profile;
    uint64_t threads;
};

/* Readies the host's side of each region for a run of the twin. Its events are dropped unless it is
   selected. */
struct expectation launch_expect(struct launch *launch, uint32_t route);
void launch_cancel(const struct expectation *expectation);

/* Says why a selected launch runs untraced. */
void launch_decline(const struct launch *launch, const char *reason);
