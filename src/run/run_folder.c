#include "run/run_folder.h"

#include "base/file.h"
#include "run/file_names.h"
#include "run/finishers.h"
#include "trace/convert.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    UNDERSCORES_IN_OWN_LOG = 4, /* CUTracer's has no pid in its name */
};

bool is_trace_name(const char *name)
{
    struct span rest = span_of(name);
    enum trace_format format = format_of_name(name);
    if (format == FORMAT_NONE || name[0] == '.' || span_take(&rest, "cutracer_") ||
        span_take(&rest, "kernel_events_") || span_ends_with(rest, "_warp_status_summary.ndjson"))
        return false;
    return format != FORMAT_TEXT || span_take(&rest, "kernel_");
}

static struct span base_of(const char *name)
{
    struct span base = span_of(name);
    enum trace_format format = format_of_name(name);
    base.size -= format == FORMAT_NONE ? 0 : strlen(trace_format_suffix(format));
    return base;
}

bool have_same_base(const char *left, const char *right)
{
    return span_equal(base_of(left), base_of(right));
}

static struct span key_of(const struct run_folder *folder, const char *name)
{
    const struct logged_launch *launch = manifest_find(&folder->manifest, name);
    return base_of(launch ? launch->file : name);
}

/* Higher for a trace that is more likely to hold all of its launch. */
static int preference_of(const struct run_folder *folder, const char *name)
{
    enum {
        OF_SAME_BASE = 10,
        NAMED_BY_MANIFEST = 20,
        NATIVE_BESIDE = 30,
    };
    static const int of_format[FORMAT_COUNT] = {
        [FORMAT_TEXT] = 1,   [FORMAT_CLP] = 2,    [FORMAT_ZSTD] = 3,
        [FORMAT_NDJSON] = 4, [FORMAT_NATIVE] = 5,
    };
    const struct logged_launch *launch = manifest_find(&folder->manifest, name);
    enum trace_format format = format_of_name(name);
    if (!launch || !have_same_base(launch->file, name))
        return of_format[format];
    if (format == FORMAT_NATIVE)
        return launch->has_stale_native ? 0 : NATIVE_BESIDE;
    return strcmp(launch->file, name) == 0 ? NAMED_BY_MANIFEST : OF_SAME_BASE + of_format[format];
}

static bool choose_traces(struct run_folder *folder)
{
    folder->chosen.item_size = sizeof(const char *);
    for (int i = 0; i < folder->entry_count; i++) {
        const char *name = folder->entries[i]->d_name;
        if (!is_trace_name(name))
            continue;
        const char **best = dictionary_add(&folder->chosen, key_of(folder, name));
        if (!best)
            return false;
        if (!*best || preference_of(folder, name) > preference_of(folder, *best))
            *best = name;
    }
    return true;
}

static void read_manifest(struct manifest *manifest, const char *path, bool has_journal,
                          struct span only, struct omissions *omissions)
{
    manifest_read(manifest, path, only, omissions);
    if (manifest->lacks_lines)
        omissions_add(omissions, "%s has lost its last lines", path);
    else if (manifest->has_pending)
        omissions_add(omissions, "%s lacks launches that have not been seen to end", path);
    else if (manifest->lacks_end && !has_journal)
        omissions_add(omissions, "%s has lost its last lines, or its journal was deleted", path);
}

/* A process that selected no launch has no manifest, so only its log can tell of a lost one. */
static void seek_manifest(const char *prefix, const char *log_path, struct omissions *omissions)
{
    FILE *log = file_is_regular(log_path) ? fopen(log_path, "re") : NULL;
    char *line = NULL;
    struct buffer path = {0};
    for (size_t capacity = 0; log && path.size == 0 && getline(&line, &capacity, log) > 0;) {
        struct span rest = span_trim(span_of(line));
        if (span_take(&rest, MANIFEST_LOGGED))
            buffer_printf(&path, "%s%.*s", prefix, SPAN_ARGS(rest));
    }
    if (path.size > 0 && !file_is_regular(buffer_string(&path)))
        omissions_add(omissions, "%s is in the log, but not in the folder", buffer_string(&path));
    buffer_free(&path);
    free(line);
    if (log)
        fclose(log);
}

static void note_lost_manifest(const struct run_folder *folder, struct omissions *omissions)
{
    bool has_cubin = false;
    bool has_reason = false; /* to have one */
    for (int i = 0; i < folder->entry_count; i++) {
        const char *name = folder->entries[i]->d_name;
        enum run_file kind = run_file_of(name);
        has_cubin |= kind != RUN_FILE_NONE && span_ends_with(span_of(name), ".cubin");
        has_reason |= kind == RUN_FILE_MAIN_LOG || kind == RUN_FILE_PROFILE || is_trace_name(name);
        if (kind != RUN_FILE_MAIN_LOG)
            continue;
        struct buffer path = {0};
        buffer_printf(&path, "%s%s", folder->prefix, name);
        seek_manifest(folder->prefix, buffer_string(&path), omissions);
        buffer_free(&path);
    }
    if (has_cubin && !has_reason)
        omissions_add(omissions, "%s has cubins of traced kernels, but no log, manifest or trace",
                      folder->prefix);
}

static void read_logs(struct run_folder *folder, struct span only, struct omissions *omissions)
{
    for (int i = 0; i < folder->entry_count; i++) {
        const char *name = folder->entries[i]->d_name;
        enum run_file kind = run_file_of(name);
        folder->is_of_process |= kind == RUN_FILE_MANIFEST || kind == RUN_FILE_MAIN_LOG;
        folder->has_journal |= kind == RUN_FILE_JOURNAL; /* its name sorts ahead of a manifest's */
        struct buffer path = {0};
        buffer_printf(&path, "%s%s", folder->prefix, name);
        if (kind == RUN_FILE_MANIFEST)
            read_manifest(&folder->manifest, buffer_string(&path), folder->has_journal, only,
                          omissions);
        else if (kind == RUN_FILE_COUNTS)
            launch_counts_read(&folder->counts, buffer_string(&path), omissions);
        else if (kind == RUN_FILE_LOST_LINES)
            omissions_add(omissions, "%s: a process could not write its logs, as on a full disk",
                          buffer_string(&path));
        else if (kind == RUN_FILE_MAIN_LOG)
            folder->has_own_log |= span_count(span_of(name), '_') == UNDERSCORES_IN_OWN_LOG;
        buffer_free(&path);
    }
}

static int in_order_of_name(const void *left, const void *right)
{
    return versionsort((const struct dirent **)left, (const struct dirent **)right);
}

/* A run may have 100,000 files, and a script may name each of them in turn. */
static void keep_entries(struct run_folder *folder, struct span only)
{
    int kept = 0;
    for (int i = 0; i < folder->entry_count; i++) {
        struct span name = span_of(folder->entries[i]->d_name);
        if (!only.text || strncmp(name.text, only.text, only.size) == 0 ||
            span_take(&name, "cutracer_"))
            folder->entries[kept++] = folder->entries[i];
        else
            free(folder->entries[i]);
    }
    folder->entry_count = kept;
    if (kept > 0)
        qsort((void *)folder->entries, (size_t)kept, sizeof(struct dirent *), in_order_of_name);
}

/* Leaves in `*unlisted` why the folder cannot be listed, or 0. */
static struct run_folder *open_folder(struct span prefix, struct span only,
                                      struct omissions *omissions, int *unlisted)
{
    struct run_folder *folder = calloc(1, sizeof *folder);
    if (folder && (folder->prefix = strndup(prefix.text, prefix.size))) {
        const char *path = prefix.size > 0 ? folder->prefix : ".";
        folder->entry_count = scandir(path, &folder->entries, NULL, NULL);
        *unlisted = folder->entry_count < 0 ? errno : 0;
        keep_entries(folder, only);
        read_logs(folder, only, omissions);
        if (choose_traces(folder))
            return folder;
    }
    run_folder_close(folder);
    return NULL;
}

bool run_folder_finish(struct span prefix, struct omissions *omissions)
{
    struct buffer path = {0};
    struct messages pending = {0};
    buffer_append(&path, prefix.text, prefix.size);
    bool has_grown = finish_journals(buffer_string(&path), &pending);
    for (const char *at = NULL; (at = messages_next(&pending, at));)
        omissions_add(omissions, "%s", at);
    messages_free(&pending);
    buffer_free(&path);
    return has_grown;
}

struct run_folder *run_folder_open(struct span prefix, struct omissions *omissions,
                                   struct error *err)
{
    run_folder_finish(prefix, omissions);
    int unlisted = 0;
    struct run_folder *folder = open_folder(prefix, (struct span){0}, omissions, &unlisted);
    if (folder && folder->manifest.process_count == 0)
        note_lost_manifest(folder, omissions);
    if (folder && !unlisted)
        return folder;
    error_set(err, "%.*s: %s", SPAN_ARGS(prefix), strerror(unlisted ? unlisted : ENOMEM));
    run_folder_close(folder);
    return NULL;
}

struct run_folder *run_folder_open_around(struct span prefix, const char *name)
{
    struct span only = name ? launch_prefix_of(name) : (struct span){0};
    if (name && !only.text)
        only = base_of(name);
    struct omissions of_other_launches = {0};
    int unlisted;
    struct run_folder *folder = open_folder(prefix, only, &of_other_launches, &unlisted);
    omissions_free(&of_other_launches);
    if (folder)
        folder->is_partial = name != NULL;
    return folder;
}

void run_folder_close(struct run_folder *folder)
{
    if (!folder)
        return;
    for (int i = 0; i < folder->entry_count; i++)
        free(folder->entries[i]);
    free(folder->entries);
    free(folder->prefix);
    manifest_free(&folder->manifest);
    launch_counts_free(&folder->counts);
    dictionary_free(&folder->chosen);
    free(folder);
}

const char *run_folder_choose(const struct run_folder *folder, const char *name)
{
    if (folder->manifest.process_count > 0 && !launch_prefix_of(name).text)
        return NULL;
    const char *const *best = dictionary_find(&folder->chosen, key_of(folder, name));
    return best ? *best : name;
}
