#include "inject/output/launch_writer.h"

#include "inject/kernel/listing_queue.h"
#include "inject/output/excerpt.h"
#include "inject/output/journal.h"
#include "inject/output/launch_reports.h"
#include "inject/output/progress.h"
#include "inject/process/log.h"
#include "inject/process/manifest.h"
#include "inject/process/origins.h"
#include "inject/process/session.h"

#include <inttypes.h>

void launch_writer_open(struct launch_files *files)
{
    const struct config *config = session_config();
    const struct trace_kernel *described = kernel_listing_get(files->kernel);
    if (!described) {
        trace_file_stop(&files->traces[TRACE_CHOSEN], "memory ran out");
        return;
    }
    files->launch.kernel = described;
    for (unsigned role = 0; role < TRACE_ROLES; role++) {
        struct trace_file *trace = &files->traces[role];
        bool has_all = trace->plan == &files->kernel->twin->code.plan;
        journal_extent(files, role);
        trace_file_open(trace, &files->launch, has_all ? config->modes : config->compatible_modes);
        journal_extent(files, role);
    }
    launch_reports_start(files);
}

void launch_writer_encode(struct launch_files *files, struct launch_batch *batch)
{
    static _Thread_local struct trace_piece *pieces[TRACE_ROLES];
    for (unsigned role = 0; role < TRACE_ROLES; role++) {
        const struct wire_batch *wire = role == TRACE_CHOSEN ? &batch->chosen : &batch->all;
        if (trace_file_encode(&files->traces[role], wire, &pieces[role]))
            batch->pieces[role] = pieces[role];
    }
}

void launch_writer_append(struct launch_files *files, struct launch_batch *batch)
{
    if (batch->all.record_count == 0)
        return;
    for (unsigned role = 0; role < TRACE_ROLES; role++) {
        if (batch->pieces[role])
            trace_file_append(&files->traces[role], batch->pieces[role]);
        journal_extent(files, role);
    }
    analysis_run_add(&files->analyses, &files->kernel->twin->code.plan, &batch->all);
    if (!session_config()->checks)
        progress_add(batch->all.record_count);
}

void launch_writer_close(struct launch_files *files, struct stop stop)
{
    struct manifest_entry entry = {
        .launch = &files->launch,
        .device = files->kernel->device.ordinal,
        .device_uuid = files->kernel->device.uuid,
        .iteration = &files->iteration,
        .folded_loops = files->folded.loops,
        .folded_records = files->folded.records,
        .incomplete = stop.reason,
    };
    if (files->analyses.states[ANALYSIS_DEADLOCK] && stop_is_hang(stop.kind))
        excerpt_large_traces(files, stop.reason);
    /* The manifest names the chosen trace if there is one, so that comes last. */
    for (unsigned role = TRACE_ROLES; role-- > 0;) {
        struct trace_file *trace = &files->traces[role];
        if (trace->why_stopped)
            entry.incomplete = trace->why_stopped;
        if (trace->writer) {
            entry.file = trace->name;
            entry.records = trace_writer_records(trace->writer);
            entry.bytes = trace_writer_size(trace->writer);
        }
        journal_extent(files, role);
        trace_file_close(trace, stop.reason);
    }
    if (!launch_reports_write(files, stop) && !entry.incomplete && session_config()->checks)
        return;
    /* One warning covers all the launches that a low disk cuts, and one all that were queued. */
    entry.was_queued = stop.kind != STOP_NONE && !files->has_begun;
    if (entry.incomplete && !entry.was_queued &&
        stop_from_reason(entry.incomplete).kind != STOP_LOW_DISK) {
        struct launch_words words = origins_describe(&files->launch);
        log_warning("the trace of launch %" PRIu64 " (%s%s) is incomplete: %s",
                    files->launch.launch_id, words.kernel, words.origin, entry.incomplete);
    }
    manifest_write(&entry);
}
