#include "inject/launch_files.h"

#include "base/file.h"
#include "inject/kernel_text.h"
#include "inject/launch_log.h"
#include "inject/progress.h"
#include "inject/session.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct analysis *const analyses[ANALYSIS_COUNT] = {
    [ANALYSIS_HISTOGRAM] = &histogram_analysis,
};

void launch_files_init(struct launch_files *files, struct kernel *kernel,
                       const struct trace_launch *launch)
{
    *files = (struct launch_files){
        .kernel = kernel_hold(kernel),
        .launch = *launch,
        .iteration = atomic_fetch_add(&kernel->counts->traced, 1),
    };
}

void launch_files_free(struct launch_files *files)
{
    callstack_free(&files->launch.callstack);
    kernel_release(files->kernel);
    free(files->why_stopped);
}

bool launch_files_wants_records(const struct launch_files *files)
{
    return !files->has_stopped || session_config()->analyses != 0;
}

static void name_file(const struct launch_files *files, const char *suffix, char name[NAME_MAX + 1])
{
    char iteration[32];
    snprintf(iteration, sizeof iteration, "iter%" PRIu64 "_", files->iteration);
    kernel_file_name(files->kernel, iteration, suffix, name);
}

static void stop(struct launch_files *files, const char *why)
{
    if (!atomic_exchange(&files->has_stopped, true))
        files->why_stopped = strdup(why);
}

static void open_trace(struct launch_files *files)
{
    const struct config *config = session_config();
    struct trace_writer_options options = {config->format, config->zstd_level, config->size_limit};
    struct output_path path = {0};
    struct error err;
    char name[NAME_MAX + 1];
    name_file(files, trace_format_suffix(config->format), name);
    if (session_path(name, &path, &err))
        files->writer = trace_writer_open(path.open, &options, &files->launch,
                                          &files->kernel->twin->code.plan, &err);
    if (!files->writer)
        stop(files, err.message);
    output_path_free(&path);
}

void launch_files_open(struct launch_files *files)
{
    const struct config *config = session_config();
    files->launch.kernel = kernel_text_get(files->kernel);
    if (!files->launch.kernel) {
        files->launch.kernel = &files->kernel->facts;
        stop(files, "memory ran out");
        return;
    }
    if (config->format != FORMAT_NONE)
        open_trace(files);
    for (unsigned i = 0; i < ANALYSIS_COUNT; i++) {
        if (config->analyses & BIT(i) && !(files->analyses[i] = analyses[i]->start(&files->launch)))
            log_warning("launch %" PRIu64 " is not analysed: out of memory",
                        files->launch.launch_id);
    }
}

struct trace_piece *launch_files_encode(struct launch_files *files, const struct wire_batch *batch)
{
    static _Thread_local struct trace_piece *piece;
    if (!files->writer || files->has_stopped || batch->record_count == 0)
        return NULL;
    if (!piece)
        piece = trace_piece_new();
    struct error err = {"memory ran out"};
    if (piece && trace_writer_encode(files->writer, batch, piece, &err))
        return piece;
    stop(files, err.message);
    return NULL;
}

static void append_to_trace(struct launch_files *files, const struct trace_piece *piece)
{
    struct error err;
    enum trace_append_result result = trace_writer_append(files->writer, piece, &err);
    if (result == APPEND_OVER_LIMIT) {
        log_warning("Trace size limit exceeded for launch_id %" PRIu64 ": %" PRIu64
                    " bytes (limit: %" PRIu64 " MB). The file stops here and the program goes on.",
                    files->launch.launch_id, trace_writer_size(files->writer),
                    session_config()->size_limit >> 20);
        stop(files, "the size limit was reached");
    } else if (result == APPEND_FAILED) {
        stop(files, err.message);
    }
}

static void analyse(struct launch_files *files, const struct wire_batch *batch)
{
    struct wire_cursor cursor;
    wire_cursor_init(&cursor, &files->kernel->twin->code.plan, &files->launch, batch);
    for (const struct record *record; (record = wire_cursor_next(&cursor));) {
        for (unsigned i = 0; i < ANALYSIS_COUNT; i++) {
            if (files->analyses[i])
                analyses[i]->add(files->analyses[i], record);
        }
    }
}

void launch_files_append(struct launch_files *files, const struct wire_batch *batch,
                         const struct trace_piece *piece)
{
    if (batch->record_count == 0)
        return;
    if (piece && !files->has_stopped)
        append_to_trace(files, piece);
    if (session_config()->analyses)
        analyse(files, batch);
    progress_add(batch->record_count);
}

static void write_report(struct launch_files *files, const struct analysis *analysis, void *state)
{
    struct buffer report = {0};
    struct output_path path = {0};
    struct error err;
    char name[NAME_MAX + 1];
    name_file(files, analysis->file_suffix, name);

    bool ok = analysis->finish(state, &report, &err);
    if (ok && report.size > 0) {
        ok = session_path(name, &path, &err) &&
             file_replace(path.open, report.data, report.size, &err);
        if (ok)
            log_info("%s %s", analysis->log_message, path.shown);
    }
    if (!ok)
        log_warning("%s was not written: %s", name, err.message);
    output_path_free(&path);
    buffer_free(&report);
}

void launch_files_close(struct launch_files *files, const char *incomplete)
{
    char name[NAME_MAX + 1];
    struct manifest_entry entry = {
        .launch = &files->launch,
        .device = files->kernel->device.ordinal,
        .device_uuid = files->kernel->device.uuid,
        .incomplete = files->why_stopped ? files->why_stopped : incomplete,
    };
    if (files->writer) {
        name_file(files, trace_format_suffix(session_config()->format), name);
        entry.file = name;
        entry.records = trace_writer_records(files->writer);
        entry.bytes = trace_writer_size(files->writer);
        struct error err;
        if (!trace_writer_close(files->writer, entry.incomplete, &err))
            log_warning("%s", err.message);
    }
    for (unsigned i = 0; i < ANALYSIS_COUNT; i++) {
        if (files->analyses[i])
            write_report(files, analyses[i], files->analyses[i]);
    }
    if (entry.incomplete)
        log_warning("the trace of launch %" PRIu64 " (%.100s) is incomplete: %s",
                    files->launch.launch_id, files->launch.kernel->unmangled_name,
                    entry.incomplete);
    manifest_write(&entry);
}
