#include "inject/kernel/image.h"

#include "cubin/carve.h"
#include "inject/process/log.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    SMALLEST_CARVED = 64 << 10,
    /* malloc would keep the pages of a large image that has been freed. */
    SMALLEST_MAPPED = 256 << 10,
};

static void *map_zeros(size_t size)
{
    void *pages =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

struct image *image_new(size_t size)
{
    struct image *image =
        size < SMALLEST_MAPPED ? malloc(sizeof *image + size) : map_zeros(sizeof *image + size);
    if (!image)
        return NULL;
    *image = (struct image){.holders = 1, .size = size};
    return image;
}

/* Another kernel may be the one that makes the pointers which this one calls. */
static bool has_function_pointers(const struct cubin *cubin)
{
    for (size_t i = 0; i < cubin_function_count(cubin); i++) {
        if (cubin_function_at(cubin, i)->is_address_taken)
            return true;
    }
    return false;
}

struct image *image_carve(const struct image *whole, const struct cubin_function *kernel)
{
    if (whole->size < SMALLEST_CARVED || cubin_function_count(whole->cubin) == 1 ||
        has_function_pointers(whole->cubin))
        return NULL;
    struct buffer bytes = {0};
    struct error err = {"out of memory"};
    struct image *carved =
        cubin_carve(whole->cubin, kernel, &bytes, &err) ? image_new(bytes.size) : NULL;
    if (carved)
        carved->cubin =
            cubin_parse(memcpy(carved->bytes, bytes.data, bytes.size), bytes.size, &err);
    buffer_free(&bytes);
    if (carved && carved->cubin)
        return carved;
    log_debug("%s is not cut out of its cubin: %s", kernel->name, err.message);
    image_release(carved);
    return NULL;
}

struct image *image_hold(struct image *image)
{
    image->holders++;
    return image;
}

void image_release(struct image *image)
{
    if (!image || atomic_fetch_sub(&image->holders, 1) > 1)
        return;
    cubin_free(image->cubin);
    if (image->size < SMALLEST_MAPPED)
        free(image);
    else
        munmap(image, sizeof *image + image->size);
}
