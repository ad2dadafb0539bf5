/* Writes one launch's trace in any format.
 *
 * Encoding, the costly part, is apart from appending so that many threads can share it. */
#pragma once

#include "base/buffer.h"
#include "trace/wire.h"

struct trace_writer;

struct trace_writer_options {
    enum trace_format format;
    int zstd_level;
    uint64_t size_limit; /* bytes on disk; 0 for none */
};

/* Encoded records, with the working memory that made them. One thread reuses one piece. */
struct trace_piece;

struct trace_piece *trace_piece_new(void);
void trace_piece_free(struct trace_piece *piece);
size_t trace_piece_size(const struct trace_piece *piece);

/* ".ndjson" and so on. */
const char *trace_format_suffix(enum trace_format format);

/* Creates `path` and writes the metadata. `launch` and `plan` must outlive the writer; `plan` may
   be NULL if no batch will be encoded. Not for FORMAT_NONE. For NAME.clp, this creates
   NAME.ndjson, which closing turns into the archive. */
struct trace_writer *trace_writer_open(const char *path, const struct trace_writer_options *options,
                                       const struct trace_launch *launch,
                                       const struct wire_plan *plan, struct error *err);

/* Replaces the piece's content. Any number of threads may encode for one writer at once. */
bool trace_writer_encode(const struct trace_writer *writer, const struct wire_batch *batch,
                         struct trace_piece *piece, struct error *err);

enum trace_append_result {
    APPEND_DONE,
    APPEND_OVER_LIMIT,
    APPEND_FAILED,
};

/* One thread at a time, in the order of the batches. The bytes reach the file before it returns.
   Unless the result is APPEND_DONE, the file stays valid with whole records, and takes no more. */
enum trace_append_result trace_writer_append(struct trace_writer *writer,
                                             const struct trace_piece *piece, struct error *err);

/* Bytes on disk, and records among them. */
uint64_t trace_writer_size(const struct trace_writer *writer);
uint64_t trace_writer_records(const struct trace_writer *writer);

/* Finishes the file and frees the writer. `incomplete` says why records are missing, or is NULL;
   a failed append counts as a reason by itself. For CLP, this waits for `clp-s`. */
bool trace_writer_close(struct trace_writer *writer, const char *incomplete, struct error *err);

/* Frees the writer without finishing the file. An earlier CLP archive stays as it was. */
void trace_writer_abandon(struct trace_writer *writer);
