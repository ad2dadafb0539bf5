#include "analysis/profile/profile_file.h"
#include "analysis/profile/profile_view.h"
#include "base/util.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "run/trace_files.h"

#include <stdlib.h>

static int busiest_first(const void *left, const void *right)
{
    uint64_t a = profile_total_warps(&((const struct profile_file *)left)->profile);
    uint64_t b = profile_total_warps(&((const struct profile_file *)right)->profile);
    return compare_u64(b, a);
}

static void append_profile(const struct profile *profile, int chosen_view, size_t top,
                           struct buffer *text)
{
    if (text->size > 0)
        buffer_putc(text, '\n');
    profile_append_heading(profile, text);
    for (int view = VIEW_OPCODES; view <= VIEW_LISTING; view++) {
        if (chosen_view < 0 ? view != VIEW_LISTING : view == chosen_view)
            profile_append_view(profile, view, top, text);
    }
}

static bool show(const struct arguments *args, const struct trace_files *paths, size_t top,
                 struct error *err)
{
    size_t count = trace_files_count(paths);
    struct profile_file *files = calloc(count, sizeof *files);
    if (!files)
        return fail_memory(err);

    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = profile_file_read(&files[i], trace_files_at(paths, i), err);
    struct buffer text = {0};
    if (ok)
        qsort(files, count, sizeof *files, busiest_first);
    for (size_t i = 0; ok && i < count; i++)
        append_profile(&files[i].profile, argument_choice(args, "by"), top, &text);
    ok = ok && output_write(argument_text(args, "output"), &text, err);

    for (size_t i = 0; i < count; i++)
        profile_file_free(&files[i]);
    free(files);
    buffer_free(&text);
    return ok;
}

static int run(const struct arguments *args, struct error *err)
{
    size_t top;
    if (!argument_top(args, &top, err))
        return EXIT_USAGE;
    struct trace_files paths = {.wants_profiles = true};
    bool ok = trace_files_add(&paths, args->operands, err) && show(args, &paths, top, err);
    if (ok)
        trace_files_warn(&paths, &(struct trace_reader_options){.warn = terminal_warn});
    trace_files_free(&paths);
    return ok ? EXIT_OK : EXIT_ERROR;
}

/* In the order of enum profile_view. */
static const char *const views[] = {"opcode", "block", "line", "instruction", NULL};

static const struct flag flags[] = {
    {"by", .value = "VIEW", .choices = views, .help = "Show one view, in place of the first three"},
    {"top", .value = "N", .fallback = "10", .help = "Rows in each table; 0 for all"},
    OUTPUT_FLAG("FILE"),
    {0},
};

static const struct example examples[] = {
    {"The busiest kernels and their hottest lines",
     "cutracer analyze profile --by line --top 3 *_profile.json"},
    {"An annotated listing", "cutracer analyze profile --by instruction kernel_profile.json"},
    {0},
};

const struct command profile_command = {
    .name = "profile",
    .alias = "instr_profile",
    .summary = "Show where a kernel's instructions were executed",
    .description =
        "Reads the reports of `cutracer trace -a instr_profile`, busiest kernel first. WARPS "
        "counts executions by a warp, and LANES is how many of its 32 were active on average.",
    .examples = examples,
    .flags = flags,
    INPUTS("PROFILE..."),
    .run = run,
};
