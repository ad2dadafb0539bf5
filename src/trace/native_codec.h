/* The content of native chunks, in both directions. */
#pragma once

#include "base/buffer.h"
#include "trace/native_layout.h"
#include "trace/wire.h"

uint64_t native_file_checksum(const struct native_file_header *header);
uint64_t native_chunk_checksum(const struct native_chunk_header *header);

/* Lanes tend to hold equal or evenly spaced values, which this filter turns into repeats. */
void native_append_deltas(const uint32_t *words, size_t count, struct buffer *out);
void native_undo_deltas(uint32_t *words, size_t count);

void native_append_launch(const struct trace_launch *launch, struct buffer *out);
void native_append_plan(const struct wire_plan *plan, struct buffer *out);

/* A launch read back. Its strings lie in the chunk's content. */
struct stored_launch {
    struct trace_launch launch;
    struct trace_kernel kernel;
    struct trace_instruction *instructions;
    const char **frames;
};

bool native_parse_launch(const struct buffer *content, struct stored_launch *stored,
                         struct error *err);
void stored_launch_free(struct stored_launch *stored);

/* The plan's arrays lie in `content`. */
bool native_parse_plan(const struct buffer *content, size_t instruction_count,
                       struct wire_plan *plan, struct error *err);
