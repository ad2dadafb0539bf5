/* One traced launch on its way to disk. The collector's thread gathers its events into batches;
   workers expand and encode those side by side, and append and analyse them in order. */
#pragma once

#include "inject/channel/deferred_copies.h"
#include "inject/kernel/kernel.h"

struct output;

/* Takes over the launch's call stack, and holds the kernel. NULL if memory runs out. */
struct output *output_new(struct kernel *kernel, const struct trace_launch *launch);

/* For a launch that was not made. Accepts NULL. */
void output_discard(struct output *output);

/* The length in words of the whole events at the start of `events`. */
size_t output_measure(const struct output *output, const uint32_t *events, size_t word_limit);

/* Copies a warp's next events. */
void output_add(struct output *output, uint32_t warp, const uint32_t *events, size_t word_count);

/* For the finisher: adds a batch as the journal has it, and sends it on. */
void output_add_runs(struct output *output, uint64_t timestamp, const char *runs, size_t size);

/* Takes a warp's events with their chunk, which a worker will give back. False if they have to be
 * copied. */
bool output_defer(struct output *output, struct chunk_returns *returns,
                  const struct delivery *delivery);

/* After either. Returns whether the events were the first since the last flush. */
bool output_mark_unflushed(struct output *output);

/* Sends on a batch that is not full. */
void output_flush(struct output *output);

/* For the collector, to read what is constant and to leave notes ahead of output_finish. */
struct launch_files *output_files(struct output *output);

/* Has the warp status reported once the events so far are analysed; see diagnosis.h. */
void output_report_status(struct output *output, uint64_t stuck_seconds, const char *hope);

/* The last call. `incomplete` is a constant that says why records are missing, or NULL. */
void output_finish(struct output *output, const char *incomplete);

/* Returns once every launch that was finished so far would outlast the process: it is on disk, or
   in the journal. The result says whether any since the last call needed its files. */
bool outputs_secure(void);

/* Waits until all that was flushed or finished so far is on disk. */
void outputs_wait(void);
