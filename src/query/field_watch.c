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

static size_t unseen_count(const struct field_watch *watch)
{
    return watch->unseen.size / sizeof(struct span);
}

static struct span *unseen_names(const struct field_watch *watch)
{
    return (struct span *)watch->unseen.data;
}

void field_watch_add(struct field_watch *watch, struct span name)
{
    for (size_t i = 0; i < unseen_count(watch); i++) {
        if (span_equal(unseen_names(watch)[i], name))
            return;
    }
    buffer_append(&watch->unseen, &name, sizeof name);
}

void field_watch_see(struct field_watch *watch, struct trace_reader *reader)
{
    struct fields fields = trace_reader_fields(reader);
    size_t kept = 0;
    for (size_t i = 0; i < unseen_count(watch); i++) {
        if (!fields_find(fields, unseen_names(watch)[i]).text)
            unseen_names(watch)[kept++] = unseen_names(watch)[i];
    }
    watch->unseen.size = kept * sizeof(struct span);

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
    for (size_t i = 0; watch->entry_count > 0 && i < unseen_count(watch); i++) {
        struct span name = unseen_names(watch)[i];
        struct buffer nearest = {0};
        append_nearest(&watch->present, name, &nearest);
        trace_warn(options, "no record%s has the field '%.*s'%s", read_all ? "" : " that was read",
                   SPAN_ARGS(name), buffer_string(&nearest));
        buffer_free(&nearest);
    }
}

void field_watch_free(struct field_watch *watch)
{
    buffer_free(&watch->unseen);
    dictionary_free(&watch->present);
}
