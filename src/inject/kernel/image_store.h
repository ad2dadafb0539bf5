/* A module's cubin, for as long as the module is loaded. A framework loads hundreds of megabytes of
   them and runs a few kernels of each, so those that have not been used lately are compressed. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "inject/kernel/image.h"

ARRAY_TYPE(name_hashes, uint64_t);

struct stored_image {
    size_t size;
    /* The rest is under the store's lock. */
    struct image *image;      /* NULL while only `packed` has it */
    struct buffer packed;     /* once it has been idle */
    struct name_hashes names; /* with `packed`: the hashes of its functions' names */
    char *parse_error;
    struct stored_image *older; /* among the large ones that have an `image` */
};

/* False if memory runs out. */
bool stored_image_init(struct stored_image *stored, const void *bytes, size_t size);
void stored_image_free(struct stored_image *stored);

/* Also true if the cubin does not parse. */
bool stored_image_may_have(struct stored_image *stored, const char *function_name);

/* The parsed image, which the caller releases. */
struct image *stored_image_open(struct stored_image *stored, struct error *err);
