#include "query/query.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/stdio_guard.h"
#include "cli/terminal.h"
#include "config/settings.h"

#include <inttypes.h>
#include <unistd.h>

static bool read_limits(const struct arguments *args, struct query *query, struct error *err)
{
    int64_t head = 0;
    int64_t tail = 0;
    int64_t top = 0;
    if (!argument_integer(args, "head", INT64_MIN, INT64_MAX, &head, err) ||
        !argument_integer(args, "tail", INT64_MIN, INT64_MAX, &tail, err) ||
        !argument_integer(args, "top", INT64_MIN, INT64_MAX, &top, err))
        return false;

    bool takes_all = argument_given(args, "all-lines");
    query->from_end = !takes_all && argument_given(args, "tail");
    int64_t limit = query->from_end ? tail : head;
    query->limit = takes_all ? QUERY_ALL : limit > 0 ? (uint64_t)limit : 0;
    query->top = top > 0 ? (uint64_t)top : QUERY_ALL;
    return true;
}

static bool check_combination(const struct arguments *args, struct error *err)
{
    if (argument_given(args, "count") && !argument_given(args, "group-by"))
        return fail(err, "--count requires --group-by");
    if (argument_given(args, "top") && !argument_given(args, "count"))
        return fail(err, "--top requires --count");
    if (argument_given(args, "compress") && !argument_given(args, "output"))
        return fail(err, "--compress requires --output");
    return true;
}

static void read_columns(const char *list, struct column_names *columns)
{
    struct span rest = span_trim(span_of(list ? list : "all"));
    if (span_is(rest, "*") || span_is(rest, "all"))
        return;
    for (struct span name; list_take(&rest, &name);)
        array_push(columns, name);
}

static bool describe(const struct arguments *args, struct query *query,
                     struct column_names *columns, struct error *err)
{
    bool to_terminal = !output_is_file(argument_text(args, "output")) && isatty(STDOUT_FILENO);
    read_columns(argument_text(args, "fields"), columns);
    query->style = (struct listing_style){
        .format = (enum listing_format)argument_choice(args, "format"),
        .columns = columns->items,
        .column_count = columns->count,
        .no_header = argument_given(args, "no-header"),
        .bold_header = to_terminal && terminal_has_colour(stdout),
    };
    /* A table's cells are plain already, and its header may be bold. */
    if (!to_terminal || query->style.format == LISTING_TABLE)
        stdio_guard_lift();
    query->counts = argument_given(args, "count");
    if (argument_given(args, "group-by"))
        query->group_by = span_trim(span_of(argument_text(args, "group-by")));

    /* Records that are printed as they come would run into the bar. */
    query->reading = terminal_reader_options();
    if (to_terminal && query_streams(query))
        query->reading.progress = NULL;

    int position = 0;
    for (const char *expression; (expression = argument_each(args, "filter", &position));) {
        if (!filter_add(&query->filter, expression, err))
            return false;
    }
    return trace_files_add(&query->files, args->operands, err);
}

static bool write_result(const struct arguments *args, struct query *query, struct error *err)
{
    const char *path = argument_text(args, "output");
    struct output output;
    uint64_t count = 0;
    if (!output_open(&output, path, argument_given(args, "compress"), err) ||
        !output_close(&output, query_run(query, output.stream, &count, err), err))
        return false;

    if (output_is_file(path) && query->group_by.text)
        terminal_note("Output written to %s", path);
    else if (output_is_file(path))
        terminal_note("%" PRIu64 " records written to %s", count, path);
    return true;
}

static int run(const struct arguments *args, struct error *err)
{
    struct query query = {0};
    if (!read_limits(args, &query, err))
        return EXIT_USAGE;

    struct column_names columns = {0};
    bool ok = check_combination(args, err) && describe(args, &query, &columns, err) &&
              write_result(args, &query, err);
    trace_files_free(&query.files);
    filter_free(&query.filter);
    array_free(&columns);
    return ok ? EXIT_OK : EXIT_ERROR;
}

/* In the order of enum listing_format. */
static const char *const formats[] = {"table", "json", "csv", "ndjson", NULL};

static const struct flag flags[] = {
    {"head", 'n', .value = "N", .fallback = "10", .help = "Show the first N records"},
    {"tail", 't', .value = "N", .help = "Show the last N records"},
    {"all-lines", 'a', .help = "Show all records"},
    {"filter", 'f', .value = "EXPR", .repeatable = true, .help = "Keep records that match"},
    {"fields", .value = "A,B", .help = "Show these fields, in this order"},
    {"format", .value = "FORMAT", .choices = formats, .fallback = "table", .help = "Layout"},
    {"no-header", .help = "Leave out the header of a table or CSV"},
    {"group-by", 'g', .value = "FIELD", .help = "Group by a field; limits apply to each group"},
    {"count", .help = "Count each group's records"},
    {"top", .value = "N", .help = "Show only the N largest counts"},
    OUTPUT_FLAG("FILE"),
    {"compress", .help = "Compress the output file with Zstd"},
    {0},
};

static const struct example examples[] = {
    {"The last instructions of one warp",
     "cutracer query kernel.ndjson -f warp=24 --tail 5 --fields pc,sass"},
    {"The ten most executed instructions",
     "cutracer query kernel.cutrace -g sass --count --top 10"},
    {"Global loads of some warps, in every trace of a run",
     "cutracer query traces/ -f 'warp=0..3,8;sass*=LDG' -a --format ndjson"},
    {0},
};

const struct command query_command = {
    .name = "query",
    .summary = "Select, group and count the records of traces",
    .description =
        "Reads traces of any format, kernel events, folders of traces, or - for standard input.\n"
        "A filter is clauses joined by ';', all of which must hold. A clause is a field, a "
        "relation and a value. The relations are = != < <= > >=, *= and !*= for a substring, and ~ "
        "and !~ for a regular expression. With = and != the value may be a range such as 0..7 or a "
        "set such as {1,4,8..11}. Numbers compare by value, so pc=16 finds \"0x10\". An array "
        "matches if any element does, so addrs=0x7f00 finds the lane with that address.\n"
        "The fields file and line give a record's source line, and " QUERY_FILE_FIELD " its trace.",
    .examples = examples,
    .flags = flags,
    INPUTS("TRACE..."),
    .run = run,
};
