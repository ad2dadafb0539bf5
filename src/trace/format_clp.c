/* NDJSON until the trace ends, and then an archive made from it. */
#include "trace/format.h"

#include "base/leftovers.h"
#include "trace/clp.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char *draft_path(const struct trace_writer *writer)
{
    const char *path = writer->path;
    const char *dot = strrchr(path, '.');
    bool has_suffix = dot && strcmp(dot, format_clp.suffix) == 0;
    int stem = has_suffix ? (int)(dot - path) : (int)strlen(path);
    /* Lines come from another trace, which may well be the NDJSON file of the same name. */
    char *draft;
    int length = writer->launch ? asprintf(&draft, "%.*s.ndjson", stem, path)
                                : asprintf(&draft, "%.*s.%d.ndjson", stem, path, getpid());
    if (length >= 0 && !writer->launch)
        leftover_add(draft);
    return length < 0 ? NULL : draft;
}

static bool finish(struct trace_writer *writer, const char *incomplete, struct error *err)
{
    (void)incomplete;
    int closed = close(writer->fd);
    writer->fd = -1;
    if (closed != 0)
        return fail(err, "%s: %s", writer->file_path, strerror(errno));
    if (!clp_compress(writer->file_path, writer->path, err))
        return fail_at(err, "the trace stays in %s", writer->file_path);
    unlink(writer->file_path);
    return true;
}

const struct format format_clp = {
    .suffix = ".clp",
    .draft_path = draft_path,
    .begin = ndjson_begin,
    .encode = ndjson_encode,
    .pack_lines = piece_copy_lines,
    .finish = finish,
};
