#include "query/unseen_fields.h"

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

void unseen_fields_add(struct unseen_fields *unseen, struct span name)
{
    for (size_t i = 0; i < unseen->names.count; i++) {
        if (span_equal(unseen->names.items[i], name))
            return;
    }
    array_push(&unseen->names, name);
}

void unseen_fields_see(struct unseen_fields *unseen, struct trace_reader *reader)
{
    struct fields fields = trace_reader_fields(reader);
    size_t kept = 0;
    for (size_t i = 0; i < unseen->names.count; i++) {
        if (!fields_find(fields, unseen->names.items[i]).text)
            unseen->names.items[kept++] = unseen->names.items[i];
    }
    unseen->names.count = kept;

    if (++unseen->entry_count > ENTRIES_GATHERED && unseen->entry_count % SAMPLING_STEP != 0)
        return;
    for (size_t i = 0; i < fields.count && unseen->present.count < MAX_NAMES; i++)
        dictionary_add(&unseen->present, fields.items[i].name);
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

void unseen_fields_report(const struct unseen_fields *unseen, bool read_all,
                          const struct trace_reader_options *options)
{
    for (size_t i = 0; unseen->entry_count > 0 && i < unseen->names.count; i++) {
        struct span name = unseen->names.items[i];
        struct buffer nearest = {0};
        append_nearest(&unseen->present, name, &nearest);
        trace_warn(options, "no record%s has the field '%.*s'%s", read_all ? "" : " that was read",
                   SPAN_ARGS(name), buffer_string(&nearest));
        buffer_free(&nearest);
    }
}

void unseen_fields_free(struct unseen_fields *unseen)
{
    array_free(&unseen->names);
    dictionary_free(&unseen->present);
}
