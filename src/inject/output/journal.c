#include "inject/output/journal.h"

#include "base/span.h"
#include "base/util.h"
#include "inject/output/finisher_start.h"
#include "inject/output/journal_layout.h"
#include "inject/process/log.h"
#include "inject/process/startup.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#define PART(value) ((struct span){(const char *)&(value), sizeof(value)})
#define ARRAY_PART(array, count) ((struct span){(const char *)(array), (count) * sizeof *(array)})

enum {
    BELL_INTERVAL_BYTES = JOURNAL_RING_BYTES / 4,
    FULL_RING_MICROSECONDS = 100,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct finisher finisher;
static atomic_bool is_open;
static uint64_t last_id; /* of kernels and images */

void journal_start(void)
{
    struct error err;
    is_open = finisher_start(&finisher, &err);
    if (!is_open)
        log_info("There is no finisher, so each wait for the GPU also waits for the files: %s",
                 err.message);
}

bool journal_is_open(void)
{
    return is_open;
}

static void ring_bell(void)
{
    if (send(finisher.bell, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 && errno != EAGAIN)
        is_open = false;
}

static void put_bytes(struct span rest)
{
    struct journal_ring *ring = finisher.ring;
    while (rest.size > 0 && is_open) {
        uint64_t start = ring->written;
        size_t at = start % JOURNAL_RING_BYTES;
        size_t room = min_u64(JOURNAL_RING_BYTES - (start - ring->taken), JOURNAL_RING_BYTES - at);
        size_t size = min_u64(rest.size, room);
        memcpy(ring->bytes + at, rest.text, size);
        ring->written = start + size;
        rest = (struct span){rest.text + size, rest.size - size};
        if (size == 0 || start / BELL_INTERVAL_BYTES != (start + size) / BELL_INTERVAL_BYTES)
            ring_bell();
        if (size == 0)
            usleep(FULL_RING_MICROSECONDS);
    }
}

/* With the lock held, as for all that start with `put`. */
static void put_message(enum message_kind kind, uint64_t key, const struct span *parts,
                        size_t count)
{
    struct message_header header = {kind, key, 0};
    for (size_t i = 0; i < count; i++)
        header.size += parts[i].size;
    put_bytes(PART(header));
    for (size_t i = 0; i < count; i++)
        put_bytes(parts[i]);
}

static void send_message(enum message_kind kind, uint64_t key, const struct span *parts,
                         size_t count)
{
    if (!is_open)
        return;
    pthread_mutex_lock(&lock);
    put_message(kind, key, parts, count);
    pthread_mutex_unlock(&lock);
}

void journal_kernel_name(const char *mangled_name)
{
    struct span name = {mangled_name, mangled_name ? strlen(mangled_name) + 1 : 0};
    send_message(MESSAGE_NAME, 0, &name, 1);
}

static void add_string(struct buffer *strings, const char *text)
{
    buffer_append(strings, text, strlen(text) + 1);
}

/* The finisher trusts what it gets, so it gets nothing after a message that could not be made. */
static struct span checked(const struct buffer *strings)
{
    if (strings->failed)
        is_open = false;
    return span_of_buffer(strings);
}

static void put_session(void)
{
    struct buffer strings = {0};
    session_describe(&strings);
    put_message(MESSAGE_SESSION, 0, (struct span[]){checked(&strings)}, 1);
    buffer_free(&strings);
}

static void put_kernel_info(struct kernel *kernel)
{
    const struct twin_code *code = &kernel->twin->code;
    if (!kernel->image->journal_id)
        kernel->image->journal_id = ++last_id;
    kernel->journal_id = ++last_id;

    struct kernel_message message = {kernel->info, kernel->device, *code,
                                     kernel->image->journal_id};
    struct buffer strings = {0};
    add_string(&strings, kernel->info.mangled_name);
    add_string(&strings, kernel->info.unmangled_name);
    for (size_t i = 0; i < code->function_count; i++)
        add_string(&strings, code->functions[i]->name);
    struct span parts[] = {
        PART(message),
        ARRAY_PART(code->plan.sites, code->plan.site_count),
        ARRAY_PART(code->plan.steps, code->plan.step_count),
        ARRAY_PART(code->plan.values, code->plan.value_count),
        ARRAY_PART(code->stretches, code->stretch_count),
        checked(&strings),
    };
    put_message(MESSAGE_KERNEL, kernel->journal_id, parts, COUNT_OF(parts));
    buffer_free(&strings);
}

/* Puts whatever the finisher does not have yet. */
static void put_kernel(struct kernel *kernel, bool needs_cubin)
{
    struct image *image = kernel->image;
    if (last_id == 0)
        put_session();
    if (!kernel->journal_id)
        put_kernel_info(kernel);
    if (needs_cubin && !image->is_in_journal)
        put_message(MESSAGE_IMAGE, image->journal_id, &ARRAY_PART(image->bytes, image->size), 1);
    image->is_in_journal |= needs_cubin;
}

bool journal_launch(const struct launch_files *files)
{
    if (!is_open)
        return false;
    /* The log's lines on delay points come with the listing, and only this process has them. */
    bool has_events = !files->kernel->twin->code.delays || files->kernel->is_listed;
    struct launch_message message = {files->launch, .iteration = files->iteration};
    struct trace_callstack *stack = &message.launch.callstack;
    struct buffer strings = {0};
    stack->count = has_events ? stack->count : 0;
    if (stack->count > 0)
        add_string(&strings, stack->source);
    for (size_t i = 0; i < stack->count; i++)
        add_string(&strings, stack->frames[i]);

    pthread_mutex_lock(&lock);
    put_kernel(files->kernel, has_events);
    message.kernel_id = files->kernel->journal_id;
    put_message(MESSAGE_LAUNCH, files->launch.launch_id,
                (struct span[]){PART(message), checked(&strings)}, 2);
    pthread_mutex_unlock(&lock);
    buffer_free(&strings);
    return has_events;
}

void journal_batch(const struct launch_files *files, uint64_t timestamp, const struct buffer *runs)
{
    if (runs->size > 0)
        send_message(MESSAGE_BATCH, files->launch.launch_id,
                     (struct span[]){PART(timestamp), span_of_buffer(runs)}, 2);
}

void journal_drop(const struct launch_files *files)
{
    send_message(MESSAGE_DROP, files->launch.launch_id, NULL, 0);
}

void journal_end(const struct launch_files *files)
{
    struct end_message message = {.folded = files->folded};
    for (unsigned role = 0; role < TRACE_ROLES; role++)
        message.has_traces |= files->traces[role].format != FORMAT_NONE;
    send_message(MESSAGE_END, files->launch.launch_id, &PART(message), 1);
}

void journal_extent(const struct launch_files *files, enum trace_role role)
{
    const struct trace_writer *writer = files->traces[role].writer;
    if (!writer)
        return;
    struct extent_message message = {role, trace_writer_records(writer), trace_writer_size(writer)};
    send_message(MESSAGE_EXTENT, files->launch.launch_id, &PART(message), 1);
}

void journal_done(const struct launch_files *files)
{
    send_message(MESSAGE_DONE, files->launch.launch_id, NULL, 0);
}

void journal_profiled(struct kernel *kernel, int64_t change)
{
    if (!is_open)
        return;
    pthread_mutex_lock(&lock);
    put_kernel(kernel, true);
    put_message(MESSAGE_PROFILED, kernel->journal_id, &PART(change), 1);
    pthread_mutex_unlock(&lock);
}

void journal_counts(const struct profile_counts *counts)
{
    const struct kernel *kernel = counts->kernel;
    const char *incomplete = counts->incomplete ? counts->incomplete : "";
    struct counts_message message = {counts->launches_counted, counts->launches_seen,
                                     counts->is_unwritten};
    struct span parts[] = {
        PART(message),
        ARRAY_PART(counts->totals, kernel->twin->code.counter_count),
        {incomplete, strlen(incomplete) + 1},
    };
    send_message(MESSAGE_COUNTS, kernel->journal_id, parts, COUNT_OF(parts));
}
