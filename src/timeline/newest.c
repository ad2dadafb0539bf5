#include "timeline/newest.h"

#include "base/file.h"
#include "run/finishers.h"
#include "run/trace_files.h"
#include "trace/convert.h"

#include <sys/stat.h>

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? S_ISDIR(status.st_mode) && format_of_name(path) != FORMAT_CLP
                                    : span_ends_with(span_of(path), "/");
}

bool names_gpu_trace(const char *path)
{
    return is_folder(path) || format_of_name(path) != FORMAT_NONE;
}

/* Files come in order of name, so among those of one clock tick a later iteration wins. */
static const char *last_written(const struct trace_files *files)
{
    const char *newest = trace_files_at(files, 0);
    for (size_t i = 1; i < trace_files_count(files); i++) {
        if (file_modification_time(trace_files_at(files, i)) >= file_modification_time(newest))
            newest = trace_files_at(files, i);
    }
    return newest;
}

bool find_newest_trace(const char *path, struct buffer *found, struct error *err)
{
    struct trace_files files = {0};
    bool ok = true;
    if (!is_folder(path)) {
        struct error unused; /* a trace that was cut off says so itself */
        finish_journals_beside(path, &unused);
        buffer_puts(found, path);
    } else if ((ok = trace_files_add(&files, (char *[]){(char *)path, NULL}, err))) {
        buffer_puts(found, last_written(&files));
    }
    trace_files_free(&files);
    buffer_string(found);
    return ok && (!found->failed || fail_memory(err));
}
