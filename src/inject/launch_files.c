#include "inject/launch_files.h"

#include "base/file.h"
#include "data_race/data_race.h"
#include "inject/diagnosis.h"
#include "inject/excerpt.h"
#include "inject/kernel_text.h"
#include "inject/last_events.h"
#include "inject/launch_log.h"
#include "inject/progress.h"
#include "inject/session.h"
#include "inject/watchdog.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const struct analysis *const analyses[ANALYSIS_COUNT] = {
    [ANALYSIS_HISTOGRAM] = &histogram_analysis,
    [ANALYSIS_MEMORY] = &memory_analysis,
    [ANALYSIS_TMA] = &tma_analysis,
    [ANALYSIS_MMA] = &mma_analysis,
    [ANALYSIS_FIRST_NAN] = &first_nan_analysis,
    [ANALYSIS_DATA_RACE] = &data_race_analysis,
    [ANALYSIS_DEADLOCK] = &deadlock_analysis,
    [ANALYSIS_FLIGHT_RECORDER] = &fault_analysis,
};

void launch_files_name(const struct launch_files *files, const char *suffix,
                       char name[NAME_MAX + 1])
{
    char iteration[32];
    snprintf(iteration, sizeof iteration, "iter%" PRIu64 "_", files->iteration);
    kernel_file_name(files->kernel, iteration, suffix, name);
}

static void plan_trace(struct launch_files *files, enum trace_role role, enum trace_format format,
                       const struct wire_plan *plan)
{
    struct trace_file *trace = &files->traces[role];
    trace->format = format;
    trace->plan = plan;
    if (format != FORMAT_NONE)
        launch_files_name(files, trace_format_suffix(format), trace->name);
}

void launch_files_init(struct launch_files *files, struct kernel *kernel,
                       const struct trace_launch *launch)
{
    const struct config *config = session_config();
    const struct twin *twin = kernel->twin;
    *files = (struct launch_files){
        .kernel = kernel_hold(kernel),
        .launch = *launch,
        .iteration = atomic_fetch_add(&kernel->counts->traced, 1),
    };
    bool is_split = config->compatible_modes != config->modes && config->format != FORMAT_NATIVE;
    plan_trace(files, TRACE_CHOSEN,
               is_split && !config->compatible_modes ? FORMAT_NONE : config->format,
               is_split ? &twin->compatible_plan : &twin->code.plan);
    plan_trace(files, TRACE_BESIDE, is_split ? FORMAT_NATIVE : FORMAT_NONE, &twin->code.plan);
    if (config->format == FORMAT_NONE)
        launch_files_omit_traces(files);
}

void launch_files_omit_traces(struct launch_files *files)
{
    for (unsigned role = 0; role < TRACE_ROLES; role++)
        files->traces[role].format = FORMAT_NONE;
}

void launch_files_free(struct launch_files *files)
{
    callstack_free(&files->launch.callstack);
    kernel_release(files->kernel);
    last_events_free(&files->last_events);
    for (unsigned role = 0; role < TRACE_ROLES; role++)
        free(files->traces[role].why_stopped);
}

bool launch_files_wants_records(const struct launch_files *files)
{
    bool wants = session_config()->analyses != 0;
    for (unsigned role = 0; role < TRACE_ROLES; role++)
        wants |= files->traces[role].format != FORMAT_NONE && !files->traces[role].has_stopped;
    return wants;
}

void launch_files_open(struct launch_files *files)
{
    const struct config *config = session_config();
    const struct trace_kernel *described = kernel_text_get(files->kernel);
    if (!described) {
        trace_file_stop(&files->traces[TRACE_CHOSEN], "memory ran out");
        return;
    }
    files->launch.kernel = described;
    for (unsigned role = 0; role < TRACE_ROLES; role++) {
        struct trace_file *trace = &files->traces[role];
        bool has_all = trace->plan == &files->kernel->twin->code.plan;
        trace_file_open(trace, &files->launch, has_all ? config->modes : config->compatible_modes);
    }
    for (unsigned i = 0; i < ANALYSIS_COUNT; i++) {
        if (config->analyses & BIT(i) && analyses[i] &&
            !(files->analyses[i] = analyses[i]->start(&files->launch)))
            log_warning("launch %" PRIu64 " is not analysed: out of memory",
                        files->launch.launch_id);
    }
}

void launch_files_encode(struct launch_files *files, struct launch_batch *batch)
{
    static _Thread_local struct trace_piece *pieces[TRACE_ROLES];
    for (unsigned role = 0; role < TRACE_ROLES; role++) {
        const struct wire_batch *wire = role == TRACE_CHOSEN ? &batch->chosen : &batch->all;
        if (trace_file_encode(&files->traces[role], wire, &pieces[role]))
            batch->pieces[role] = pieces[role];
    }
}

static void analyse(struct launch_files *files, unsigned kind, const struct wire_batch *batch)
{
    const struct wire_plan *plan = &files->kernel->twin->code.plan;
    if (analyses[kind]->add_events) {
        analyses[kind]->add_events(files->analyses[kind], plan, batch);
        return;
    }
    struct wire_cursor cursor;
    wire_cursor_init(&cursor, plan, &files->launch, batch);
    for (const struct record *record; (record = wire_cursor_next(&cursor));)
        analyses[kind]->add(files->analyses[kind], record);
}

void launch_files_append(struct launch_files *files, const struct launch_batch *batch)
{
    if (batch->all.record_count == 0)
        return;
    for (unsigned role = 0; role < TRACE_ROLES; role++) {
        if (batch->pieces[role])
            trace_file_append(&files->traces[role], batch->pieces[role]);
    }
    for (unsigned kind = 0; kind < ANALYSIS_COUNT; kind++) {
        if (analyses[kind] && files->analyses[kind])
            analyse(files, kind, &batch->all);
    }
    progress_add(batch->all.record_count);
}

static bool write_findings(struct launch_files *files, const struct analysis *analysis, void *state,
                           const char *incomplete, struct buffer *report, size_t *errors,
                           struct error *err)
{
    struct findings findings = {0};
    analysis->conclude(state, !incomplete, &findings);
    *errors = findings_count(&findings, SEVERITY_ERROR);

    struct error no_lines;
    struct kernel_code *code = NULL;
    if (findings.list.size > 0)
        code = kernel_code_new(files->kernel->image->cubin, files->launch.kernel->mangled_name,
                               &no_lines);
    struct report_setting setting = {
        .analysis = analysis->name,
        .launch = &files->launch,
        .code = code,
        .incomplete = incomplete,
    };
    bool ok = findings_write(&findings, &setting, report, err);
    kernel_code_free(code);
    findings_free(&findings);
    return ok;
}

static void announce(const struct launch_files *files, const struct analysis *analysis,
                     size_t errors, const char *path)
{
    if (errors > 0)
        log_warning("%s found %zu error%s in %.100s; see %s", analysis->name, errors,
                    plural_s(errors), files->launch.kernel->unmangled_name, path);
    else if (analysis->conclude)
        log_info("Findings of %s written to %s", analysis->name, path);
    else if (analysis->explain)
        log_notice("%s %s", analysis->log_message, path);
    else
        log_info("%s %s", analysis->log_message, path);
}

static void write_report(struct launch_files *files, const struct analysis *analysis, void *state,
                         const char *incomplete)
{
    struct buffer report = {0};
    struct output_path path = {0};
    struct error err;
    char name[NAME_MAX + 1];
    launch_files_name(files, analysis->file_suffix, name);

    size_t errors = 0;
    bool ok =
        !analysis->explain || diagnosis_explain(files, analysis, state, incomplete, &report, &err);
    ok &= analysis->conclude
              ? write_findings(files, analysis, state, incomplete, &report, &errors, &err)
              : analysis->finish(state, &report, &err);
    if (ok && report.size > 0) {
        ok = session_path(name, &path, &err) &&
             file_replace(path.open, report.data, report.size, &err);
        if (ok)
            announce(files, analysis, errors, path.shown);
    }
    if (!ok)
        log_warning("%s was not written: %s", name, err.message);
    output_path_free(&path);
    buffer_free(&report);
}

void launch_files_close(struct launch_files *files, const char *incomplete)
{
    struct manifest_entry entry = {
        .launch = &files->launch,
        .device = files->kernel->device.ordinal,
        .device_uuid = files->kernel->device.uuid,
        .folded_loops = files->folded.loops,
        .folded_records = files->folded.records,
        .incomplete = incomplete,
    };
    if (files->analyses[ANALYSIS_DEADLOCK] && incomplete && incomplete == watchdog_verdict())
        excerpt_large_traces(files, incomplete);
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
        trace_file_close(trace, incomplete);
    }
    for (unsigned i = 0; i < ANALYSIS_COUNT; i++) {
        if (analyses[i] && files->analyses[i])
            write_report(files, analyses[i], files->analyses[i], incomplete);
    }
    if (entry.incomplete)
        log_warning("the trace of launch %" PRIu64 " (%.100s) is incomplete: %s",
                    files->launch.launch_id, files->launch.kernel->unmangled_name,
                    entry.incomplete);
    manifest_write(&entry);
}
