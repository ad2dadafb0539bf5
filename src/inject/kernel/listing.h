/* A traced kernel's instruction table, with nvdisasm's text. */
#pragma once

#include "base/array.h"
#include "inject/process/session.h"
#include "rewrite/rewrite.h"
#include "sass/listing.h"

struct kernel_listing {
    struct trace_kernel info;
    struct output_path cubin_path;
    struct trace_instruction *instructions;
    size_t part_count;
    struct sass_listing parts[]; /* one for each of the twin's functions */
};

ARRAY_TYPE(listing_requests, struct sass_listing_request);

/* Adds to `requests` what sass_listings_create is to list for it. NULL if memory runs out. */
struct kernel_listing *kernel_listing_new(const struct trace_kernel *info,
                                          const struct twin_code *code,
                                          struct listing_requests *requests);

/* Makes the table once those requests are answered. False for NULL, or if memory ran out. */
bool kernel_listing_fill(struct kernel_listing *listing, const struct twin_code *code);

/* Accepts NULL. */
void kernel_listing_free(struct kernel_listing *listing);
