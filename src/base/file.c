#include "base/file.h"

#include "base/draft.h"
#include "base/leftovers.h"
#include "base/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_STEP = 1 << 20,
};

bool file_is_regular(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

uint64_t file_modification_time(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return 0;
    return (uint64_t)status.st_mtim.tv_sec * SECOND + (uint64_t)status.st_mtim.tv_nsec;
}

static bool read_to_end(int fd, size_t limit, struct buffer *content, struct error *err)
{
    struct stat status = {0};
    size_t start = content->size;
    draft_note_input(fd);
    bool too_large = fstat(fd, &status) == 0 && (size_t)status.st_size > limit;
    /* One byte more, so that finding the end does not move what has been read. */
    if (!too_large && status.st_size > 0)
        buffer_reserve(content, (size_t)status.st_size + 1);
    while (!too_large) {
        char *end = buffer_reserve(content, content->size < content->capacity ? 1 : READ_STEP);
        if (!end)
            return fail_memory(err);
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, end, content->capacity - content->size));
        if (count < 0)
            return fail(err, "%s", strerror(errno));
        if (count == 0)
            return true;
        content->size += (size_t)count;
        too_large = content->size - start > limit;
    }
    return fail(err, "larger than the limit of %zu bytes", limit);
}

bool file_read(const char *path, size_t limit, struct buffer *content, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail(err, "%s: %s", path, strerror(errno));
    bool ok = read_to_end(fd, limit, content, err);
    close(fd);
    return ok || fail_at(err, "%s", path);
}

bool file_read_operand(const char *path, size_t limit, struct buffer *content, struct error *err)
{
    if (!path_is_standard(path))
        return file_read(path, limit, content, err);
    return read_to_end(STDIN_FILENO, limit, content, err) || fail_at(err, "standard input");
}

static size_t write_until_error(int fd, const char *bytes, size_t count)
{
    size_t done = 0;
    while (done < count) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes + done, count - done));
        if (written < 0)
            break;
        done += (size_t)written;
    }
    return done;
}

bool file_write_all(int fd, const void *bytes, size_t count)
{
    return write_until_error(fd, bytes, count) == count;
}

size_t file_write_without_signals(int fd, const void *bytes, size_t count)
{
    sigset_t deadly, previous, pending;
    sigemptyset(&deadly);
    sigaddset(&deadly, SIGPIPE);
    sigaddset(&deadly, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &deadly, &previous);
    sigpending(&pending);

    size_t done = write_until_error(fd, bytes, count);
    int cause = errno;
    int raised = cause == EPIPE ? SIGPIPE : cause == EFBIG ? SIGXFSZ : 0;
    /* The signal is taken back, unless the program had one waiting already. */
    if (done < count && raised && !sigismember(&pending, raised)) {
        sigdelset(&deadly, raised == SIGPIPE ? SIGXFSZ : SIGPIPE);
        sigtimedwait(&deadly, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    errno = cause;
    return done;
}

static bool write_file(const char *path, const void *bytes, size_t count)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        return false;
    bool written = file_write_all(fd, bytes, count);
    return close(fd) == 0 && written;
}

bool file_replace(const char *path, const void *bytes, size_t count, struct error *err)
{
    struct draft draft;
    bool written = write_file(draft_begin_named(&draft, path), bytes, count) ||
                   fail(err, "%s: %s", path, strerror(errno));
    return draft_end(&draft, written, err);
}

bool file_make_folders(const char *path, struct error *err)
{
    char prefix[PATH_MAX];
    size_t length = strlen(path);
    if (length >= sizeof prefix)
        return fail(err, "%.64s...: %s", path, strerror(ENAMETOOLONG));

    for (size_t end = 1; end <= length; end++) {
        if (end < length && path[end] != '/')
            continue;
        memcpy(prefix, path, end);
        prefix[end] = '\0';
        if (mkdir(prefix, 0777) != 0 && errno != EEXIST)
            return fail(err, "%s: %s", prefix, strerror(errno));
    }
    return true;
}

bool file_make_parents(const char *path, struct error *err)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return true;
    char *folder = strndup(path, (size_t)(slash - path));
    bool ok = folder ? file_make_folders(folder, err) : fail_memory(err);
    free(folder);
    return ok;
}

const char *file_temporary_folder(void)
{
    const char *chosen = getenv("TMPDIR");
    return chosen && *chosen ? chosen : P_tmpdir;
}

bool file_make_temporary_folder(struct buffer *path, struct error *err)
{
    char parent[PATH_MAX];
    if (!realpath(file_temporary_folder(), parent))
        strcpy(parent, P_tmpdir);
    buffer_printf(path, "%s/cutracer-XXXXXX", parent);
    if (!path->failed && mkdtemp(path->data)) {
        leftover_add(path->data);
        return true;
    }
    buffer_free(path);
    return fail(err, "cannot make a folder in %s: %s", parent, strerror(errno));
}

void file_remove_temporary_folder(struct buffer *path)
{
    if (path->data)
        leftover_remove(path->data);
    buffer_free(path);
}

/* Relative paths are ignored, as the XDG specification asks. */
bool file_append_cache_folder(struct buffer *path)
{
    const char *cache = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    if (cache && cache[0] == '/')
        buffer_printf(path, "%s/cutracer", cache);
    else if (home && home[0] == '/')
        buffer_printf(path, "%s/.cache/cutracer", home);
    else
        return false;
    return !path->failed;
}
