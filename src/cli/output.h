/* Where a command's result goes: standard output, or a file that appears only when it is whole. */
#pragma once

#include "base/buffer.h"

#include <limits.h>
#include <stdio.h>

/* A file that is written under another name, and takes its own when it is whole. */
struct draft {
    char target[PATH_MAX];
    char path[PATH_MAX + 32]; /* empty if the target is written directly */
};

/* Returns the path to write to. */
const char *draft_begin(struct draft *draft, const char *target);

/* Unless `keep` is set, this leaves an earlier file as it was, and `err` too, and returns false. */
bool draft_end(const struct draft *draft, bool keep, struct error *err);

struct output {
    FILE *stream; /* write here */
    FILE *file;
    struct ZSTD_CCtx_s *zstd;
    const char *path;
    struct draft draft;
};

/* NULL and "-" stand for standard output. */
bool output_is_file(const char *path);

bool output_make_parents(const char *path, struct error *err);

/* Creates missing parents. The output must stay at its address until it is closed. */
bool output_open(struct output *output, const char *path, bool compress, struct error *err);

/* `keep` is as for draft_end. */
bool output_close(struct output *output, bool keep, struct error *err);

/* Opens, writes and closes. */
bool output_write(const char *path, const struct buffer *content, struct error *err);

/* The same for tidy JSON, which it indents. */
bool output_write_json(const char *path, const struct buffer *json, struct error *err);
