#include "report/report.h"

#include "analysis/hang/as_findings.h"
#include "base/demangle.h"
#include "base/id_map.h"
#include "report/causes.h"
#include "report/coverage.h"
#include "run/report_files.h"

enum {
    REPORT_VERSION = 1,
};

struct process {
    struct process_coverage coverage;
    struct id_map explained_waits; /* by launch */
    bool has_explained_stop;
};

struct reading {
    struct run_report *report;
    struct run run;
    struct id_map processes; /* by the address of the folder */
    struct coverage coverage;
    struct causes causes;
    struct findings_file file;
    struct dictionary short_names; /* by the demangled name */
    struct buffer path, unmangled, mangled;
};

/* NULL if memory runs out. */
static const char *shorten(struct reading *reading, const char *name)
{
    char **known = dictionary_add(&reading->short_names, span_of(name));
    return !known ? NULL : *known ? *known : (*known = short_kernel_name(name));
}

static const char *copy_text(struct span value, struct buffer *text)
{
    text->size = 0;
    value_append_text(value, text);
    return buffer_string(text);
}

static const char *copy_name(const struct manifest *manifest, const struct logged_launch *launch,
                             struct buffer *text)
{
    text->size = 0;
    buffer_printf(text, "%.*s", SPAN_ARGS(dictionary_key(&manifest->kernels, launch->kernel)));
    return buffer_string(text);
}

/* With both analyses on, a hang has a fault's explanation too, which says less. */
static bool repeats_hang(const struct process *process, enum analysis_kind kind,
                         struct span finding)
{
    return kind == ANALYSIS_FLIGHT_RECORDER &&
           process->coverage.analyses & BIT(ANALYSIS_DEADLOCK) &&
           value_is_string(member_of(finding, "kind"), "hang");
}

static bool add_report(struct reading *reading, const struct run_output *output,
                       enum analysis_kind kind, struct error *err)
{
    struct process *process = id_map_get(&reading->processes, (uintptr_t)output->process);
    struct findings_file *file = &reading->file;
    const char *path = run_output_path(output, &reading->path);
    struct error why;
    if (!findings_file_read(file, path, &why)) {
        omissions_add(&reading->run.omissions, "%s", why.message);
        if (!reading->report->unreadable.message[0])
            reading->report->unreadable = why;
        coverage_add_report(&reading->coverage, &process->coverage, kind, NULL, NULL, 0);
        return true;
    }

    struct found_in in = {
        .process = output->process,
        .analysis = analysis_names[kind],
        .unmangled_name = copy_text(file->kernel, &reading->unmangled),
        .launch = manifest_find_reported(&output->process->manifest, output->name),
        .base = span_of(path + strlen(reading->report->folder)),
    };
    span_take(&in.base, "/");
    in.base.size -= strlen(analysis_table[kind]->file_suffix);
    if (in.launch)
        in.mangled_name = copy_name(&output->process->manifest, in.launch, &reading->mangled);
    else if (file->mangled_name.text)
        in.mangled_name = copy_text(file->mangled_name, &reading->mangled);
    if (!value_unsigned(file->launch_id, UINT64_MAX, &in.launch_id))
        in.launch_id = in.launch ? in.launch->id : UINT64_MAX;
    if (!(in.kernel = shorten(reading, in.unmangled_name)))
        return fail_memory(err);

    in.repeats = launch_counts_repeats(&output->process->counts, in.analysis, in.launch_id);
    coverage_add_report(&reading->coverage, &process->coverage, kind, file, in.kernel, in.repeats);
    struct span rest = file->findings, first;
    if (!value_next_item(&rest, &first) || repeats_hang(process, kind, first))
        return true;
    process->has_explained_stop |= analysis_table[kind]->report == REPORT_EXPLANATION &&
                                   finding_severity(first) == SEVERITY_ERROR;
    if (kind == ANALYSIS_DEADLOCK && !id_map_put(&process->explained_waits, in.launch_id, process))
        return fail_memory(err);
    causes_add(&reading->causes, file->findings, &in);
    return true;
}

/* For a finding that no analysis made. Frees it. */
static bool add_of_launch(struct reading *reading, const struct run_folder *folder,
                          const struct logged_launch *launch, struct buffer *finding,
                          struct error *err)
{
    struct found_in in = {.process = folder, .launch = launch, .launch_id = launch->id};
    in.mangled_name = copy_name(&folder->manifest, launch, &reading->mangled);
    char *unmangled = demangle(in.mangled_name);
    in.unmangled_name = unmangled;
    in.kernel = shorten(reading, in.mangled_name);
    bool ok = in.kernel && !finding->failed;
    if (ok)
        causes_add(&reading->causes, span_of_buffer(finding), &in);
    free(unmangled);
    buffer_free(finding);
    return ok || fail_memory(err);
}

static bool is_likelier(const struct logged_launch *one, const struct logged_launch *other)
{
    return one->was_queued != other->was_queued ? other->was_queued : one->id < other->id;
}

/* A hang or a fault is an error even if no analysis was there to explain it. It stops all the
   launches of its process, of which the earliest that had begun is the likeliest cause. */
static bool add_unexplained_stop(struct reading *reading, const struct run_folder *folder,
                                 struct process *process, struct error *err)
{
    const struct manifest *manifest = &folder->manifest;
    const struct logged_launch *earliest = NULL;
    for (size_t i = manifest->first_of_newest; i < manifest->launches.count; i++) {
        const struct logged_launch *launch = &manifest->launches.items[i];
        struct stop stop = stop_from_reason(launch->incomplete);
        if ((stop_is_hang(stop.kind) || stop_is_fault(stop.kind)) &&
            (!earliest || is_likelier(launch, earliest)))
            earliest = launch;
    }
    if (!earliest)
        return true;
    struct buffer finding = {0};
    findings_put_stop(stop_from_reason(earliest->incomplete), process->coverage.is_checked,
                      &finding);
    process->has_explained_stop = true;
    return add_of_launch(reading, folder, earliest, &finding, err);
}

/* What stopped a process says more than the stalls that it left open. */
static bool add_stalls(struct reading *reading, const struct run_folder *folder,
                       const struct process *process, struct error *err)
{
    for (size_t i = 0; i < folder->manifest.stalls.count; i++) {
        const struct logged_stall *stall = dictionary_item(&folder->manifest.stalls, i);
        if ((process->has_explained_stop && !stall->has_ended) ||
            id_map_get(&process->explained_waits, stall->launch.id))
            continue;
        struct buffer finding = {0};
        findings_put_stall(stall->seconds, stall->has_ended, &finding);
        if (!add_of_launch(reading, folder, &stall->launch, &finding, err))
            return false;
    }
    return true;
}

static bool add_output(struct reading *reading, const struct run_output *output, struct error *err)
{
    if (output->kind == RUN_TRACE && !output->launch && output->process->has_own_log)
        omissions_add(&reading->run.omissions, "%s: its launch has not been seen to end",
                      run_output_path(output, &reading->path));
    int kind = output->kind == RUN_REPORT ? findings_file_analysis(output->name) : -1;
    return kind < 0 || add_report(reading, output, (enum analysis_kind)kind, err);
}

static bool read_processes(struct reading *reading, struct error *err)
{
    struct run *run = &reading->run;
    for (size_t i = 0; i < run->processes.count; i++) {
        const struct run_folder *folder = run->processes.items[i];
        struct process *process =
            id_map_obtain(&reading->processes, (uintptr_t)folder, sizeof *process);
        if (!process)
            return fail_memory(err);
        coverage_begin_process(&reading->coverage, folder, &process->coverage);
    }
    for (size_t i = 0; i < run->outputs.count; i++) {
        if (!add_output(reading, &run->outputs.items[i], err))
            return false;
    }
    for (size_t i = 0; i < run->processes.count; i++) {
        const struct run_folder *folder = run->processes.items[i];
        struct process *process = id_map_get(&reading->processes, (uintptr_t)folder);
        coverage_end_process(&reading->coverage, folder, &process->coverage);
        if ((!process->has_explained_stop &&
             !add_unexplained_stop(reading, folder, process, err)) ||
            !add_stalls(reading, folder, process, err))
            return false;
    }
    return true;
}

static void put_document(struct reading *reading)
{
    struct run_report *report = reading->report;
    const struct suppressions *suppressions = reading->causes.suppressions;
    for (size_t i = 0; i < suppressions->rules.count; i++) {
        if (!suppressions->rules.items[i].was_used)
            messages_add(&reading->run.notes, "%s:%zu suppresses nothing", suppressions->path,
                         suppressions->rules.items[i].line);
    }

    struct buffer *json = &report->json;
    json_open_object(json, NULL);
    json_put_string(json, "type", RUN_REPORT_MARK);
    json_put_unsigned(json, "version", REPORT_VERSION);
    causes_put(&reading->causes, json);
    json_open_object(json, "coverage");
    bool has_omissions = coverage_put(&reading->coverage, json);
    json_close_object(json);

    const size_t *counts = reading->causes.counts;
    bool is_empty = coverage_is_empty(&reading->coverage);
    report->verdict = counts[SEVERITY_ERROR] > 0 ? RUN_HAS_ERROR
                      : is_empty                 ? RUN_IS_UNCHECKED
                                                 : RUN_HAS_NO_ERROR;
    report->fails_gate = counts[SEVERITY_ERROR] + counts[SEVERITY_WARNING] > 0 || has_omissions;
    json_open_object(json, "summary");
    json_put_unsigned(json, "errors", counts[SEVERITY_ERROR]);
    json_put_unsigned(json, "warnings", counts[SEVERITY_WARNING]);
    json_put_unsigned(json, "notes", counts[SEVERITY_NOTE]);
    json_put_unsigned(json, "suppressed", reading->causes.suppressed);
    json_put_bool(json, "checked_any", !is_empty);
    json_close_object(json);
    json_close_object(json);
}

bool run_report_read(struct run_report *report, const char *folder,
                     struct suppressions *suppressions, struct error *err)
{
    *report = (struct run_report){.folder = folder};
    struct reading reading = {
        .report = report,
        .coverage.run = &reading.run,
        .causes.suppressions = suppressions,
        .short_names.item_size = sizeof(char *),
    };
    bool ok = run_read(&reading.run, folder, err) && read_processes(&reading, err);
    if (ok)
        put_document(&reading);

    for (size_t i = 0; i < reading.short_names.count; i++)
        free(*(char **)dictionary_item(&reading.short_names, i));
    dictionary_free(&reading.short_names);
    buffer_free(&reading.path);
    buffer_free(&reading.unmangled);
    buffer_free(&reading.mangled);
    findings_file_free(&reading.file);
    causes_free(&reading.causes);
    coverage_free(&reading.coverage);
    for (size_t i = 0; i < reading.processes.capacity; i++) {
        struct process *process = reading.processes.slots[i].value;
        if (process)
            id_map_free(&process->explained_waits);
    }
    id_map_free_values(&reading.processes);
    run_free(&reading.run);
    return ok && (!report->json.failed || fail_memory(err));
}

void run_report_free(struct run_report *report)
{
    buffer_free(&report->json);
}
