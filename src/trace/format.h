/* What the writer and the formats know of each other. A new format is a file and a table row. */
#pragma once

#include "base/array.h"
#include "trace/native_layout.h"
#include "trace/writer.h"

#include <zstd.h>

/* Bytes that reach the file whole or not at all: some lines, a zstd frame or a native chunk. */
struct piece_part {
    size_t end; /* in the piece's bytes */
    struct native_span span;
};

struct trace_piece {
    struct buffer bytes;
    ARRAY(struct piece_part) parts;
    struct buffer scratch;
    ZSTD_CCtx *compressor;
};

struct trace_writer {
    const struct format *format;
    struct trace_writer_options options;
    const struct trace_launch *launch; /* NULL if the trace is given as lines */
    const struct wire_plan *plan;
    char *path;      /* of the finished trace */
    char *file_path; /* of the file being written */
    int fd;
    uint64_t size;
    uint64_t records;
    enum trace_append_result state;
    struct error stop_cause; /* unless `state` is APPEND_DONE */
    ARRAY(struct native_index_entry) index;
    uint32_t *site_types; /* BIT(enum mode) of each site's steps */
    uint32_t plan_types;  /* those of all sites */
};

/* `begin`, `encode` and `pack_lines` add parts to the piece. The optional members may be NULL. */
struct format {
    const char *suffix;
    bool (*encode)(const struct trace_writer *writer, const struct wire_batch *batch,
                   struct trace_piece *piece, struct error *err);
    bool (*pack_lines)(const struct trace_writer *writer, const struct buffer *lines,
                       const struct native_span *span, struct trace_piece *piece,
                       struct error *err);

    /* Optional: names the file to write, if that is not `writer->path`. */
    char *(*draft_path)(const struct trace_writer *writer);
    /* Optional: what comes ahead of the records. */
    bool (*begin)(struct trace_writer *writer, struct trace_piece *piece, struct error *err);
    /* Optional: hears of each part of records that reached the file. */
    void (*note_part)(struct trace_writer *writer, uint64_t offset, const struct native_span *span);
    /* Optional: the most bytes that `finish` will write after so many more parts. */
    uint64_t (*trailer_bound)(const struct trace_writer *writer, size_t more_parts);
    /* Optional: runs last, when the file holds all that it will. */
    bool (*finish)(struct trace_writer *writer, const char *incomplete, struct error *err);
};

extern const struct format format_clp;
extern const struct format format_native;
extern const struct format format_ndjson;
extern const struct format format_text;
extern const struct format format_zstd;

enum {
    /* How closely an uncompressed file can approach the size limit, or fill the disk. */
    PLAIN_PART_BYTES = 16 << 10,
    /* Of the lines in a compressed part. */
    PACKED_PART_BYTES = 1 << 20,
};

void piece_clear(struct trace_piece *piece);

/* Makes a part of the bytes added since the last one. */
bool piece_end_part(struct trace_piece *piece, const struct native_span *span, struct error *err);

/* Adds one zstd frame, with a checksum, to the piece's bytes. */
bool piece_compress(struct trace_piece *piece, const void *bytes, size_t count, int level,
                    struct error *err);

/* The `pack_lines` of the uncompressed formats. */
bool piece_copy_lines(const struct trace_writer *writer, const struct buffer *lines,
                      const struct native_span *span, struct trace_piece *piece, struct error *err);

/* Writes what is not records, whatever the size limit. A part that fails is taken back. */
bool writer_put_parts(struct trace_writer *writer, const struct trace_piece *piece,
                      struct error *err);

/* NDJSON, for the formats that are built on it. */
bool ndjson_begin(struct trace_writer *writer, struct trace_piece *piece, struct error *err);
bool ndjson_encode(const struct trace_writer *writer, const struct wire_batch *batch,
                   struct trace_piece *piece, struct error *err);

/* Appends about `budget` bytes of lines. Returns how many, which is 0 at the batch's end. */
uint64_t ndjson_expand(struct wire_cursor *cursor, size_t budget, struct buffer *out);
