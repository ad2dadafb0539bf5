#include "run/trace_files.h"

#include "base/file.h"
#include "run/file_names.h"
#include "trace/convert.h"

#include <stdlib.h>
#include <sys/stat.h>

struct listed_trace {
    char *path;
    char *incomplete;
    uint64_t records;
    bool has_ended;
};

static struct listed_trace *listed_at(const struct trace_files *files, size_t number)
{
    return dictionary_item(&files->listed, number);
}

/* A native trace says for itself whether it is whole. */
static bool describe(struct listed_trace *trace, const struct run_folder *folder, const char *name)
{
    const struct logged_launch *launch = manifest_find(&folder->manifest, name);
    const char *incomplete = NULL;
    if (launch && have_same_base(launch->file, name)) {
        incomplete = launch->incomplete;
        trace->records = launch->records;
        trace->has_ended = !incomplete;
    } else if (!launch && run_file_of(name) != RUN_FILE_NONE &&
               (folder->has_own_log || folder->manifest.process_count > 0)) {
        incomplete = "the manifest has no line for it, so its launch has not been seen to end";
    }
    if (format_of_name(name) == FORMAT_NATIVE) {
        trace->records = 0;
        return true;
    }
    return !incomplete || (trace->incomplete = strdup(incomplete));
}

/* `folder` is NULL for what has none, such as standard input. */
static bool add_path(struct trace_files *files, const char *path, const struct run_folder *folder,
                     const char *name, struct error *err)
{
    files->listed.item_size = sizeof(struct listed_trace);
    size_t number = files->listed.count;
    struct listed_trace *trace =
        dictionary_add(&files->listed, files->prefers_native ? span_of(path) : KEY_OF(number));
    if (trace && trace->path)
        return true;
    return (trace && (trace->path = strdup(path)) && (!folder || describe(trace, folder, name))) ||
           fail_memory(err);
}

static bool add_folder(struct trace_files *files, const char *path, struct error *err)
{
    struct run *run = &files->run;
    size_t first = run->outputs.count;
    size_t first_process = run->processes.count;
    run->skips_traces = files->wants_profiles;
    bool ok = run_read(run, path, err);
    for (size_t i = first_process; files->is_gate && i < run->processes.count; i++) {
        if (run->processes.items[i]->has_journal)
            omissions_add(&run->omissions, "the process of %s has not been seen to end",
                          run->processes.items[i]->prefix);
    }

    struct buffer text = {0};
    for (size_t i = first; ok && i < run->outputs.count; i++) {
        const struct run_output *output = &run->outputs.items[i];
        if (output->kind != (files->wants_profiles ? RUN_PROFILE : RUN_TRACE))
            continue;
        run_output_path(output, &text);
        ok = text.failed
                 ? fail_memory(err)
                 : add_path(files, text.data, files->wants_profiles ? NULL : output->process,
                            output->name, err);
    }
    buffer_free(&text);
    return ok;
}

static const struct run_folder *open_parent(struct trace_files *files, struct span prefix,
                                            const char *name)
{
    bool is_same = files->latest && span_is(prefix, files->latest->prefix);
    /* A shell may have made the operands from a pattern a moment ago. */
    if (!is_same && run_folder_finish(prefix, &files->run.omissions))
        omissions_add(&files->run.omissions,
                      "the last launches in %.*s were written only now, after these traces were "
                      "named; name the folder, or run this again",
                      SPAN_ARGS(prefix.size > 0 ? prefix : span_of("./")));
    if (!is_same || files->latest->is_partial) {
        run_folder_close(files->latest);
        files->latest = run_folder_open_around(prefix, is_same ? NULL : name);
    }
    return files->latest;
}

bool trace_files_add_one(struct trace_files *files, const char *path, struct error *err)
{
    if (files->wants_profiles || format_of_name(path) == FORMAT_NONE)
        return add_path(files, path, NULL, NULL, err);

    struct buffer text = {0};
    buffer_append(&text, path, strlen(path) - span_ends_with(span_of(path), "/"));
    const char *name = basename(buffer_string(&text));
    const struct run_folder *folder =
        open_parent(files, span_between(buffer_string(&text), name), name);
    const char *chosen = folder && files->prefers_native ? run_folder_choose(folder, name) : NULL;

    const struct logged_launch *launch = folder ? manifest_find(&folder->manifest, name) : NULL;
    files->run.omissions.launches++;
    files->run.omissions.without_warps += launch && launch->lacks_chosen_warps;

    struct buffer native = {0};
    if (chosen && format_of_name(chosen) == FORMAT_NATIVE && have_same_base(chosen, name)) {
        buffer_printf(&native, "%s%s", folder->prefix, name = chosen);
        path = buffer_string(&native);
    }
    bool ok = folder ? add_path(files, path, folder, name, err) : fail_memory(err);
    buffer_free(&native);
    buffer_free(&text);
    return ok;
}

static bool refuse_empty(struct trace_files *files, const char *path, struct error *err)
{
    const char *kind = files->wants_profiles ? "profile" : "trace";
    if (files->is_gate) {
        omissions_add(&files->run.omissions, "%s: the folder holds no %s", path, kind);
        return true;
    }
    struct messages reasons = {0};
    omissions_list(&files->run.omissions, &reasons);
    const char *first = messages_next(reasons.count > 0 ? &reasons : &files->run.notes, NULL);
    error_set(err, "%s: the folder holds no %s%s%s", path, kind, first ? "; " : "",
              first ? first : "");
    messages_free(&reasons);
    return false;
}

static bool add_operand(struct trace_files *files, const char *path, struct error *err)
{
    struct stat status;
    if (path_is_standard(path) || stat(path, &status) != 0 || !S_ISDIR(status.st_mode) ||
        format_of_name(path) == FORMAT_CLP)
        return trace_files_add_one(files, path, err);
    files->has_folder = true;
    size_t before = trace_files_count(files);
    return add_folder(files, path, err) &&
           (trace_files_count(files) > before || refuse_empty(files, path, err));
}

bool trace_files_add(struct trace_files *files, char *const *paths, struct error *err)
{
    while (*paths && add_operand(files, *paths, err))
        paths++;
    return !*paths;
}

size_t trace_files_count(const struct trace_files *files)
{
    return files->listed.count;
}

const char *trace_files_at(const struct trace_files *files, size_t number)
{
    return listed_at(files, number)->path;
}

struct trace_reader_options trace_files_options(const struct trace_files *files, size_t number,
                                                const struct trace_reader_options *options)
{
    struct trace_reader_options informed = options ? *options : (struct trace_reader_options){0};
    informed.logged_incomplete = listed_at(files, number)->incomplete;
    informed.logged_records = listed_at(files, number)->records;
    return informed;
}

struct trace_reader *trace_files_open(const struct trace_files *files, size_t number,
                                      const struct trace_reader_options *options, struct error *err)
{
    struct trace_reader_options informed = trace_files_options(files, number, options);
    return trace_reader_open(trace_files_at(files, number), &informed, err);
}

bool trace_files_has_ended(const struct trace_files *files, size_t number)
{
    return listed_at(files, number)->has_ended;
}

bool trace_files_warn(const struct trace_files *files, const struct trace_reader_options *options)
{
    struct messages unchecked = {0};
    omissions_list(&files->run.omissions, &unchecked);
    for (const char *at = NULL; (at = messages_next(&files->run.notes, at));)
        trace_warn(options, "%s", at);
    for (const char *at = NULL; (at = messages_next(&unchecked, at));)
        trace_warn(options, "%s", at);
    bool has_unchecked = unchecked.count > 0;
    messages_free(&unchecked);
    return has_unchecked;
}

void trace_files_free(struct trace_files *files)
{
    for (size_t i = 0; i < trace_files_count(files); i++) {
        free(listed_at(files, i)->path);
        free(listed_at(files, i)->incomplete);
    }
    dictionary_free(&files->listed);
    run_free(&files->run);
    run_folder_close(files->latest);
    files->latest = NULL;
}
