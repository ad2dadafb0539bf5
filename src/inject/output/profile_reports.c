#include "inject/output/profile_reports.h"

#include "analysis/profile/profile.h"
#include "base/file.h"
#include "code/kernel_code.h"
#include "inject/kernel/listing_queue.h"
#include "inject/process/log.h"
#include "inject/process/manifest.h"
#include "inject/process/session.h"

#include <stdlib.h>

struct profile_counts *profile_counts_new(struct kernel *kernel)
{
    struct profile_counts *counts =
        calloc(1, sizeof *counts + kernel->twin->code.counter_count * sizeof *counts->totals);
    if (counts)
        counts->kernel = kernel;
    return counts;
}

static void add_counts(struct profile *report, const struct profile_counts *counts)
{
    const struct twin_code *code = &counts->kernel->twin->code;
    const uint64_t *totals = counts->totals;
    for (size_t i = 0; i < code->stretch_count; i++) {
        const struct stretch_counters *stretch = &code->stretches[i];
        for (uint32_t id = stretch->first; id < stretch->end && id < report->row_count; id++) {
            struct profile_row *row = &report->rows[id];
            row->block = stretch->block;
            row->warps += totals[stretch->warps];
            row->threads += WARP_LANES * totals[stretch->threads] - totals[stretch->threads + 1];
        }
    }
    report->launches += counts->launches_counted;
    if (counts->incomplete)
        report->incomplete = counts->incomplete;
}

static void name_rows(struct profile *report, const struct trace_kernel *text,
                      const struct kernel_code *code)
{
    for (uint32_t id = 0; id < report->row_count; id++) {
        const struct source_place *place = kernel_code_place(code, id);
        report->rows[id] = (struct profile_row){
            .opcode_id = id,
            .block = id,
            .sass = text->instructions[id].sass,
            .file = place ? place->file : NULL,
            .line = place ? place->line : 0,
        };
    }
}

/* A kernel's copies in other contexts and modules share its file. */
static bool write_report(struct kernel *kernel, struct profile_counts *list, bool is_last,
                         struct error *err)
{
    const struct trace_kernel *text = kernel_listing_get(kernel);
    struct profile report = {
        .mangled_name = kernel->info.mangled_name,
        .unmangled_name = kernel->info.unmangled_name,
    };
    if (!text || !(report.rows = calloc(text->instruction_count, sizeof *report.rows)))
        return fail_memory(err);
    report.row_count = text->instruction_count;
    struct kernel_code *code = kernel_code_new(kernel->image->cubin, report.mangled_name, err);
    name_rows(&report, text, code);
    for (struct profile_counts *counts = list; counts; counts = counts->next) {
        if (counts->kernel->counts == kernel->counts && counts->launches_seen > 0) {
            add_counts(&report, counts);
            counts->is_unwritten = false;
        }
    }

    char name[NAME_MAX + 1];
    struct output_path path = {0};
    struct buffer json = {0};
    kernel_file_name(kernel, "", "_profile.json", name);
    profile_write(&report, kernel->info.checksum, &json);
    bool ok = json.failed ? fail_memory(err)
                          : session_path(name, &path, err) &&
                                file_replace(path.open, json.data, json.size, err);
    if (ok && is_last)
        log_info("Profile written to %s", path.shown);
    if (report.incomplete && is_last)
        log_warning("the profile of %.100s is incomplete: %s", report.unmangled_name,
                    report.incomplete);
    output_path_free(&path);
    buffer_free(&json);
    kernel_code_free(code);
    free(report.rows);
    return ok;
}

bool profile_reports_write(struct profile_counts *list, bool is_last)
{
    /* A finisher has listed no kernel yet, and those that wait together share a run of nvdisasm. */
    for (const struct profile_counts *counts = list; counts; counts = counts->next) {
        if (counts->is_unwritten && counts->launches_seen > 0)
            kernel_listing_prefetch(counts->kernel);
    }
    bool has_any = false;
    for (struct profile_counts *counts = list; counts; counts = counts->next) {
        if (!counts->is_unwritten || counts->launches_seen == 0)
            continue;
        has_any = true;
        struct error err;
        if (!write_report(counts->kernel, list, is_last, &err))
            log_unchecked("the profile of %.100s was not written: %s",
                          counts->kernel->info.unmangled_name, err.message);
    }
    return has_any;
}
