/* Follows the journal until the traced process has ended. Then it writes anew each launch whose
 * events it has, cuts the other open traces back to whole records, and marks those as incomplete.
 */
#include "inject/finisher/finisher.h"

#include "base/file.h"
#include "base/threads.h"
#include "base/util.h"
#include "inject/finisher/backlog.h"
#include "inject/launch/unmatched.h"
#include "inject/output/output.h"
#include "inject/process/log.h"
#include "inject/process/manifest.h"
#include "inject/process/session.h"
#include "inject/process/startup.h"
#include "run/log_locks.h"
#include "trace/input.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct journal_ring *ring;
static struct buffer unread; /* the start of a message */
static struct backlog backlog;
static pid_t traced_process;

static void empty_ring(void)
{
    uint64_t taken = ring->taken;
    size_t size = ring->written - taken;
    size_t at = taken % JOURNAL_RING_BYTES;
    size_t before_wrap = min_u64(size, JOURNAL_RING_BYTES - at);
    buffer_append(&unread, ring->bytes + at, before_wrap);
    buffer_append(&unread, ring->bytes, size - before_wrap);
    ring->taken = taken + size;
    backlog.failed |= unread.failed;

    size_t used = 0;
    for (struct message_header header; unread.size - used >= sizeof header;) {
        memcpy(&header, unread.data + used, sizeof header);
        if (unread.size - used - sizeof header < header.size)
            break;
        backlog_add(&backlog, header, unread.data + used + sizeof header);
        used += sizeof header + header.size;
    }
    if (used > 0)
        memmove(unread.data, unread.data + used, unread.size -= used);
}

static void *follow_journal(void *unused)
{
    (void)unused;
    for (char bells[256]; read(JOURNAL_BELL_FD, bells, sizeof bells) > 0;) {
        pthread_mutex_lock(&lock);
        empty_ring();
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

/* Leaves the file as it was after the last batch that is known to be whole. */
static void cut_back(struct launch_files *files, struct extent_message extent, enum trace_role role,
                     struct manifest_entry *entry)
{
    struct trace_file *trace = &files->traces[role];
    if (trace->format == FORMAT_NONE)
        return;
    if (trace->format == FORMAT_CLP)
        launch_files_name(files, trace_format_suffix(FORMAT_NDJSON), trace->name);
    struct output_path path;
    struct error ignored;
    struct stat status;
    if (!session_path(trace->name, &path, &ignored))
        return;
    if (extent.bytes == 0) {
        unlink(path.open);
    } else if (stat(path.open, &status) == 0 && (uint64_t)status.st_size >= extent.bytes &&
               truncate(path.open, (off_t)extent.bytes) == 0) {
        entry->file = trace->name;
        entry->records = extent.records;
        entry->bytes = extent.bytes;
    }
    output_path_free(&path);
}

static void close_as_it_is(const struct open_launch *open, struct kernel *kernel,
                           const struct trace_launch *launch)
{
    struct launch_files files;
    launch_files_init(&files, kernel, launch);
    struct manifest_entry entry = {
        .launch = launch,
        .device = kernel->device.ordinal,
        .device_uuid = kernel->device.uuid,
        .incomplete = REASON_NOT_WRITTEN,
    };
    for (unsigned role = TRACE_ROLES; role-- > 0;)
        cut_back(&files, open->extents[role], role, &entry);
    manifest_write(&entry);
    launch_files_free(&files);
}

static void write_anew(const struct open_launch *open, struct output *output)
{
    struct launch_files *files = output_files(output);
    files->folded = open->end.folded;
    if (!open->end.has_traces)
        launch_files_omit_traces(files);
    for (size_t at = 0; at < open->batches.size;) {
        uint64_t size_and_time[2];
        memcpy(size_and_time, open->batches.data + at, sizeof size_and_time);
        size_t size = size_and_time[0] - sizeof size_and_time[1];
        at += sizeof size_and_time;
        output_add_runs(output, size_and_time[1], open->batches.data + at, size);
        at += size;
    }
    struct event_sink *sink = output_sink(output);
    sink->end(sink, (struct stop){0});
}

/* Returns whether the launch will be whole. */
static bool finish_launch(const struct open_launch *open)
{
    struct launch_message message = backlog_launch(open);
    bool is_whole = open->has_ended && backlog_kernel(&backlog, message.kernel_id, true);
    struct kernel *kernel = backlog_kernel(&backlog, message.kernel_id, false);
    if (!kernel)
        return false;
    message.launch.kernel = &kernel->info;
    kernel->counts->traced = message.iteration;
    struct output *output = is_whole ? output_new(kernel, &message.launch) : NULL;
    if (output)
        write_anew(open, output);
    else
        close_as_it_is(open, kernel, &message.launch);
    return output != NULL;
}

/* The process may have ended between writing a launch's line and saying so. */
static void forget_listed_launches(void)
{
    struct input manifest = {.fd = -1};
    struct error ignored;
    struct span line;
    bool ok = backlog.launches.count > 0 && input_open(&manifest, manifest_path(), &ignored);
    while (ok && input_next_line(&manifest, &line, &ignored) && line.text) {
        uint64_t id;
        if (span_take(&line, "{\"type\":\"launch\",\"launch_id\":") &&
            span_take_number(&line, 10, &id))
            backlog_remove_launch(&backlog, id);
    }
    input_close(&manifest);
}

/* Cutting back is quick, and someone may be about to read those files, so it comes first. */
static void finish_launches(void)
{
    size_t cut = 0;
    for (int has_ended = 0; has_ended <= 1; has_ended++) {
        for (size_t i = 0; i < backlog.launches.capacity; i++) {
            const struct open_launch *open = backlog.launches.slots[i].value;
            if (open && open->has_ended == has_ended)
                cut += !finish_launch(open);
        }
    }
    outputs_wait();
    if (cut > 0)
        log_warning("the process ended before it had waited for %zu traced launch%s, which the "
                    "manifest marks as incomplete",
                    cut, cut == 1 ? "" : "es");
}

/* Only a profile that changed is written, but with the counts of all its kernel's copies. */
static struct profile_counts *gather_profiles(bool *has_unwritten)
{
    struct profile_counts *list = NULL;
    for (size_t i = 0; i < backlog.kernels.capacity; i++) {
        struct id_map_slot slot = backlog.kernels.slots[i];
        struct profile_counts *counts = slot.value ? backlog_counts(&backlog, slot.key) : NULL;
        if (!counts)
            continue;
        counts->is_unwritten = counts->is_unwritten && backlog_kernel(&backlog, slot.key, true);
        *has_unwritten |= counts->is_unwritten;
        counts->next = list;
        list = counts;
    }
    return list;
}

/* A draft's name ends in the id of the thread that was writing it. */
static bool is_dead_draft(struct span name)
{
    if (!span_take(&name, "kernel_") || !span_ends_with(name, ".part"))
        return false;
    const char *end = span_end(name) - strlen(".part");
    const char *dot = memrchr(name.text, '.', (size_t)(end - name.text));
    uint64_t thread;
    return dot && span_number(span_between(dot + 1, end), 10, &thread) &&
           (thread == (uint64_t)traced_process || (kill((pid_t)thread, 0) != 0 && errno == ESRCH));
}

static void remove_drafts(void)
{
    struct output_path folder;
    struct error ignored;
    DIR *listing = session_path("", &folder, &ignored) ? opendir(folder.open) : NULL;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        struct buffer path = {0};
        if (is_dead_draft(span_of(entry->d_name)))
            buffer_printf(&path, "%s%s", folder.open, entry->d_name);
        file_remove_temporary_folder(&path);
    }
    if (listing)
        closedir(listing);
    output_path_free(&folder);
}

static void finish(void)
{
    bool has_unwritten = false;
    struct profile_counts *profiles = backlog.failed ? NULL : gather_profiles(&has_unwritten);
    if (backlog.session.size == 0 ||
        (backlog.launches.count == 0 && !has_unwritten && !backlog.failed))
        return;
    session_resume(backlog.session.data);
    if (backlog.failed) {
        log_unchecked("the last launches were not written: memory ran out");
        return;
    }
    forget_listed_launches();
    finish_launches();
    profile_reports_write(profiles, true);
    remove_drafts();
}

/* The program's descriptors must close when it closes them. */
static void close_inherited_files(void)
{
    DIR *listing = opendir("/proc/self/fd");
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != dirfd(listing))
            close(fd);
    }
    if (listing)
        closedir(listing);
}

/* The first process ends once the second has greeted the program, or has failed. */
static void become_orphan(void)
{
    int started[2];
    if (pipe(started) != 0)
        _exit(EXIT_FAILURE);
    pid_t child = fork();
    if (child != 0) {
        char nothing;
        close(started[1]);
        _exit(read(started[0], &nothing, 1) != 0);
    }

    pthread_t thread;
    struct error err;
    if (!thread_start(&thread, "cutracer-follow", follow_journal, NULL, &err) ||
        write(JOURNAL_BELL_FD, "", 1) != 1)
        _exit(EXIT_FAILURE);
    close(started[0]);
    close(started[1]);
}

static _Noreturn void run_finisher(void)
{
    prctl(PR_SET_NAME, "cutracer-finish");
    close_inherited_files();
    ring = mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED, JOURNAL_RING_FD, 0);
    if (ring == MAP_FAILED || !session_load_settings())
        _exit(EXIT_FAILURE);
    traced_process = getppid();
    char log[PATH_MAX + 1] = "";
    if (read(JOURNAL_BELL_FD, log, PATH_MAX) > 1)
        log_lock_take(log, HELD_BY_FINISHER);
    become_orphan();
    if (lockf(JOURNAL_RING_FD, F_LOCK, 0) != 0)
        _exit(EXIT_FAILURE);

    pthread_mutex_lock(&lock);
    empty_ring();
    finish();
    unmatched_report_for(span_of_buffer(&backlog.names));
    _exit(EXIT_SUCCESS);
}

/* The loader jumps here without the return address that a call would push. It has not run the
   library's constructors either, which are what starts ThreadSanitizer. */
#ifdef __x86_64__
__attribute__((force_align_arg_pointer))
#endif
__attribute__((no_sanitize_thread)) _Noreturn void
finisher_main(void)
{
#ifdef __SANITIZE_THREAD__
    void __tsan_init(void);
    __tsan_init();
#endif
    run_finisher();
}
