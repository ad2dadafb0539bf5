#include "run/run.h"

#include "run/file_names.h"
#include "run/job.h"
#include "run/other_runs.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_RANK_DIGITS = 9,
};

const char *run_output_path(const struct run_output *output, struct buffer *path)
{
    path->size = 0;
    buffer_printf(path, "%s%s", output->process->prefix, output->name);
    return buffer_string(path);
}

static bool stands_for_launch(struct run *run, const struct run_folder *folder, const char *name)
{
    const char *chosen = run_folder_choose(folder, name);
    if (!chosen)
        messages_add(&run->notes, "%s%s is left out: it is not a launch of the folder's run",
                     folder->prefix, name);
    return chosen && strcmp(chosen, name) == 0;
}

static bool read_folder(struct run *run, const char *prefix, const struct dictionary *left_out,
                        struct error *err);

/* A process's folder belongs to the runs of its parent. Any other has runs of its own. */
static bool add_subfolder(struct run *run, const struct run_folder *folder, const char *name,
                          const struct dictionary *left_out, struct error *err)
{
    struct buffer path = {0};
    struct stat status;
    buffer_printf(&path, "%s%s", folder->prefix, name);
    bool is_folder = lstat(buffer_string(&path), &status) == 0 && S_ISDIR(status.st_mode);
    buffer_putc(&path, '/');
    const char *prefix = buffer_string(&path);
    bool ok = !path.failed || fail_memory(err);
    if (ok && is_folder)
        ok = is_process_folder_name(name) ? read_folder(run, prefix, left_out, err)
                                          : run_read(run, prefix, err);
    buffer_free(&path);
    return ok;
}

static bool add_entry(struct run *run, struct run_folder *folder, const char *name,
                      const struct dictionary *left_out, struct error *err)
{
    struct span rest = span_of(name);
    if (name[0] == '.' || span_take(&rest, EARLIER_RUN_PREFIX))
        return true;
    if (dictionary_find(left_out, span_of(folder->prefix)))
        return is_trace_name(name) || add_subfolder(run, folder, name, left_out, err);

    struct logged_launch *launch = manifest_find(&folder->manifest, name);
    struct run_output output = {RUN_TRACE, folder, name, launch};
    if (is_trace_name(name)) {
        if (run->skips_traces || !stands_for_launch(run, folder, name))
            return true;
        if (launch)
            launch->has_trace = have_same_base(launch->file, name);
    } else if (span_ends_with(rest, "_profile.json")) {
        output.kind = RUN_PROFILE;
    } else if (launch_prefix_of(name).text && run_file_of(name) != RUN_FILE_NONE) {
        output.kind = RUN_REPORT;
    } else {
        return add_subfolder(run, folder, name, left_out, err);
    }
    folder->is_of_process = true;
    return array_push(&run->outputs, output) || fail_memory(err);
}

static void note_missing(struct run *run, const struct run_folder *folder)
{
    const struct manifest *manifest = &folder->manifest;
    for (size_t i = 0; !run->skips_traces && i < manifest->by_prefix.count; i++) {
        size_t number = *(size_t *)dictionary_item(&manifest->by_prefix, i);
        const struct logged_launch *launch = &manifest->launches.items[number];
        if (!launch->has_trace)
            omissions_add(&run->omissions, "%s%s is in the manifest, but not in the folder",
                          folder->prefix, launch->file);
    }
    if (manifest->process_count > 1)
        messages_add(&run->notes, "%s has %zu manifests, so it may hold several runs",
                     folder->prefix, manifest->process_count);
}

static bool read_folder(struct run *run, const char *prefix, const struct dictionary *left_out,
                        struct error *err)
{
    bool is_read = !dictionary_find(left_out, span_of(prefix));
    struct omissions of_other_run = {0};
    struct run_folder *folder =
        run_folder_open(span_of(prefix), is_read ? &run->omissions : &of_other_run, err);
    omissions_free(&of_other_run);
    if (!folder)
        return false;

    bool ok = true;
    size_t outputs_before = run->outputs.count;
    for (int i = 0; ok && i < folder->entry_count; i++)
        ok = add_entry(run, folder, folder->entries[i]->d_name, left_out, err);
    if (ok && is_read)
        note_missing(run, folder);
    if (ok && is_read && folder->is_of_process) {
        if (array_push(&run->processes, folder))
            return true;
        ok = fail_memory(err);
    }
    if (!ok)
        run->outputs.count = outputs_before;
    run_folder_close(folder);
    return ok;
}

bool run_read(struct run *run, const char *path, struct error *err)
{
    struct buffer text = {0};
    struct dictionary left_out = {0};
    buffer_printf(&text, "%s%s", path, span_ends_with(span_of(path), "/") ? "" : "/");
    const char *prefix = buffer_string(&text);
    bool ok = (!text.failed || fail_memory(err)) && other_runs_find(prefix, run, &left_out, err) &&
              read_folder(run, prefix, &left_out, err);
    dictionary_free(&left_out);
    buffer_free(&text);
    return ok;
}

void run_free(struct run *run)
{
    for (size_t i = 0; i < run->processes.count; i++)
        run_folder_close(run->processes.items[i]);
    array_free(&run->processes);
    array_free(&run->outputs);
    omissions_free(&run->omissions);
    messages_free(&run->notes);
}

/* Takes the last name off a path, going by its text alone, since a link may be what is so named. */
static struct span take_last_name(struct span *path)
{
    for (size_t skipped = 0; path->size > 0;) {
        const char *slash = memrchr(path->text, '/', path->size);
        struct span name = span_between(slash ? slash + 1 : path->text, span_end(*path));
        path->size = slash ? (size_t)(slash - path->text) : 0;
        if (span_is(name, ".."))
            skipped++;
        else if (name.size > 0 && !span_is(name, ".") && skipped-- == 0)
            return name;
    }
    return span_of("");
}

int run_rank_of(const char *folder)
{
    struct buffer absolute = {0};
    char *here = folder[0] == '/' ? NULL : getcwd(NULL, 0);
    buffer_printf(&absolute, "%s/%s", here ? here : "", folder);
    free(here);

    /* A process that finds its rank's folder taken writes to pid<p> inside that. */
    struct span path = span_of_buffer(&absolute);
    struct span name = take_last_name(&path);
    if (span_take(&name, "pid"))
        name = take_last_name(&path);
    uint64_t rank;
    bool has_rank =
        span_take(&name, "rank") && name.size <= MAX_RANK_DIGITS && span_number(name, 10, &rank);
    buffer_free(&absolute);
    return has_rank ? (int)rank : NO_RANK;
}
