#include "inject/images.h"

#include "base/buffer.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct image *images; /* newest first */

static _Thread_local struct {
    bool ignoring;
    unsigned loaded_count; /* in the current driver call */
    const struct image *last;
} thread;

void image_release(struct image *image)
{
    if (!image || atomic_fetch_sub(&image->holders, 1) > 1)
        return;
    cubin_free(image->cubin);
    free(image->parse_error);
    free(image);
}

void images_ignore(bool ignore)
{
    thread.ignoring = ignore;
}

void images_add(CUcontext context, uint32_t id, const void *bytes, size_t size)
{
    struct image *image = thread.ignoring || !bytes ? NULL : malloc(sizeof *image + size);
    if (!image)
        return;
    *image = (struct image){.holders = 1, .context = context, .id = id, .size = size};
    memcpy(image->bytes, bytes, size);
    thread.loaded_count++;
    thread.last = image;

    pthread_mutex_lock(&lock);
    image->next = images;
    images = image;
    pthread_mutex_unlock(&lock);
}

/* With the lock held. A NULL `id` takes any. */
static struct image *unlink_image(CUcontext context, const uint32_t *id)
{
    struct image **link = &images;
    while (*link && ((*link)->context != context || (id && (*link)->id != *id)))
        link = &(*link)->next;
    struct image *image = *link;
    if (image)
        *link = image->next;
    return image;
}

struct image *images_remove(CUcontext context, uint32_t id)
{
    pthread_mutex_lock(&lock);
    struct image *image = unlink_image(context, &id);
    pthread_mutex_unlock(&lock);
    return image;
}

void images_remove_context(CUcontext context)
{
    pthread_mutex_lock(&lock);
    for (struct image *image; (image = unlink_image(context, NULL));)
        image_release(image);
    pthread_mutex_unlock(&lock);
}

void images_begin_call(void)
{
    thread.loaded_count = 0;
}

void images_end_call(enum origin_kind kind, void *handle)
{
    if (thread.loaded_count != 1)
        return;
    thread.loaded_count = 0;
    pthread_mutex_lock(&lock);
    struct image *image = images;
    while (image && image != thread.last)
        image = image->next;
    if (image) {
        image->origin_kind = kind;
        image->origin = handle;
    }
    pthread_mutex_unlock(&lock);
}

static void parse(struct image *image)
{
    if (image->is_parsed)
        return;
    struct error err;
    image->is_parsed = true;
    image->cubin = cubin_parse(image->bytes, image->size, &err);
    image->parse_error = image->cubin ? NULL : strdup(err.message);
}

struct candidate {
    struct image *image;
    enum origin_kind origin_kind;
    void *origin;
};

/* Holds each of the context's images that may have the kernel. */
static void list_candidates(CUcontext context, CUmodule module, const char *name,
                            struct buffer *candidates)
{
    pthread_mutex_lock(&lock);
    for (struct image *image = images; image; image = image->next) {
        if (image->context != context ||
            (image->origin_kind == ORIGIN_MODULE && image->origin != module))
            continue;
        parse(image);
        struct candidate candidate = {image, image->origin_kind, image->origin};
        if ((image->cubin && !cubin_find_function(image->cubin, name)) ||
            !buffer_reserve(candidates, sizeof candidate))
            continue;
        image->holders++;
        buffer_append(candidates, &candidate, sizeof candidate);
    }
    pthread_mutex_unlock(&lock);
}

/* The module is loaded already, so these calls only look it up. */
static CUmodule module_of(const struct candidate *candidate)
{
    CUmodule module = NULL;
    CUfunction function = NULL;
    if (candidate->origin_kind == ORIGIN_MODULE)
        return candidate->origin;
    if (candidate->origin_kind == ORIGIN_LIBRARY)
        driver.cuLibraryGetModule(&module, candidate->origin);
    if (candidate->origin_kind == ORIGIN_KERNEL &&
        driver.cuKernelGetFunction(&function, candidate->origin) == CUDA_SUCCESS)
        driver.cuFuncGetModule(&module, function);
    return module;
}

/* For an image of unknown origin: whether the module has just the same kernels. */
static bool could_be(const struct image *image, CUmodule module)
{
    unsigned count = 0;
    if (!image->cubin || driver.cuModuleGetFunctionCount(&count, module) != CUDA_SUCCESS)
        return true;
    for (size_t i = 0; i < cubin_function_count(image->cubin); i++) {
        const struct cubin_function *function = cubin_function_at(image->cubin, i);
        CUfunction found;
        if (function->is_kernel &&
            (count-- == 0 || driver.cuModuleGetFunction(&found, module, function->name)))
            return false;
    }
    return count == 0;
}

static bool is_same_cubin(const struct image *a, const struct image *b)
{
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

static bool choose(const struct candidate *candidates, size_t count, CUmodule module,
                   struct image **chosen, struct error *err)
{
    bool is_ambiguous = false;
    for (size_t i = 0; i < count; i++) {
        struct image *image = candidates[i].image;
        CUmodule known = count == 1 ? module : module_of(&candidates[i]);
        if (known == module) {
            *chosen = image;
            return true;
        }
        if (known || !could_be(image, module))
            continue;
        is_ambiguous |= *chosen && !is_same_cubin(*chosen, image);
        *chosen = image;
    }
    if (is_ambiguous)
        return fail(err, "several cubins that were loaded together have the same kernels; "
                         "CUDA_MODULE_LOADING=LAZY tells them apart");
    return *chosen ? true : fail(err, "CUPTI did not report its cubin");
}

struct image *images_find(CUcontext context, CUmodule module, const char *kernel_name,
                          struct error *err)
{
    struct buffer list = {0};
    list_candidates(context, module, kernel_name, &list);
    const struct candidate *candidates = (const struct candidate *)list.data;
    size_t count = list.size / sizeof *candidates;

    struct image *chosen = NULL;
    bool ok = list.failed ? fail_memory(err) : choose(candidates, count, module, &chosen, err);
    if (ok && !chosen->cubin)
        ok = fail(err, "its cubin cannot be read: %s",
                  chosen->parse_error ? chosen->parse_error : "");
    for (size_t i = 0; i < count; i++) {
        if (!ok || candidates[i].image != chosen)
            image_release(candidates[i].image);
    }
    buffer_free(&list);
    return ok ? chosen : NULL;
}
