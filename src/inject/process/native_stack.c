/* Native frames. Naming one searches a whole symbol table, so names are kept by address. */
#include "base/demangle.h"
#include "base/id_map.h"
#include "inject/process/stack_sources.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <inttypes.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_FRAMES = 64,
    MAX_OWN_FRAMES = 32,
};

struct named_frame {
    size_t size; /* with the terminator; 0 for a frame of the tracer's own */
    char text[];
};

/* Never held across a call to the dynamic loader: a library's constructor can launch kernels. */
static pthread_mutex_t cache_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct id_map cache; /* struct named_frame, by address */
static unsigned long long unloads_seen;

static const void *own_object;

void native_stack_prepare(void)
{
    Dl_info info;
    if (dladdr(&own_object, &info))
        own_object = info.dli_fbase;
    /* The first call loads the unwinder. */
    void *address;
    backtrace(&address, 1);
}

static int count_unloads(struct dl_phdr_info *info, size_t size, void *unloads)
{
    (void)size;
    *(unsigned long long *)unloads = info->dlpi_subs;
    return 1;
}

/* Another library may come to lie where an unloaded one was. */
static void forget_if_unloaded(void)
{
    unsigned long long unloads = 0;
    dl_iterate_phdr(count_unloads, &unloads);
    pthread_mutex_lock(&cache_mutex);
    if (unloads > unloads_seen) {
        id_map_free_values(&cache);
        unloads_seen = unloads;
    }
    pthread_mutex_unlock(&cache_mutex);
}

static void append_name(uintptr_t address, struct buffer *frames)
{
    /* A return address can lie just past the end of the function that made the call. */
    Dl_info info;
    if (!dladdr((void *)(address - 1), &info))
        info = (Dl_info){.dli_fname = "??"};
    else if (info.dli_fbase == own_object || strstr(info.dli_fname, "libcupti.so") ||
             strstr(info.dli_fname, "libcutracer-preload.so"))
        return;

    char *name = info.dli_sname ? demangle(info.dli_sname) : NULL;
    uintptr_t start = (uintptr_t)(name ? info.dli_saddr : info.dli_fbase);
    buffer_printf(frames, "%s+0x%" PRIxPTR " (%s)", name ? name : "??", address - start,
                  info.dli_fname);
    buffer_putc(frames, '\0');
    free(name);
}

static bool append_cached(uintptr_t address, struct buffer *frames)
{
    pthread_mutex_lock(&cache_mutex);
    const struct named_frame *found = id_map_get(&cache, address);
    if (found)
        buffer_append(frames, found->text, found->size);
    pthread_mutex_unlock(&cache_mutex);
    return found != NULL;
}

static void remember(uintptr_t address, const char *text, size_t size)
{
    struct named_frame *frame = malloc(sizeof *frame + size);
    if (!frame)
        return;
    frame->size = size;
    memcpy(frame->text, text, size);

    pthread_mutex_lock(&cache_mutex);
    if (id_map_get(&cache, address) || !id_map_put(&cache, address, frame))
        free(frame);
    pthread_mutex_unlock(&cache_mutex);
}

size_t native_stack_capture(struct buffer *frames)
{
    void *addresses[MAX_OWN_FRAMES + MAX_FRAMES];
    int depth = backtrace(addresses, MAX_OWN_FRAMES + MAX_FRAMES);
    forget_if_unloaded();

    /* A library that wraps backtrace, as AddressSanitizer does, adds a frame inside ours. */
    int first = 0;
    while (first < depth && addresses[first] != __builtin_return_address(0))
        first++;

    size_t count = 0;
    for (int i = first; i < depth && count < MAX_FRAMES; i++) {
        uintptr_t address = (uintptr_t)addresses[i];
        size_t start = frames->size;
        if (!append_cached(address, frames)) {
            append_name(address, frames);
            const char *text = buffer_string(frames);
            if (!frames->failed)
                remember(address, text + start, frames->size - start);
        }
        count += frames->size > start;
    }
    return count;
}
