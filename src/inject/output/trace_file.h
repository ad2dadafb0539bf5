/* One trace file of a launch. A failure is remembered, and stops only this file. */
#pragma once

#include "inject/kernel/kernel.h"
#include "trace/writer.h"

struct trace_file {
    char name[NAME_MAX + 1];
    enum trace_format format; /* FORMAT_NONE if the launch has no such file */
    const struct wire_plan *plan;
    struct trace_kernel kernel; /* with the modes that this file holds */
    struct trace_launch launch;
    struct trace_writer *writer;
    atomic_bool has_stopped;
    char *why_stopped;
};

/* The first three members are set, and `launch` has its kernel's instructions. */
void trace_file_open(struct trace_file *file, const struct trace_launch *launch, uint32_t modes);

void trace_file_stop(struct trace_file *file, const char *why);

/* Any number of threads at once. Returns whether `*piece`, which may be made here, is to be
   appended. */
bool trace_file_encode(struct trace_file *file, const struct wire_batch *batch,
                       struct trace_piece **piece);

/* One thread at a time, in the order of the batches. */
void trace_file_append(struct trace_file *file, const struct trace_piece *piece);
void trace_file_close(struct trace_file *file, const char *incomplete);

/* Empties an open file, and gives it another size limit. False if it cannot be written. */
bool trace_file_restart(struct trace_file *file, uint64_t size_limit);
