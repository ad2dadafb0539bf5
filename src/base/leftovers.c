#include "base/leftovers.h"

#include "base/hash.h"
#include "base/span.h"
#include "base/util.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define DRAFT_MARK ".cutracer-"

enum {
    MAX_LEFTOVERS = 8, /* no command has half as many at once */
    ABANDONED_SECONDS = 24 * 60 * 60,
};

static struct leftover {
    atomic_bool is_taken;
    atomic_bool is_ready;
    char path[PATH_MAX];
} leftovers[MAX_LEFTOVERS];

static bool is_watching;
static _Atomic pid_t writer;

/* Not nftw, which allocates and so cannot run in a signal handler. */
static void remove_tree(int parent, const char *name)
{
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0) {
        unlinkat(parent, name, 0);
        return;
    }
    _Alignas(struct dirent64) char entries[1024];
    for (ssize_t size; (size = getdents64(folder, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                remove_tree(folder, entry->d_name);
            at += entry->d_reclen;
        }
    }
    close(folder);
    unlinkat(parent, name, AT_REMOVEDIR);
}

void leftovers_remove(void)
{
    pid_t child = writer;
    if (child > 0 && kill(-child, SIGKILL) == 0)
        waitpid(child, NULL, 0);
    for (size_t i = 0; i < MAX_LEFTOVERS; i++) {
        if (leftovers[i].is_ready)
            remove_tree(AT_FDCWD, leftovers[i].path);
    }
}

static void clean_up_and_end(int number)
{
    leftovers_remove();
    signal(number, SIG_DFL);
    raise(number);
}

void leftovers_watch(void)
{
    static const int deadly[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXCPU, SIGXFSZ};
    struct sigaction action = {.sa_handler = clean_up_and_end};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < COUNT_OF(deadly); i++) {
        /* A signal that is ignored, as under nohup, stays so. */
        struct sigaction inherited;
        if (sigaction(deadly[i], NULL, &inherited) == 0 && inherited.sa_handler == SIG_DFL)
            sigaction(deadly[i], &action, NULL);
    }
    is_watching = true;
}

void leftover_add(const char *path)
{
    for (size_t i = 0; is_watching && strlen(path) < PATH_MAX && i < MAX_LEFTOVERS; i++) {
        if (!atomic_exchange(&leftovers[i].is_taken, true)) {
            snprintf(leftovers[i].path, PATH_MAX, "%s", path);
            leftovers[i].is_ready = true;
            return;
        }
    }
}

void leftover_forget(const char *path)
{
    for (size_t i = 0; is_watching && i < MAX_LEFTOVERS; i++) {
        if (leftovers[i].is_ready && strcmp(leftovers[i].path, path) == 0) {
            leftovers[i].is_ready = false;
            leftovers[i].is_taken = false;
        }
    }
}

/* Stands for the host and container, within which a thread's id means something. */
static uint32_t id_space(void)
{
    char host[HOST_NAME_MAX + 1] = "";
    struct stat namespace = {0};
    gethostname(host, sizeof host - 1);
    stat("/proc/self/ns/pid", &namespace);
    return (uint32_t)hash_mix(fnv1a(FNV_BASIS, host, strlen(host)) ^ namespace.st_ino);
}

/* Whether a writer elsewhere lives cannot be asked, so its draft must have lain for a day. */
static bool is_dead_draft(DIR *folder, const char *name)
{
    const char *mark = strstr(name, DRAFT_MARK);
    struct span rest = span_of(mark ? mark + strlen(DRAFT_MARK) : "");
    uint64_t space, thread;
    if (!span_take_number(&rest, 16, &space) || !span_take(&rest, ".") ||
        !span_take_number(&rest, 10, &thread) || !span_is(rest, ".part"))
        return false;
    if (space == id_space())
        return kill((pid_t)thread, 0) != 0 && errno == ESRCH;
    struct stat status;
    return fstatat(dirfd(folder), name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           status.st_mtime + ABANDONED_SECONDS < time(NULL);
}

void leftovers_clear_dead(const char *folder)
{
    DIR *entries = opendir(folder[0] ? folder : ".");
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (is_dead_draft(entries, entry->d_name))
            remove_tree(dirfd(entries), entry->d_name);
    }
    closedir(entries);
}

void leftover_name_draft(const char *target, const char *kind, char *path, size_t size)
{
    snprintf(path, size, "%s%s" DRAFT_MARK "%x.%d.part", target, kind, id_space(), gettid());
}

void leftover_add_draft(const char *target, const char *kind, char *path, size_t size)
{
    /* A traced program writes thousands of files to one folder, which the next run clears. */
    if (is_watching) {
        snprintf(path, size, "%s", target);
        leftovers_clear_dead(dirname(path));
    }
    leftover_name_draft(target, kind, path, size);
    leftover_add(path);
}

void leftover_remove(const char *path)
{
    remove_tree(AT_FDCWD, path);
    leftover_forget(path);
}

void leftovers_set_writer(pid_t child)
{
    writer = child;
}
