#include "query/query.h"

#include "query/selection.h"
#include "query/source_fields.h"
#include "query/unseen_fields.h"

#include <stdlib.h>

struct search {
    struct query *query;
    struct selection selection;
    struct unseen_fields unseen;
    bool has_summary;
    struct warp_census census;
    struct field *chosen; /* room for the query's columns */

    struct trace_reader *reader;
    struct buffer file_name; /* as JSON */
    struct source_fields source;
};

static struct span get_field(void *context, struct span name)
{
    struct search *search = context;
    if (span_is(name, QUERY_FILE_FIELD))
        return span_of_buffer(&search->file_name);
    return source_fields_get(&search->source, search->reader, name);
}

static bool wants_chunk(void *context, const struct native_span *bounds)
{
    /* A name must not be called unknown because the records that have it were skipped. */
    struct search *search = context;
    return unseen_fields_remain(&search->unseen) ||
           filter_may_match(&search->query->filter, bounds);
}

static struct fields chosen_fields(struct search *search)
{
    const struct listing_style *style = &search->query->style;
    struct fields all = trace_reader_fields(search->reader);
    if (!style->columns)
        return all;
    size_t count = 0;
    for (size_t i = 0; i < style->column_count; i++) {
        search->chosen[count] =
            (struct field){style->columns[i], get_field(search, style->columns[i])};
        count += search->chosen[count].value.text != NULL;
    }
    return (struct fields){search->chosen, count};
}

static bool visit(struct search *search, struct error *err)
{
    struct query *query = search->query;
    if (trace_reader_kind(search->reader) == ENTRY_CALLSTACK)
        return true;
    if (trace_reader_kind(search->reader) == ENTRY_METADATA)
        source_fields_start_launch(&search->source);
    if (unseen_fields_remain(&search->unseen))
        unseen_fields_see(&search->unseen, search->reader);

    bool matches = filter_matches(&query->filter, get_field, search);
    if (search->has_summary && !warp_census_add(&search->census, search->reader, matches, err))
        return false;
    if (!matches)
        return true;

    struct group *group;
    struct span key = query->group_by.text ? get_field(search, query->group_by) : span_of("");
    return selection_count(&search->selection, key, &group, err) &&
           (!group || selection_keep(&search->selection, group, chosen_fields(search), err));
}

static bool has_enough(const struct search *search)
{
    const struct query *query = search->query;
    return !query->group_by.text && !query->from_end &&
           search->selection.record_count >= query->limit;
}

static bool search_file(struct search *search, size_t number, struct error *err)
{
    const struct trace_files *files = &search->query->files;
    const char *path = trace_files_at(files, number);
    struct trace_reader_options options =
        trace_files_options(files, number, &search->query->reading);
    if (search->query->filter.clauses.count > 0 && !search->has_summary) {
        options.wants_chunk = wants_chunk;
        options.context = search;
    }
    source_fields_start_launch(&search->source);
    search->file_name.size = 0;
    value_append_string(span_of(path), &search->file_name);
    search->reader = trace_reader_open(path, &options, err);
    if (!search->reader)
        return false;

    bool ok = true;
    enum read_result result = READ_ENTRY;
    while (ok && result == READ_ENTRY && !has_enough(search)) {
        result = trace_reader_next(search->reader, err);
        ok = result == READ_ENTRY ? visit(search, err) : result == READ_END;
    }
    trace_reader_close(search->reader);
    bool lacked_memory =
        search->source.failed || search->file_name.failed || search->query->filter.scratch.failed;
    return ok && (!lacked_memory || fail_memory(err));
}

static void expect_field(struct search *search, struct span name)
{
    if (name.text && !span_is(name, QUERY_FILE_FIELD) && !is_source_field(name))
        unseen_fields_add(&search->unseen, name);
}

static void expect_fields(struct search *search)
{
    const struct query *query = search->query;
    for (size_t i = 0; i < query->filter.clauses.count; i++)
        expect_field(search, filter_clause_field(&query->filter, i));
    for (size_t i = 0; i < query->style.column_count; i++)
        expect_field(search, query->style.columns[i]);
    expect_field(search, query->group_by);
}

/* Warp ids of different launches have nothing to do with each other. */
static bool has_summary(const struct query *query)
{
    enum listing_format format = query->style.format;
    return span_is(query->group_by, "warp") && !query->counts &&
           (format == LISTING_TABLE || format == LISTING_JSON) &&
           trace_files_count(&query->files) == 1;
}

static bool search_and_print(struct search *search, struct error *err)
{
    const struct query *query = search->query;
    for (size_t i = 0; i < trace_files_count(&query->files) && !has_enough(search); i++) {
        if (!search_file(search, i, err))
            return false;
    }
    trace_files_warn(&query->files, &query->reading);
    unseen_fields_report(&search->unseen, !has_enough(search), &query->reading);

    struct warp_summary summary;
    bool ok = warp_census_summarize(&search->census, &summary, err) &&
              selection_print(&search->selection, summary.observed > 0 ? &summary : NULL, err);
    warp_summary_free(&summary);
    return ok;
}

bool query_run(struct query *query, FILE *out, uint64_t *record_count, struct error *err)
{
    struct search search = {
        .query = query,
        .has_summary = has_summary(query),
        .source.warn = query->reading.warn,
        .chosen = calloc(query->style.column_count + 1, sizeof *search.chosen),
    };
    expect_fields(&search);
    bool ok = selection_init(&search.selection, query, out, err) &&
              (search.chosen || fail_memory(err)) && search_and_print(&search, err);
    *record_count = search.selection.record_count;

    selection_free(&search.selection);
    unseen_fields_free(&search.unseen);
    warp_census_free(&search.census);
    buffer_free(&search.file_name);
    source_fields_free(&search.source);
    free(search.chosen);
    return ok;
}
