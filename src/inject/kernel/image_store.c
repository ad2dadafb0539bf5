#include "inject/kernel/image_store.h"

#include "base/hash.h"
#include "base/workers.h"

#include <pthread.h>
#include <stdlib.h>
#include <zstd.h>

enum {
    PACKING_LEVEL = 1,
    SMALLEST_PACKED = 256 << 10,
    UNPACKED_BYTES = 16 << 20, /* the newest stays even if it is larger */
};

struct packing {
    struct job job;
    struct image *image;
};

static struct workers packers = WORKERS_INITIALIZER;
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

static void unlink_stored(const struct stored_image *stored)
{
    struct stored_image **link = &newest;
    while (*link && *link != stored)
        link = &(*link)->older;
    if (*link)
        *link = stored->older;
}

static void drop_image(struct stored_image *stored)
{
    unlink_stored(stored);
    image_release(stored->image);
    stored->image = NULL;
}

/* The room that goes unused is never touched. Page faults here would slow the program's threads. */
static bool compress(const struct image *image, struct buffer *packed)
{
    size_t bound = ZSTD_compressBound(image->size);
    char *room = malloc(bound);
    size_t used = room ? ZSTD_compress(room, bound, image->bytes, image->size, PACKING_LEVEL) : 0;
    if (room && !ZSTD_isError(used) && (packed->data = realloc(room, used)))
        packed->size = used;
    else
        free(room);
    return packed->data != NULL;
}

static struct image *unpack(const struct buffer *packed, size_t size)
{
    struct image *image = image_new(size);
    if (image && ZSTD_decompress(image->bytes, size, packed->data, packed->size) == size)
        return image;
    image_release(image);
    return NULL;
}

/* A cubin that does not parse stays as it is. */
static bool pack(const struct image *image, struct buffer *packed, struct name_hashes *names)
{
    struct error ignored;
    struct cubin *cubin = cubin_parse(image->bytes, image->size, &ignored);
    for (size_t i = 0; cubin && i < cubin_function_count(cubin); i++)
        array_push(names, name_hash(cubin_function_at(cubin, i)->name));
    bool ok = cubin && !names->failed && compress(image, packed);
    cubin_free(cubin);
    return ok;
}

/* Its module may have been unloaded meanwhile, or used again. */
static void run_packing(struct job *job)
{
    struct image *image = ((struct packing *)job)->image;
    struct buffer packed = {0};
    struct name_hashes names = {0};
    bool ok = pack(image, &packed, &names);
    pthread_mutex_lock(&lock);
    struct stored_image *stored = newest;
    while (stored && stored->image != image)
        stored = stored->older;
    if (ok && stored) {
        stored->packed = packed;
        stored->names = names;
        if (stored != newest && image->holders == 2)
            drop_image(stored);
    } else {
        buffer_free(&packed);
        array_free(&names);
    }
    pthread_mutex_unlock(&lock);
    image_release(image);
    free(job);
}

/* Makes room for it by packing the oldest, other than those that are held anyway. Returns the jobs
   that do so, to be started without the lock. */
static struct job *make_newest(struct stored_image *stored)
{
    struct job *jobs = NULL;
    if (stored->size < SMALLEST_PACKED || stored == newest)
        return NULL;
    unlink_stored(stored);
    size_t total = stored->size;
    for (struct stored_image *old = newest, *next; old; old = next) {
        next = old->older;
        if (old->image->holders > 1 || old->parse_error || (total += old->size) <= UNPACKED_BYTES)
            continue;
        struct packing *packing = old->packed.data ? NULL : malloc(sizeof *packing);
        if (packing) {
            *packing = (struct packing){{run_packing, old->size, jobs}, image_hold(old->image)};
            jobs = &packing->job;
        } else if (old->packed.data) {
            drop_image(old);
        }
    }
    stored->older = newest;
    newest = stored;
    return jobs;
}

static void start(struct job *jobs)
{
    for (struct job *next; jobs; jobs = next) {
        next = jobs->next;
        workers_submit(&packers, jobs);
    }
}

bool stored_image_init(struct stored_image *stored, const void *bytes, size_t size)
{
    *stored = (struct stored_image){size, .image = image_new(size)};
    if (!stored->image)
        return false;
    memcpy(stored->image->bytes, bytes, size);
    pthread_mutex_lock(&lock);
    struct job *jobs = make_newest(stored);
    pthread_mutex_unlock(&lock);
    start(jobs);
    return true;
}

void stored_image_free(struct stored_image *stored)
{
    pthread_mutex_lock(&lock);
    unlink_stored(stored);
    pthread_mutex_unlock(&lock);
    image_release(stored->image);
    buffer_free(&stored->packed);
    array_free(&stored->names);
    free(stored->parse_error);
}

bool stored_image_may_have(struct stored_image *stored, const char *function_name)
{
    pthread_mutex_lock(&lock);
    const struct cubin *cubin = stored->image ? parse(stored) : NULL;
    bool found = stored->parse_error || (cubin && cubin_find_function(cubin, function_name));
    uint64_t hash = stored->image ? 0 : name_hash(function_name);
    for (size_t i = 0; !stored->image && i < stored->names.count; i++)
        found |= stored->names.items[i] == hash;
    pthread_mutex_unlock(&lock);
    return found;
}

struct image *stored_image_open(struct stored_image *stored, struct error *err)
{
    struct image *image = NULL;
    struct job *jobs = NULL;
    pthread_mutex_lock(&lock);
    if (!stored->image)
        stored->image = unpack(&stored->packed, stored->size);
    if (stored->image) {
        jobs = make_newest(stored);
        image = parse(stored) ? image_hold(stored->image) : NULL;
    }
    if (!image)
        error_set(err, "its cubin cannot be read: %s",
                  stored->parse_error ? stored->parse_error : "out of memory");
    pthread_mutex_unlock(&lock);
    start(jobs);
    return image;
}
