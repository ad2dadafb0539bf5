#include "base/leftovers.h"

#include "base/util.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_LEFTOVERS = 8, /* no command has half as many at once */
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

void leftovers_set_writer(pid_t child)
{
    writer = child;
}
