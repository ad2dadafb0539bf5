#include "proton/ipc.h"
#include "base/util.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/terminal.h"

#include <inttypes.h>
#include <stdlib.h>

enum input_kind {
    INPUT_HISTOGRAM,
    INPUT_LOG,
    INPUT_CHROME,
    INPUT_KIND_COUNT,
};

static const struct {
    const char *flag;
    const char *suffix;
    const char *plural;
} kinds[INPUT_KIND_COUNT] = {
    {"cutracer-trace", ".csv", "histograms"},
    {"cutracer-log", ".log", "logs"},
    {"chrome-trace", "", "Chrome traces"},
};

/* The files of one kind that a shell pattern may have given, the newest first. */
struct candidates {
    const char **paths;
    size_t count;
    const char *chosen;
};

struct merge {
    struct candidates inputs[INPUT_KIND_COUNT];
    bool has_hash;
    uint64_t hash;
    struct logged_launch launch;
};

static int newest_first(const void *left, const void *right)
{
    const char *a = *(const char *const *)left;
    const char *b = *(const char *const *)right;
    int order = compare_u64(file_modification_time(b), file_modification_time(a));
    return order ? order : strverscmp(b, a);
}

static enum input_kind kind_of(const char *path)
{
    enum input_kind kind = 0;
    while (!span_ends_with(span_of(path), kinds[kind].suffix))
        kind++;
    return kind;
}

static bool gather(const struct arguments *args, enum input_kind kind, struct candidates *found)
{
    found->paths = calloc((size_t)(args->use_count + args->operand_count) + 1, sizeof(char *));
    if (!found->paths)
        return false;
    int position = 0;
    for (const char *path; (path = argument_each(args, kinds[kind].flag, &position));)
        found->paths[found->count++] = path;
    for (char **path = args->operands; *path; path++) {
        if (kind_of(*path) == kind)
            found->paths[found->count++] = *path;
    }
    qsort(found->paths, found->count, sizeof *found->paths, newest_first);
    return true;
}

static bool read_request(const struct arguments *args, struct merge *merge, struct error *err)
{
    for (enum input_kind kind = 0; kind < INPUT_KIND_COUNT; kind++) {
        if (!gather(args, kind, &merge->inputs[kind]))
            return fail_memory(err);
    }
    int tables =
        (merge->inputs[INPUT_HISTOGRAM].count > 0) + (merge->inputs[INPUT_CHROME].count > 0);
    if (merge->inputs[INPUT_LOG].count > 0 && tables < 2)
        return fail(err, "--cutracer-log needs both --chrome-trace and --cutracer-trace");
    if (tables == 0)
        return fail(err, "give --chrome-trace, --cutracer-trace, or both with --cutracer-log");

    const char *hash = argument_text(args, "kernel-hash");
    merge->has_hash = hash != NULL;
    if (!hash)
        return true;
    struct span digits = span_of(hash + (strncasecmp(hash, "0x", 2) == 0 ? 2 : 0));
    return span_number(digits, 16, &merge->hash) ||
           fail(err, "--kernel-hash: '%s' is not a hex number", hash);
}

static bool hash_in_name(const char *path, uint64_t *hash)
{
    for (struct span name = span_of(basename(path)); span_take_through(&name, "kernel_");) {
        struct span rest = name;
        if (span_take_number(&rest, 16, hash) && span_take(&rest, "_"))
            return true;
    }
    return false;
}

static bool choose_log(struct merge *merge, uint64_t hash, struct error *err)
{
    struct candidates *logs = &merge->inputs[INPUT_LOG];
    for (size_t i = 0; !logs->chosen && i < logs->count; i++) {
        if (!launch_log_find(logs->paths[i], hash, &merge->launch, err))
            return false;
        logs->chosen = merge->launch.count > 0 ? logs->paths[i] : NULL;
    }
    return true;
}

/* Takes the newest histogram whose kernel is the one asked for and is in a log. */
static bool choose_histogram(struct merge *merge, struct error *err)
{
    struct candidates *histograms = &merge->inputs[INPUT_HISTOGRAM];
    const struct candidates *logs = &merge->inputs[INPUT_LOG];
    struct error refusal = {0};
    for (size_t i = 0; i < histograms->count; i++) {
        const char *path = histograms->paths[i];
        uint64_t hash = 0;
        bool is_named = hash_in_name(path, &hash);
        if (merge->has_hash && is_named && hash != merge->hash && histograms->count > 1) {
            error_set(&refusal, "no histogram has the kernel hash %" PRIx64, merge->hash);
            continue;
        }
        if (logs->count > 0 && !merge->has_hash && !is_named) {
            error_set(&refusal, "%s: the name holds no kernel hash; add --kernel-hash", path);
            continue;
        }
        hash = merge->has_hash ? merge->hash : hash;
        if (!choose_log(merge, hash, err))
            return false;
        if (logs->count == 0 || logs->chosen) {
            histograms->chosen = path;
            return true;
        }
        error_set(&refusal, "%s%s: no LAUNCH line has kernel hash 0x%" PRIx64, logs->paths[0],
                  logs->count > 1 ? " and the other logs" : "", hash);
    }
    *err = refusal;
    return histograms->count == 0;
}

static bool choose_inputs(struct merge *merge, struct error *err)
{
    merge->inputs[INPUT_CHROME].chosen = merge->inputs[INPUT_CHROME].paths[0];
    if (!choose_histogram(merge, err))
        return false;
    for (enum input_kind kind = 0; kind < INPUT_KIND_COUNT; kind++) {
        const struct candidates *input = &merge->inputs[kind];
        if (input->count > 1)
            terminal_note("Using %s, the newest that matches of %zu %s", input->chosen,
                          input->count, kinds[kind].plural);
    }
    return true;
}

static bool make_table(const struct merge *merge, struct buffer *csv, struct messages *warnings,
                       struct error *err)
{
    const char *histogram = merge->inputs[INPUT_HISTOGRAM].chosen;
    const char *chrome = merge->inputs[INPUT_CHROME].chosen;
    const char *log = merge->inputs[INPUT_LOG].chosen;
    if (merge->launch.count > 1)
        messages_add(warnings, "%s has %" PRIu64 " launches of the kernel; taking the first", log,
                     merge->launch.count);
    if (chrome && histogram && !log)
        messages_add(warnings, "without --cutracer-log the histogram cannot be merged");

    struct proton_trace trace = {0};
    struct dictionary totals = {0};
    bool ok = (!chrome || proton_trace_read(chrome, &trace, err)) &&
              (!histogram || histogram_csv_read(histogram, &totals, err));
    if (ok && log)
        ok = ipc_append_merged(&trace, &totals, &merge->launch, csv, warnings, err);
    else if (ok && chrome)
        ipc_append_events(&trace, csv);
    else if (ok)
        ipc_append_totals(&totals, csv);
    proton_trace_free(&trace);
    dictionary_free(&totals);
    return ok;
}

static bool write_table(const struct merge *merge, const char *path, struct error *err)
{
    struct buffer csv = {0};
    struct messages warnings = {0};
    bool ok = make_table(merge, &csv, &warnings, err) && output_write(path, &csv, err);
    for (const char *warning = NULL; (warning = messages_next(&warnings, warning));)
        terminal_warn(warning);
    if (ok && output_is_file(path))
        terminal_note("Output written to %s", path);
    messages_free(&warnings);
    buffer_free(&csv);
    return ok;
}

static int run(const struct arguments *args, struct error *err)
{
    struct merge merge = {0};
    int status = EXIT_OK;
    if (!read_request(args, &merge, err))
        status = EXIT_USAGE;
    else if (!choose_inputs(&merge, err) ||
             !write_table(&merge, argument_text(args, "output"), err))
        status = EXIT_ERROR;

    for (enum input_kind kind = 0; kind < INPUT_KIND_COUNT; kind++)
        free(merge.inputs[kind].paths);
    buffer_free(&merge.launch.kernel_name);
    return status;
}

static const struct flag flags[] = {
    {"chrome-trace", .value = "FILE", .repeatable = true, .is_input = true,
     .help = "Proton's Chrome trace, of an untraced run"},
    {"cutracer-trace", .value = "FILE", .repeatable = true, .is_input = true,
     .help = "The instruction histogram"},
    {"cutracer-log", .value = "FILE", .repeatable = true, .is_input = true, .help = "The main log"},
    {"kernel-hash", .value = "HEX", .help = "The kernel, if not the one in the histogram's name"},
    OUTPUT_FLAG("CSV"),
    {0},
};

static const struct example examples[] = {
    {"Merge the latest run in this folder",
     "cutracer ipc vector.chrome_trace kernel_*_hist.csv cutracer_main_*.log -o ipc.csv"},
    {0},
};

const struct command ipc_command = {
    .name = "ipc",
    .summary = "Work out the instructions per cycle of each Proton scope",
    .description =
        "Merges an instruction histogram, the main log and Proton's Chrome trace. A histogram or a "
        "Chrome trace alone is listed as CSV.\n"
        "A FILE without a flag is a histogram if it ends in .csv, a log if it ends in .log, and "
        "otherwise a Chrome trace. Of several of one kind, the newest that matches is used.",
    .examples = examples,
    .flags = flags,
    .operands = "[FILE...]",
    .max_operands = ANY_NUMBER,
    .operands_are_inputs = true,
    .run = run,
};
