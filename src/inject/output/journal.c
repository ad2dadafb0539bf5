#include "inject/output/journal.h"

#include "base/id_map.h"
#include "base/util.h"
#include "inject/output/finisher_start.h"
#include "inject/process/log.h"
#include "inject/process/manifest.h"
#include "inject/process/startup.h"
#include "run/file_names.h"
#include "run/log_locks.h"
#include "trace/native_codec.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define PART(value) ((struct span){(const char *)&(value), sizeof(value)})
#define ARRAY_PART(array, count) ((struct span){(const char *)(array), (count) * sizeof *(array)})

struct profiled_kernel {
    struct journal_chain launches_chain;
    struct journal_chain counts_chain;
    uint64_t launches;
    uint64_t launches_seen;
    bool has_unwritten_counts;
    bool is_unwritten;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_started; /* never in a finisher or a forked child */
static atomic_bool is_open;
static struct output_path path;
static int owner_lock = -1;
static uint64_t last_id; /* of kernels and images */
static size_t open_launches;
static size_t left_out_launches; /* of those, the ones that are not in the journal */
static size_t unwritten_profiles;
static struct journal_chain names;
static struct id_map profiled_kernels;
static bool
    has_stale_launch; /* the file has one that is done, and that the manifest does not list */
static uint64_t next_launch;                    /* past every launch id so far */
static bool was_last_traced;                    /* of the launches that passed the kernel filters */
static uint64_t stored_next_launch = NO_LAUNCH; /* as the last frame has it */

static bool enter(void)
{
    return is_started && pthread_mutex_lock(&lock) == 0;
}

static bool has_work(void)
{
    return open_launches > 0 || unwritten_profiles > 0;
}

static void announce_pending(bool has_launches)
{
    static bool was_announced;
    if (has_launches != was_announced)
        manifest_write_pending(was_announced = has_launches);
}

static void close_journal(void)
{
    if (!atomic_exchange(&is_open, false))
        return;
    journal_file_close();
    close(owner_lock);
}

static void leave_to_parent(void)
{
    is_started = false;
    close_journal();
}

static void remove_journal(void)
{
    if (!is_open)
        return;
    announce_pending(has_work());
    manifest_end();
    unlink(path.open);
    close_journal();
}

static void leave(void)
{
    if (!journal_file_is_sound())
        remove_journal();
    announce_pending(is_open ? left_out_launches > 0 : has_work());
    pthread_mutex_unlock(&lock);
}

static void write_frame(bool begins_run)
{
    stored_next_launch = was_last_traced ? next_launch : NO_LAUNCH;
    journal_file_write_frame(stored_next_launch, begins_run || has_stale_launch);
    has_stale_launch = false;
}

static bool append_buffer(enum message_kind kind, uint64_t key, struct buffer *content)
{
    bool ok = !content->failed &&
              journal_file_append(&(struct message){kind, key, {span_of_buffer(content)}});
    buffer_free(content);
    return ok;
}

static bool create_journal(struct error *err)
{
    char name[64];
    snprintf(name, sizeof name, JOURNAL_PREFIX "%s_%d", session_time(), getpid());
    if (!session_path(name, &path, err) || !journal_file_create(path.open, err))
        return false;
    owner_lock = log_lock_take(path.open, HELD_BY_PROCESS);
    is_open = true;
    manifest_expect_end();

    struct buffer session = {0};
    session_describe(&session);
    bool ok = append_buffer(MESSAGE_SESSION, 0, &session) || fail(err, "there is no room");
    if (!ok)
        remove_journal();
    return ok;
}

void journal_start(void)
{
    struct error err;
    is_started = true;
    pthread_atfork(NULL, NULL, leave_to_parent);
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
    if (!has_work())
        remove_journal();
    leave();
}

bool journal_is_open(void)
{
    return is_open;
}

bool journal_commit(void)
{
    if (!enter())
        return false;
    if (journal_file_has_queue() || has_stale_launch)
        write_frame(false);
    leave();
    return is_open;
}

static void note_launch(uint64_t launch_id, bool is_traced)
{
    if (!enter())
        return;
    next_launch = max_u64(next_launch, launch_id + 1);
    was_last_traced = is_traced;
    bool seems_traced = launch_id >= stored_next_launch;
    if (seems_traced != is_traced)
        write_frame(false);
    leave();
}

void journal_expect(uint64_t launch_id)
{
    note_launch(launch_id, true);
}

void journal_pass_over(uint64_t launch_id)
{
    note_launch(launch_id, false);
}

void journal_retract(void)
{
    if (!enter())
        return;
    write_frame(true);
    leave();
}

static struct span with_terminator(const char *text)
{
    return (struct span){text, strlen(text) + 1};
}

void journal_kernel_name(const char *mangled_name)
{
    if (!enter())
        return;
    if (!mangled_name)
        journal_chain_clear(&names);
    else if (journal_chain_add(&names,
                               &(struct message){MESSAGE_NAME, 0, {with_terminator(mangled_name)}}))
        journal_chain_queue(&names);
    write_frame(!mangled_name);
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
    if (!is_open || kernel->journal_id)
        return is_open;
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
    open_launches++;
    left_out_launches += !ok;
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
    bool ok = journal_chain_add(&files->journal.events, &message);
    /* A finisher has no use for some of a launch's events. */
    if (ok && kind == MESSAGE_END)
        journal_chain_queue(&files->journal.events);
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

static bool is_unwritten(const struct journal_chain *chain)
{
    return chain->is_queued && chain->written == 0;
}

/* A launch whose events are all in the journal is written anew, and so needs no extent. */
void journal_extent(struct launch_files *files, enum trace_role role)
{
    const struct trace_file *trace = &files->traces[role];
    if (trace->format == FORMAT_NONE || !enter())
        return;
    const struct journal_chain *start = &files->journal.start;
    const struct journal_chain *needed = &files->journal.events;
    if (start->is_queued && !needed->is_queued && trace->writer) {
        struct extent_message extent = {role, trace_writer_records(trace->writer),
                                        trace_writer_size(trace->writer)};
        struct message message = {MESSAGE_EXTENT, files->launch.launch_id, {PART(extent)}};
        journal_chain_replace(&files->journal.extents[role], &message);
        needed = &files->journal.extents[role];
    }
    if (is_unwritten(start) || is_unwritten(needed))
        write_frame(false);
    leave();
}

/* A finisher passes over a launch that the manifest lists, so the file need not be told. The checks
   list few. */
void journal_done(struct launch_files *files)
{
    if (!enter())
        return;
    left_out_launches -= !files->journal.start.is_queued;
    has_stale_launch |= session_config()->checks && files->journal.start.written > 0;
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
        remove_journal();
    return id_map_obtain(&profiled_kernels, (uintptr_t)kernel, sizeof(struct profiled_kernel));
}

static void count_if_unwritten(struct profiled_kernel *profiled)
{
    unwritten_profiles -= profiled->is_unwritten;
    profiled->is_unwritten =
        profiled->has_unwritten_counts || profiled->launches_seen < profiled->launches;
    unwritten_profiles += profiled->is_unwritten;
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
        count_if_unwritten(profiled);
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
    if (profiled) {
        profiled->has_unwritten_counts = counts->is_unwritten;
        profiled->launches_seen = counts->launches_seen;
        count_if_unwritten(profiled);
    }
    struct counts_message start = {counts->launches_counted, counts->launches_seen,
                                   counts->is_unwritten};
    struct message message = {
        MESSAGE_COUNTS,
        kernel->journal_id,
        {PART(start), ARRAY_PART(counts->totals, kernel->twin->code.counter_count),
         with_terminator(counts->incomplete ? counts->incomplete : "")},
    };
    replace_or_close(profiled ? &profiled->counts_chain : NULL, &message);
    if (!counts->is_unwritten)
        write_frame(false);
    leave();
}
