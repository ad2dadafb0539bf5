#include "query/selection.h"

#include "base/json/scan.h"
#include "base/plain_text.h"
#include "base/util.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    FLUSH_SIZE = 64 << 10,
};

static bool flush(struct selection *selection, struct error *err)
{
    struct buffer *text = &selection->text;
    if (text->failed)
        return fail_memory(err);
    if (text->size > 0 && fwrite(text->data, 1, text->size, selection->out) != text->size)
        return fail(err, "cannot write the output: %s", strerror(errno));
    text->size = 0;
    return true;
}

static bool print_row(struct selection *selection, struct listing *listing, struct fields row,
                      struct error *err)
{
    listing_append_row(listing, row, &selection->text);
    return selection->text.size < FLUSH_SIZE || flush(selection, err);
}

bool selection_print_record(struct selection *selection, struct fields record, struct error *err)
{
    return listing_measure(&selection->stream, record, err) &&
           print_row(selection, &selection->stream, record, err) && flush(selection, err);
}

/* A table's rows are all measured before the first is printed. */
enum pass {
    PASS_MEASURE,
    PASS_PRINT,
};

static bool pass_over_row(struct selection *selection, struct listing *listing, enum pass pass,
                          struct fields row, struct error *err)
{
    return pass == PASS_MEASURE ? listing_measure(listing, row, err)
                                : print_row(selection, listing, row, err);
}

static bool pass_over_lines(struct selection *selection, struct listing *listing, enum pass pass,
                            struct error *err)
{
    struct buffer *lines = &selection->lines;
    if (!scan_pad(lines))
        return fail_memory(err);
    for (char *at = lines->data; at < lines->data + lines->size;) {
        struct field fields[SCAN_MAX_FIELDS];
        struct scanned_line scanned;
        at = scan_line(at, fields, &scanned);
        if (scanned.fault.cause)
            return fail(err, "a selected record cannot be shown: %s", scanned.fault.cause);
        struct fields row = {fields, scanned.field_count};
        if (!pass_over_row(selection, listing, pass, row, err))
            return false;
    }
    return true;
}

static bool pass_over_group(struct selection *selection, const struct group *group,
                            struct listing *listing, enum pass pass, struct error *err)
{
    for (size_t part = 0; part < selection_part_count(group); part++) {
        if (!selection_load_part(selection, group, part, err) ||
            !pass_over_lines(selection, listing, pass, err))
            return false;
    }
    return true;
}

static bool print_records(struct selection *selection, const struct group *group,
                          const struct listing_style *style, struct error *err)
{
    struct listing listing;
    bool ok = listing_init(&listing, style, err) &&
              pass_over_group(selection, group, &listing, PASS_MEASURE, err) &&
              pass_over_group(selection, group, &listing, PASS_PRINT, err);
    listing_append_end(&listing, &selection->text);
    listing_free(&listing);
    return ok;
}

/* A key as text, but for its escapes. */
static struct span key_text(const struct dictionary *groups, size_t number)
{
    struct span key = dictionary_key(groups, number);
    if (span_is(key, "null"))
        return span_of("None");
    return value_opens_with(key, '"') ? value_inside(key) : key;
}

static int order_by_key(const struct dictionary *groups, size_t left, size_t right)
{
    return span_compare(key_text(groups, left), key_text(groups, right));
}

static uint64_t count_of(const struct dictionary *groups, size_t number)
{
    return *(const uint64_t *)dictionary_item(groups, number);
}

static int order_by_count(const struct dictionary *groups, size_t left, size_t right)
{
    if (count_of(groups, left) == count_of(groups, right))
        return order_by_key(groups, left, right);
    return count_of(groups, left) > count_of(groups, right) ? -1 : 1;
}

/* Starts the next member of an object that is `depth` levels inside the document. */
static void start_member(struct selection *selection, size_t number, bool is_first, int depth)
{
    struct buffer *text = &selection->text;
    buffer_printf(text, "%c\n%*s", is_first ? '{' : ',', 2 * (depth + 1), "");
    struct span key = dictionary_key(&selection->groups, number);
    if (value_opens_with(key, '"'))
        buffer_append(text, key.text, key.size);
    else
        value_append_string(key_text(&selection->groups, number), text);
    buffer_puts(text, ": ");
}

static void end_object(struct selection *selection, size_t member_count, int depth)
{
    if (member_count == 0)
        buffer_puts(&selection->text, "{}");
    else
        buffer_printf(&selection->text, "\n%*s}", 2 * depth, "");
}

static size_t counts_shown(const struct selection *selection)
{
    return min_u64(selection->groups.count, selection->query->top);
}

static void print_counts_as_json(struct selection *selection, const size_t *order)
{
    for (size_t i = 0; i < counts_shown(selection); i++) {
        start_member(selection, order[i], i == 0, 0);
        buffer_printf(&selection->text, "%" PRIu64, count_of(&selection->groups, order[i]));
    }
    end_object(selection, counts_shown(selection), 0);
}

static bool pass_over_counts(struct selection *selection, const size_t *order,
                             struct listing *listing, enum pass pass, struct error *err)
{
    const struct span *columns = listing->style.columns;
    for (size_t i = 0; i < counts_shown(selection); i++) {
        char count[24];
        snprintf(count, sizeof count, "%" PRIu64, count_of(&selection->groups, order[i]));
        struct field cells[] = {
            {columns[0], dictionary_key(&selection->groups, order[i])},
            {columns[1], span_of(count)},
        };
        if (!pass_over_row(selection, listing, pass, (struct fields){cells, COUNT_OF(cells)}, err))
            return false;
    }
    return true;
}

static bool print_counts(struct selection *selection, const size_t *order, struct error *err)
{
    const struct query *query = selection->query;
    if (query->style.format == LISTING_JSON) {
        print_counts_as_json(selection, order);
        return true;
    }

    /* The keys' column needs a name that is tidy, and its own. */
    struct buffer name = {0};
    value_append_string(span_is(query->group_by, "count") ? span_of("key") : query->group_by,
                        &name);
    if (name.failed)
        return fail_memory(err);
    struct span columns[] = {value_inside(span_of_buffer(&name)), span_of("count")};
    struct listing_style style = query->style;
    style.columns = columns;
    style.column_count = COUNT_OF(columns);
    style.is_report = true;

    struct listing listing;
    bool ok = listing_init(&listing, &style, err) &&
              pass_over_counts(selection, order, &listing, PASS_MEASURE, err) &&
              pass_over_counts(selection, order, &listing, PASS_PRINT, err);
    listing_append_end(&listing, &selection->text);
    listing_free(&listing);
    buffer_free(&name);
    return ok;
}

static void print_banner(struct selection *selection, size_t number)
{
    struct buffer *text = &selection->text;
    struct span key = dictionary_key(&selection->groups, number);
    key = span_is(key, "null") ? span_of("None") : value_text(key, &selection->lines);
    buffer_puts(text, "\n=== Group: ");
    plain_text_append(key, text);
    buffer_printf(text, " (%" PRIu64 " records) ===\n",
                  min_u64(count_of(&selection->groups, number), selection->query->limit));
}

static bool print_groups(struct selection *selection, const size_t *order, int depth,
                         struct error *err)
{
    struct listing_style style = selection->query->style;
    size_t shown = selection->query->limit > 0 ? selection->groups.count : 0;
    style.depth = depth + 1;
    for (size_t i = 0; i < shown; i++) {
        if (style.format == LISTING_JSON)
            start_member(selection, order[i], i == 0, depth);
        else if (style.format == LISTING_NDJSON)
            style.group = dictionary_key(&selection->groups, order[i]);
        else
            print_banner(selection, order[i]);
        if (!print_records(selection, dictionary_item(&selection->groups, order[i]), &style, err))
            return false;
    }
    if (style.format == LISTING_JSON)
        end_object(selection, shown, depth);
    else if (shown == 0)
        listing_append_end(&selection->stream, &selection->text);
    return true;
}

static bool print_groups_and_summary(struct selection *selection, const size_t *order,
                                     const struct warp_summary *summary, struct error *err)
{
    struct buffer *text = &selection->text;
    bool is_json = selection->query->style.format == LISTING_JSON;
    buffer_puts(text, is_json ? "{\n  \"groups\": " : "");
    if (!print_groups(selection, order, 1, err))
        return false;
    if (!is_json) {
        warp_summary_append_text(summary, text);
        return true;
    }
    selection->lines.size = 0;
    warp_summary_append_json(summary, &selection->lines);
    buffer_puts(text, ",\n  \"warp_summary\": ");
    value_append_indented(&selection->lines, 1, text);
    buffer_puts(text, "\n}");
    return true;
}

static bool print_grouped(struct selection *selection, const struct warp_summary *summary,
                          struct error *err)
{
    bool counts = selection->query->counts;
    size_t *order = dictionary_sort(&selection->groups, counts ? order_by_count : order_by_key);
    if (!order)
        return fail_memory(err);
    bool ok = counts    ? print_counts(selection, order, err)
              : summary ? print_groups_and_summary(selection, order, summary, err)
                        : print_groups(selection, order, 0, err);
    free(order);
    return ok;
}

bool selection_print(struct selection *selection, const struct warp_summary *summary,
                     struct error *err)
{
    const struct query *query = selection->query;
    bool ok = true;
    if (query->group_by.text)
        ok = print_grouped(selection, summary, err);
    else if (selection->is_streaming || selection->groups.count == 0)
        listing_append_end(&selection->stream, &selection->text);
    else
        ok = print_records(selection, dictionary_item(&selection->groups, 0), &query->style, err);
    if (query->style.format == LISTING_JSON)
        buffer_putc(&selection->text, '\n');
    return ok && flush(selection, err);
}
