/* One traced launch on its way to disk. The collector's thread gathers its events into batches;
   workers expand and encode those side by side, and append and analyse them in order. */
#pragma once

#include "inject/channel/collector.h"
#include "inject/output/launch_files.h"

struct output;

/* Takes over the launch's call stack, and holds the kernel. NULL if memory runs out. */
struct output *output_new(struct kernel *kernel, const struct trace_launch *launch);

/* Ending or discarding the sink frees the output. */
struct event_sink *output_sink(struct output *output);

/* For the finisher: adds a batch as the journal has it, and sends it on. */
void output_add_runs(struct output *output, uint64_t timestamp, const char *runs, size_t size);

/* For the collector, to read what is constant and to leave notes before it ends the sink. */
struct launch_files *output_files(struct output *output);

/* For the collector: what it has sent on so far. */
size_t output_event_bytes(const struct output *output);

/* Takes over the list, which replaces any earlier one in the launch's explanations. */
void output_note_waits(struct output *output, struct marked_waits *waits);

/* Has the warp status reported once the events so far are analysed; see diagnosis.h. */
void output_report_status(struct output *output, uint64_t stuck_seconds, const char *outside_cause);

/* Returns once every launch that was finished so far would outlast the process: it is on disk, or
   in the journal. */
void outputs_secure(void);

/* Ahead of a launch by the program: waits while the workers are far behind. They need nothing of
   the GPU or the program, so this ends even if a running kernel waits for either. Accepts NULL. */
void outputs_bound_backlog(struct collector *collector);

/* Waits until all that was flushed or finished so far is on disk. */
void outputs_wait(void);
