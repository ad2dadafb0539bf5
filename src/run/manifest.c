#include "run/manifest.h"

#include "base/util.h"
#include "run/file_names.h"
#include "trace/convert.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SHOWN_NAME_LENGTH = 200,
};

void omissions_add(struct omissions *omissions, const char *format, ...)
{
    struct error reason;
    va_list args;
    va_start(args, format);
    vsnprintf(reason.message, sizeof reason.message, format, args);
    va_end(args);
    omissions->reasons.item_size = sizeof(uint64_t);
    uint64_t *count = dictionary_add(&omissions->reasons, span_of(reason.message));
    if (count)
        ++*count;
}

void omissions_list(const struct omissions *omissions, struct messages *messages)
{
    for (size_t i = 0; i < omissions->reasons.count; i++) {
        struct span reason = dictionary_key(&omissions->reasons, i);
        uint64_t count = *(uint64_t *)dictionary_item(&omissions->reasons, i);
        if (count > 1)
            messages_add(messages, "%.*s (%" PRIu64 " times)", SPAN_ARGS(reason), count);
        else
            messages_add(messages, "%.*s", SPAN_ARGS(reason));
    }
    if (omissions->without_warps > 0 && omissions->without_warps == omissions->launches)
        messages_add(messages, "--ctas and --warps chose no warp");
    struct error unmatched;
    for (size_t position = 0; filter_watch_next(&omissions->filters, &position, &unmatched);)
        messages_add(messages, "%s that was traced", unmatched.message);
}

void omissions_free(struct omissions *omissions)
{
    dictionary_free(&omissions->reasons);
    filter_watch_free(&omissions->filters);
}

/* NULL unless the field is a string. The caller frees it. */
static char *copy_text(struct fields fields, const char *name)
{
    struct span value = fields_get(fields, name);
    if (!value_opens_with(value, '"'))
        return NULL;
    struct buffer text = {0};
    value_append_text(value, &text);
    buffer_string(&text);
    return text.data;
}

static bool is_native(const char *file)
{
    return file && format_of_name(file) == FORMAT_NATIVE;
}

static bool lacks_chosen_warps(struct fields fields)
{
    return span_is(fields_get(fields, "has_chosen_warps"), "false");
}

static void add_trace(struct manifest *manifest, struct fields fields, char *file)
{
    manifest->launches.item_size = sizeof(struct logged_launch);
    struct span prefix = launch_prefix_of(file);
    struct logged_launch *launch = prefix.text ? dictionary_add(&manifest->launches, prefix) : NULL;
    if (!launch) {
        free(file);
        return;
    }
    struct logged_launch earlier = *launch;
    *launch = (struct logged_launch){
        .file = file,
        .incomplete = copy_text(fields, "incomplete"),
        .lacks_chosen_warps = lacks_chosen_warps(fields),
        .has_stale_native =
            !is_native(file) && (earlier.has_stale_native || is_native(earlier.file)),
    };
    value_unsigned(fields_get(fields, "records"), UINT64_MAX, &launch->records);
    free(earlier.file);
    free(earlier.incomplete);
}

static void add_launch(struct manifest *manifest, struct fields fields, struct omissions *omissions)
{
    char *kernel = copy_text(fields, "mangled_name");
    char *file = copy_text(fields, "file");
    char *declined = copy_text(fields, "declined");
    char *incomplete = file ? NULL : copy_text(fields, "incomplete");
    const char *name = kernel ? kernel : "a kernel";
    filter_watch_see(&omissions->filters, span_of(kernel ? kernel : ""));
    omissions->launches++;
    omissions->without_warps += lacks_chosen_warps(fields);
    if (declined)
        omissions_add(omissions, "%.*s ran untraced: %s", SHOWN_NAME_LENGTH, name, declined);
    else if (incomplete)
        omissions_add(omissions, "a launch of %.*s left no trace: %s", SHOWN_NAME_LENGTH, name,
                      incomplete);
    if (file)
        add_trace(manifest, fields, file);
    free(kernel);
    free(declined);
    free(incomplete);
}

static void add_line(struct manifest *manifest, struct fields fields, struct omissions *omissions)
{
    struct span type = fields_get(fields, "type");
    char *text = NULL;
    if (value_is_string(type, "launch"))
        add_launch(manifest, fields, omissions);
    else if (value_is_string(type, "process"))
        filter_watch_add(&omissions->filters, text = copy_text(fields, "kernel_filters"));
    else if (value_is_string(type, "unchecked") && (text = copy_text(fields, "reason")))
        omissions_add(omissions, "%s", text);
    free(text);
}

void manifest_read(struct manifest *manifest, const char *path, struct span only,
                   struct omissions *omissions)
{
    manifest->process_count++;
    struct error err;
    enum read_result result = READ_FAILED;
    struct trace_reader_options options = {.syntax = SYNTAX_JSON};
    struct trace_reader *reader = trace_reader_open(path, &options, &err);
    while (reader && (result = trace_reader_next(reader, &err)) == READ_ENTRY) {
        struct span file = trace_reader_field(reader, span_of("file"));
        if (!only.text ||
            (file.size > only.size && memcmp(file.text + 1, only.text, only.size) == 0))
            add_line(manifest, trace_reader_fields(reader), omissions);
    }
    if (result != READ_END)
        omissions_add(omissions, "a manifest cannot be read: %s", err.message);
    else if (trace_reader_incomplete(reader))
        omissions_add(omissions, "%s is incomplete: %s", path, trace_reader_incomplete(reader));
    trace_reader_close(reader);
}

struct logged_launch *manifest_find(const struct manifest *manifest, const char *name)
{
    struct span prefix = launch_prefix_of(name);
    return prefix.text ? dictionary_find(&manifest->launches, prefix) : NULL;
}

void manifest_free(struct manifest *manifest)
{
    for (size_t i = 0; i < manifest->launches.count; i++) {
        struct logged_launch *launch = dictionary_item(&manifest->launches, i);
        free(launch->file);
        free(launch->incomplete);
    }
    dictionary_free(&manifest->launches);
    manifest->process_count = 0;
}
