#include "query/listing.h"

#include "base/cell.h"
#include "base/json/writer.h"
#include "base/plain_text.h"
#include "base/util.h"

#include <ctype.h>

enum {
    MAX_COLUMNS = 4096,
    COLUMN_GAP = 2,
};

struct column {
    size_t width;
    bool has_text; /* and not only numbers */
};

static struct column *add_column(struct listing *listing, struct span name)
{
    struct column *column = dictionary_add(&listing->columns, name);
    if (column && !listing->style.no_header && column->width == 0)
        column->width = plain_text_width(name);
    return column;
}

bool listing_init(struct listing *listing, const struct listing_style *style, struct error *err)
{
    *listing = (struct listing){.style = *style, .columns.item_size = sizeof(struct column)};
    for (size_t i = 0; i < style->column_count; i++) {
        if (!add_column(listing, style->columns[i]))
            return fail_memory(err);
    }
    return true;
}

void listing_free(struct listing *listing)
{
    dictionary_free(&listing->columns);
    buffer_free(&listing->scratch);
    buffer_free(&listing->row);
}

bool listing_needs_all_rows(const struct listing_style *style)
{
    return style->format == LISTING_TABLE || (style->format == LISTING_CSV && !style->columns);
}

static struct span cell_text(struct listing *listing, struct span value)
{
    return span_is(value, "null") ? span_of("") : value_text(value, &listing->scratch);
}

static struct span value_in_column(const struct listing *listing, struct fields row, size_t column)
{
    return fields_find(row, dictionary_key(&listing->columns, column));
}

bool listing_measure(struct listing *listing, struct fields row, struct error *err)
{
    for (size_t i = 0; !listing->style.columns && i < row.count; i++) {
        if (!add_column(listing, row.items[i].name))
            return fail_memory(err);
    }
    if (listing->columns.count > MAX_COLUMNS)
        return fail(err, "the records have more than %d different fields", MAX_COLUMNS);

    for (size_t i = 0; listing->style.format == LISTING_TABLE && i < listing->columns.count; i++) {
        struct column *column = dictionary_item(&listing->columns, i);
        struct span value = value_in_column(listing, row, i);
        struct span text = cell_text(listing, value);
        column->width = max_u64(column->width, plain_text_width(text));
        column->has_text |= text.size > 0 && !is_digit(value.text[0]);
    }
    return true;
}

static void append_spaces(size_t count, struct buffer *out)
{
    char *end = buffer_reserve(out, count);
    if (end) {
        memset(end, ' ', count);
        out->size += count;
    }
}

static void append_cell(const struct listing *listing, size_t number, struct span text,
                        bool is_number, struct buffer *out)
{
    if (listing->style.format == LISTING_CSV) {
        if (number > 0)
            buffer_putc(out, ',');
        /* A row must not read as a blank line. */
        if (listing->columns.count == 1 && text.size == 0)
            buffer_puts(out, "\"\"");
        cell_append_csv(text, is_number, out);
        return;
    }
    const struct column *column = dictionary_item(&listing->columns, number);
    size_t padding = column->width - plain_text_width(text);
    bool is_right = listing->style.is_report && !column->has_text;
    append_spaces((number > 0 ? COLUMN_GAP : 0) + (is_right ? padding : 0), out);
    plain_text_append(text, out);
    bool ends_report = listing->style.is_report && number + 1 == listing->columns.count;
    append_spaces(is_right || ends_report ? 0 : padding, out);
}

static void append_header(struct listing *listing, struct buffer *out)
{
    bool is_table = listing->style.format == LISTING_TABLE;
    bool is_bold = is_table && listing->style.bold_header;
    buffer_puts(out, is_bold ? "\033[1m" : "");
    size_t start = out->size;
    for (size_t i = 0; i < listing->columns.count; i++)
        append_cell(listing, i, dictionary_key(&listing->columns, i), false, out);
    for (size_t i = start; is_table && i < out->size; i++)
        out->data[i] = (char)toupper((unsigned char)out->data[i]);
    buffer_puts(out, is_bold ? "\033[0m\n" : "\n");
}

static void append_cells(struct listing *listing, struct fields row, struct buffer *out)
{
    if (listing->row_count == 0 && !listing->style.no_header)
        append_header(listing, out);
    for (size_t i = 0; i < listing->columns.count; i++) {
        struct span value = value_in_column(listing, row, i);
        append_cell(listing, i, cell_text(listing, value), !value_opens_with(value, '"'), out);
    }
    buffer_putc(out, '\n');
}

static void append_object(const struct listing *listing, struct fields row, struct buffer *out)
{
    json_open_object(out, NULL);
    for (size_t i = 0; i < listing->columns.count; i++) {
        struct field field = {dictionary_key(&listing->columns, i),
                              value_in_column(listing, row, i)};
        if (field.value.text)
            json_put_field(out, field);
    }
    if (listing->style.group.text)
        json_put_value(out, "_group", listing->style.group);
    json_close_object(out);
}

void listing_append_row(struct listing *listing, struct fields row, struct buffer *out)
{
    int depth = listing->style.depth + 1;
    if (listing->style.format == LISTING_NDJSON) {
        append_object(listing, row, out);
        buffer_putc(out, '\n');
    } else if (listing->style.format == LISTING_JSON) {
        listing->row.size = 0;
        append_object(listing, row, &listing->row);
        buffer_printf(out, "%c\n%*s", listing->row_count == 0 ? '[' : ',', 2 * depth, "");
        value_append_indented(&listing->row, depth, out);
    } else {
        append_cells(listing, row, out);
    }
    out->failed |= listing->scratch.failed;
    listing->row_count++;
}

void listing_append_end(struct listing *listing, struct buffer *out)
{
    enum listing_format format = listing->style.format;
    if (listing->row_count > 0 && format == LISTING_JSON)
        buffer_printf(out, "\n%*s]", 2 * listing->style.depth, "");
    else if (listing->row_count == 0 && format == LISTING_JSON)
        buffer_puts(out, "[]");
    else if (listing->row_count == 0)
        buffer_puts(out, format == LISTING_TABLE ? "No records found.\n" : "\n");
}
