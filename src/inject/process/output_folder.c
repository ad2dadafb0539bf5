/* The claim is a lock on the folder itself, so it leaves no file and ends with the process. */
#include "inject/process/output_folder.h"

#include "base/file.h"
#include "run/log_locks.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static void descend(struct output_folder *folder, const char *name)
{

    buffer_printf(&folder->absolute, "%s%s", name, path_separator(name));
    buffer_printf(&folder->shown, "%s%s", name, path_separator(name));
}

static bool enter_given(struct output_folder *folder, const char *given, struct error *err)
{
    if (!given || given[0] != '/') {
        char working[PATH_MAX];
        if (!getcwd(working, sizeof working))
            return fail(err, "the working directory: %s", strerror(errno));
        buffer_printf(&folder->absolute, "%s/", working);
    }
    if (!given)
        return true;

    descend(folder, given);
    struct stat status;
    if (stat(given, &status) == 0) {
        errno = ENOTDIR;
        return S_ISDIR(status.st_mode) || fail(err, "%s is not a directory", given);
    }
    folder->was_created = true;
    return file_make_folders(given, err);
}

static bool enter_rank(struct output_folder *folder, struct error *err)
{
    if (folder->job.rank == NO_RANK)
        return true;
    char name[32];
    snprintf(name, sizeof name, "rank%d", folder->job.rank);
    descend(folder, name);
    return file_make_folders(buffer_string(&folder->absolute), err);
}

static bool take_lock(struct output_folder *folder)
{
    folder->lock = open(buffer_string(&folder->absolute), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->lock >= 0 && flock(folder->lock, LOCK_EX | LOCK_NB) != 0)
        output_folder_release(folder);
    return folder->lock >= 0;
}

/* Containers and hosts repeat each other's process ids, so only a new folder will do. */
static bool enter_private(struct output_folder *folder, struct error *err)
{
    const char *parent = buffer_string(&folder->absolute);
    char name[32];
    snprintf(name, sizeof name, "pid%d", getpid());
    for (int attempt = 2;; attempt++) {
        char path[PATH_MAX + sizeof name];
        snprintf(path, sizeof path, "%s%s", parent, name);
        if (mkdir(path, 0777) == 0)
            break;
        if (errno != EEXIST)
            return fail(err, "%s: %s", path, strerror(errno));
        snprintf(name, sizeof name, "pid%d_%d", getpid(), attempt);
    }
    descend(folder, name);
    folder->was_taken = true;
    take_lock(folder);
    return true;
}

static void clear_earlier_run(struct output_folder *folder)
{
    buffer_puts(&folder->run, buffer_string(&folder->absolute));
    const char *run = buffer_string(&folder->run);
    run_lock_take(&folder->run_lock, run);
    struct buffer name = {0};
    if (earlier_run_move_aside(run, &folder->job, &name, &folder->not_moved) && name.size > 0)
        error_set(&folder->moved, EARLIER_RUN_NOTICE, buffer_string(&folder->shown),
                  buffer_string(&name));
    buffer_free(&name);
}

bool output_folder_claim(struct output_folder *folder, const char *given, struct error *err)
{
    folder->job = job_of_this_process();
    if (!enter_given(folder, given, err))
        return false;
    clear_earlier_run(folder);
    if (!enter_rank(folder, err))
        return false;
    bool is_own = !folder_is_occupied(buffer_string(&folder->absolute)) && take_lock(folder);
    if (!is_own && !enter_private(folder, err))
        return false;

    /* Terminated now, so that threads can read both without writing. */
    buffer_string(&folder->absolute);
    buffer_string(&folder->shown);
    return !(folder->absolute.failed || folder->shown.failed) || fail_memory(err);
}

void output_folder_settle(struct output_folder *folder, const char *log_path)
{
    if (log_path)
        folder->log_lock = log_lock_take(log_path, HELD_BY_PROCESS);
    run_lock_release(&folder->run_lock);
}

void output_folder_release(struct output_folder *folder)
{
    /* Not LOCK_UN, which would unlock for the parent too. */
    if (folder->lock >= 0)
        close(folder->lock);
    if (folder->log_lock >= 0)
        close(folder->log_lock);
    folder->lock = folder->log_lock = -1;
}
