/* Holds lines until they can be printed: in memory while they are few, then in a nameless file. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/span.h"

/* Start from all zeros. */
struct spool {
    bool has_file;
    int fd;
    uint64_t file_size;
    struct buffer recent; /* what follows the file's content */
};

/* Consecutive lines in a spool. */
struct extent {
    uint64_t offset;
    uint64_t size;
};

ARRAY_TYPE(extents, struct extent);

/* Stores a line that ends with its newline, and adds it to `extents`. */
bool spool_add(struct spool *spool, struct span line, struct extents *extents, struct error *err);

/* Replaces `lines` with those of the extent. */
bool spool_read(const struct spool *spool, struct extent extent, struct buffer *lines,
                struct error *err);

void spool_free(struct spool *spool);
