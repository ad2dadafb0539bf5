#include "base/draft.h"

#include "base/file.h"
#include "base/leftovers.h"
#include "base/span.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_GUARDS = 8,
};

static struct guard {
    struct stat file;
    bool was_read;
} guards[MAX_GUARDS];
static size_t guard_count;

void draft_guard_target(const char *target)
{
    /* The target stays open, so that no later file gets its inode. */
    int fd = guard_count < MAX_GUARDS ? open(target, O_PATH | O_CLOEXEC) : -1;
    if (fd >= 0 && fstat(fd, &guards[guard_count].file) == 0)
        guard_count++;
}

static struct guard *guard_of(const struct stat *file)
{
    for (size_t i = 0; i < guard_count; i++) {
        if (file_is_same(&guards[i].file, file))
            return &guards[i];
    }
    return NULL;
}

void draft_note_input(int fd)
{
    struct stat file;
    struct guard *guard = guard_count > 0 && fstat(fd, &file) == 0 ? guard_of(&file) : NULL;
    if (guard)
        guard->was_read = true;
}

/* False for a device or a pipe, which renaming would replace. So it would a link. */
static bool find_target(struct draft *draft, const char *target)
{
    struct stat status;
    draft->path[0] = '\0';
    draft->is_unnamed = false;
    if (stat(target, &status) == 0 && !S_ISREG(status.st_mode))
        return false;
    if (!realpath(target, draft->target))
        snprintf(draft->target, sizeof draft->target, "%s", target);
    return true;
}

static const char *choose_name(struct draft *draft)
{
    leftover_add_draft(draft->target, "", draft->path, sizeof draft->path);
    return draft->path;
}

const char *draft_begin_named(struct draft *draft, const char *target)
{
    return find_target(draft, target) ? choose_name(draft) : target;
}

const char *draft_begin(struct draft *draft, const char *target)
{
    if (!find_target(draft, target))
        return target;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", draft->target);
    draft->fd = open(dirname(folder), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    draft->is_unnamed = draft->fd >= 0;
    if (!draft->is_unnamed)
        return choose_name(draft);
    snprintf(draft->path, sizeof draft->path, "/proc/thread-self/fd/%d", draft->fd);
    return draft->path;
}

static bool take_place(const struct draft *draft, struct error *err)
{
    struct stat earlier;
    if (stat(draft->target, &earlier) == 0) {
        const struct guard *guard = guard_of(&earlier);
        if (guard && guard->was_read)
            return fail(err, DRAFT_TARGET_IS_INPUT, draft->target);
        /* A private file stays private. */
        chmod(draft->path, earlier.st_mode & ACCESSPERMS);
    }
    return rename(draft->path, draft->target) == 0 ||
           fail(err, "%s: %s", draft->target, strerror(errno));
}

static bool end_named(const struct draft *draft, bool keep, struct error *err)
{
    keep = keep && take_place(draft, err);
    if (!keep)
        unlink(draft->path);
    leftover_forget(draft->path);
    return keep;
}

/* A link cannot replace a file, so the draft gets a name on its way. */
static bool keep_unnamed(const struct draft *draft, struct error *err)
{
    struct draft named = *draft;
    unlink(choose_name(&named));
    bool is_linked = linkat(AT_FDCWD, draft->path, AT_FDCWD, named.path, AT_SYMLINK_FOLLOW) == 0 ||
                     fail(err, "%s: %s", draft->target, strerror(errno));
    return end_named(&named, is_linked, err);
}

/* A writer's errors start with the path that it was given, which means nothing to the user. */
static void blame_target(const struct draft *draft, struct error *err)
{
    struct error original = *err;
    struct span rest = span_of(original.message);
    if (span_take(&rest, draft->path))
        error_set(err, "%s%s", draft->target, rest.text);
}

bool draft_end(const struct draft *draft, bool keep, struct error *err)
{
    if (draft->path[0] == '\0')
        return keep;
    if (!keep)
        blame_target(draft, err);
    if (!draft->is_unnamed)
        return end_named(draft, keep, err);
    keep = keep && keep_unnamed(draft, err);
    close(draft->fd);
    return keep;
}
