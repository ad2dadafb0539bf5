#include "inject/process/native_stack.h"

#include "base/demangle.h"
#include "base/hash.h"
#include "base/id_map.h"
#include "base/util.h"
#include "inject/process/code_symbols.h"

#include <errno.h>
#include <inttypes.h>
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

/* Never held across a call to the dynamic loader: a library's constructor can launch kernels. */
static pthread_mutex_t names_lock = PTHREAD_MUTEX_INITIALIZER;
static struct id_map names; /* struct native_frame, by address and generation */

static uintptr_t own_base;

void native_stack_prepare(void)
{
    struct code_symbol own;
    if (code_symbols_find((uintptr_t)native_stack_prepare, &own))
        own_base = own.base;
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

static struct caller caller_in(const struct code_symbol *symbol, uintptr_t call)
{
    for (size_t i = 0; i < COUNT_OF(library_objects); i++) {
        if (strstr(symbol->object, library_objects[i]))
            return (struct caller){0};
    }
    char *path = realpath(*symbol->object ? symbol->object : "/proc/self/exe", NULL);
    struct stat status = {0};
    if (path)
        stat(path, &status);
    return (struct caller){path, call - symbol->bias, (uint64_t)status.st_mtime};
}

static void name_frame(uintptr_t address, struct native_frame *frame)
{
    /* A return address can lie just past the end of the function that made the call. */
    uintptr_t call = address - 1;
    struct code_symbol symbol = {.object = "??"};
    if (code_symbols_find(call, &symbol)) {
        if (symbol.base == own_base || strstr(symbol.object, "libcupti.so") ||
            strstr(symbol.object, "libcutracer-preload.so"))
            return;
        frame->caller = caller_in(&symbol, call);
    }

    const char *name = symbol.name ? demangle(symbol.name) : NULL;
    struct buffer text = {0};
    buffer_printf(&text, "%s+0x%" PRIxPTR " (%s)", name ? name : "??",
                  address - (name ? symbol.start : symbol.base),
                  *symbol.object ? symbol.object : program_invocation_name);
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
