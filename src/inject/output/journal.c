#include "inject/output/journal.h"

#include "base/id_map.h"
#include "base/threads.h"
#include "inject/output/finisher_start.h"
#include "inject/process/log.h"
#include "inject/process/manifest.h"
#include "inject/process/startup.h"
#include "run/file_names.h"
#include "run/finishers.h"
#include "run/log_locks.h"
#include "trace/native_codec.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define PART(value) ((struct span){(const char *)&(value), sizeof(value)})
#define ARRAY_PART(array, count) ((struct span){(const char *)(array), (count) * sizeof *(array)})

enum {
    /* Events leave the rest of the cells to the messages that say which files are open. */
    MOST_BYTES_WITH_EVENTS = 32 << 20,
};

struct profiled_kernel {
    struct journal_chain launches_chain;
    struct journal_chain counts_chain;
    uint64_t launches;
    bool is_unwritten;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_open;
static struct output_path path;
static int owner_lock = -1;
static uint64_t last_id; /* of kernels and images */
static size_t open_launches;
static struct journal_chain names;
static struct id_map profiled_kernels;

/* Takes the lock if the journal is open. */
static bool enter(void)
{
    if (!is_open)
        return false;
    pthread_mutex_lock(&lock);
    if (is_open)
        return true;
    pthread_mutex_unlock(&lock);
    return false;
}

static void leave(void)
{
    pthread_mutex_unlock(&lock);
}

static void close_journal(void)
{
    if (!atomic_exchange(&is_open, false))
        return;
    journal_file_close();
    close(owner_lock);
}

static void remove_journal(void)
{
    unlink(path.open);
    close_journal();
}

static bool append_buffer(enum message_kind kind, uint64_t key, struct buffer *content)
{
    bool ok = !content->failed &&
              journal_file_append(&(struct message){kind, key, {span_of_buffer(content)}});
    buffer_free(content);
    return ok;
}

static void *keep_touching(void *unused)
{
    for (; is_open; sleep(JOURNAL_TOUCH_SECONDS))
        utimensat(AT_FDCWD, path.open, NULL, 0);
    return unused;
}

static bool show_life(struct error *err)
{
    pthread_t thread;
    return log_has_locks(owner_lock) ||
           (thread_start(&thread, "cutracer-alive", keep_touching, NULL, err) &&
            pthread_detach(thread) == 0);
}

static bool create_journal(struct error *err)
{
    char name[64];
    snprintf(name, sizeof name, JOURNAL_PREFIX "%s_%d", session_time(), getpid());
    if (!session_path(name, &path, err) || !journal_file_create(path.open, err))
        return false;
    owner_lock = log_lock_take(path.open, HELD_BY_PROCESS);
    is_open = true;
    pthread_atfork(NULL, NULL, close_journal);

    struct buffer session = {0};
    session_describe(&session);
    bool ok = (append_buffer(MESSAGE_SESSION, 0, &session) || fail(err, "there is no room")) &&
              show_life(err);
    if (!ok)
        remove_journal();
    return ok;
}

void journal_start(void)
{
    struct error err;
    if (!create_journal(&err))
        log_info("There is no journal, so each wait for the GPU also waits for the files: %s",
                 err.message);
    else if (!finisher_start(path.open, &err))
        log_info("There is no finisher, so a sudden end leaves its work to the next reader: %s",
                 err.message);
}

void journal_stop(void)
{
    if (!enter())
        return;
    bool has_work = open_launches > 0;
    for (size_t i = 0; i < profiled_kernels.capacity; i++) {
        const struct profiled_kernel *profiled = profiled_kernels.slots[i].value;
        has_work |= profiled && profiled->is_unwritten;
    }
    if (!has_work)
        remove_journal();
    leave();
}

bool journal_is_open(void)
{
    return is_open;
}

static struct span with_terminator(const char *text)
{
    return (struct span){text, strlen(text) + 1};
}

void journal_kernel_name(const char *mangled_name)
{
    if (!enter())
        return;
    if (mangled_name)
        journal_chain_add(&names,
                          &(struct message){MESSAGE_NAME, 0, {with_terminator(mangled_name)}},
                          MOST_BYTES_WITH_EVENTS);
    else
        journal_chain_clear(&names);
    leave();
}

static void add_string(struct buffer *content, const char *text)
{
    buffer_append(content, text, strlen(text) + 1);
}

static void describe_kernel(const struct kernel *kernel, struct buffer *content)
{
    const struct twin_code *code = &kernel->twin->code;
    struct kernel_message message = {
        .image_id = kernel->image->journal_id,
        .checksum = kernel->info.checksum,
        .address = kernel->info.address,
        .device = (uint32_t)kernel->device.ordinal,
        .registers = kernel->info.registers,
        .shared_static = kernel->info.shared_static,
        .modes = kernel->info.modes,
        .categories = kernel->info.categories,
        .stretch_count = (uint32_t)code->stretch_count,
        .counter_count = code->counter_count,
    };
    buffer_append(content, &message, sizeof message);
    native_append_plan(&code->plan, content);
    message.plan_bytes = (uint32_t)(content->size - sizeof message);
    if (!content->failed)
        memcpy(content->data, &message, sizeof message);
    buffer_append(content, code->stretches, code->stretch_count * sizeof *code->stretches);
    add_string(content, kernel->device.uuid);
    add_string(content, kernel->info.unmangled_name);
    for (size_t i = 0; i < code->function_count; i++)
        add_string(content, code->functions[i]->name);
}

/* Returns whether the journal has the kernel and its cubin. With the lock held. */
static bool put_kernel(struct kernel *kernel)
{
    if (kernel->journal_id)
        return true;
    struct image *image = kernel->image;
    struct message cubin = {MESSAGE_IMAGE, last_id + 1, {ARRAY_PART(image->bytes, image->size)}};
    /* A finisher only adds to a manifest. */
    if (!image->journal_id && manifest_path() && journal_file_append(&cubin))
        image->journal_id = ++last_id;
    if (!image->journal_id)
        return false;

    struct buffer content = {0};
    describe_kernel(kernel, &content);
    if (append_buffer(MESSAGE_KERNEL, last_id + 1, &content))
        kernel->journal_id = ++last_id;
    return kernel->journal_id != 0;
}

static bool put_launch(struct launch_files *files)
{
    static const struct trace_kernel empty;
    static struct buffer stored;
    struct trace_launch launch = files->launch;
    launch.kernel = &empty;
    stored.size = 0;
    native_append_launch(&launch, &stored);
    struct launch_message start = {files->kernel->journal_id, files->iteration,
                                   launch.source.origin, launch.source.stream,
                                   launch.source.occurrence};
    struct message message = {
        MESSAGE_LAUNCH, launch.launch_id, {PART(start), span_of_buffer(&stored)}};
    return !stored.failed && journal_chain_replace(&files->journal.start, &message);
}

bool journal_launch(struct launch_files *files)
{
    if (!enter())
        return false;
    bool ok = put_kernel(files->kernel) && put_launch(files);
    open_launches += ok;
    leave();
    /* The log's lines on delay points come with the listing, and only this process has them. */
    return ok && (!files->kernel->twin->code.delays || files->kernel->is_listed);
}

static bool add_to_events(struct launch_files *files, enum message_kind kind, struct span first,
                          struct span second)
{
    if (!enter())
        return false;
    struct message message = {kind, files->launch.launch_id, {first, second}};
    bool ok = journal_chain_add(&files->journal.events, &message, MOST_BYTES_WITH_EVENTS);
    leave();
    return ok;
}

bool journal_batch(struct launch_files *files, uint64_t timestamp, const struct buffer *runs)
{
    return runs->size == 0 ||
           add_to_events(files, MESSAGE_BATCH, PART(timestamp), span_of_buffer(runs));
}

bool journal_end(struct launch_files *files)
{
    struct end_message end = {files->folded.loops, files->folded.records, false};
    for (unsigned role = 0; role < TRACE_ROLES; role++)
        end.has_traces |= files->traces[role].format != FORMAT_NONE;
    return add_to_events(files, MESSAGE_END, PART(end), (struct span){0});
}

void journal_drop(struct launch_files *files)
{
    if (!enter())
        return;
    journal_chain_clear(&files->journal.events);
    leave();
}

void journal_extent(struct launch_files *files, enum trace_role role)
{
    const struct trace_writer *writer = files->traces[role].writer;
    if (!writer || files->journal.start.length == 0 || !enter())
        return;
    struct extent_message extent = {role, trace_writer_records(writer), trace_writer_size(writer)};
    struct message message = {MESSAGE_EXTENT, files->launch.launch_id, {PART(extent)}};
    journal_chain_replace(&files->journal.extents[role], &message);
    leave();
}

/* The start goes last, so that no message is ever without its launch. */
void journal_done(struct launch_files *files)
{
    if (files->journal.start.length == 0 || !enter())
        return;
    journal_chain_clear(&files->journal.events);
    for (unsigned role = 0; role < TRACE_ROLES; role++)
        journal_chain_clear(&files->journal.extents[role]);
    journal_chain_clear(&files->journal.start);
    open_launches--;
    leave();
}

static struct profiled_kernel *find_profiled(struct kernel *kernel)
{
    if (kernel->twin->code.counter_count > JOURNAL_MAX_COUNTERS || !put_kernel(kernel))
        return NULL;
    return id_map_obtain(&profiled_kernels, kernel->journal_id, sizeof(struct profiled_kernel));
}

/* From counts that are out of date, a finisher would overwrite newer reports. */
static void replace_or_close(struct journal_chain *chain, const struct message *message)
{
    if (!chain || !journal_chain_replace(chain, message))
        remove_journal();
}

void journal_profiled(struct kernel *kernel, int64_t change)
{
    if (!enter())
        return;
    struct profiled_kernel *profiled = find_profiled(kernel);
    uint64_t launches = 0;
    if (profiled) {
        launches = profiled->launches += (uint64_t)change;
        profiled->is_unwritten = true;
    }
    replace_or_close(profiled ? &profiled->launches_chain : NULL,
                     &(struct message){MESSAGE_PROFILED, kernel->journal_id, {PART(launches)}});
    leave();
}

void journal_counts(const struct profile_counts *counts)
{
    if (!enter())
        return;
    struct kernel *kernel = counts->kernel;
    struct profiled_kernel *profiled = find_profiled(kernel);
    if (profiled)
        profiled->is_unwritten = counts->is_unwritten || counts->launches_seen < profiled->launches;
    struct counts_message start = {counts->launches_counted, counts->launches_seen,
                                   counts->is_unwritten};
    struct message message = {
        MESSAGE_COUNTS,
        kernel->journal_id,
        {PART(start), ARRAY_PART(counts->totals, kernel->twin->code.counter_count),
         with_terminator(counts->incomplete ? counts->incomplete : "")},
    };
    replace_or_close(profiled ? &profiled->counts_chain : NULL, &message);
    leave();
}
