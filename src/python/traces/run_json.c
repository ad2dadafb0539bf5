#include "python/traces/bridge.h"

#include "base/json/writer.h"
#include "python/traces/run_json.h"
#include "run/job.h"
#include "run/trace_files.h"

/* Its bytes stay even if they are not UTF-8, since Python opens it. */
static void put_path(struct buffer *json, const char *key, const char *path)
{
    json_put_value(json, key, span_of("\""));
    for (const char *at = path; *at; at++) {
        char escaped[8] = {*at};
        char *end = *at & 0x80 ? escaped + 1 : escape_write(escaped, (uint32_t)*at);
        buffer_append(json, escaped, (size_t)(end - escaped));
    }
    buffer_putc(json, '"');
}

static void put_launch(struct buffer *json, const char *key, const struct manifest *manifest,
                       const struct logged_launch *launch)
{
    json_open_object(json, key);
    json_put_unsigned(json, "launch_id", launch->id);
    json_put_span(json, "mangled_name", dictionary_key(&manifest->kernels, launch->kernel));
    json_put_unsigned(json, "records", launch->records);
    json_put_string(json, "incomplete", launch->incomplete);
    json_put_string(json, "declined", launch->declined);
    json_close_object(json);
}

static bool put_process(struct buffer *json, const struct run_folder *process, struct error *err)
{
    const struct manifest *manifest = &process->manifest;
    if (manifest->damage && !manifest->is_cut_off)
        return fail(err, "%s", manifest->damage);
    if (manifest->damage)
        bridge_warn(manifest->damage);

    json_open_object(json, NULL);
    put_path(json, "folder", process->prefix);
    rank_put(json, "rank", run_rank_of(process->prefix));
    json_open_array(json, "untraced");
    for (size_t i = manifest->first_of_newest; i < manifest->launches.count; i++) {
        const struct logged_launch *launch = &manifest->launches.items[i];
        if (!launch->has_trace && !launch->is_overwritten)
            put_launch(json, NULL, manifest, launch);
    }
    json_close_array(json);
    json_close_object(json);
    return true;
}

static void put_trace(struct buffer *json, const struct run_output *trace)
{
    json_open_object(json, NULL);
    put_path(json, "folder", trace->process->prefix);
    put_path(json, "name", trace->name);
    if (trace->launch && trace->launch->has_trace)
        put_launch(json, "logged", &trace->process->manifest, trace->launch);
    json_close_object(json);
}

bool run_append_json(const char *folder, struct buffer *json, struct error *err)
{
    /* By way of trace_files, so that a folder with no trace is refused as the commands do. */
    struct trace_files files = {0};
    const struct run *run = &files.run;
    bool ok = trace_files_add(&files, (char *[]){(char *)folder, NULL}, err);
    for (const char *note = NULL; (note = messages_next(&run->notes, note));)
        bridge_warn(note);

    json_open_object(json, NULL);
    json_open_array(json, "processes");
    for (size_t i = 0; ok && i < run->processes.count; i++)
        ok = put_process(json, run->processes.items[i], err);
    json_close_array(json);
    json_open_array(json, "traces");
    for (size_t i = 0; ok && i < run->outputs.count; i++) {
        if (run->outputs.items[i].kind == RUN_TRACE)
            put_trace(json, &run->outputs.items[i]);
    }
    json_close_array(json);
    json_close_object(json);
    trace_files_free(&files);
    return ok;
}
