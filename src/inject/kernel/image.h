/* A cubin in memory, which kernels share. */
#pragma once

#include "base/buffer.h"
#include "cubin/cubin.h"

#include <stdatomic.h>

struct image {
    atomic_uint holders;
    struct cubin *cubin; /* NULL until it is parsed */
    uint64_t journal_id; /* under the journal's lock; 0 until it is there */
    size_t size;
    uint8_t bytes[];
};

/* The caller fills the bytes in. NULL if memory runs out. */
struct image *image_new(size_t size);

/* A parsed image with no other kernel. NULL where the whole is as good, or has to do. */
struct image *image_carve(const struct image *whole, const struct cubin_function *kernel);

/* Compresses a cubin into the empty `packed`, which takes no more memory than it needs. */
bool image_pack(const struct image *image, struct buffer *packed);

/* The image of `size` bytes that was packed, not yet parsed. NULL if memory runs out. */
struct image *image_unpack(const struct buffer *packed, size_t size);

struct image *image_hold(struct image *image);

/* Accepts NULL. */
void image_release(struct image *image);
