/* Writes a launch's files, batch by batch, on the workers' threads. */
#pragma once

#include "inject/output/launch_files.h"

/* The same events, counted in all their records and in those of the chosen trace. */
struct launch_batch {
    struct wire_batch all;
    struct wire_batch chosen;
    const struct trace_piece *pieces[TRACE_ROLES]; /* the encoding thread's own, or NULL */
};

/* Waits for the kernel's listing. */
void launch_writer_open(struct launch_files *files);

/* Any number of threads at once. */
void launch_writer_encode(struct launch_files *files, struct launch_batch *batch);

/* One thread at a time, in the order of the batches. */
void launch_writer_append(struct launch_files *files, struct launch_batch *batch);
void launch_writer_close(struct launch_files *files, struct stop stop);
