#include "query/trace_files.h"

#include "query/convert.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    /* The two traces of a launch are closed one after the other. */
    SLACK_SECONDS = 1,
};

enum native_beside trace_find_native(const char *path, struct buffer *native)
{
    enum trace_format format = format_of_name(path);
    if (format == FORMAT_NONE || format == FORMAT_NATIVE)
        return NATIVE_ABSENT;
    struct span base = span_of(path);
    base.size -= span_ends_with(base, "/") + strlen(trace_format_suffix(format));
    buffer_printf(native, "%.*s%s", SPAN_ARGS(base), trace_format_suffix(FORMAT_NATIVE));

    struct stat own;
    struct stat beside;
    if (stat(path, &own) != 0 || stat(buffer_string(native), &beside) != 0)
        return NATIVE_ABSENT;
    return beside.st_mtime + SLACK_SECONDS >= own.st_mtime ? NATIVE_CURRENT : NATIVE_OLDER;
}

static bool is_covered_by_native(const char *path)
{
    struct buffer native = {0};
    bool is_covered = trace_find_native(path, &native) == NATIVE_CURRENT;
    buffer_free(&native);
    return is_covered;
}

static bool add_path(struct trace_files *files, const char *path, struct error *err)
{
    char **slot = (char **)buffer_reserve(&files->paths, sizeof *slot);
    if (!slot || !(*slot = strdup(path)))
        return fail_memory(err);
    files->paths.size += sizeof *slot;
    return true;
}

/* A run's folder also holds logs, kernel events and reports. */
static bool is_trace_name(const char *name)
{
    struct span rest = span_of(name);
    enum trace_format format = format_of_name(name);
    if (format == FORMAT_NONE || span_take(&rest, "cutracer_") ||
        span_take(&rest, "kernel_events_") || span_ends_with(rest, "_warp_status_summary.ndjson"))
        return false;
    return format != FORMAT_TEXT || span_take(&rest, "kernel_");
}

static bool add_folder(struct trace_files *files, const char *folder, struct error *err);

static bool add_entry(struct trace_files *files, const char *folder, const char *name,
                      struct error *err)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s%s%s", folder, span_ends_with(span_of(folder), "/") ? "" : "/", name);
    const char *path = buffer_string(&text);

    struct stat status;
    bool ok = true;
    if (is_trace_name(name))
        ok = is_covered_by_native(path) || add_path(files, path, err);
    else if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
        ok = add_folder(files, path, err);
    buffer_free(&text);
    return ok;
}

static bool add_folder(struct trace_files *files, const char *folder, struct error *err)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, versionsort);
    if (count < 0)
        return fail(err, "%s: %s", folder, strerror(errno));
    bool ok = true;
    for (int i = 0; i < count; i++) {
        if (ok && entries[i]->d_name[0] != '.')
            ok = add_entry(files, folder, entries[i]->d_name, err);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

static bool add_operand(struct trace_files *files, const char *path, struct error *err)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode) || format_of_name(path) == FORMAT_CLP)
        return add_path(files, path, err);
    size_t before = trace_files_count(files);
    return add_folder(files, path, err) &&
           (trace_files_count(files) > before || fail(err, "%s: the folder holds no trace", path));
}

bool trace_files_add(struct trace_files *files, char *const *paths, struct error *err)
{
    while (*paths && add_operand(files, *paths, err))
        paths++;
    return !*paths;
}

size_t trace_files_count(const struct trace_files *files)
{
    return files->paths.size / sizeof(char *);
}

const char *trace_files_at(const struct trace_files *files, size_t number)
{
    return ((char **)files->paths.data)[number];
}

void trace_files_free(struct trace_files *files)
{
    for (size_t i = 0; i < trace_files_count(files); i++)
        free(((char **)files->paths.data)[i]);
    buffer_free(&files->paths);
}
