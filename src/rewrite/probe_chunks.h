/* How a warp takes, fills and hands back chunks, for the files behind probe_channel.h. */
#pragma once

#include "rewrite/probe_channel.h"
#include "sass/encode.h"

#define OUTSIDE_SAMPLE (UINT32_C(1) << 31)

enum {
    LAST_SCOREBOARD = SASS_SCOREBOARDS - 1,
};

bool channel_samples(const struct probe_channel *channel);

void probe_emit_fence(struct emitter *e);

/* Leaves the low half of a free chunk's address in the elected lane's second data register. */
void channel_emit_acquire(struct probe_channel *channel, const struct scratch *s);

/* Makes the acquired chunk the current one. */
void channel_emit_install(struct probe_channel *channel, const struct scratch *s);

/* The cursor of a warp without a chunk, from the start of the host's block. It seems to be at the
   end of a full one, so the first event fetches another. The host passes over what is handed back
   then, since no chunk lies there. */
uint32_t channel_no_chunk(const struct probe_channel *channel);

/* Sets the predicate if the warp has a chunk (COMPARE_LT) or has none (COMPARE_EQ). */
void channel_emit_test_chunk(struct probe_channel *channel, const struct scratch *s,
                             enum comparison how, struct sass_predicate or_else);

/* Branches to `done` unless the warp is the launch's last, which clears the tally. */
void channel_emit_count_end(struct probe_channel *channel, const struct scratch *s,
                            struct label done);
