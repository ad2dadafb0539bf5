#include "inject/process/callstack.h"

#include "base/hash.h"
#include "base/id_map.h"
#include "base/util.h"
#include "inject/process/code_symbols.h"
#include "inject/process/log.h"
#include "inject/process/origins.h"
#include "inject/process/pytorch.h"
#include "inject/process/session.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    MAX_NATIVE_FRAMES = 64,
    MAX_STACKS = 100000,
    MAX_CACHED = 1 << 15,    /* then all are forgotten, and worked out anew */
    NODES_KEPT = 1 << 16,    /* of autograd's newest */
    MAX_CACHED_OF_KEY = 256, /* bounds the search among stacks of one depth */
};

/* What is known of the launches from one stack. */
struct provenance {
    struct trace_callstack stack;
    uint32_t origin;
    const char *operators; /* as from origins_list_operators */
};

struct cached_stack {
    struct cached_stack *next; /* with the same key */
    struct native_stack native;
    struct provenance provenance;
};

/* The first launch after a node was made. */
struct forward_call {
    struct autograd_id node;
    uint32_t origin;
    const char *operators;
};

/* All that tells stacks apart, but for their native frames. It has no padding. */
struct stack_key {
    uint64_t python_hash;
    uint64_t generation;
    uint64_t kernel;
    uint64_t wants_origin;
    const void *innermost;
    const char *node_type;
    uint64_t forward_origin;
    const char *forward_operators;
};

/* Never held across a call to the dynamic loader, Python or PyTorch. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct id_map cache; /* lists, by a hash of their key */
static size_t cached_count;
static struct id_map texts;       /* by their hash, for good */
static struct id_map frame_lists; /* likewise */
static struct id_map occurrences; /* uint64_t, by origin and kernel */
static struct forward_call forward_calls[NODES_KEPT];

void callstack_prepare(void)
{
    if (session_config()->callstack == CALLSTACK_OFF)
        return;
    native_stack_prepare();
    python_stack_prepare();
    pytorch_find();
}

/* A copy that lasts, which equal bytes share. */
static const void *intern(struct id_map *map, const void *bytes, size_t size)
{
    uint64_t key = fnv1a(FNV_BASIS, bytes, size);
    pthread_mutex_lock(&lock);
    void *copy = id_map_get(map, key);
    if (!copy && (copy = id_map_obtain(map, key, size)))
        memcpy(copy, bytes, size);
    pthread_mutex_unlock(&lock);
    return copy;
}

/* Frees the buffer. */
static const char *intern_text(struct buffer *text)
{
    const char *string = buffer_string(text);
    const char *copy = intern(&texts, string, strlen(string) + 1);
    buffer_free(text);
    return copy ? copy : "";
}

static struct trace_callstack choose_stack(const struct launch_frames *frames, bool has_pytorch)
{
    enum callstack_mode mode = session_config()->callstack;
    bool is_python = frames->python.count > 0 && mode != CALLSTACK_BACKTRACE &&
                     (has_pytorch || mode == CALLSTACK_AUTO_GIL);
    ARRAY(const char *) list = {0};
    for (size_t i = frames->python.count; is_python && i-- > 0;) {
        struct buffer text = {0};
        python_frame_append(&frames->python.items[i], &text);
        const char *frame = intern_text(&text);
        array_push(&list, frame);
    }
    bool is_native = !is_python && mode != CALLSTACK_PYTORCH;
    for (size_t i = 0; is_native && i < min_u64(frames->native.count, MAX_NATIVE_FRAMES); i++)
        array_push(&list, frames->native.items[i]->text);

    struct trace_callstack stack = {0};
    if (list.count > 0 &&
        (stack.frames = intern(&frame_lists, list.items, list.count * sizeof(const char *)))) {
        stack.count = list.count;
        stack.source = is_native                    ? "backtrace"
                       : mode == CALLSTACK_AUTO_GIL ? "cpython_gil"
                                                    : "pytorch";
    }
    array_free(&list);
    return stack;
}

static struct provenance work_out(const struct native_stack *native, const struct stack_key *key,
                                  const char *kernel)
{
    struct launch_frames frames = {0};
    python_stack_read(&frames.python);
    for (size_t i = 0; i < native->count; i++) {
        const struct native_frame *frame =
            native_frame_at(native->items[i].address, key->generation);
        if (frame && frame->text)
            array_push(&frames.native, frame);
    }
    struct buffer operators = {0};
    origins_list_operators(&frames, &operators);
    struct provenance provenance = {choose_stack(&frames, pytorch_find()),
                                    .operators = intern_text(&operators)};

    /* A view makes a node and launches nothing, so the next launch may be another operator's. */
    char *node = key->node_type ? pytorch_node_name(key->node_type) : NULL;
    bool has_forward =
        node && key->forward_origin && pytorch_makes_node(key->forward_operators, node);
    if (key->wants_origin)
        provenance.origin =
            origins_add(&frames, kernel, node, has_forward ? (uint32_t)key->forward_origin : 0);
    free(node);
    python_frames_free(&frames.python);
    array_free(&frames.native);
    return provenance;
}

static void free_cached(struct cached_stack *cached)
{
    for (struct cached_stack *next; cached; cached = next) {
        next = cached->next;
        array_free(&cached->native);
        free(cached);
        cached_count--;
    }
}

/* Takes over its native stack. */
static void add_to_cache(uint64_t hash, struct cached_stack cached)
{
    if (cached_count >= MAX_CACHED) {
        for (size_t i = 0; i < cache.capacity; i++)
            free_cached(cache.slots[i].value);
        id_map_free(&cache);
    }
    cached.next = id_map_get(&cache, hash);
    struct cached_stack *kept = malloc(sizeof *kept);
    if (!kept || !id_map_put(&cache, hash, kept)) {
        free(kept);
        array_free(&cached.native);
        return;
    }
    *kept = cached;
    cached_count++;
    for (size_t i = 1; kept->next && i < MAX_CACHED_OF_KEY; i++)
        kept = kept->next;
    free_cached(kept->next);
    kept->next = NULL;
}

static uint64_t hash_key(const struct stack_key *key)
{
    uint64_t words[sizeof *key / sizeof(uint64_t)], hash = 0;
    memcpy(words, key, sizeof words);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        hash = hash_mix(hash + words[i]);
    return hash;
}

/* Lets go of the lock while it works out a new one. */
static struct provenance find_provenance(const struct stack_key *key, const char *kernel)
{
    uint64_t hash = hash_key(key);
    for (const struct cached_stack *cached = id_map_get(&cache, hash); cached;
         cached = cached->next) {
        if (native_stack_is_current(&cached->native))
            return cached->provenance;
    }
    static atomic_bool has_warned;
    bool is_full = frame_lists.count + occurrences.count >= 2 * (size_t)MAX_STACKS;
    struct cached_stack cached = {0};
    pthread_mutex_unlock(&lock);
    if (!is_full) {
        native_stack_unwind(&cached.native, key->innermost);
        cached.provenance = work_out(&cached.native, key, kernel);
    } else if (!atomic_exchange(&has_warned, true)) {
        log_warning("launches have come from about %d different stacks; further ones get none",
                    MAX_STACKS);
    }
    pthread_mutex_lock(&lock);
    if (!is_full)
        add_to_cache(hash, cached);
    return cached.provenance;
}

static struct forward_call *slot_of(struct autograd_id node)
{
    return &forward_calls[(hash_mix(node.thread) + node.sequence) % NODES_KEPT];
}

static bool is_for(const struct forward_call *call, struct autograd_id node)
{
    return call->node.thread == node.thread && call->node.sequence == node.sequence;
}

/* With the lock held. */
static void give_origin(struct trace_launch *launch, uint32_t origin)
{
    uint64_t key = launch->kernel->checksum ^ hash_mix(origin);
    uint64_t *count = origin ? id_map_obtain(&occurrences, key, sizeof *count) : NULL;
    launch->source.origin = origin;
    launch->source.occurrence = count ? ++*count : 0;
}

void callstack_give_origin(struct trace_launch *launch, uint32_t origin)
{
    pthread_mutex_lock(&lock);
    give_origin(launch, origin);
    pthread_mutex_unlock(&lock);
}

__attribute__((noinline)) void callstack_capture(struct trace_launch *launch, bool wants_origin)
{
    if (session_is_forked() || session_config()->callstack == CALLSTACK_OFF)
        return;
    struct autograd_state autograd =
        wants_origin ? pytorch_autograd_state() : (struct autograd_state){0};
    struct stack_key key = {
        .python_hash = python_stack_hash(),
        .generation = code_symbols_generation(),
        .kernel = launch->kernel->checksum,
        .wants_origin = wants_origin,
        .innermost = __builtin_frame_address(0),
        .node_type = autograd.running_type,
    };

    pthread_mutex_lock(&lock);
    const struct forward_call *forward = slot_of(autograd.running);
    if (is_for(forward, autograd.running)) {
        key.forward_origin = forward->origin;
        key.forward_operators = forward->operators;
    }
    struct provenance found = find_provenance(&key, launch->kernel->mangled_name);
    if (autograd.newest.thread && !is_for(slot_of(autograd.newest), autograd.newest))
        *slot_of(autograd.newest) =
            (struct forward_call){autograd.newest, found.origin, found.operators};
    give_origin(launch, found.origin);
    pthread_mutex_unlock(&lock);
    launch->callstack = found.stack;
}

uint32_t callstack_python_origin(void)
{
    static struct id_map known; /* one more than each, by the frames' hash */
    if (session_config()->callstack == CALLSTACK_OFF)
        return 0;
    uint64_t hash = python_stack_hash();
    pthread_mutex_lock(&lock);
    uintptr_t stored = (uintptr_t)id_map_get(&known, hash);
    bool is_full = known.count >= MAX_STACKS;
    pthread_mutex_unlock(&lock);
    if (stored || is_full)
        return stored ? (uint32_t)stored - 1 : 0;

    struct launch_frames frames = {0};
    python_stack_read(&frames.python);
    uint32_t origin = frames.python.count > 0 ? origins_add(&frames, "", NULL, 0) : 0;
    python_frames_free(&frames.python);
    pthread_mutex_lock(&lock);
    id_map_put(&known, hash, (void *)((uintptr_t)origin + 1));
    pthread_mutex_unlock(&lock);
    return origin;
}

__attribute__((noinline)) uint32_t callstack_origin(void)
{
    if (session_is_forked() || session_config()->callstack == CALLSTACK_OFF)
        return 0;
    uint32_t origin = callstack_python_origin();
    if (origin)
        return origin;
    struct stack_key key = {
        .generation = code_symbols_generation(),
        .wants_origin = true,
        .innermost = __builtin_frame_address(0),
    };
    pthread_mutex_lock(&lock);
    origin = find_provenance(&key, "").origin;
    pthread_mutex_unlock(&lock);
    return origin;
}
