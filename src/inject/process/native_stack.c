#include "inject/process/native_stack.h"

#include "base/demangle.h"
#include "base/hash.h"
#include "base/id_map.h"
#include "base/util.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <link.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unwind.h>

enum {
    MAX_DEPTH = 128,
};

static const char *const library_objects[] = {
    "-packages/", "/libc.so",  "/libpthread", "/libstdc++", "/libcuda",  "/libcublas",
    "/libcudnn",  "/libcufft", "/libcurand",  "/libcusolv", "/libcuspa", "/libnccl",
    "/libtorch",  "/libc10",   "/libgomp",    "/libpython", "/ld-linux",
};

/* Naming a frame searches a whole symbol table, so names are kept. The lock is never held across
   a call to the dynamic loader: a library's constructor can launch kernels. */
static pthread_mutex_t names_lock = PTHREAD_MUTEX_INITIALIZER;
static struct id_map names; /* struct native_frame, by address and generation */

static const void *own_object;

void native_stack_prepare(void)
{
    Dl_info info;
    if (dladdr(&own_object, &info))
        own_object = info.dli_fbase;
}

static int count_unloads(struct dl_phdr_info *info, size_t size, void *unloads)
{
    (void)size;
    *(uint64_t *)unloads = info->dlpi_subs;
    return 1;
}

uint64_t native_stack_generation(void)
{
    uint64_t unloads = 0;
    dl_iterate_phdr(count_unloads, &unloads);
    return unloads;
}

struct unwinding {
    struct native_stack *stack;
    const void *innermost;
};

/* On x86-64, a call leaves its return address just below the caller's frame. */
__attribute__((no_sanitize("address", "thread"))) static _Unwind_Reason_Code
add_return(struct _Unwind_Context *context, void *argument)
{
    struct unwinding *unwinding = argument;
    uintptr_t address = _Unwind_GetIP(context);
    const uintptr_t *slot = (const uintptr_t *)_Unwind_GetCFA(context) - 1;
    if (address && (uintptr_t)slot > (uintptr_t)unwinding->innermost)
        array_push(unwinding->stack,
                   (struct native_return){address, *slot == address ? slot : NULL});
    return unwinding->stack->count < MAX_DEPTH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void native_stack_unwind(struct native_stack *stack, const void *innermost)
{
    _Unwind_Backtrace(add_return, &(struct unwinding){stack, innermost});
}

/* Each return address fixes the size of a frame, and so the place of the next one. */
__attribute__((no_sanitize("address", "thread"))) bool
native_stack_is_current(const struct native_stack *stack)
{
    for (size_t i = 0; i < stack->count; i++) {
        if (!stack->items[i].slot || *stack->items[i].slot != stack->items[i].address)
            return false;
    }
    return true;
}

static struct caller caller_in(const struct link_map *object, uintptr_t call)
{
    for (size_t i = 0; i < COUNT_OF(library_objects); i++) {
        if (strstr(object->l_name, library_objects[i]))
            return (struct caller){0};
    }
    char *path = realpath(*object->l_name ? object->l_name : "/proc/self/exe", NULL);
    struct stat status = {0};
    if (path)
        stat(path, &status);
    return (struct caller){path, call - object->l_addr, (uint64_t)status.st_mtime};
}

static void name_frame(uintptr_t address, struct native_frame *frame)
{
    /* A return address can lie just past the end of the function that made the call. */
    uintptr_t call = address - 1;
    Dl_info info;
    struct link_map *object;
    if (!dladdr1((void *)call, &info, (void **)&object, RTLD_DL_LINKMAP))
        info = (Dl_info){.dli_fname = "??"};
    else if (info.dli_fbase == own_object || strstr(info.dli_fname, "libcupti.so") ||
             strstr(info.dli_fname, "libcutracer-preload.so"))
        return;
    else
        frame->caller = caller_in(object, call);

    const char *name = info.dli_sname ? demangle(info.dli_sname) : NULL;
    uintptr_t start = (uintptr_t)(name ? info.dli_saddr : info.dli_fbase);
    struct buffer text = {0};
    buffer_printf(&text, "%s+0x%" PRIxPTR " (%s)", name ? name : "??", address - start,
                  info.dli_fname);
    frame->function = name;
    frame->text = buffer_take_string(&text);
}

const struct native_frame *native_frame_at(uintptr_t address, uint64_t generation)
{
    uint64_t key = address ^ hash_mix(generation);
    pthread_mutex_lock(&names_lock);
    const struct native_frame *known = id_map_get(&names, key);
    pthread_mutex_unlock(&names_lock);
    if (known)
        return known;

    struct native_frame named = {0};
    name_frame(address, &named);
    pthread_mutex_lock(&names_lock);
    bool is_new = !id_map_get(&names, key);
    struct native_frame *frame = id_map_obtain(&names, key, sizeof *frame);
    if (frame && is_new)
        *frame = named;
    pthread_mutex_unlock(&names_lock);
    if (!frame || !is_new) {
        free((void *)named.text);
        free((void *)named.function);
        free(named.caller.object);
    }
    return frame;
}
