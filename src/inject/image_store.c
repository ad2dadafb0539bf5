#include "inject/image_store.h"

#include "base/hash.h"

#include <pthread.h>
#include <stdlib.h>
#include <zstd.h>

enum {
    SMALLEST_PACKED = 256 << 10,
    UNPACKED_BYTES = 16 << 20, /* the newest stays even if it is larger */
    PACKING_LEVEL = 1,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct stored_image *newest;

static uint64_t name_hash(const char *name)
{
    return fnv1a(FNV_BASIS, name, strlen(name));
}

static const struct cubin *parse(struct stored_image *stored)
{
    struct image *image = stored->image;
    struct error err;
    if (!image->cubin && !stored->parse_error &&
        !(image->cubin = cubin_parse(image->bytes, image->size, &err)))
        stored->parse_error = strdup(err.message);
    return image->cubin;
}

static bool pack(struct stored_image *stored)
{
    if (stored->packed.data)
        return true;
    const struct cubin *cubin = parse(stored);
    for (size_t i = 0; cubin && i < cubin_function_count(cubin); i++)
        buffer_append(&stored->names, &(uint64_t){name_hash(cubin_function_at(cubin, i)->name)},
                      sizeof(uint64_t));

    struct image *room = image_new(ZSTD_compressBound(stored->size));
    size_t size = room ? ZSTD_compress(room->bytes, room->size, stored->image->bytes, stored->size,
                                       PACKING_LEVEL)
                       : 0;
    if (room && !ZSTD_isError(size) && !stored->names.failed &&
        (stored->packed.data = malloc(size)))
        memcpy(stored->packed.data, room->bytes, stored->packed.size = size);
    image_release(room);
    return stored->packed.data != NULL;
}

static void unlink_stored(const struct stored_image *stored)
{
    struct stored_image **link = &newest;
    while (*link && *link != stored)
        link = &(*link)->older;
    if (*link)
        *link = stored->older;
}

/* Makes room for it by packing the oldest, other than those that kernels hold anyway. */
static void make_newest(struct stored_image *stored)
{
    if (stored->size < SMALLEST_PACKED || stored == newest)
        return;
    unlink_stored(stored);
    size_t total = stored->size;
    for (struct stored_image **link = &newest, *old; (old = *link);) {
        bool is_idle = old->image->holders == 1;
        total += is_idle ? old->size : 0;
        if (is_idle && total > UNPACKED_BYTES && pack(old)) {
            image_release(old->image);
            old->image = NULL;
            *link = old->older;
        } else {
            link = &old->older;
        }
    }
    stored->older = newest;
    newest = stored;
}

bool stored_image_init(struct stored_image *stored, const void *bytes, size_t size)
{
    *stored = (struct stored_image){size, .image = image_new(size)};
    if (!stored->image)
        return false;
    memcpy(stored->image->bytes, bytes, size);
    pthread_mutex_lock(&lock);
    make_newest(stored);
    pthread_mutex_unlock(&lock);
    return true;
}

void stored_image_free(struct stored_image *stored)
{
    pthread_mutex_lock(&lock);
    unlink_stored(stored);
    pthread_mutex_unlock(&lock);
    image_release(stored->image);
    buffer_free(&stored->packed);
    buffer_free(&stored->names);
    free(stored->parse_error);
}

bool stored_image_may_have(struct stored_image *stored, const char *function_name)
{
    pthread_mutex_lock(&lock);
    const struct cubin *cubin = stored->image ? parse(stored) : NULL;
    bool found = stored->parse_error || (cubin && cubin_find_function(cubin, function_name));
    uint64_t hash = stored->image ? 0 : name_hash(function_name);
    for (size_t i = 0; !stored->image && i < stored->names.size / sizeof hash; i++)
        found |= ((const uint64_t *)stored->names.data)[i] == hash;
    pthread_mutex_unlock(&lock);
    return found;
}

static bool unpack(struct stored_image *stored)
{
    struct image *image = image_new(stored->size);
    if (image && ZSTD_decompress(image->bytes, image->size, stored->packed.data,
                                 stored->packed.size) == image->size)
        stored->image = image;
    else
        image_release(image);
    return stored->image != NULL;
}

struct image *stored_image_open(struct stored_image *stored, struct error *err)
{
    struct image *image = NULL;
    pthread_mutex_lock(&lock);
    if (stored->image || unpack(stored)) {
        make_newest(stored);
        image = parse(stored) ? image_hold(stored->image) : NULL;
    }
    if (!image)
        error_set(err, "its cubin cannot be read: %s",
                  stored->parse_error ? stored->parse_error : "out of memory");
    pthread_mutex_unlock(&lock);
    return image;
}
