#include "report/coverage.h"

#include "base/demangle.h"
#include "base/file.h"
#include "base/util.h"
#include "config/settings.h"
#include "run/file_names.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    LINE_BYTES = 4096,
    KERNELS_NAMED = 3,
};

static const char *const narrowing_settings[] = {
    "KERNEL_FILTERS",
    "CUTRACER_EXCLUDE",
    "CUTRACER_LAUNCHES",
    "CUTRACER_ITERATIONS",
    "CUTRACER_REGIONS",
    "CUTRACER_CTAS",
    "CUTRACER_WARPS",
    "CUTRACER_INSTR_CATEGORIES",
    "INSTR_BEGIN",
    "INSTR_END",
    NULL,
};

static void note_analyses(struct process_coverage *process, struct span list)
{
    for (struct span name; list_take(&list, &name);) {
        int kind = names_find(analysis_names, name);
        process->counts_instructions |= kind == ANALYSIS_PROFILE;
        if (kind >= 0 && analysis_table[kind]->start &&
            analysis_table[kind]->report != REPORT_TABLE)
            process->analyses |= BIT(kind);
    }
}

static void note_checks(struct coverage *coverage, struct process_coverage *process,
                        struct span list, struct span line)
{
    uint32_t checks = 0;
    for (struct span name; list_take(&list, &name);) {
        int check = names_find(run_check_names, name);
        checks |= check >= 0 ? BIT(check) : 0;
    }
    process->is_checked |= checks != 0;
    process->analyses |= run_check_analyses(checks);
    if (checks != 0 && checks != BIT(RUN_CHECKS) - 1)
        dictionary_add(&coverage->choices, line);
}

/* Such a line is "NAME = value (description)". */
static void note_setting(struct coverage *coverage, struct process_coverage *process,
                         const char *line)
{
    struct span rest = span_of(line), name;
    if (!span_take_item(&rest, ' ', &name) || !span_take(&rest, "= "))
        return;
    struct span value = {rest.text, 0};
    while (span_take_through(&rest, " ("))
        value.size = (size_t)(rest.text - value.text) - strlen(" (");
    if (span_is(name, "CUTRACER_ANALYSIS"))
        note_analyses(process, value);
    if (span_is(name, "CUTRACER_CHECKS"))
        note_checks(coverage, process, value, span_between(line, span_end(value)));
    int narrowing = names_find(narrowing_settings, name);
    const char *usual =
        narrowing < 0 ? NULL : setting_find(narrowing_settings[narrowing])->fallback;
    if (narrowing >= 0 && value.size > 0 && !(usual && span_is(value, usual)))
        dictionary_add(&coverage->choices, span_between(line, span_end(value)));
}

static void read_log(struct coverage *coverage, struct process_coverage *process, FILE *log)
{
    char line[LINE_BYTES];
    for (bool is_start = true; fgets(line, sizeof line, log); is_start = strchr(line, '\n')) {
        struct span rest = span_of(line), name;
        if (!is_start)
            continue;
        if (span_take(&rest, "CUTracer: CTX ")) {
            process->logged_launches += span_take_through(&rest, " - LAUNCH - ");
        } else if (span_take(&rest, "Findings of ") && span_take_item(&rest, ' ', &name)) {
            int kind = names_find(analysis_names, name);
            if (kind >= 0)
                process->counts[kind].logged_clean++;
        } else {
            note_setting(coverage, process, line);
        }
    }
}

/* Only the main log has the settings, and the launches that were not selected. */
void coverage_begin_process(struct coverage *coverage, const struct run_folder *folder,
                            struct process_coverage *process)
{
    process->has_manifest = folder->manifest.launches.count > 0;
    struct buffer path = {0};
    for (int i = 0; i < folder->entry_count; i++) {
        const char *name = folder->entries[i]->d_name;
        process->has_journal |= strncmp(name, JOURNAL_PREFIX, strlen(JOURNAL_PREFIX)) == 0;
        if (strncmp(name, MAIN_LOG_PREFIX, strlen(MAIN_LOG_PREFIX)) != 0 ||
            run_file_of(name) != RUN_FILE_MAIN_LOG)
            continue;
        path.size = 0;
        buffer_printf(&path, "%s%s", folder->prefix, name);
        FILE *log = file_is_regular(buffer_string(&path)) ? fopen(path.data, "re") : NULL;
        if (log)
            read_log(coverage, process, log);
        if (!log || ferror(log))
            omissions_add(&coverage->run->omissions, "%s cannot be read", buffer_string(&path));
        if (log)
            fclose(log);
    }
    buffer_free(&path);
}

void coverage_add_report(struct coverage *coverage, struct process_coverage *process,
                         enum analysis_kind kind, const struct findings_file *file,
                         const char *kernel, uint64_t repeats)
{
    struct analysis_count *count = &process->counts[kind];
    process->analyses |= BIT(kind);
    count->reports++;
    if (!file)
        return;

    struct buffer why = {0};
    bool has_error = false;
    for (struct span rest = file->findings, finding; value_next_item(&rest, &finding);) {
        has_error |= finding_severity(finding) == SEVERITY_ERROR;
        if (why.size == 0 && finding_is_omission(finding))
            members_fill(finding, " {message}", NULL, &why);
    }
    bool is_partial = why.size > 0 || file->incomplete.text;
    /* A manifest tells of an incomplete launch once, for all analyses. */
    if (why.size == 0 && file->incomplete.text && !process->has_manifest) {
        buffer_putc(&why, ' ');
        value_append_text(file->incomplete, &why);
    }
    const char *words = buffer_string(&why);
    if (why.size > 0)
        omissions_add(&coverage->run->omissions, "%s could not check all of %s:%.*s",
                      analysis_names[kind], kernel, (int)strcspn(words, "\n"), words);
    count->partial += is_partial ? 1 + repeats : 0;
    count->whole += !is_partial;
    count->clean += !is_partial && !has_error;
    buffer_free(&why);
}

/* The run has noted the declined launches, and those that left no trace. */
static void note_incomplete(struct coverage *coverage, const struct manifest *manifest,
                            const struct logged_launch *launch)
{
    coverage->incomplete++;
    if (!launch->file)
        return;
    struct span mangled = dictionary_key(&manifest->kernels, launch->kernel);
    char *symbol = strndup(mangled.text, mangled.size);
    char *name = symbol ? short_kernel_name(symbol) : NULL;
    omissions_add(&coverage->run->omissions, "a launch of %s is incomplete: %s",
                  name ? name : "a kernel", launch->incomplete);
    free(name);
    free(symbol);
}

static void add_analysis(struct coverage *coverage, enum analysis_kind kind,
                         struct analysis_count count, uint64_t traced, uint64_t whole)
{
    /* These report only a launch that does not end. */
    if (analysis_table[kind]->report == REPORT_EXPLANATION) {
        coverage->checked[kind] += max_u64(min_u64(whole + count.whole, traced), count.whole);
        return;
    }
    /* The pytest plugin deletes the reports that have no error. */
    uint64_t missing = traced - min_u64(traced, count.reports);
    uint64_t deleted =
        min_u64(missing, count.logged_clean - min_u64(count.logged_clean, count.clean));
    coverage->checked[kind] += count.whole + deleted;
    coverage->partly_checked[kind] += count.partial;
    if (missing > deleted)
        omissions_add(&coverage->run->omissions, "the folder lacks %" PRIu64 " report%s of %s",
                      missing - deleted, plural_s(missing - deleted), analysis_names[kind]);
}

static void note_shallow_kernels(struct coverage *coverage, const struct dictionary *mangled_names)
{
    for (size_t i = 0; i < mangled_names->count; i++) {
        struct span mangled = dictionary_key(mangled_names, i);
        char *symbol = strndup(mangled.text, mangled.size);
        char *name = symbol ? short_kernel_name(symbol) : NULL;
        dictionary_add(&coverage->shallow_kernels, name ? span_of(name) : mangled);
        free(name);
        free(symbol);
    }
}

/* The manifest lists a launch that has ended only for its reports. */
static void note_lost_reports(struct coverage *coverage, const struct manifest *manifest,
                              const struct process_coverage *process)
{
    uint64_t expected = 0, found = 0;
    for (size_t i = 0; i < manifest->launches.count; i++)
        expected +=
            !manifest->launches.items[i].declined && !manifest->launches.items[i].incomplete;
    for (unsigned kind = 0; analysis_table[kind]; kind++)
        found += process->counts[kind].reports;
    if (found < expected)
        omissions_add(&coverage->run->omissions,
                      "the folder lacks the findings of %" PRIu64 " launch%s", expected - found,
                      plural_es(expected - found));
}

static uint64_t counted_launches(const struct run_folder *folder)
{
    const uint64_t *totals = folder->counts.totals;
    return totals[COUNT_UNSELECTED] + totals[COUNT_DECLINED] + totals[COUNT_STARTED];
}

/* A light launch is tested for NaNs and bounds. Of a hang or a fault, it tells only part. */
static void end_checked_process(struct coverage *coverage, const struct run_folder *folder,
                                const struct process_coverage *process)
{
    const uint64_t *totals = folder->counts.totals;
    uint64_t light = totals[COUNT_LIGHT], sampled = totals[COUNT_SAMPLED];
    for (unsigned kind = 0; analysis_table[kind]; kind++) {
        if (!(process->analyses & BIT(kind)))
            continue;
        bool tests_all = kind == ANALYSIS_FIRST_NAN || kind == ANALYSIS_BOUNDS;
        uint64_t whole = totals[COUNT_WHOLE] + (tests_all ? light + sampled : 0);
        uint64_t partial =
            process->counts[kind].partial + (kind == ANALYSIS_BOUNDS ? totals[COUNT_UNBOUNDED] : 0);
        uint64_t doubted = min_u64(partial, whole);
        bool is_only_named = analysis_table[kind]->report == REPORT_EXPLANATION;
        coverage->checked[kind] += whole - doubted;
        coverage->partly_checked[kind] +=
            doubted + (tests_all ? 0 : sampled) + (is_only_named ? light : 0);
    }
    if (process->has_journal)
        omissions_add(&coverage->run->omissions, "the process of %s has not been seen to end",
                      folder->prefix);
    if (!process->is_checked)
        omissions_add(&coverage->run->omissions,
                      "%s lacks the main log, which says what checks ran", folder->prefix);
    if (counted_launches(folder) == 0 && folder->manifest.launches.count > 0)
        omissions_add(&coverage->run->omissions, "%s lacks the counts of its launches",
                      folder->prefix);
    for (enum launch_count which = 0; which < LAUNCH_COUNTS; which++)
        coverage->counts[which] += totals[which];
    note_lost_reports(coverage, &folder->manifest, process);
    note_shallow_kernels(coverage, &folder->counts.shallow_kernels);
    coverage->launches += counted_launches(folder);
    coverage->unselected += totals[COUNT_UNSELECTED];
    coverage->declined += totals[COUNT_DECLINED];
    coverage->incomplete += launch_counts_open(totals);
    coverage->analyses |= process->analyses;
}

void coverage_end_process(struct coverage *coverage, const struct run_folder *folder,
                          const struct process_coverage *process)
{
    if (process->is_checked || counted_launches(folder) > 0) {
        end_checked_process(coverage, folder, process);
        return;
    }
    const struct manifest *manifest = &folder->manifest;
    uint64_t traced = 0, whole = 0, launches = manifest->launches.count;
    for (size_t i = 0; i < manifest->launches.count; i++) {
        const struct logged_launch *launch = &manifest->launches.items[i];
        coverage->declined += launch->declined != NULL;
        if (launch->declined || launch->is_overwritten)
            continue;
        traced++;
        whole += !launch->incomplete;
        if (launch->incomplete)
            note_incomplete(coverage, manifest, launch);
    }
    for (unsigned kind = 0; analysis_table[kind]; kind++) {
        if (process->analyses & BIT(kind))
            add_analysis(coverage, kind, process->counts[kind], traced, whole);
        launches = max_u64(launches, process->counts[kind].reports);
    }
    bool lists_launches = process->analyses || !process->counts_instructions;
    uint64_t unlisted = lists_launches && process->logged_launches > launches
                            ? process->logged_launches - launches
                            : 0;
    if (process->has_journal && unlisted > 0)
        omissions_add(&coverage->run->omissions,
                      "the process of %s has not been seen to end, and has no verdict on %" PRIu64
                      " launch%s",
                      folder->prefix, unlisted, plural_es(unlisted));
    coverage->unselected += unlisted;
    launches = max_u64(launches, process->logged_launches);
    coverage->launches += launches;
    coverage->analyses |= process->analyses;
    coverage->unanalysed += process->analyses ? 0 : launches;
}

bool coverage_is_empty(const struct coverage *coverage)
{
    const struct omissions *omissions = &coverage->run->omissions;
    if (omissions->launches > 0 && omissions->without_warps == omissions->launches)
        return true;
    for (unsigned kind = 0; analysis_table[kind]; kind++) {
        if (coverage->checked[kind] > 0 || coverage->partly_checked[kind] > 0)
            return false;
    }
    return true;
}

/* What the checks leave out to be cheap. */
static void list_shortcuts(const struct coverage *coverage, struct messages *omitted)
{
    const uint64_t *counts = coverage->counts;
    uint64_t light = counts[COUNT_LIGHT], sampled = counts[COUNT_SAMPLED];
    uint64_t open = launch_counts_open(counts);
    if (open > 0)
        messages_add(omitted, "at least %" PRIu64 " launch%s could not be followed to the end",
                     open, plural_es(open));
    bool seeks_races = coverage->analyses & BIT(ANALYSIS_DATA_RACE);
    const struct dictionary *shallow = &coverage->shallow_kernels;
    if (seeks_races && shallow->count > 0) {
        struct buffer names = {0};
        for (size_t i = 0; i < min_u64(shallow->count, KERNELS_NAMED); i++)
            buffer_printf(&names, "%s%.*s", i ? ", " : "", SPAN_ARGS(dictionary_key(shallow, i)));
        messages_add(
            omitted, "races in any launch of %" PRIu64 " of %" PRIu64 " kernel shapes: %s%s",
            counts[COUNT_SHAPES] - min_u64(counts[COUNT_SHAPES], counts[COUNT_DEEP_SHAPES]),
            counts[COUNT_SHAPES], buffer_string(&names),
            shallow->count > KERNELS_NAMED ? " and others" : "");
        buffer_free(&names);
    }
    if (coverage->analyses & BIT(ANALYSIS_BOUNDS) && counts[COUNT_UNBOUNDED] > 0)
        messages_add(omitted,
                     "the bounds of some accesses in %" PRIu64
                     " launch%s, such as those through a tensor map or a pointer in memory",
                     counts[COUNT_UNBOUNDED], plural_es(counts[COUNT_UNBOUNDED]));
    if (seeks_races && sampled > 0)
        messages_add(omitted,
                     "races outside a sample of the blocks of %" PRIu64
                     " launch%s; --thorough takes all",
                     sampled, plural_es(sampled));
    if (seeks_races && light > 0)
        messages_add(omitted,
                     "races in %" PRIu64 " repeated or replayed launch%s; --thorough takes all",
                     light, plural_es(light));
}

bool coverage_put(const struct coverage *coverage, struct buffer *json)
{
    const struct run *run = coverage->run;
    json_put_unsigned(json, "processes", run->processes.count);
    json_put_unsigned(json, "launches", coverage->launches);
    json_put_unsigned(json, "unselected", coverage->unselected);
    json_put_unsigned(json, "declined", coverage->declined);
    json_put_unsigned(json, "incomplete", coverage->incomplete);
    json_open_array(json, "analyses");
    for (unsigned kind = 0; analysis_table[kind]; kind++) {
        if (!(coverage->analyses & BIT(kind)))
            continue;
        json_open_object(json, NULL);
        json_put_string(json, "name", analysis_names[kind]);
        json_put_unsigned(json, "checked", coverage->checked[kind]);
        json_put_unsigned(json, "partly_checked", coverage->partly_checked[kind]);
        json_close_object(json);
    }
    json_close_array(json);

    struct messages omitted = {0};
    omissions_list(&run->omissions, &omitted);
    list_shortcuts(coverage, &omitted);
    if (coverage->unanalysed > 0)
        messages_add(&omitted,
                     "no analysis looked for errors in %" PRIu64
                     " launch%s; choose some with `cutracer trace -a`",
                     coverage->unanalysed, plural_es(coverage->unanalysed));
    if (omitted.count == 0 && coverage_is_empty(coverage))
        messages_add(&omitted, run->processes.count == 0 ? "the folder holds no run"
                               : coverage->launches > 0  ? "no launch was selected"
                                                         : "no launch is on record");
    messages_append_json(&omitted, "not_checked", json);
    bool has_omissions = omitted.count > 0;
    messages_free(&omitted);

    json_open_array(json, "notes");
    for (size_t i = 0; i < coverage->choices.count; i++)
        json_put_format(json, NULL, "the run was narrowed by %.*s",
                        SPAN_ARGS(dictionary_key(&coverage->choices, i)));
    for (const char *note = NULL; (note = messages_next(&run->notes, note));)
        json_put_string(json, NULL, note);
    json_close_array(json);
    return has_omissions;
}

void coverage_free(struct coverage *coverage)
{
    dictionary_free(&coverage->choices);
    dictionary_free(&coverage->shallow_kernels);
}
