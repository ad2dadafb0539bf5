#include "inject/output/launch_reports.h"

#include "base/file.h"
#include "inject/host/events.h"
#include "inject/output/mapping.h"
#include "inject/process/log.h"
#include "inject/process/manifest.h"
#include "inject/process/origins.h"
#include "inject/process/session.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

void launch_reports_start(struct launch_files *files)
{
    struct error err;
    files->analyses.whole = host_run_states();
    if (!analysis_run_start(&files->analyses, session_config()->analyses, &files->launch, &err))
        log_unchecked("launch %" PRIu64 " is not analysed: %s", files->launch.launch_id,
                      err.message);
}

static bool make_report(struct launch_files *files, enum analysis_kind kind, struct launch_end end,
                        struct report *report, struct error *err)
{
    end.excerpts = files->excerpts;
    end.excerpt_count = TRACE_ROLES;
    end.mapping_of = end.stop.kind == STOP_ILLEGAL_ADDRESS ? mapping_of : NULL;
    if (!analysis_run_finish(&files->analyses, kind, end, files->kernel->image->cubin, report, err))
        return false;
    if (report->text.size > 0)
        log_notice("%.*s", (int)report->text.size - 1, report->text.data);
    return true;
}

static void announce_findings(const struct launch_files *files, const char *analysis,
                              const struct findings *findings, const char *path)
{
    /* The cause is usually a setting or the GPU, and so the same for every launch. */
    static atomic_bool was_partial;
    size_t errors = findings_count(findings, SEVERITY_ERROR);
    if (errors > 0) {
        struct launch_words words = origins_describe(&files->launch);
        log_warning("%s found %zu error%s in %s%s; see %s", analysis, errors, plural_s(errors),
                    words.kernel, words.origin, path);
    } else if (findings_are_partial(findings)) {
        (atomic_exchange(&was_partial, true) ? log_info : log_warning)(
            "%s could not check all of %.100s; see %s", analysis,
            files->launch.kernel->unmangled_name, path);
    } else {
        log_info("Findings of %s written to %s", analysis, path);
    }
}

static void announce(const struct launch_files *files, enum analysis_kind kind,
                     const struct report *report, const char *path)
{
    switch (analysis_table[kind]->report) {
    case REPORT_FINDINGS:
        announce_findings(files, analysis_names[kind], &report->findings, path);
        break;
    case REPORT_EXPLANATION:
        log_notice("The explanation is also in %s", path);
        break;
    case REPORT_TABLE:
        log_info("%s %s", analysis_table[kind]->written_note, path);
        break;
    }
}

static void write_report(struct launch_files *files, enum analysis_kind kind, struct stop stop)
{
    struct launch_end end = {.stop = stop, .folded_records = files->folded.records};
    struct report report = {0};
    struct output_path path = {0};
    struct error err;
    char name[NAME_MAX + 1];
    launch_files_name(files, analysis_table[kind]->file_suffix, name);
    bool ok = make_report(files, kind, end, &report, &err);
    if (ok && report.body.size > 0) {
        ok = session_path(name, &path, &err) &&
             file_replace(path.open, report.body.data, report.body.size, &err);
        if (ok)
            announce(files, kind, &report, path.shown);
    }
    if (!ok)
        log_unchecked("%s was not written: %s", name, err.message);
    output_path_free(&path);
    report_free(&report);
}

static bool find_wait_path(const struct launch_files *files, struct output_path *path,
                           struct error *err)
{
    char name[NAME_MAX + 1];
    launch_files_name(files, deadlock_analysis.file_suffix, name);
    return session_path(name, path, err);
}

void launch_reports_explain_wait(struct launch_files *files, const char *possible_waker)
{
    char reason[200];
    snprintf(reason, sizeof reason, "its wait may yet be ended by %s", possible_waker);
    struct launch_end end = {.stop = {STOP_DEADLOCK, reason}};
    struct report report = {0};
    struct output_path path = {0};
    struct error err;
    if (!make_report(files, ANALYSIS_DEADLOCK, end, &report, &err) ||
        !find_wait_path(files, &path, &err) ||
        !file_replace(path.open, report.body.data, report.body.size, &err))
        log_warning("the explanation of a wait was not written: %s", err.message);
    struct launch_words words = origins_describe(&files->launch);
    if (*words.origin)
        log_notice("The kernel that waits is %s%s.", words.kernel, words.origin);
    output_path_free(&path);
    report_free(&report);
}

/* A wait that has ended was no hang. */
static void remove_explained_wait(const struct launch_files *files)
{
    struct output_path path = {0};
    struct error ignored;
    if (find_wait_path(files, &path, &ignored) && unlink(path.open) == 0)
        log_notice("Launch %" PRIu64 " has ended after its wait.", files->launch.launch_id);
    output_path_free(&path);
}

static bool has_report(const struct launch_files *files, const struct analysis *analysis,
                       enum stop_kind stop)
{
    if (analysis->report != REPORT_EXPLANATION)
        return true;
    return files->has_begun &&
           (analysis->explains_only_hangs ? stop_is_hang(stop) : stop != STOP_NONE);
}

void launch_reports_write(struct launch_files *files, struct stop stop)
{
    if (stop.kind == STOP_NONE && files->status_bytes > 0)
        remove_explained_wait(files);
    for (unsigned kind = 0; analysis_table[kind]; kind++) {
        if (files->analyses.states[kind] && has_report(files, analysis_table[kind], stop.kind))
            write_report(files, kind, stop);
    }
    analysis_run_free(&files->analyses);
}
