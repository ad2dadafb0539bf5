#include "query/selection.h"

#include "base/json/writer.h"

#include <stdlib.h>

bool selection_init(struct selection *selection, const struct query *query, FILE *out,
                    struct error *err)
{
    *selection = (struct selection){
        .query = query,
        .out = out,
        .is_streaming = query_streams(query),
        .groups.item_size = query->counts ? sizeof(uint64_t) : sizeof(struct group),
    };
    return listing_init(&selection->stream, &query->style, err);
}

static char **ring_line(const struct group *group, uint64_t number)
{
    return group->ring.items + number % group->ring.count;
}

void selection_free(struct selection *selection)
{
    for (size_t i = 0; !selection->query->counts && i < selection->groups.count; i++) {
        struct group *group = dictionary_item(&selection->groups, i);
        for (size_t line = 0; line < group->ring.count; line++)
            free(*ring_line(group, line));
        array_free(&group->ring);
        array_free(&group->extents);
    }
    dictionary_free(&selection->groups);
    listing_free(&selection->stream);
    spool_free(&selection->spool);
    buffer_free(&selection->text);
    buffer_free(&selection->lines);
}

bool selection_count(struct selection *selection, struct span key, struct group **group,
                     struct error *err)
{
    const struct query *query = selection->query;
    uint64_t *count = dictionary_add(&selection->groups, key.text ? key : span_of("null"));
    if (!count)
        return fail_memory(err);
    bool is_new = ++*count <= query->limit;
    bool is_wanted = !query->counts && (is_new || (query->from_end && query->limit > 0));
    selection->record_count += is_wanted && is_new;
    *group = is_wanted ? (struct group *)count : NULL;
    return true;
}

static bool keep_in_ring(struct group *group, uint64_t limit, struct buffer *line)
{
    if (group->count <= limit)
        array_push(&group->ring, NULL);
    if (group->ring.failed)
        return false;
    char **slot = ring_line(group, group->count - 1);
    free(*slot);
    *slot = strdup(buffer_string(line));
    return *slot && !line->failed;
}

bool selection_keep(struct selection *selection, struct group *group, struct fields record,
                    struct error *err)
{
    if (selection->is_streaming)
        return selection_print_record(selection, record, err);

    struct buffer *line = &selection->lines;
    line->size = 0;
    json_put_fields(line, NULL, record);
    buffer_putc(line, '\n');
    if (selection->query->from_end)
        return keep_in_ring(group, selection->query->limit, line) || fail_memory(err);
    if (line->failed)
        return fail_memory(err);
    return spool_add(&selection->spool, span_of_buffer(line), &group->extents, err);
}

size_t selection_part_count(const struct group *group)
{
    return group->extents.count + group->ring.count;
}

bool selection_load_part(struct selection *selection, const struct group *group, size_t part,
                         struct error *err)
{
    if (part < group->extents.count)
        return spool_read(&selection->spool, group->extents.items[part], &selection->lines, err);
    uint64_t oldest = group->count - group->ring.count;
    selection->lines.size = 0;
    buffer_puts(&selection->lines, *ring_line(group, oldest + part - group->extents.count));
    return true;
}
