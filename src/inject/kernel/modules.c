#include "inject/kernel/modules.h"
#include "base/array.h"

#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct module *modules; /* newest first */

static _Thread_local struct {
    bool ignoring;
    unsigned loaded_count; /* in the current driver call */
    const struct module *last;
} thread;

void module_release(struct module *module)
{
    if (!module || atomic_fetch_sub(&module->holders, 1) > 1)
        return;
    stored_image_free(&module->cubin);
    free(module->dump_path);
    free(module);
}

void modules_ignore(bool ignore)
{
    thread.ignoring = ignore;
}

void modules_add(CUcontext context, uint32_t id, const void *bytes, size_t size)
{
    struct module *module = thread.ignoring || !bytes ? NULL : malloc(sizeof *module);
    if (!module)
        return;
    *module = (struct module){
        .holders = 1, .context = context, .id = id, .dump_lock = PTHREAD_MUTEX_INITIALIZER};
    if (!stored_image_init(&module->cubin, bytes, size)) {
        free(module);
        return;
    }
    thread.loaded_count++;
    thread.last = module;

    pthread_mutex_lock(&lock);
    module->next = modules;
    modules = module;
    pthread_mutex_unlock(&lock);
}

/* With the lock held. A NULL `id` takes any. */
static struct module *unlink_module(CUcontext context, const uint32_t *id)
{
    struct module **link = &modules;
    while (*link && ((*link)->context != context || (id && (*link)->id != *id)))
        link = &(*link)->next;
    struct module *module = *link;
    if (module)
        *link = module->next;
    return module;
}

struct module *modules_remove(CUcontext context, uint32_t id)
{
    pthread_mutex_lock(&lock);
    struct module *module = unlink_module(context, &id);
    pthread_mutex_unlock(&lock);
    return module;
}

void modules_remove_context(CUcontext context)
{
    pthread_mutex_lock(&lock);
    for (struct module *module; (module = unlink_module(context, NULL));)
        module_release(module);
    pthread_mutex_unlock(&lock);
}

size_t modules_size(CUcontext context)
{
    size_t size = 0;
    pthread_mutex_lock(&lock);
    for (const struct module *module = modules; module; module = module->next)
        size += module->context == context ? module->cubin.size : 0;
    pthread_mutex_unlock(&lock);
    return size;
}

void modules_begin_call(void)
{
    thread.loaded_count = 0;
}

void modules_end_call(enum origin_kind kind, void *handle)
{
    if (thread.loaded_count != 1)
        return;
    thread.loaded_count = 0;
    pthread_mutex_lock(&lock);
    struct module *module = modules;
    while (module && module != thread.last)
        module = module->next;
    if (module) {
        module->origin_kind = kind;
        module->origin = handle;
    }
    pthread_mutex_unlock(&lock);
}

struct candidate {
    struct module *module;
    enum origin_kind origin_kind;
    void *origin;
};

ARRAY_TYPE(candidates, struct candidate);

/* Holds each of the context's modules that may have the kernel. */
static void list_candidates(CUcontext context, CUmodule handle, const char *name,
                            struct candidates *candidates)
{
    pthread_mutex_lock(&lock);
    for (struct module *module = modules; module; module = module->next) {
        if (module->context != context ||
            (module->origin_kind == ORIGIN_MODULE && module->origin != handle))
            continue;
        struct candidate candidate = {module, module->origin_kind, module->origin};
        if (!stored_image_may_have(&module->cubin, name) || !array_reserve(candidates, 1))
            continue;
        module->holders++;
        array_push(candidates, candidate);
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

/* For a module of unknown origin: whether the handle's has just the same kernels. */
static bool could_be(struct module *module, CUmodule handle)
{
    unsigned count = 0;
    struct error ignored;
    struct image *image = stored_image_open(&module->cubin, &ignored);
    bool can_tell = image && driver.cuModuleGetFunctionCount(&count, handle) == CUDA_SUCCESS;
    bool has_all = true;
    for (size_t i = 0; can_tell && has_all && i < cubin_function_count(image->cubin); i++) {
        const struct cubin_function *function = cubin_function_at(image->cubin, i);
        CUfunction found;
        has_all = !function->is_kernel ||
                  (count-- > 0 && !driver.cuModuleGetFunction(&found, handle, function->name));
    }
    image_release(image);
    return !can_tell || (has_all && count == 0);
}

static bool is_same_cubin(struct module *a, struct module *b)
{
    struct error ignored;
    struct image *first = stored_image_open(&a->cubin, &ignored);
    struct image *second = stored_image_open(&b->cubin, &ignored);
    bool is_same = first && second && first->size == second->size &&
                   memcmp(first->bytes, second->bytes, first->size) == 0;
    image_release(first);
    image_release(second);
    return is_same;
}

static bool choose(const struct candidate *candidates, size_t count, CUmodule handle,
                   struct module **chosen, struct error *err)
{
    bool is_ambiguous = false;
    for (size_t i = 0; i < count; i++) {
        struct module *module = candidates[i].module;
        CUmodule known = count == 1 ? handle : module_of(&candidates[i]);
        if (known == handle) {
            *chosen = module;
            return true;
        }
        if (known || !could_be(module, handle))
            continue;
        is_ambiguous |= *chosen && !is_same_cubin(*chosen, module);
        *chosen = module;
    }
    if (is_ambiguous)
        return fail(err, "several cubins that were loaded together have the same kernels; "
                         "CUDA_MODULE_LOADING=LAZY tells them apart");
    return *chosen ? true : fail(err, "CUPTI did not report its cubin");
}

struct module *modules_find(CUcontext context, CUmodule handle, const char *kernel_name,
                            struct error *err)
{
    struct candidates list = {0};
    list_candidates(context, handle, kernel_name, &list);

    struct module *chosen = NULL;
    bool ok = list.failed ? fail_memory(err) : choose(list.items, list.count, handle, &chosen, err);
    for (size_t i = 0; i < list.count; i++) {
        if (!ok || list.items[i].module != chosen)
            module_release(list.items[i].module);
    }
    array_free(&list);
    return ok ? chosen : NULL;
}
