/* Records and launches as compact NDJSON, keys in byte order. See docs/reference/formats.md. */
#pragma once

#include "base/buffer.h"
#include "trace/launch.h"

/* Text that is copied in halves, which is quicker than copying `size` bytes. */
struct ndjson_fragment {
    char text[63];
    uint8_t size;
};

/* Keeps the text of the fields that seldom change from one record to the next.
   Start from all zeros; there is nothing to free. */
struct ndjson_encoder {
    bool primed;
    uint32_t active_mask;
    uint32_t warp;
    uint32_t cta[3];
    uint64_t context;
    uint64_t launch_id;
    uint64_t timestamp;
    struct ndjson_fragment mask_text;
    struct ndjson_fragment warp_text;
    struct ndjson_fragment cta_text;
    struct ndjson_fragment context_text;
    struct ndjson_fragment launch_text;
    struct ndjson_fragment timestamp_text;
};

/* Appends one line, with its newline. As in older traces, an `active_mask` of 0 is left out, and
   so are the memory space and cluster fields of an address record with CLUSTER_NOT_STATED. */
void ndjson_append_record(struct ndjson_encoder *encoder, const struct record *record,
                          struct buffer *out);

/* Appends the `kernel_metadata` line, with its newline. */
void ndjson_append_metadata(const struct trace_launch *launch, struct buffer *out);
