#include "inject/output/launch_reports.h"

#include "analysis/race/data_race.h"
#include "base/file.h"
#include "inject/output/diagnosis.h"
#include "inject/process/log.h"
#include "inject/process/manifest.h"
#include "inject/process/session.h"

#include <inttypes.h>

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

void launch_reports_start(struct launch_files *files)
{
    for (unsigned i = 0; i < ANALYSIS_COUNT; i++) {
        if (session_config()->analyses & BIT(i) && analyses[i] &&
            !(files->analyses[i] = analyses[i]->start(&files->launch)))
            log_unchecked("launch %" PRIu64 " is not analysed: out of memory",
                          files->launch.launch_id);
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

void launch_reports_add(struct launch_files *files, const struct wire_batch *batch)
{
    for (unsigned kind = 0; kind < ANALYSIS_COUNT; kind++) {
        if (analyses[kind] && files->analyses[kind])
            analyse(files, kind, batch);
    }
}

struct verdict_summary {
    size_t errors;
    bool is_partial;
};

static bool write_findings(struct launch_files *files, const struct analysis *analysis, void *state,
                           const char *incomplete, struct buffer *report,
                           struct verdict_summary *summary, struct error *err)
{
    struct findings findings = {0};
    analysis->conclude(state, !incomplete, &findings);
    summary->errors = findings_count(&findings, SEVERITY_ERROR);
    summary->is_partial = findings_are_partial(&findings);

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
                     struct verdict_summary summary, const char *path)
{
    /* The cause is usually a setting or the GPU, and so the same for every launch. */
    static atomic_bool was_partial;
    size_t errors = summary.errors;
    if (errors == 0 && summary.is_partial)
        (atomic_exchange(&was_partial, true) ? log_info : log_warning)(
            "%s could not check all of %.100s; see %s", analysis->name,
            files->launch.kernel->unmangled_name, path);
    else if (errors > 0)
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

    struct verdict_summary summary = {0};
    bool ok =
        !analysis->explain || diagnosis_explain(files, analysis, state, incomplete, &report, &err);
    ok &= analysis->conclude
              ? write_findings(files, analysis, state, incomplete, &report, &summary, &err)
              : analysis->finish(state, &report, &err);
    if (ok && report.size > 0) {
        ok = session_path(name, &path, &err) &&
             file_replace(path.open, report.data, report.size, &err);
        if (ok)
            announce(files, analysis, summary, path.shown);
    }
    if (!ok)
        log_unchecked("%s was not written: %s", name, err.message);
    output_path_free(&path);
    buffer_free(&report);
}

void launch_reports_write(struct launch_files *files, const char *incomplete)
{
    for (unsigned i = 0; i < ANALYSIS_COUNT; i++) {
        if (analyses[i] && files->analyses[i])
            write_report(files, analyses[i], files->analyses[i], incomplete);
    }
}
