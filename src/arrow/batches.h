/* The records of traces as Arrow record batches. A batch never spans two parts. */
#pragma once

#include "arrow/abi.h"
#include "trace/reader.h"

struct batches;

/* A trace, or those of its records whose `trace_index` lies in a range, ends included. A record
   without one counts as 0. */
struct trace_part {
    const char *path;
    uint64_t first_index;
    uint64_t last_index;
    const char *labels; /* a JSON object; see catalogue.h */
};

struct batch_options {
    const char *const *columns; /* ends with NULL */
    bool wants_every_field;     /* so one without a column draws a warning */
    const char *filter;         /* may be empty */
    void (*warn)(const char *message);
};

/* Whether the current entry is a record or a launch event. */
static inline bool makes_a_row(const struct trace_reader *reader)
{
    enum entry_kind kind = trace_reader_kind(reader);
    return kind == ENTRY_RECORD || kind == ENTRY_LAUNCH_EVENT;
}

/* Nothing that these two are given need outlive the call. */
struct batches *batches_new(const struct batch_options *options, struct error *err);
bool batches_add_part(struct batches *batches, const struct trace_part *part, struct error *err);
void batches_free(struct batches *batches);

bool batches_type(const struct batches *batches, struct ArrowSchema *schema, struct error *err);

/* At the end `batch->release` is NULL. A batch is empty if the filter has long matched nothing, so
   that the caller can give up. After a failure, the batches can only be freed. */
bool batches_next(struct batches *batches, struct ArrowArray *batch, struct error *err);
