#include "run/manifest.h"

#include "base/util.h"
#include "run/file_names.h"
#include "trace/convert.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SHOWN_NAME_LENGTH = 200,
};

static char *copy_text(struct fields fields, const char *name)
{
    return value_copy_string(fields_get(fields, name));
}

static bool is_native(const char *file)
{
    return file && format_of_name(file) == FORMAT_NATIVE;
}

/* Lets manifest_find find the launch that was added last. */
static bool index_file(struct manifest *manifest)
{
    struct logged_launch *launch = array_last(&manifest->launches);
    struct span prefix = launch->file ? launch_prefix_of(launch->file) : (struct span){0};
    if (!prefix.text)
        return true;
    struct logged_launch *earlier = manifest_find(manifest, launch->file);
    if (earlier) {
        earlier->is_overwritten = true;
        launch->has_stale_native =
            !is_native(launch->file) && (earlier->has_stale_native || is_native(earlier->file));
    }
    size_t *position = dictionary_add(&manifest->by_prefix, prefix);
    if (position)
        *position = manifest->launches.count - 1;
    return position != NULL;
}

static bool index_traceless(struct manifest *manifest, struct fields fields)
{
    struct span checksum = fields_get(fields, "kernel_checksum");
    struct span iteration = fields_get(fields, "iteration");
    if (!iteration.text || !value_opens_with(checksum, '"'))
        return true;
    char prefix[64];
    snprintf(prefix, sizeof prefix, "kernel_%.*s_iter%.*s_", SPAN_ARGS(value_inside(checksum)),
             SPAN_ARGS(iteration));
    manifest->traceless.item_size = sizeof(size_t);
    size_t *position = dictionary_add(&manifest->traceless, span_of(prefix));
    if (position)
        *position = manifest->launches.count - 1;
    return position != NULL;
}

static void note_omissions(const struct logged_launch *launch, const char *kernel,
                           struct omissions *omissions)
{
    const char *name = kernel ? kernel : "a kernel";
    unmatched_filters_see(&omissions->filters, span_of(kernel ? kernel : ""));
    omissions->launches++;
    omissions->without_warps += launch->lacks_chosen_warps;
    if (launch->declined)
        omissions_add(omissions, "%.*s ran untraced: %s", SHOWN_NAME_LENGTH, name,
                      launch->declined);
    else if (launch->incomplete && !launch->file)
        omissions_add(omissions, "a launch of %.*s left no trace: %s", SHOWN_NAME_LENGTH, name,
                      launch->incomplete);
}

/* Only the first damage is kept. */
static void note_damage(struct manifest *manifest, const struct error *damage)
{
    if (!manifest->damage)
        manifest->damage = strdup(damage->message);
}

static uint64_t number_in(struct fields fields, const char *name, uint64_t max)
{
    uint64_t number;
    return value_unsigned(fields_get(fields, name), max, &number) ? number : 0;
}

static void read_source(const struct manifest *manifest, struct fields fields,
                        struct logged_launch *launch)
{
    uint64_t origin = number_in(fields, "origin", UINT32_MAX);
    launch->origin = origin ? id_map_get(&manifest->origin_ids, origin) : NULL;
    launch->occurrence = number_in(fields, "occurrence", UINT64_MAX);
    launch->stream = (uint32_t)number_in(fields, "stream", UINT32_MAX);
}

/* A second line with the same id replaces the first. False if memory runs out. */
static bool add_origin(struct manifest *manifest, struct trace_reader *reader)
{
    uint64_t id = number_in(trace_reader_fields(reader), "id", UINT32_MAX);
    struct origin *origin = id_map_get(&manifest->origin_ids, id);
    if (!origin && array_reserve(&manifest->origins, 1) &&
        (origin = id_map_obtain(&manifest->origin_ids, id, sizeof *origin)))
        array_push(&manifest->origins, origin);
    if (origin) {
        origin_free(origin);
        origin_read(origin, trace_reader_line(reader));
    }
    return origin != NULL;
}

/* False if memory runs out. */
static bool name_kernel(struct manifest *manifest, const char *kernel, struct logged_launch *launch)
{
    char *item = dictionary_add(&manifest->kernels, span_of(kernel ? kernel : ""));
    if (item)
        launch->kernel = (size_t)(item - (char *)dictionary_item(&manifest->kernels, 0));
    return item != NULL;
}

/* A second line for the same launch replaces the first. False if memory runs out. */
static bool add_stall(struct manifest *manifest, struct fields fields)
{
    uint64_t id = number_in(fields, "launch_id", UINT64_MAX);
    manifest->stalls.item_size = sizeof(struct logged_stall);
    struct logged_stall *stall = dictionary_add(&manifest->stalls, KEY_OF(id));
    if (!stall)
        return false;
    stall->launch.id = id;
    stall->seconds = number_in(fields, "seconds", UINT64_MAX);
    stall->has_ended = span_is(fields_get(fields, "has_ended"), "true");
    read_source(manifest, fields, &stall->launch);
    char *kernel = copy_text(fields, "mangled_name");
    bool ok = name_kernel(manifest, kernel, &stall->launch);
    free(kernel);
    return ok;
}

/* False if memory runs out. */
static bool add_launch(struct manifest *manifest, struct trace_reader *reader,
                       struct omissions *omissions)
{
    struct fields fields = trace_reader_fields(reader);
    if (!array_push(&manifest->launches, (struct logged_launch){
                                             .file = copy_text(fields, "file"),
                                             .incomplete = copy_text(fields, "incomplete"),
                                             .declined = copy_text(fields, "declined"),
                                             .lacks_chosen_warps = span_is(
                                                 fields_get(fields, "has_chosen_warps"), "false"),
                                         }))
        return false;
    struct logged_launch *launch = array_last(&manifest->launches);
    value_unsigned(fields_get(fields, "records"), UINT64_MAX, &launch->records);
    read_source(manifest, fields, launch);
    launch->was_queued = span_is(fields_get(fields, "has_begun"), "false");

    char *kernel = copy_text(fields, "mangled_name");
    if (!value_unsigned(fields_get(fields, "launch_id"), UINT64_MAX, &launch->id) || !kernel ||
        !*kernel) {
        struct error damage;
        struct span line = trace_reader_line(reader);
        error_set(&damage, "%s: a launch lacks its launch_id or mangled_name: %.*s",
                  trace_reader_name(reader), SPAN_ARGS(line));
        note_damage(manifest, &damage);
    }
    note_omissions(launch, kernel, omissions);
    bool ok = name_kernel(manifest, kernel, launch);
    free(kernel);
    return ok && index_file(manifest) && index_traceless(manifest, fields);
}

static bool add_line(struct manifest *manifest, struct trace_reader *reader,
                     struct omissions *omissions)
{
    struct fields fields = trace_reader_fields(reader);
    struct span type = fields_get(fields, "type");
    if (value_is_string(type, "launch"))
        return add_launch(manifest, reader, omissions);
    if (value_is_string(type, "origin"))
        return add_origin(manifest, reader);
    if (value_is_string(type, "stall"))
        return add_stall(manifest, fields);
    if (value_is_string(type, "pending"))
        manifest->has_pending = span_is(fields_get(fields, "has_launches"), "true");
    if (value_is_string(type, "process") || value_is_string(type, "end"))
        manifest->lacks_end = span_is(fields_get(fields, "has_journal"), "true");
    char *text = NULL;
    if (value_is_string(type, "process"))
        unmatched_filters_add(&omissions->filters, text = copy_text(fields, "kernel_filters"));
    else if (value_is_string(type, "unchecked") && (text = copy_text(fields, "reason")))
        omissions_add(omissions, "%s", text);
    free(text);
    return true;
}

void manifest_read(struct manifest *manifest, const char *path, struct span only,
                   struct omissions *omissions)
{
    manifest->kernels.item_size = 1;
    manifest->by_prefix.item_size = sizeof(size_t);
    manifest->process_count++;
    manifest->first_of_newest = manifest->launches.count;
    free(manifest->damage);
    manifest->damage = NULL;
    manifest->is_cut_off = manifest->lacks_end = manifest->has_pending = false;
    id_map_free(&manifest->origin_ids);

    struct error err;
    enum read_result result = READ_FAILED;
    struct trace_reader_options options = {.syntax = SYNTAX_JSON};
    struct trace_reader *reader = trace_reader_open(path, &options, &err);
    bool ok = reader != NULL;
    uint64_t line_count = 0;
    uint64_t stated_count = 1;
    while (ok && (result = trace_reader_next(reader, &err)) == READ_ENTRY) {
        if (line_count++ == 0)
            stated_count = number_in(trace_reader_fields(reader), "lines", UINT64_MAX);
        struct span file = trace_reader_field(reader, span_of("file"));
        if (!only.text ||
            (file.size > only.size && memcmp(file.text + 1, only.text, only.size) == 0))
            ok = add_line(manifest, reader, omissions) || fail_memory(&err);
    }
    if (result != READ_END) {
        omissions_add(omissions, "a manifest cannot be read: %s", err.message);
        note_damage(manifest, &err);
    } else if (trace_reader_incomplete(reader)) {
        error_set(&err, "%s is incomplete: %s", path, trace_reader_incomplete(reader));
        omissions_add(omissions, "%s", err.message);
        manifest->is_cut_off = !manifest->damage;
        note_damage(manifest, &err);
    }
    manifest->lacks_end = manifest->lacks_end && !manifest->damage;
    manifest->lacks_lines = line_count < stated_count && !manifest->damage;
    trace_reader_close(reader);
}

struct logged_launch *manifest_find(const struct manifest *manifest, const char *name)
{
    struct span prefix = launch_prefix_of(name);
    const size_t *position = prefix.text ? dictionary_find(&manifest->by_prefix, prefix) : NULL;
    return position ? &manifest->launches.items[*position] : NULL;
}

const struct logged_launch *manifest_find_reported(const struct manifest *manifest,
                                                   const char *name)
{
    const size_t *position = dictionary_find(&manifest->traceless, launch_prefix_of(name));
    return position ? &manifest->launches.items[*position] : manifest_find(manifest, name);
}

void manifest_free(struct manifest *manifest)
{
    for (size_t i = 0; i < manifest->launches.count; i++) {
        free(manifest->launches.items[i].file);
        free(manifest->launches.items[i].incomplete);
        free(manifest->launches.items[i].declined);
    }
    array_free(&manifest->launches);
    for (size_t i = 0; i < manifest->origins.count; i++) {
        origin_free(manifest->origins.items[i]);
        free(manifest->origins.items[i]);
    }
    array_free(&manifest->origins);
    id_map_free(&manifest->origin_ids);
    dictionary_free(&manifest->stalls);
    dictionary_free(&manifest->kernels);
    dictionary_free(&manifest->by_prefix);
    dictionary_free(&manifest->traceless);
    free(manifest->damage);
    *manifest = (struct manifest){0};
}
