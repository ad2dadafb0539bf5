#include "run/log_locks.h"

#include "run/file_names.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    POLL_US = 2000,
    MOST_POLLS = 60 * 1000 * 1000 / POLL_US,
};

int log_lock_take(const char *path, enum log_holder holder)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd >= 0)
        fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK, .l_start = holder, .l_len = 1});
    return fd;
}

bool log_is_held(int fd, enum log_holder holder)
{
    struct flock lock = {.l_type = F_RDLCK, .l_start = holder, .l_len = 1};
    return fcntl(fd, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

static void await_finisher(DIR *folder, const char *log)
{
    int fd = openat(dirfd(folder), log, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    int polls = log_is_held(fd, HELD_BY_PROCESS) ? 0 : MOST_POLLS;
    while (polls-- > 0 && log_is_held(fd, HELD_BY_FINISHER))
        usleep(POLL_US);
    close(fd);
}

void await_finishers(const char *folder)
{
    DIR *entries = opendir(folder[0] ? folder : ".");
    if (!entries)
        return;
    for (struct dirent *entry; (entry = readdir(entries));) {
        if (run_file_of(entry->d_name) == RUN_FILE_MAIN_LOG)
            await_finisher(entries, entry->d_name);
    }
    closedir(entries);
}
