#include "trace/gaps.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    /* Smaller pieces come from a slow trace, which someone may be following with `tail`. */
    SMALLEST_GAP = 256 << 10,
    LARGEST_GAP = GAP_WINDOW_BYTES / 2,
    /* Plain writes use the last of the room, since they know at once how much has fitted. */
    LEAST_FREE_BYTES = 1 << 30,
};

void gaps_init(struct gaps *gaps)
{
    *gaps = (struct gaps){.fd = -1, .loss_lock = PTHREAD_MUTEX_INITIALIZER};
    for (unsigned i = 0; i < GAP_WINDOWS; i++)
        pthread_rwlock_init(&gaps->windows[i].unfilled, NULL);
}

/* Passing a limit on file size would raise a signal in the traced program. */
static bool has_room_in_memory(int fd)
{
    struct statfs system;
    struct rlimit limit;
    if (fstatfs(fd, &system) != 0 || getrlimit(RLIMIT_FSIZE, &limit) != 0)
        return false;
    bool has_room = system.f_blocks == 0 || system.f_bavail * system.f_bsize >= LEAST_FREE_BYTES;
    return system.f_type == TMPFS_MAGIC && has_room && limit.rlim_cur == RLIM_INFINITY;
}

/* The writer's own descriptor cannot be mapped, as it does not allow reading. */
static bool open_for_mapping(struct gaps *gaps, int fd)
{
    if (!gaps->was_opened) {
        char path[32];
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        gaps->fd = open(path, O_RDWR | O_CLOEXEC);
        gaps->was_opened = true;
    }
    return gaps->fd >= 0;
}

static void close_window(struct gap_window *window)
{
    if (!window->memory)
        return;
    pthread_rwlock_wrlock(&window->unfilled);
    munmap(window->memory, GAP_WINDOW_BYTES);
    window->memory = NULL;
    pthread_rwlock_unlock(&window->unfilled);
}

/* NULL if the gap's place cannot be mapped. */
static struct gap_window *window_for(struct gaps *gaps, const struct gap *gap)
{
    struct gap_window *window = &gaps->windows[gaps->newest];
    if (window->memory && gap->offset + gap->size <= window->offset + GAP_WINDOW_BYTES)
        return window;
    gaps->newest = (gaps->newest + 1) % GAP_WINDOWS;
    window = &gaps->windows[gaps->newest];
    close_window(window);
    window->offset = gap->offset - gap->offset % (unsigned)getpagesize();
    char *memory = mmap(NULL, GAP_WINDOW_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, gaps->fd,
                        (off_t)window->offset);
    window->memory = memory == MAP_FAILED ? NULL : memory;
    return window->memory ? window : NULL;
}

bool gap_leave(struct gaps *gaps, int fd, struct gap *gap)
{
    uint64_t end = gap->offset + gap->size;
    for (unsigned i = 0; i < GAP_WINDOWS; i++) {
        if (end > gaps->windows[i].offset + GAPS_REACH)
            close_window(&gaps->windows[i]);
    }
    if (gap->offset < GAPS_START || gap->size < SMALLEST_GAP || gap->size > LARGEST_GAP ||
        !has_room_in_memory(fd) || !open_for_mapping(gaps, fd))
        return false;

    gap->window = window_for(gaps, gap);
    if (!gap->window || ftruncate(fd, (off_t)end) != 0)
        return false;
    lseek(fd, (off_t)end, SEEK_SET);
    pthread_rwlock_rdlock(&gap->window->unfilled);
    gap->gaps = gaps;
    return true;
}

/* The kernel does the copying: if memory ran out or the file was cut, memcpy would raise SIGBUS. */
static bool copy_mapped(const struct gap *gap)
{
    struct iovec from = {(char *)gap->bytes, gap->size};
    struct iovec to = {gap->window->memory + (gap->offset - gap->window->offset), gap->size};
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == (ssize_t)gap->size;
}

static void note_loss(const struct gap *gap, int cause)
{
    struct gaps *gaps = gap->gaps;
    pthread_mutex_lock(&gaps->loss_lock);
    if (gaps->loss_cause == 0 || gap->offset < gaps->first_lost.offset) {
        gaps->first_lost = *gap;
        gaps->loss_cause = cause;
    }
    pthread_mutex_unlock(&gaps->loss_lock);
}

void gap_fill(const struct gap *gap)
{
    if (!gap->gaps)
        return;
    if (!copy_mapped(gap)) {
        ssize_t written = pwrite(gap->gaps->fd, gap->bytes, gap->size, (off_t)gap->offset);
        if (written != (ssize_t)gap->size)
            note_loss(gap, written < 0 ? errno : ENOSPC);
    }
    pthread_rwlock_unlock(&gap->window->unfilled);
}

void gaps_close(struct gaps *gaps)
{
    for (unsigned i = 0; i < GAP_WINDOWS; i++)
        close_window(&gaps->windows[i]);
    if (gaps->fd >= 0)
        close(gaps->fd);
    gaps->fd = -1;
    gaps->was_opened = true;
}
