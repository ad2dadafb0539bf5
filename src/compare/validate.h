#pragma once

#include "base/messages.h"
#include "trace/reader.h"

struct validation {
    enum trace_format format;
    bool is_zstd;
    uint64_t record_count;
    uint64_t file_size;
    struct buffer message_type; /* of the first record, as JSON; empty if there is none */
    struct messages errors;     /* none if the trace is valid */
};

/* Fails only if the file cannot be opened as a trace. Free the result either way. */
bool validate_trace(const char *path, const struct trace_reader_options *options,
                    struct validation *result, struct error *err);
void validation_free(struct validation *result);

void validation_append_json(const struct validation *result, struct buffer *json);

/* "none", "zstd" or "clp". */
const char *validation_compression(const struct validation *result);
