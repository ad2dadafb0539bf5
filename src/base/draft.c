#include "base/draft.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *draft_begin(struct draft *draft, const char *target)
{
    /* Renaming onto a device or a pipe would replace it; onto a link, the link. */
    struct stat status;
    draft->path[0] = '\0';
    if (stat(target, &status) == 0 && !S_ISREG(status.st_mode))
        return target;
    if (!realpath(target, draft->target))
        snprintf(draft->target, sizeof draft->target, "%s", target);
    snprintf(draft->path, sizeof draft->path, "%s.%d.part", draft->target, gettid());
    return draft->path;
}

/* A private file stays private. */
static bool take_place(const struct draft *draft)
{
    struct stat earlier;
    if (stat(draft->target, &earlier) == 0)
        chmod(draft->path, earlier.st_mode & ACCESSPERMS);
    return rename(draft->path, draft->target) == 0;
}

bool draft_end(const struct draft *draft, bool keep, struct error *err)
{
    if (draft->path[0] == '\0' || (keep && take_place(draft)))
        return keep;
    if (keep)
        error_set(err, "%s: %s", draft->target, strerror(errno));
    unlink(draft->path);
    return false;
}
