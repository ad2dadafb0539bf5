/* A text file, or standard input for "-", as whole lines. Zstd is recognised and unpacked, and a
 * byte-order mark is dropped. Only input_open names the file in its errors. */
#pragma once

#include "base/buffer.h"
#include "base/span.h"

#include <stdatomic.h>

enum {
    INPUT_MAX_LINE = 64 << 20,
};

struct input {
    int fd;
    const char *name; /* for messages */
    bool is_file;     /* so a read never waits */
    uint64_t size;    /* on disk; 0 if unknown */
    _Atomic uint64_t bytes_read;
    struct buffer ahead; /* read and not yet delivered */
    bool started;
    bool ended;
    bool unterminated; /* the last line, now delivered, was given its newline by us */
    bool met_hole;

    struct ZSTD_DCtx_s *zstd; /* NULL if the file is plain */
    struct buffer packed;
    size_t packed_used;
    bool inside_frame; /* at the end, this means that the file was cut off */

    struct buffer lines; /* for input_next_line */
    size_t lines_used;
    uint64_t line_number;
};

/* Close the input even if these fail. For a plain file, `ahead` then holds its first bytes. */
bool input_open(struct input *input, const char *path, struct error *err);
bool input_adopt(struct input *input, int fd, const char *name, struct error *err);
void input_close(struct input *input);

/* The start of the text, past any blank space, without taking it: a few bytes, if there are any. */
bool input_peek(struct input *input, struct span *start, struct error *err);

/* Replaces `lines` with the next whole lines, each with its newline; with none at the end. */
bool input_read_lines(struct input *input, struct buffer *lines, struct error *err);

/* The next line, without its line ending; absent at the end. */
bool input_next_line(struct input *input, struct span *line, struct error *err);

/* Whether the line just given is the last and had no newline. */
bool input_at_open_end(const struct input *input);

/* At the end: why the text stopped short of it, or NULL. */
const char *input_why_cut(const struct input *input);

/* All of the text, for a format that cannot be read by lines. Errors name the file. */
bool input_read_whole(const char *path, size_t limit, struct buffer *text, struct error *err);

/* What messages call the file at `path`. */
const char *input_name(const char *path);
