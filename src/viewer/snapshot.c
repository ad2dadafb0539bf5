#include "viewer/snapshot.h"

#include "base/file.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* File times move in ticks of up to this. Once the tick has passed, a write changes the version. */
static const struct timespec CLOCK_TICK = {.tv_nsec = 10 * 1000 * 1000};

bool snapshot_version(const char *path, struct trace_version *version, struct error *err)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno == ENOENT ? fail(err, "%s does not exist yet", path)
                               : fail(err, "%s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return fail(err, "%s is not a regular file", path);
    snprintf(version->tag, sizeof version->tag, "\"%jx-%jx-%jx.%lx\"", (uintmax_t)status.st_ino,
             (uintmax_t)status.st_size, (uintmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    version->modified = status.st_mtime;
    return true;
}

/* Whether the first bracket is closed. This is no validation: Perfetto is more lenient than JSON,
   but gives up on a trace that stops short. */
static bool closes_its_bracket(const char *at, const char *end)
{
    size_t depth = 0;
    bool in_string = false;
    for (; at < end; at++) {
        if (*at == '"')
            in_string = !in_string;
        else if (in_string)
            at += *at == '\\';
        else if (*at == '[' || *at == '{')
            depth++;
        else if ((*at == ']' || *at == '}') && --depth == 0)
            return true;
    }
    return false;
}

bool snapshot_read(const char *path, const struct trace_version *version, struct buffer *content,
                   struct error *err)
{
    struct trace_version after;
    nanosleep(&CLOCK_TICK, NULL);
    if (!file_read(path, SNAPSHOT_LIMIT, content, err) || !snapshot_version(path, &after, err))
        return false;

    const char *text = buffer_string(content);
    if (content->failed)
        return fail_memory(err);
    const char *first = text + strspn(text, " \t\r\n");
    const char *end = text + content->size;
    if (first < end && *first != '[' && *first != '{')
        return fail(err, "%s is not a JSON trace: it must start with [ or {", path);
    if (strcmp(version->tag, after.tag) != 0 || !closes_its_bracket(first, end))
        return fail(err, "%s is not complete yet", path);
    return true;
}
