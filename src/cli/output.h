/* Where a command's result goes: standard output, or a file that appears only when it is whole. */
#pragma once

#include "base/draft.h"
#include "base/file.h"

#include <stdio.h>

struct output {
    FILE *stream; /* write here */
    FILE *file;
    struct ZSTD_CCtx_s *zstd;
    const char *path;
    struct draft draft;
};

/* NULL and "-" stand for standard output. */
static inline bool output_is_file(const char *path)
{
    return path && !path_is_standard(path);
}

/* Creates missing parents. The output must stay at its address until it is closed. */
bool output_open(struct output *output, const char *path, bool compress, struct error *err);

/* `keep` is as for draft_end. */
bool output_close(struct output *output, bool keep, struct error *err);

/* A `drain` of viewer/chrome.h, for an open output. Closing reports a write that failed. */
bool output_drain(void *output, const char *bytes, size_t count);

/* Opens, writes and closes. */
bool output_write(const char *path, const struct buffer *content, struct error *err);

/* The same for tidy JSON, which it indents. */
bool output_write_json(const char *path, const struct buffer *json, struct error *err);
