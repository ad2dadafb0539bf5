#include "run/log_locks.h"

#include <fcntl.h>

int log_lock_take(const char *path, enum log_holder holder)
{
    int fd = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0)
        fcntl(fd, holder == HELD_BY_FINISHER ? F_OFD_SETLKW : F_OFD_SETLK,
              &(struct flock){.l_type = F_WRLCK, .l_start = holder, .l_len = 1});
    return fd;
}

bool log_has_locks(int fd)
{
    return fcntl(fd, F_OFD_GETLK, &(struct flock){.l_type = F_RDLCK}) == 0;
}

bool log_is_held(int fd, enum log_holder holder)
{
    struct flock lock = {.l_type = F_RDLCK, .l_start = holder, .l_len = 1};
    return fcntl(fd, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}
