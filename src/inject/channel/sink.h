/* Where the collector sends one launch's events. Only the thread that is draining the channel calls
 * a sink, so it needs no lock; it must make no CUDA call. */
#pragma once

#include "inject/channel/deferred_copies.h"
#include "trace/stop.h"

struct event_sink {
    /* A warp's next events. Returns whether the sink keeps their chunk, to give it back later
       through `returns`. That is NULL if the events have to be copied now. */
    bool (*take)(struct event_sink *sink, const struct delivery *delivery,
                 struct chunk_returns *returns);

    /* How many of the words that are visible in an open chunk are whole events. */
    size_t (*measure)(struct event_sink *sink, const uint32_t *events, size_t word_count,
                      bool warp_may_run);

    /* Sends on the events that it has been gathering. */
    void (*flush)(struct event_sink *sink);

    /* One of these is the last call, and frees the sink. `discard` is for a launch that was not
       made, and comes from the thread that tried to make it. */
    void (*end)(struct event_sink *sink, struct stop stop);
    void (*discard)(struct event_sink *sink);
};
