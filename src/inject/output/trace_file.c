#include "inject/output/trace_file.h"

#include "inject/output/disk_space.h"
#include "inject/process/log.h"
#include "inject/process/session.h"
#include "trace/stop.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    SMALLEST_FILE_BYTES = 4096,
    INSTRUCTION_TEXT_BYTES = 128,
};

void trace_file_stop(struct trace_file *file, const char *why)
{
    if (!atomic_exchange(&file->has_stopped, true))
        file->why_stopped = strdup(why);
}

static void open_writer(struct trace_file *file, uint64_t size_limit)
{
    struct trace_writer_options options = {file->format, session_config()->zstd_level, size_limit};
    struct output_path path = {0};
    struct error err;
    if (session_path(file->name, &path, &err))
        file->writer = trace_writer_open(path.open, &options, &file->launch, file->plan, &err);
    if (!file->writer)
        trace_file_stop(file, err.message);
    output_path_free(&path);
}

void trace_file_open(struct trace_file *file, const struct trace_launch *launch, uint32_t modes)
{
    if (file->format == FORMAT_NONE)
        return;
    file->kernel = *launch->kernel;
    file->kernel.modes = modes;
    file->launch = *launch;
    file->launch.kernel = &file->kernel;
    /* The metadata has about a line of a listing for each instruction. */
    if (disk_space_take(SMALLEST_FILE_BYTES +
                        file->kernel.instruction_count * INSTRUCTION_TEXT_BYTES))
        open_writer(file, session_config()->size_limit);
    else
        trace_file_stop(file, REASON_LOW_DISK);
}

bool trace_file_restart(struct trace_file *file, uint64_t size_limit)
{
    if (!file->writer)
        return false;
    trace_writer_abandon(file->writer);
    free(file->why_stopped);
    file->writer = NULL;
    file->why_stopped = NULL;
    file->has_stopped = false;
    open_writer(file, size_limit);
    return file->writer != NULL;
}

bool trace_file_encode(struct trace_file *file, const struct wire_batch *batch,
                       struct trace_piece **piece)
{
    if (!file->writer || file->has_stopped || batch->record_count == 0)
        return false;
    if (!*piece)
        *piece = trace_piece_new();
    struct error err = {"memory ran out"};
    if (*piece && trace_writer_encode(file->writer, batch, *piece, &err))
        return true;
    trace_file_stop(file, err.message);
    return false;
}

void trace_file_append(struct trace_file *file, const struct trace_piece *piece)
{
    if (file->has_stopped)
        return;
    if (!disk_space_take(trace_piece_size(piece))) {
        trace_file_stop(file, REASON_LOW_DISK);
        return;
    }
    struct error err;
    enum trace_append_result result = trace_writer_append(file->writer, piece, &err);
    if (result == APPEND_OVER_LIMIT) {
        log_warning("Trace size limit exceeded for launch_id %" PRIu64 ": %" PRIu64
                    " bytes (limit: %" PRIu64 " MB). The file stops here and the program goes on.",
                    file->launch.launch_id, trace_writer_size(file->writer),
                    session_config()->size_limit >> 20);
        trace_file_stop(file, "the size limit was reached");
    } else if (result == APPEND_FAILED) {
        trace_file_stop(file, err.message);
    }
}

void trace_file_close(struct trace_file *file, const char *incomplete)
{
    struct error err;
    if (file->writer &&
        !trace_writer_close(file->writer, file->why_stopped ? file->why_stopped : incomplete, &err))
        log_warning("%s", err.message);
    file->writer = NULL;
}
