/* Completes the files of a process that has ended, from its journal. It writes anew each launch
 * whose events are there, cuts the other open traces back to whole records, and marks those as
 * incomplete. If it is killed, the next one does the same. */
#include "inject/finisher/finisher.h"

#include "base/file.h"
#include "base/leftovers.h"
#include "base/util.h"
#include "inject/finisher/backlog.h"
#include "inject/launch/unmatched.h"
#include "inject/output/output.h"
#include "inject/process/log.h"
#include "inject/process/manifest.h"
#include "inject/process/session.h"
#include "inject/process/startup.h"
#include "run/file_names.h"
#include "run/finishers.h"
#include "run/log_locks.h"
#include "run/manifest.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

static struct backlog backlog;
static bool lacks_lines; /* the manifest does, which the lines to come would hide */

/* Every path is made from these, and none is taken from the journal. */
static char journal[PATH_MAX];
static char folder[PATH_MAX];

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

static void close_as_it_is(const struct open_launch *open)
{
    struct kernel *kernel = open->kernel;
    const struct trace_launch *launch = &open->launch;
    struct launch_files files;
    launch_files_init(&files, kernel, launch);
    struct manifest_entry entry = {
        .launch = launch,
        .device = kernel->device.ordinal,
        .device_uuid = kernel->device.uuid,
        .iteration = &open->iteration,
        .incomplete = REASON_NOT_WRITTEN,
        .lacks_stream = open->is_from_log,
    };
    for (unsigned role = TRACE_ROLES; !open->is_from_log && role-- > 0;)
        cut_back(&files, open->extents[role], role, &entry);
    manifest_write(&entry);
    launch_files_free(&files);
}

static void write_anew(const struct open_launch *open, struct output *output)
{
    struct launch_files *files = output_files(output);
    files->folded = (struct folded){open->end->folded_loops, open->end->folded_records};
    if (!open->end->has_traces)
        launch_files_omit_traces(files);
    for (size_t i = 0; i < open->batches.count; i++) {
        struct span batch = open->batches.items[i];
        uint64_t timestamp;
        memcpy(&timestamp, batch.text, sizeof timestamp);
        output_add_runs(output, timestamp, batch.text + sizeof timestamp,
                        batch.size - sizeof timestamp);
    }
    struct event_sink *sink = output_sink(output);
    sink->end(sink, (struct stop){0});
}

/* Returns whether the launch will be whole. */
static bool finish_launch(const struct open_launch *open)
{
    open->kernel->counts->traced = open->iteration;
    struct output *output = open->end ? output_new(open->kernel, &open->launch) : NULL;
    if (output)
        write_anew(open, output);
    else
        close_as_it_is(open);
    return output != NULL;
}

/* Cutting back is quick, and someone may be about to read those files, so it comes first. */
static void finish_launches(void)
{
    size_t cut = 0;
    for (int has_ended = 0; has_ended <= 1; has_ended++) {
        for (size_t i = 0; i < backlog.launches.capacity; i++) {
            const struct open_launch *open = backlog.launches.slots[i].value;
            if (open && (open->end != NULL) == has_ended)
                cut += !finish_launch(open);
        }
    }
    outputs_wait();
    if (cut > 0)
        log_warning("the process ended before it had waited for %zu traced launch%s, which the "
                    "manifest marks as incomplete",
                    cut, plural_es(cut));
}

static bool may_be_written(const char *name)
{
    struct span rest = span_of(name);
    if (span_take(&rest, "kernel_"))
        return run_file_of(name) != RUN_FILE_OTHER || !span_take(&rest, "events_");
    return span_take(&rest, "cutracer_") && !span_take(&rest, "earlier_");
}

/* In a folder that came from someone else, a link could lead a write out of it. */
static bool check_entries(struct error *err)
{
    DIR *listing = opendir(folder);
    bool ok = listing || fail(err, "%s: %s", folder, strerror(errno));
    for (const struct dirent *entry; ok && (entry = readdir(listing));) {
        struct stat status;
        if (entry->d_type != DT_REG && may_be_written(entry->d_name) &&
            fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
            ok = fail(err, "%s is not a plain file", entry->d_name);
    }
    if (listing)
        closedir(listing);
    return ok;
}

static bool can_write(const char *path, struct error *err)
{
    return access(path, W_OK) == 0 || fail(err, "%s: %s", path, strerror(errno));
}

/* Without room, the manifest is put back as it was, so that the next finisher does it all again. */
static bool write_backlog(const char *manifest, struct error *err)
{
    struct stat before;
    if (stat(manifest, &before) != 0)
        return fail(err, "%s: %s", manifest, strerror(errno));
    if (lacks_lines)
        log_unchecked("%s has lost its last lines", basename(manifest));
    if (backlog.lacks_log)
        log_unchecked("the main log cannot be read, so the process's last launches may be missing");
    finish_launches();
    profile_reports_write(backlog.profiles, true);
    leftovers_clear_dead(folder);
    if (!log_has_lacked_room())
        return true;
    TEMP_FAILURE_RETRY(truncate(manifest, before.st_size));
    return fail(err, "there is no room; free some, or read a copy of the folder");
}

static bool load_backlog(const char *log, const char *manifest_path, struct error *err)
{
    struct manifest manifest = {0};
    struct omissions unused = {0};
    manifest_resume(manifest_path); /* first, since it drops a line that was cut */
    if (file_is_regular(manifest_path))
        manifest_read(&manifest, manifest_path, (struct span){0}, &unused);
    bool ok = backlog_load(&backlog, journal, log, &manifest, err);
    lacks_lines = manifest.lacks_lines;
    omissions_free(&unused);
    manifest_free(&manifest);
    return ok;
}

static bool finish_beside(const char *log, const char *manifest, struct error *err)
{
    /* A process writes its journal's start long before it has a manifest. */
    struct stat status;
    bool is_unused = stat(journal, &status) == 0 && status.st_size == 0 && access(manifest, F_OK);
    if (!check_entries(err) || !(is_unused || load_backlog(log, manifest, err)))
        return false;
    bool has_work = backlog.launches.count > 0 || backlog.has_unwritten_profile ||
                    backlog.lacks_log || lacks_lines;
    if (has_work &&
        !(can_write(folder, err) && can_write(journal, err) && can_write(manifest, err)))
        return false;

    if (backlog.shown_folder)
        session_resume(folder, backlog.shown_folder, log);
    if (has_work && !write_backlog(manifest, err))
        return false;
    unmatched_report_for(span_of_buffer(&backlog.names));
    if (access(folder, W_OK) == 0 && manifest_end())
        unlink(journal);
    return true;
}

static bool finish(struct error *err)
{
    const char *name = basename(journal);
    if (run_file_of(name) != RUN_FILE_JOURNAL)
        return fail(err, "that is not the name of a journal");
    const char *process_name = name + strlen(JOURNAL_PREFIX); /* <time>_<pid> */
    memcpy(folder, name > journal ? journal : "./", name > journal ? (size_t)(name - journal) : 2);

    struct buffer log = {0};
    struct buffer manifest = {0};
    buffer_printf(&log, "%s" MAIN_LOG_PREFIX "%s.log", folder, process_name);
    buffer_printf(&manifest, "%s" MANIFEST_PREFIX "%s.jsonl", folder, process_name);
    bool ok = finish_beside(buffer_string(&log), buffer_string(&manifest), err);
    buffer_free(&log);
    buffer_free(&manifest);
    return ok;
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

/* A traced process that starts its own finisher keeps the finisher's stdin locked. It waits for the
   first process, and the second is then an orphan. */
static bool outlive_starter(void)
{
    return lockf(STDIN_FILENO, F_TLOCK, 0) == 0 ||
           (fork() == 0 && lockf(STDIN_FILENO, F_LOCK, 0) == 0);
}

/* Where the journal cannot be locked, only its process's host finishes it. So a lock on something
   that the host's processes share will do. */
static bool await_other_finishers(int own_lock)
{
    if (own_lock >= 0 && !log_has_locks(own_lock))
        flock(open("/proc/self/ns/pid", O_RDONLY | O_CLOEXEC), LOCK_EX);
    return access(journal, F_OK) == 0;
}

static _Noreturn void run_finisher(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    prctl(PR_SET_NAME, "cutracer-finish");
    close_inherited_files();
    if (pread(STDIN_FILENO, journal, sizeof journal - 1, 0) <= 0)
        _exit(EXIT_FAILURE);
    /* Whoever had the lock before may have done the work. */
    int lock = log_lock_take(journal, HELD_BY_FINISHER);
    struct error err;
    if (!outlive_starter() || !await_other_finishers(lock) || finish(&err))
        _exit(EXIT_SUCCESS);
    log_warning("%s" JOURNAL_UNFINISHED "%s", journal, err.message);
    _exit(EXIT_FAILURE);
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
