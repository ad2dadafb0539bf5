/* The thread that drains one context's channel, and hands each warp's events to its launch's sink.
 *
 * A twin's parameter names a *route*. A direct launch has a route to itself. A graph's node keeps
 * one for all its replays, which never overlap: each takes the chunks that come until all of its
 * warps have ended. Nothing here makes a CUDA call, so a blocked driver cannot stall the GPU. */
#pragma once

#include "inject/channel/sink.h"

struct collector;

/* Decides when to give up on running launches. It is called as sinks are. */
struct supervisor {
    /* After each sweep of the open chunks: why every launch is to be abandoned now, or zeros. */
    struct stop (*check)(struct supervisor *supervisor);
    /* After launches were abandoned, at its word or by collector_settle. */
    void (*note_abandoned)(struct supervisor *supervisor, struct stop stop);
};

/* Takes over the channel. `supervisor` must outlast the collector. */
struct collector *collector_start(const struct channel *channel, struct supervisor *supervisor,
                                  struct error *err);

/* Before the launch is made. The collector ends `sink` once `warp_count` warps have ended.
   Without a sink their events are dropped. False if memory runs out. */
bool collector_expect(struct collector *collector, uint32_t route, struct event_sink *sink,
                      uint64_t warp_count);

/* A route whose launches the host does not make: the device may run its kernel any number of times.
   When a run's first events come, `begin_run` is called, and calls collector_expect. */
struct open_route {
    uint32_t route;
    void (*begin_run)(struct open_route *route);
    void (*free)(struct open_route *route);
};

/* Takes over `route` for good, or frees it if it is open already. False if memory runs out. */
bool collector_open_route(struct collector *collector, struct open_route *route);

/* Forgets the launch last expected on the route, which was not made, and discards its sink. */
void collector_cancel(struct collector *collector, uint32_t route);

/* Over all launches so far. Accepts NULL. */
uint64_t collector_warps_ended(const struct collector *collector);

/* Warns if this load, of a twin of `kernel_name`, is slow to end. NULL says that it has ended. */
void collector_time_load(struct collector *collector, const char *kernel_name);

/* Returns once all that the device had handed back by now has gone to its sink. The result
   says whether every launch has then ended. */
bool collector_flush(struct collector *collector);

/* Waits a bounded time for running launches, then ends their sinks with `stop`.
   Returns whether all of them had ended. Later events are dropped, so that warps never stall. */
bool collector_settle(struct collector *collector, struct stop stop);

/* Only after collector_settle has returned true. */
void collector_free(struct collector *collector);
