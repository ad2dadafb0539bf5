#include "inject/process/pytorch.h"

#include "base/span.h"
#include "base/util.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>

/* The start of a torch::autograd::Node. */
struct node {
    const struct type_info {
        const void *methods;
        const char *name;
    } *const *methods; /* its type comes just before them */
    const struct node *self;
    const struct shared_count *self_count;
    uint64_t sequence;
    uint64_t topological_number;
    bool has_parent;
    uint64_t thread;
};

struct shared_count {
    const void *methods;
    atomic_int uses;
};

/* A std::shared_ptr<Node>. The padding makes C return it in memory, as C++ does. */
struct shared_node {
    const struct node *node;
    struct shared_count *count;
    void *padding;
};

static _Atomic(uint64_t (*)(void)) next_sequence, thread_number;
static _Atomic(struct shared_node (*)(void)) running_node;
static atomic_bool is_loaded, is_understood;

/* It exists only while nodes are held by libstdc++'s shared pointers. */
#define PROOF_OF_SHARED_NODES                                                                      \
    "_ZN5torch8autograd4impl20set_grad_accumulatorERKN2at6TensorESt8weak_ptrINS0_4NodeEE"

bool pytorch_find(void)
{
    if (is_loaded)
        return true;
    void *library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
    if (library) {
        uintptr_t next = (uintptr_t)dlsym(library, "_ZN2at15sequence_number4peekEv");
        uintptr_t thread = (uintptr_t)dlsym(library, "_ZN2at14RecordFunction15currentThreadIdEv");
        uintptr_t node = (uintptr_t)dlsym(library, "_ZN5torch8autograd16get_current_nodeEv");
        next_sequence = (uint64_t(*)(void))next;
        thread_number = (uint64_t(*)(void))thread;
        running_node = (struct shared_node(*)(void))node;
        is_understood = next && thread && node && dlsym(library, PROOF_OF_SHARED_NODES);
        is_loaded = true;
    }
    dlerror(); /* a failed look-up is not the program's */
    return library != NULL;
}

struct autograd_state pytorch_autograd_state(void)
{
    struct autograd_state state = {0};
    if (!is_understood)
        return state;
    uint64_t next = next_sequence();
    if (next > 0)
        state.newest = (struct autograd_id){thread_number(), next - 1};

    struct shared_node shared = running_node();
    const struct node *node = shared.node;
    if (!node || !shared.count)
        return state;
    /* A node begins with a weak pointer to itself, which bears out the layout. */
    if (node->self == node && node->self_count == shared.count) {
        state.running = (struct autograd_id){node->thread, node->sequence};
        state.running_type = node->methods[-1]->name;
    }
    shared.count->uses--; /* never the last use, for the engine has its own */
    return state;
}

/* The class is the last of the names, each of which follows its length. */
char *pytorch_node_name(const char *type)
{
    struct span name = span_of(type), rest = name;
    span_take(&rest, "*");
    span_take(&rest, "N");
    for (uint64_t size; span_take_number(&rest, 10, &size) && size <= rest.size;) {
        name = (struct span){rest.text, size};
        rest = (struct span){rest.text + size, rest.size - size};
    }
    return span_is(name, "PyNode") ? strdup(PYTORCH_FUNCTION) : strndup(name.text, name.size);
}

/* An operator's class joins its name and its overload with an underscore. Most overloads start with
   a capital or one of these words. The rest stay in the name. */
static bool is_overload(struct span rest)
{
    static const char *const words[] = {
        "dim", "dims", "int", "out", "self", "dtype", "vec", "src", "start", "stable", "correction",
    };
    struct span word;
    if (!span_take(&rest, "_") || !span_take_item(&rest, '_', &word))
        return false;
    bool is_listed = false;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        is_listed |= span_is(word, words[i]);
    return is_listed || (word.size > 1 && isupper((unsigned char)word.text[0]));
}

bool pytorch_append_operator(const char *function, struct buffer *name)
{
    struct span rest = span_of(function), both;
    if (!span_take(&rest, "at::_ops::") || !span_take_item(&rest, ':', &both))
        return false;
    size_t size = 0;
    while (size < both.size && !is_overload(span_between(both.text + size, span_end(both))))
        size++;
    buffer_printf(name, "aten::%.*s", (int)size, both.text);
    return true;
}

/* NativeLayerNormBackward0 belongs to native_layer_norm. */
static bool has_stem(struct span operation, struct span stem)
{
    size_t at = 0, matched = 0;
    for (; at < operation.size && matched < stem.size; at++) {
        if (operation.text[at] == '_')
            continue;
        if (tolower((unsigned char)operation.text[at]) !=
            tolower((unsigned char)stem.text[matched]))
            return false;
        matched++;
    }
    return matched == stem.size && (at == operation.size || operation.text[at] == '_');
}

bool pytorch_makes_node(const char *operators, const char *node)
{
    struct span stem = span_of(node), rest = span_of(operators);
    for (const char *at = node; (at = strstr(at, "Backward")); at++)
        stem = span_between(node, at);
    for (struct span each; span_take_item(&rest, ' ', &each);) {
        span_take(&each, "aten::");
        if (stem.size > 0 && has_stem(each, stem))
            return true;
    }
    return false;
}
