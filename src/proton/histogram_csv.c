#include "proton/histogram_csv.h"

#include "base/util.h"
#include "trace/input.h"

#include <ctype.h>

enum {
    MAX_FILE_SIZE = 1 << 30,
    MAX_TITLE_LINES = 100,
    QUOTED_LENGTH = 40,
};

enum column {
    COLUMN_WARP,
    COLUMN_REGION,
    COLUMN_INSTRUCTIONS,
    COLUMN_COUNT,
};

static const char *const column_names[COLUMN_COUNT] = {"warp_id", "region_id", "count"};

struct table {
    struct span rest;
    char separator;
    size_t width;
    size_t positions[COLUMN_COUNT];
};

static const char *skip_blanks(const struct table *table, const char *at)
{
    while (at < span_end(table->rest) && *at != table->separator && (*at == ' ' || *at == '\t'))
        at++;
    return at;
}

/* Gives the cell without its outer quotes. Returns whether another follows in the row. */
static bool take_cell(struct table *table, struct span *cell)
{
    const char *end = span_end(table->rest);
    const char *start = skip_blanks(table, table->rest.text);
    const char *at = start;
    bool may_quote = at < end && *at == '"';
    for (bool is_quoted = false; at < end; at++) {
        is_quoted ^= may_quote && *at == '"';
        if (!is_quoted && (*at == table->separator || *at == '\n' || *at == '\r'))
            break;
    }
    *cell = span_trim(span_between(start, at));
    if (cell->size >= 2 && (*start == '"' || *start == '\'') && span_end(*cell)[-1] == *start)
        *cell = span_trim((struct span){cell->text + 1, cell->size - 2});

    bool has_more = at < end && *at == table->separator;
    table->rest = span_between(at, end);
    if (!span_take(&table->rest, "\r\n") && at < end)
        table->rest = span_between(at + 1, end);
    return has_more;
}

static bool is_heading(struct span cell, const char *name)
{
    if (cell.size != strlen(name))
        return false;
    for (size_t i = 0; i < cell.size; i++) {
        bool is_gap = name[i] == '_' && (cell.text[i] == ' ' || cell.text[i] == '-');
        if (!is_gap && tolower((unsigned char)cell.text[i]) != name[i])
            return false;
    }
    return true;
}

static bool take_header(struct table *table)
{
    unsigned found = 0;
    bool has_more = true;
    for (table->width = 0; has_more; table->width++) {
        struct span cell;
        has_more = take_cell(table, &cell);
        for (int column = 0; column < COLUMN_COUNT; column++) {
            if (is_heading(cell, column_names[column])) {
                table->positions[column] = table->width;
                found |= 1U << column;
            }
        }
    }
    return found == (1U << COLUMN_COUNT) - 1;
}

/* Excel for the Mac can end lines with CR alone. */
static bool take_line(struct span *rest)
{
    for (const char *at = rest->text; at < span_end(*rest); at++) {
        if (*at == '\n' || *at == '\r') {
            *rest = span_between(at + 1, span_end(*rest));
            if (*at == '\r')
                span_take(rest, "\n");
            return true;
        }
    }
    return false;
}

static size_t line_number(struct span before)
{
    size_t number = 1;
    while (take_line(&before))
        number++;
    return number;
}

/* The header tells the separator. Rows above it are titles. */
static bool find_header(struct span text, struct table *table, struct error *err)
{
    for (int line = 0; line < MAX_TITLE_LINES; line++) {
        for (const char *separator = ",;\t|"; *separator; separator++) {
            *table = (struct table){.rest = text, .separator = *separator};
            if (take_header(table))
                return true;
        }
        if (!take_line(&text))
            break;
    }
    return fail(err, "found no header with the columns warp_id, region_id and count");
}

/* A spreadsheet may write 32 as 32.0 or 32,00. With three zeros it could mean thousands. */
static bool parse_number(struct span cell, uint64_t *number)
{
    if (!span_take_number(&cell, 10, number))
        return false;
    bool has_point = span_take(&cell, ".") || span_take(&cell, ",");
    return has_point ? span_is(cell, "0") || span_is(cell, "00") : cell.size == 0;
}

static bool add_row(const struct span cells[COLUMN_COUNT], struct dictionary *totals,
                    struct error *err)
{
    uint64_t numbers[COLUMN_COUNT];
    for (int column = 0; column < COLUMN_COUNT; column++) {
        struct span cell = cells[column];
        if (cell.size == 0)
            return fail(err, "%s is missing", column_names[column]);
        if (!parse_number(cell, &numbers[column]))
            return fail(err, "%s is '%.*s', not a whole number in plain digits",
                        column_names[column], (int)min_u64(cell.size, QUOTED_LENGTH), cell.text);
    }
    struct region region = {numbers[COLUMN_WARP], numbers[COLUMN_REGION]};
    uint64_t *total = dictionary_add(totals, KEY_OF(region));
    if (!total)
        return fail_memory(err);
    return !__builtin_add_overflow(*total, numbers[COLUMN_INSTRUCTIONS], total) ||
           fail(err, "the region's total does not fit 64 bits");
}

static bool take_row(struct table *table, struct dictionary *totals, struct error *err)
{
    struct span cells[COLUMN_COUNT] = {0};
    const char *start = table->rest.text;
    size_t width = 0; /* up to the last cell that is not empty */
    bool has_more = true;
    for (size_t position = 0; has_more; position++) {
        struct span cell;
        has_more = take_cell(table, &cell);
        width = cell.size > 0 ? position + 1 : width;
        for (int column = 0; column < COLUMN_COUNT; column++)
            cells[column] = table->positions[column] == position ? cell : cells[column];
    }

    /* Left open, a quote would swallow the rest of the file. */
    if (table->rest.size == 0 && span_count(span_between(start, table->rest.text), '"') % 2 != 0)
        return fail(err, "a quote is not closed");
    if (width > table->width)
        return fail(err, "the row has %zu cells, and the header %zu", width, table->width);
    /* A row without any of our numbers is empty, or holds someone's remark. */
    size_t filled = 0;
    for (int column = 0; column < COLUMN_COUNT; column++)
        filled += cells[column].size;
    return filled == 0 || add_row(cells, totals, err);
}

static bool parse(struct span text, struct dictionary *totals, struct error *err)
{
    struct table table;
    if (!find_header(text, &table, err))
        return false;
    while (table.rest.size > 0) {
        const char *row = table.rest.text;
        if (!take_row(&table, totals, err))
            return fail_at(err, "line %zu", line_number(span_between(text.text, row)));
    }
    return true;
}

bool histogram_csv_read(const char *path, struct dictionary *totals, struct error *err)
{
    totals->item_size = sizeof(uint64_t);
    struct buffer text = {0};
    bool ok = input_read_whole(path, MAX_FILE_SIZE, &text, err) &&
              (parse((struct span){buffer_string(&text), text.size}, totals, err) ||
               fail_at(err, "%s", input_name(path)));
    buffer_free(&text);
    return ok;
}
