/* NDJSON until the trace ends, and then an archive made from it. */
#include "trace/format.h"

#include "base/leftovers.h"
#include "trace/clp.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char *draft_path(const struct trace_writer *writer)
{
    const char *path = writer->path;
    /* Lines come from another trace, so they are no launch's file, and must not be read as one. */
    if (!writer->launch) {
        char draft[PATH_MAX + 64];
        leftover_add_draft(path, ".lines", draft, sizeof draft);
        return strdup(draft);
    }
    const char *dot = strrchr(path, '.');
    bool has_suffix = dot && strcmp(dot, format_clp.suffix) == 0;
    int stem = has_suffix ? (int)(dot - path) : (int)strlen(path);
    char *draft;
    return asprintf(&draft, "%.*s.ndjson", stem, path) < 0 ? NULL : draft;
}

static bool finish(struct trace_writer *writer, const char *incomplete, struct error *err)
{
    (void)incomplete;
    int closed = close(writer->fd);
    writer->fd = -1;
    if (closed != 0)
        return fail(err, "%s: %s", writer->file_path, strerror(errno));
    bool ok = clp_compress(writer->file_path, writer->path, err);
    if (!ok && writer->launch)
        return fail_at(err, "the trace stays in %s", writer->file_path);
    unlink(writer->file_path);
    return ok;
}

const struct format format_clp = {
    .suffix = ".clp",
    .draft_path = draft_path,
    .begin = ndjson_begin,
    .encode = ndjson_encode,
    .pack_lines = piece_copy_lines,
    .finish = finish,
};
