#include "query/field_watch.h"

#include "base/util.h"

#include <ctype.h>

enum {
    /* Gathering names is slow, so past the first entries they are only sampled. */
    ENTRIES_GATHERED = 1000,
    SAMPLING_STEP = 97,
    MAX_NAMES = 1000,
    COMPARED_LENGTH = 64,
    SUGGESTIONS = 3,
};

void field_watch_add(struct field_watch *watch, struct span name)
{
    for (size_t i = 0; i < watch->unseen.count; i++) {
        if (span_equal(watch->unseen.items[i], name))
            return;
    }
    array_push(&watch->unseen, name);
}

void field_watch_see(struct field_watch *watch, struct trace_reader *reader)
{
    struct fields fields = trace_reader_fields(reader);
    size_t kept = 0;
    for (size_t i = 0; i < watch->unseen.count; i++) {
        if (!fields_find(fields, watch->unseen.items[i]).text)
            watch->unseen.items[kept++] = watch->unseen.items[i];
    }
    watch->unseen.count = kept;

    if (++watch->entry_count > ENTRIES_GATHERED && watch->entry_count % SAMPLING_STEP != 0)
        return;
    for (size_t i = 0; i < fields.count && watch->present.count < MAX_NAMES; i++)
        dictionary_add(&watch->present, fields.items[i].name);
}

/* The edits that turn one name into the other, but only 1 if one holds the other. */
static size_t distance(struct span a, struct span b)
{
    if (memmem(a.text, a.size, b.text, b.size) || memmem(b.text, b.size, a.text, a.size))
        return 1;
    a.size = min_u64(a.size, COMPARED_LENGTH);
    b.size = min_u64(b.size, COMPARED_LENGTH);

    size_t row[COMPARED_LENGTH + 1];
    for (size_t j = 0; j <= COMPARED_LENGTH; j++)
        row[j] = j;
    for (size_t i = 0; i < a.size; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b.size; j++) {
            bool differ = tolower((uint8_t)a.text[i]) != tolower((uint8_t)b.text[j]);
            size_t best = min_u64(diagonal + differ, min_u64(row[j], row[j + 1]) + 1);
            diagonal = row[j + 1];
            row[j + 1] = best;
        }
    }
    return row[b.size];
}

static void append_nearest(const struct dictionary *present, struct span name, struct buffer *out)
{
    size_t count = 0;
    for (size_t edits = 0; edits <= COMPARED_LENGTH && count == 0; edits++) {
        for (size_t i = 0; i < present->count && count < SUGGESTIONS; i++) {
            struct span candidate = dictionary_key(present, i);
            if (distance(name, candidate) == edits)
                buffer_printf(out, "%s%.*s", count++ ? ", " : "; nearest: ", SPAN_ARGS(candidate));
        }
    }
}

void field_watch_report(const struct field_watch *watch, bool read_all,
                        const struct trace_reader_options *options)
{
    for (size_t i = 0; watch->entry_count > 0 && i < watch->unseen.count; i++) {
        struct span name = watch->unseen.items[i];
        struct buffer nearest = {0};
        append_nearest(&watch->present, name, &nearest);
        trace_warn(options, "no record%s has the field '%.*s'%s", read_all ? "" : " that was read",
                   SPAN_ARGS(name), buffer_string(&nearest));
        buffer_free(&nearest);
    }
}

void field_watch_free(struct field_watch *watch)
{
    array_free(&watch->unseen);
    dictionary_free(&watch->present);
}
