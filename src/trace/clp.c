#include "trace/clp.h"

#include "base/array.h"
#include "base/file.h"
#include "base/leftovers.h"
#include "base/locate.h"
#include "base/subprocess.h"
#include "base/util.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    UUID_LENGTH = 36,
    LONGEST_RECORD = 16 << 10,
    COPY_STEP = 1 << 30,
};

/* Without an exit status, the statistics that both commands print when done must serve. */
static bool judge(struct subprocess *process, struct error *err)
{
    const char *printed = buffer_string(&process->printed);
    const char *complaint = strstr(printed, "[error]");
    if (process->status == SUBPROCESS_STATUS_LOST ? *printed == '{' && !complaint
                                                  : process->status == 0)
        return true;
    complaint = complaint ? complaint : printed;
    if (!*complaint)
        return fail(err, "failed without saying why");
    return fail(err, "%.*s", (int)strcspn(complaint, "\n"), complaint);
}

/* Keeps clp-s from taking a path for an option or a URL. */
static const char *as_argument(const char *path, struct buffer *argument)
{
    buffer_printf(argument, "%s%s", *path == '/' ? "" : "./", path);
    return buffer_string(argument);
}

static bool run_clp(const char *const command[3], const char *archive, const char *other,
                    struct error *err)
{
    char program[PATH_MAX];
    if (!locate_file("clp-s", LOCATE_PROGRAM, program))
        return fail(err, "the program clp-s was not found; `pip install yscope-clp-core` gets it");

    struct buffer paths[2] = {0};
    const char *first = as_argument(archive, &paths[0]);
    const char *second = as_argument(other, &paths[1]);
    const char *arguments[] = {program, command[0], command[1], command[2], first, second, NULL};
    struct subprocess process = {.arguments = arguments};
    bool ok = subprocess_run(&process, err) && judge(&process, err);
    buffer_free(&process.printed);
    buffer_free(&paths[0]);
    buffer_free(&paths[1]);
    return ok || fail_at(err, "%s", program);
}

static const char *next_name(DIR *folder)
{
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    }
    return NULL;
}

/* Removes a file, or a folder with the files in it. */
static void remove_flat(const char *path)
{
    DIR *folder = opendir(path);
    for (const char *name; (name = next_name(folder));)
        unlinkat(dirfd(folder), name, 0);
    if (folder)
        closedir(folder);
    remove(path);
}

/* clp-s names the files of an archive by UUID. */
static bool holds_other_files(const char *path)
{
    bool found = false;
    DIR *folder = opendir(path);
    for (const char *name; !found && (name = next_name(folder));)
        found = strspn(name, "0123456789abcdef-") != UUID_LENGTH || name[UUID_LENGTH];
    if (folder)
        closedir(folder);
    return found;
}

/* clp-s adds to an archive that exists, so it gets a new folder, which then replaces the old. */
bool clp_compress(const char *ndjson_path, const char *archive, struct error *err)
{
    static const char *const command[] = {"c", "--single-file-archive", "--print-archive-stats"};
    if (holds_other_files(archive))
        return fail(err, "%s exists, and is not a CLP archive", archive);
    char draft[PATH_MAX + 32];
    leftover_add_draft(archive, "", draft, sizeof draft);
    remove_flat(draft);

    bool ok = run_clp(command, draft, ndjson_path, err);
    leftover_forget(draft);
    if (ok) {
        remove_flat(archive);
        ok = rename(draft, archive) == 0 || fail(err, "%s: %s", archive, strerror(errno));
    }
    remove_flat(draft);
    return ok;
}

/* A large trace unpacks to several files, whose names say nothing of their order. */
struct segment {
    int fd;
    uint64_t first_index; /* 0 for the one with the metadata */
};

ARRAY_TYPE(segments, struct segment);

static uint64_t first_index_in(int fd)
{
    static const char key[] = "\"trace_index\":";
    char start[LONGEST_RECORD] = {0};
    if (pread(fd, start, sizeof start - 1, 0) < 0)
        return 0;
    start[strcspn(start, "\n")] = '\0';
    const char *found = strstr(start, key);
    return found ? strtoull(found + strlen(key), NULL, 10) + 1 : 0;
}

static int compare_segments(const void *left, const void *right)
{
    const struct segment *a = left;
    const struct segment *b = right;
    return compare_u64(a->first_index, b->first_index);
}

static bool open_segments(const char *path, struct segments *segments, struct error *err)
{
    DIR *folder = opendir(path);
    if (!folder)
        return fail(err, "%s: %s", path, strerror(errno));
    bool ok = true;
    for (const char *name; ok && (name = next_name(folder));) {
        int fd = array_reserve(segments, 1) ? openat(dirfd(folder), name, O_RDWR | O_CLOEXEC) : -1;
        ok = fd >= 0 || fail(err, "%s/%s: %s", path, name, strerror(errno));
        if (ok)
            array_push(segments, (struct segment){fd, first_index_in(fd)});
    }
    closedir(folder);
    return ok;
}

/* Appends the later segments to the first. */
static bool join_segments(struct segment *segments, size_t count, struct error *err)
{
    qsort(segments, count, sizeof *segments, compare_segments);
    lseek(segments[0].fd, 0, SEEK_END);
    for (size_t i = 1; i < count;) {
        ssize_t copied = sendfile(segments[0].fd, segments[i].fd, NULL, COPY_STEP);
        if (copied < 0)
            return fail(err, "cannot unpack it: %s", strerror(errno));
        i += copied == 0;
    }
    lseek(segments[0].fd, 0, SEEK_SET);
    return true;
}

static int unpack(const char *archive, const char *folder, struct error *err)
{
    static const char *const command[] = {"x", "--ordered", "--print-ordered-chunk-stats"};
    struct segments list = {0};
    bool ok = run_clp(command, archive, folder, err) && open_segments(folder, &list, err);
    struct segment *segments = list.items;
    size_t count = segments ? list.count : 0;
    if (ok && count == 0)
        ok = fail(err, "the archive is empty");
    ok = ok && join_segments(segments, count, err);

    int fd = ok ? segments[0].fd : -1;
    for (size_t i = ok ? 1 : 0; i < count; i++)
        close(segments[i].fd);
    array_free(&list);
    return fd;
}

int clp_open_lines(const char *archive, struct error *err)
{
    struct buffer folder = {0};
    int fd = file_make_temporary_folder(&folder, err) ? unpack(archive, folder.data, err) : -1;
    file_remove_temporary_folder(&folder);
    if (fd < 0)
        error_prefix(err, "%s", archive);
    return fd;
}
