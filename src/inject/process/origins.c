#include "inject/process/origins.h"

#include "base/hash.h"
#include "base/id_map.h"
#include "base/plain_text.h"
#include "inject/process/manifest.h"
#include "inject/process/pytorch.h"
#include "run/manifest.h"
#include "run/native_line.h"
#include "run/python_files.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

enum {
    MAX_LISTED_FRAMES = 100, /* the innermost */
};

struct known_origin {
    uint32_t id;
    struct origin *shown; /* NULL until a message needs it */
    char json[];          /* an object with the members of its line in the manifest */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct id_map by_text; /* struct known_origin, by a hash of its line in the manifest */
static struct id_map by_id;   /* the same ones */

static enum owner owner_of(const struct python_frames *frames, size_t index)
{
    const char *file = frames->items[index].file;
    /* Code made by `exec`, as Inductor's launchers are, belongs to whoever calls it. */
    while (strcmp(file, "<string>") == 0 && ++index < frames->count)
        file = frames->items[index].file;
    return owner_of_file(file);
}

static char *copy_of(const char *text)
{
    return text ? strdup(text) : NULL;
}

void python_frame_append(const struct python_frame *frame, struct buffer *text)
{
    buffer_printf(text, "%s:%" PRIu32 " in %s", frame->file, frame->line, frame->name);
}

static void add_python(const struct python_frames *frames, struct origin *origin)
{
    const struct python_frame *chosen = NULL, *generated = NULL;
    enum owner best = OWNER_FRAMEWORK;
    struct buffer modules = {0};
    for (size_t i = frames->count; i-- > 0;) {
        const struct python_frame *frame = &frames->items[i];
        enum owner owner = owner_of(frames, i);
        if (owner >= best) {
            best = owner;
            chosen = frame;
        }
        if (chosen == frame && owner != OWNER_FRAMEWORK)
            generated = NULL;
        if (is_inductor_file(frame->file))
            generated = frame;
        if (frame->module)
            buffer_printf(&modules, "%s%s", modules.size > 0 ? " > " : "", frame->module);
        if (i >= MAX_LISTED_FRAMES)
            continue;
        struct buffer text = {0};
        python_frame_append(frame, &text);
        char *line = buffer_take_string(&text);
        if (line && !array_push(&origin->frames, line))
            free(line);
    }
    origin->at.module = modules.data ? buffer_take_string(&modules) : NULL;
    if (generated)
        origin->generated = (struct call_site){strdup(generated->file), .line = generated->line};
    if (chosen) {
        origin->at.file = strdup(chosen->file);
        origin->at.line = chosen->line;
        origin->at.function = strdup(chosen->qualified_name);
    }
}

static bool is_interpreter(const struct native_frame *frame)
{
    return frame->function && strstr(frame->function, "_PyEval_EvalFrame");
}

static void add_callers(const struct launch_frames *frames, const char *kernel,
                        struct origin *origin)
{
    /* An interpreter that is not understood would only be blamed in the user's place. */
    for (size_t i = 0; i < frames->native.count; i++) {
        if (is_interpreter(frames->native.items[i]))
            return;
    }
    for (size_t i = 0; i < frames->native.count && origin->callers.count < MAX_CALLERS; i++) {
        struct caller caller = frames->native.items[i]->caller;
        caller.object = copy_of(caller.object);
        if (caller.object && !array_push(&origin->callers, caller))
            free(caller.object);
    }
    origin->kernel = strdup(kernel);
}

/* The outermost is the one that was called by name. The engine starts afresh for each node. */
static char *outermost_operator(const struct launch_frames *frames)
{
    struct buffer name = {0};
    for (size_t i = 0; i < frames->native.count; i++) {
        const char *function = frames->native.items[i]->function;
        struct buffer outer = {0};
        if (is_interpreter(frames->native.items[i]) && name.size > 0)
            break;
        if (function && pytorch_append_operator(function, &outer)) {
            buffer_free(&name);
            name = outer;
        }
    }
    return name.data ? buffer_take_string(&name) : NULL;
}

void origins_list_operators(const struct launch_frames *frames, struct buffer *operators)
{
    for (size_t i = 0; i < frames->native.count; i++) {
        const char *function = frames->native.items[i]->function;
        if (function && pytorch_append_operator(function, operators))
            buffer_putc(operators, ' ');
    }
    for (size_t i = 0; i < frames->python.count; i++) {
        const struct python_frame *frame = &frames->python.items[i];
        if (strcmp(frame->name, "apply") == 0 && strstr(frame->file, "torch/autograd/function.py"))
            buffer_puts(operators, PYTORCH_FUNCTION " ");
    }
}

static struct known_origin *find_known(uint32_t id)
{
    pthread_mutex_lock(&lock);
    struct known_origin *known = id_map_get(&by_id, id);
    pthread_mutex_unlock(&lock);
    return known;
}

static void add_forward(const struct known_origin *known, struct origin *origin)
{
    struct origin forward;
    origin_read(&forward, span_of(known->json));
    origin->forward = forward.at;
    forward.at = (struct call_site){0};
    /* A Function's forward pass may call any number of operators. */
    if (strcmp(origin->backward, PYTORCH_FUNCTION) == 0) {
        free(origin->forward.operation);
        origin->forward.operation = NULL;
    }
    origin_free(&forward);
}

/* A new one's line is written under the lock, so that no launch names it first. */
static uint32_t intern(struct buffer *members)
{
    const char *text = buffer_string(members);
    size_t size = strlen(text) + sizeof "{}";
    uint64_t key = fnv1a(FNV_BASIS, text, strlen(text));
    pthread_mutex_lock(&lock);
    struct known_origin *known = *text ? id_map_obtain(&by_text, key, sizeof *known + size) : NULL;
    if (known && !known->id) {
        known->id = (uint32_t)by_text.count;
        snprintf(known->json, size, "{%s}", text);
        id_map_put(&by_id, known->id, known);
        manifest_write_origin(known->id, members);
    }
    pthread_mutex_unlock(&lock);
    return known ? known->id : 0;
}

uint32_t origins_add(const struct launch_frames *frames, const char *kernel, const char *node,
                     uint32_t forward)
{
    struct origin origin = {.at.operation = outermost_operator(frames), .backward = copy_of(node)};
    add_python(&frames->python, &origin);
    if (frames->python.count == 0)
        add_callers(frames, kernel, &origin);
    const struct known_origin *known = origin.backward ? find_known(forward) : NULL;
    if (known)
        add_forward(known, &origin);

    struct buffer members = {0};
    origin_put(&members, &origin);
    uint32_t id = intern(&members);
    buffer_free(&members);
    origin_free(&origin);
    return id;
}

static struct origin *origin_to_show(uint32_t id)
{
    struct known_origin *known = find_known(id);
    if (known && !known->shown && (known->shown = malloc(sizeof *known->shown)))
        origin_read(known->shown, span_of(known->json));
    if (known || id == 0)
        return known ? known->shown : NULL;

    /* The finisher knows origins only from the manifest. */
    static struct manifest written;
    if (written.process_count == 0 && manifest_path()) {
        struct omissions ignored = {0};
        manifest_read(&written, manifest_path(), (struct span){0}, &ignored);
        omissions_free(&ignored);
    }
    return id_map_get(&written.origin_ids, id);
}

/* Looking up a line is slow, so it has a lock of its own, which no launch takes. The line goes to
   the manifest, to outlast the files that it was found in. */
void origins_append(uint32_t id, struct buffer *text)
{
    static pthread_mutex_t lookup_lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lookup_lock);
    struct origin *origin = origin_to_show(id);
    if (origin && (origin->callers.count > 0 || origin->generated.file) &&
        origin_site(origin)->function) {
        struct buffer members = {0};
        origin_put(&members, origin);
        manifest_write_origin(id, &members);
        buffer_free(&members);
    }
    if (origin)
        origin_describe(origin, text);
    pthread_mutex_unlock(&lookup_lock);
}

struct launch_words origins_describe(const struct trace_launch *launch)
{
    struct buffer origin = {0}, plain = {0};
    origins_append(launch->source.origin, &origin);
    plain_text_append(span_of(buffer_string(&origin)), &plain);
    char *name = short_kernel_name(launch->kernel->mangled_name);
    struct launch_words words = {0};
    snprintf(words.kernel, sizeof words.kernel, "%s", name ? name : "a kernel");
    if (plain.size > 0)
        snprintf(words.origin, sizeof words.origin, ", launched from %s", buffer_string(&plain));
    free(name);
    buffer_free(&origin);
    buffer_free(&plain);
    return words;
}
