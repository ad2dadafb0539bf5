#include "inject/output/launch_reports.h"

#include "base/file.h"
#include "base/hash.h"
#include "inject/host/events.h"
#include "inject/output/mapping.h"
#include "inject/process/counts.h"
#include "inject/process/log.h"
#include "inject/process/manifest.h"
#include "inject/process/origins.h"
#include "inject/process/session.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* The checks write only what the run's report would use, and only the first of its kind. Of a
   launch that was stopped, the manifest says already that it was not all checked. */
static bool is_news(const struct trace_launch *launch, enum analysis_kind kind,
                    const struct findings *findings, struct stop stop)
{
    bool matters = findings_count(findings, SEVERITY_ERROR) > 0 || findings->list.failed;
    if (!matters && stop.kind != STOP_NONE)
        return false;
    uint64_t outcome = launch->kernel->checksum + hash_mix(launch->source.origin);
    for (size_t i = 0; i < findings->list.count; i++) {
        const struct finding *finding = &findings->list.items[i];
        uint64_t place = (uint64_t)finding->severity << 32 | finding->opcode_id;
        bool is_passed_on = strcmp(finding->kind, FINDING_PASSED_ON) == 0;
        if (finding->severity > SEVERITY_NOTE)
            outcome += hash_mix(fnv1a(hash_mix(place), finding->kind, strlen(finding->kind)));
        matters |= finding->severity > SEVERITY_NOTE || is_passed_on;
    }
    bool is_partial = findings_are_partial(findings);
    return (matters || is_partial) &&
           !counts_add_repeat(analysis_names[kind], outcome + 2UL * matters + is_partial,
                              launch->launch_id);
}

/* A finisher knows a kernel only by what its journal holds. */
static bool is_light(const struct kernel *kernel)
{
    return session_config()->checks &&
           !(kernel->info.modes & ~run_check_light_modes(session_config()->checks));
}

static uint32_t analyses_of(const struct kernel *kernel)
{
    return session_config()->analyses & ~(is_light(kernel) ? BIT(ANALYSIS_DATA_RACE) : 0);
}

void launch_reports_start(struct launch_files *files)
{
    struct error err;
    files->analyses.whole = host_run_states();
    files->analyses.wants_report = session_config()->checks ? is_news : NULL;
    if (!analysis_run_start(&files->analyses, analyses_of(files->kernel), &files->launch, &err))
        log_unchecked("launch %" PRIu64 " is not analysed: %s", files->launch.launch_id,
                      err.message);
}

static bool make_report(struct launch_files *files, enum analysis_kind kind, struct launch_end end,
                        struct report *report, struct error *err)
{
    end.excerpts = files->excerpts;
    end.excerpt_count = TRACE_ROLES;
    end.waits = files->waits;
    end.describe_origin = files->analyses.whole->allocations ? origins_append : NULL;
    end.mapping_of = end.stop.kind == STOP_ILLEGAL_ADDRESS ? mapping_of : NULL;
    return analysis_run_finish(&files->analyses, kind, end, files->kernel->image->cubin, report,
                               err);
}

static void say_report(const struct report *report)
{
    if (report->text.size > 0)
        log_notice("%.*s", (int)report->text.size - 1, report->text.data);
}

/* Once a NaN is loose, every MMA that it reaches may be to blame. */
static bool follows_known_nan(const char *analysis, const struct findings *findings)
{
    static atomic_bool has_nan;
    if (!session_config()->checks || analysis != analysis_names[ANALYSIS_FIRST_NAN])
        return false;
    bool may_follow = true;
    for (size_t i = 0; i < findings->list.count; i++) {
        const struct finding *finding = &findings->list.items[i];
        struct span facts = span_of_buffer(&finding->facts);
        may_follow &= finding->severity != SEVERITY_ERROR ||
                      span_take_through(&facts, FINDING_MAY_BE_PASSED_ON);
    }
    return atomic_exchange(&has_nan, true) && may_follow;
}

static void announce_findings(const struct launch_files *files, const char *analysis,
                              const struct findings *findings, const char *path)
{
    /* The cause is usually a setting or the GPU, and so the same for every launch. */
    static atomic_bool was_partial;
    size_t errors = findings_count(findings, SEVERITY_ERROR);
    if (errors > 0) {
        struct launch_words words = origins_describe(&files->launch);
        bool is_quiet = follows_known_nan(analysis, findings);
        (is_quiet ? log_info : log_warning)("%s%s found %zu error%s in %s%s; see %s",
                                            is_quiet ? "WARNING: " : "", analysis, errors,
                                            plural_s(errors), words.kernel, words.origin, path);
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

/* Returns whether there was one to write. */
static bool write_report(struct launch_files *files, enum analysis_kind kind, struct stop stop)
{
    struct launch_end end = {.stop = stop, .folded_records = files->folded.records};
    struct report report = {0};
    struct output_path path = {0};
    struct error err;
    char name[NAME_MAX + 1];
    launch_files_name(files, analysis_table[kind]->file_suffix, name);
    bool ok = make_report(files, kind, end, &report, &err);
    if (ok)
        say_report(&report);
    bool has_body = report.body.size > 0;
    if (ok && has_body) {
        ok = session_path(name, &path, &err) &&
             file_replace(path.open, report.body.data, report.body.size, &err);
        if (ok)
            announce(files, kind, &report, path.shown);
    }
    if (!ok)
        log_unchecked("%s was not written: %s", name, err.message);
    output_path_free(&path);
    report_free(&report);
    return has_body;
}

static bool find_wait_path(const struct launch_files *files, struct output_path *path,
                           struct error *err)
{
    char name[NAME_MAX + 1];
    launch_files_name(files, deadlock_analysis.file_suffix, name);
    return session_path(name, path, err);
}

static bool write_wait(const struct launch_files *files, const struct buffer *body,
                       struct error *err)
{
    struct output_path path = {0};
    bool ok =
        find_wait_path(files, &path, err) && file_replace(path.open, body->data, body->size, err);
    output_path_free(&path);
    return ok;
}

/* The explanation as it will read later, since by then nothing shows where the launch waited. */
static struct buffer explain_ahead(struct launch_files *files, const char *reason)
{
    struct report report = {0};
    struct buffer body = {0};
    struct error ignored;
    if (make_report(files, ANALYSIS_DEADLOCK, (struct launch_end){.stop = stop_from_reason(reason)},
                    &report, &ignored)) {
        body = report.body;
        report.body = (struct buffer){0};
    }
    report_free(&report);
    return body;
}

/* Under the checks, the file is an error for as long as the launch has not ended. */
void launch_reports_explain_wait(struct launch_files *files, const char *possible_waker)
{
    char reason[200];
    snprintf(reason, sizeof reason, "its wait may yet be ended by %s", possible_waker);
    struct launch_end end = {.stop = {STOP_DEADLOCK, reason}};
    struct report report = {0};
    struct error err;
    bool ok = make_report(files, ANALYSIS_DEADLOCK, end, &report, &err);
    if (ok)
        say_report(&report);
    if (ok && session_config()->checks) {
        buffer_free(&report.body);
        buffer_free(&files->stall);
        report.body = explain_ahead(files, REASON_NOT_ENDED);
        files->stall = explain_ahead(files, REASON_WAIT_ENDED);
    }
    if (!ok || !write_wait(files, &report.body, &err))
        log_warning("the explanation of a wait was not written: %s", err.message);
    struct launch_words words = origins_describe(&files->launch);
    if (*words.origin)
        log_notice("The kernel that waits is %s%s.", words.kernel, words.origin);
    report_free(&report);
    files->has_explained_wait = true;
}

/* A wait that has ended was no hang. The checks keep it as a stall. Returns whether they have. */
static bool close_explained_wait(const struct launch_files *files)
{
    struct output_path path = {0};
    struct error ignored;
    bool is_kept = files->stall.size > 0 && write_wait(files, &files->stall, &ignored);
    if (is_kept || (find_wait_path(files, &path, &ignored) && unlink(path.open) == 0))
        log_notice("Launch %" PRIu64 " has ended after its wait.", files->launch.launch_id);
    output_path_free(&path);
    return is_kept;
}

static bool has_report(const struct launch_files *files, const struct analysis *analysis,
                       enum stop_kind stop)
{
    if (analysis->report != REPORT_EXPLANATION)
        return true;
    if (session_config()->checks && stop == STOP_LOST_EVENTS)
        return false;
    if (is_light(files->kernel) &&
        (analysis->explains_only_hangs ? files->waits.count == 0 : !stop_is_fault(stop)))
        return false;
    return files->has_begun &&
           (analysis->explains_only_hangs ? stop_is_hang(stop) : stop != STOP_NONE);
}

bool launch_reports_write(struct launch_files *files, struct stop stop)
{
    bool has_one =
        stop.kind == STOP_NONE && files->has_explained_wait && close_explained_wait(files);
    for (unsigned kind = 0; analysis_table[kind]; kind++) {
        if (files->analyses.states[kind] && has_report(files, analysis_table[kind], stop.kind))
            has_one |= write_report(files, kind, stop);
    }
    analysis_run_free(&files->analyses);
    return has_one;
}
