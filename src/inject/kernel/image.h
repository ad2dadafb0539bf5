/* A cubin in memory, which kernels share. */
#pragma once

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

struct image *image_hold(struct image *image);

/* Accepts NULL. */
void image_release(struct image *image);
