/* Writes events of the Chrome trace format, which Perfetto reads.
 *
 * Each event is one line that ends in ",\n". chrome_begin_document makes them a JSON array. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

enum chrome_unit {
    CHROME_MICROSECONDS,
    CHROME_NANOSECONDS,
};

struct chrome_trace {
    /* Takes whole events, many at a time. After it returns false it is not called again. */
    bool (*drain)(void *context, const char *bytes, size_t count);
    void *context;
    enum chrome_unit unit; /* of every start and duration */

    struct buffer pending; /* holds at least the latest event, until chrome_flush */
    bool refused;          /* by `drain` */
};

struct chrome_track {
    uint64_t process;
    uint64_t thread;
};

struct chrome_argument {
    const char *name;
    const char *text;
};

/* What a slice says. */
struct chrome_label {
    const char *name;
    const char *category;
    const struct chrome_argument *arguments;
    size_t argument_count;
};

/* Where a slice lies. Slices of one track nest by time. */
struct chrome_span {
    struct chrome_track track;
    uint64_t start;
    uint64_t duration;
};

/* All text is UTF-8, and is escaped here. A failure sticks: see chrome_failed. */
void chrome_name_process(struct chrome_trace *trace, uint64_t process, const char *name);
void chrome_name_thread(struct chrome_trace *trace, struct chrome_track track, const char *name);
void chrome_add_slice(struct chrome_trace *trace, const struct chrome_label *label,
                      const struct chrome_span *span);

/* The quick way for a label that is used often: encode it once, replacing what `encoded` held. */
void chrome_encode_label(struct buffer *encoded, const struct chrome_label *label);
void chrome_add_encoded_slice(struct chrome_trace *trace, const struct buffer *encoded,
                              const struct chrome_span *span);

void chrome_flush(struct chrome_trace *trace);

/* The brackets of a JSON document. Ending it flushes; nothing may have been flushed by hand. */
void chrome_begin_document(struct chrome_trace *trace);
void chrome_end_document(struct chrome_trace *trace);

static inline bool chrome_failed(const struct chrome_trace *trace)
{
    return trace->refused || trace->pending.failed;
}

void chrome_free(struct chrome_trace *trace);
