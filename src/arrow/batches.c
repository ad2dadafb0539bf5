#include "arrow/batches.h"

#include "arrow/table.h"
#include "base/array.h"
#include "base/json/scan.h"
#include "query/filter.h"

#include <stdlib.h>

enum {
    MAX_ENTRIES_FOR_A_BATCH = 1 << 21,
};

struct part {
    char *path;
    uint64_t first_index;
    uint64_t last_index;
    struct buffer labels;
};

struct batches {
    struct table *table;
    struct filter filter;
    struct source_fields source;
    bool has_filter;
    struct trace_reader_options reading;
    ARRAY(struct part) parts;
    size_t parts_done;
    struct trace_reader *reader; /* of the current part, once that has begun */
};

static bool is_whole(const struct part *part)
{
    return part->first_index == 0 && part->last_index == UINT64_MAX;
}

struct batches *batches_new(const struct batch_options *options, struct error *err)
{
    struct batches *batches = calloc(1, sizeof *batches);
    if (!batches) {
        error_set(err, "out of memory");
        return NULL;
    }
    batches->reading = (struct trace_reader_options){.context = batches, .warn = options->warn};
    batches->source.warn = options->warn;
    batches->has_filter = options->filter[0] != '\0';
    batches->table =
        table_new(options->columns, options->wants_every_field ? &batches->reading : NULL, err);
    if (batches->table &&
        (!batches->has_filter || filter_add(&batches->filter, options->filter, err)))
        return batches;
    batches_free(batches);
    return NULL;
}

bool batches_add_part(struct batches *batches, const struct trace_part *part, struct error *err)
{
    if (!array_push(&batches->parts,
                    (struct part){strdup(part->path), part->first_index, part->last_index, {0}}))
        return fail_memory(err);
    struct part *added = array_last(&batches->parts);
    buffer_puts(&added->labels, part->labels);
    if (!added->path || !scan_pad(&added->labels))
        return fail_memory(err);
    return scan_value(&added->labels) || fail(err, "%s: its labels are not JSON", part->path);
}

void batches_free(struct batches *batches)
{
    if (!batches)
        return;
    trace_reader_close(batches->reader);
    for (size_t i = 0; i < batches->parts.count; i++) {
        free(batches->parts.items[i].path);
        buffer_free(&batches->parts.items[i].labels);
    }
    array_free(&batches->parts);
    filter_free(&batches->filter);
    source_fields_free(&batches->source);
    table_free(batches->table);
    free(batches);
}

bool batches_type(const struct batches *batches, struct ArrowSchema *schema, struct error *err)
{
    return table_export_type(batches->table, schema, err);
}

static bool wants_chunk(void *context, const struct native_span *bounds)
{
    struct batches *batches = context;
    const struct part *part = &batches->parts.items[batches->parts_done];
    return bounds->first_index <= part->last_index && part->first_index <= bounds->last_index &&
           filter_may_match(&batches->filter, bounds);
}

static bool begin_part(struct batches *batches, const struct part *part, struct error *err)
{
    struct trace_reader_options options = batches->reading;
    if (batches->has_filter || !is_whole(part))
        options.wants_chunk = wants_chunk;
    /* Each part would tell that the trace is incomplete. */
    if (part->last_index != UINT64_MAX)
        options.warn = NULL;
    table_start_trace(batches->table);
    source_fields_start_launch(&batches->source);
    batches->reader = trace_reader_open(part->path, &options, err);
    return batches->reader != NULL;
}

static bool lies_in(const struct part *part, struct trace_reader *reader)
{
    const struct record *record = trace_reader_expanded(reader);
    uint64_t index = record ? record->trace_index : 0;
    if (!record &&
        !value_unsigned(trace_reader_field(reader, span_of("trace_index")), UINT64_MAX, &index))
        index = 0;
    return part->first_index <= index && index <= part->last_index;
}

static struct span get_field(void *context, struct span name)
{
    struct batches *batches = context;
    return source_fields_get(&batches->source, batches->reader, name);
}

static bool is_wanted(struct batches *batches, const struct part *part)
{
    struct trace_reader *reader = batches->reader;
    return makes_a_row(reader) && (is_whole(part) || lies_in(part, reader)) &&
           (!batches->has_filter || filter_matches(&batches->filter, get_field, batches));
}

/* READ_ENTRY if the part has more. */
static enum read_result fill_table(struct batches *batches, const struct part *part,
                                   struct error *err)
{
    for (size_t seen = 0; seen < MAX_ENTRIES_FOR_A_BATCH && !table_is_full(batches->table);
         seen++) {
        enum read_result result = trace_reader_next(batches->reader, err);
        if (result != READ_ENTRY)
            return result;
        if (trace_reader_kind(batches->reader) == ENTRY_METADATA)
            source_fields_start_launch(&batches->source);
        if (is_wanted(batches, part) &&
            !table_add_row(batches->table, batches->reader, &batches->source, err))
            return READ_FAILED;
    }
    return READ_ENTRY;
}

bool batches_next(struct batches *batches, struct ArrowArray *batch, struct error *err)
{
    *batch = (struct ArrowArray){0};
    while (batches->parts_done < batches->parts.count) {
        const struct part *part = &batches->parts.items[batches->parts_done];
        if (!batches->reader && !begin_part(batches, part, err))
            return false;
        enum read_result result = fill_table(batches, part, err);
        if (batches->source.failed || batches->filter.scratch.failed)
            return fail_memory(err);
        if (result == READ_END) {
            trace_reader_close(batches->reader);
            batches->reader = NULL;
            batches->parts_done++;
        } else if (result != READ_ENTRY) {
            return false;
        }
        if (result == READ_ENTRY || table_row_count(batches->table) > 0)
            return table_export(batches->table, span_of_buffer(&part->labels), batch, err);
    }
    return true;
}
