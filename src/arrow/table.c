#include "arrow/table.h"

#include "arrow/catalogue.h"
#include "arrow/export.h"
#include "arrow/from_json.h"
#include "arrow/from_record.h"
#include "base/array.h"
#include "base/dictionary.h"
#include "base/utf8.h"
#include "base/util.h"

#include <stdlib.h>

enum {
    MAX_ROWS = 1 << 15,
    MAX_BYTES = 8 << 20, /* roughly, and but for the last row */
    BYTES_OF_VALUES = 512,
    MAX_WARNINGS = 8,
    RECENT_NAMES = 256,
    SHOWN_BYTES = 60,
};

/* How one column is filled. */
struct column_input {
    struct column *column;
    struct column_source source;
    const struct record_field *field;
    bool is_sass;
    struct span value; /* in the current line */
};

struct table {
    struct column rows;
    struct column_input *inputs; /* of the fields, and then of the labels */
    size_t field_count;
    bool has_source_fields;
    size_t bytes;

    struct dictionary by_name; /* struct column_input *, or NULL for a name that was warned of */
    struct column_input *recent[RECENT_NAMES]; /* by a hash that is quicker than the dictionary's */

    const struct trace_reader_options *warns;
    unsigned warning_count;
    ARRAY(struct span) texts; /* by opcode_id: the SASS that has been found fit */
};

static bool add_column(struct table *table, const char *name, size_t number, size_t *label_count,
                       struct error *err)
{
    struct column_input input = {&table->rows.children[number],
                                 .is_sass = strcmp(name, "sass") == 0};
    if (dictionary_find(&table->by_name, span_of(name)))
        return fail(err, "the column '%s' is named twice", name);
    if (!catalogue_init_column(input.column, name, &input.source, err))
        return false;
    input.field = record_field_find(input.column->name);
    table->has_source_fields |= is_source_field(input.column->name);

    struct column_input **known = dictionary_add(&table->by_name, input.column->name);
    if (!known)
        return fail_memory(err);
    size_t slot =
        input.source.is_label ? table->rows.child_count - ++*label_count : table->field_count++;
    table->inputs[slot] = input;
    *known = input.source.is_label ? NULL : &table->inputs[slot];
    return true;
}

struct table *table_new(const char *const *names, const struct trace_reader_options *warns,
                        struct error *err)
{
    size_t count = 0;
    while (names[count])
        count++;
    struct table *table = calloc(1, sizeof *table);
    bool ok = table && (table->inputs = calloc(count + 1, sizeof *table->inputs)) &&
              column_init(&table->rows, span_of(""), COLUMN_STRUCT, count);
    if (ok) {
        table->by_name.item_size = sizeof(struct column_input *);
        table->warns = warns;
    } else {
        error_set(err, "out of memory");
    }
    for (size_t i = 0, label_count = 0; ok && i < count; i++)
        ok = add_column(table, names[i], i, &label_count, err);
    if (ok)
        return table;
    table_free(table);
    return NULL;
}

void table_free(struct table *table)
{
    if (!table)
        return;
    column_free(&table->rows);
    dictionary_free(&table->by_name);
    array_free(&table->texts);
    free(table->inputs);
    free(table);
}

void table_start_trace(struct table *table)
{
    table->texts.count = 0;
}

static bool add_value(struct table *table, struct column *column, struct span value,
                      struct error *err)
{
    table->bytes += value.size;
    if (column_add_json(column, value))
        return true;
    if (!is_utf8(value))
        return fail(err, "the field '%s' is not UTF-8", column->name.text);
    return fail(err, "the field '%s' cannot be %.*s%s", column->name.text,
                (int)min_u64(value.size, SHOWN_BYTES), value.text,
                value.size > SHOWN_BYTES ? "..." : "");
}

static struct column_input *find_input(struct table *table, struct span name,
                                       const struct trace_reader *reader)
{
    struct column_input **known = dictionary_find(&table->by_name, name);
    if (!known && table->warns && table->warning_count < MAX_WARNINGS) {
        table->warning_count++;
        dictionary_add(&table->by_name, name);
        trace_warn(table->warns, "%s: the field '%.*s' has no column, and is left out",
                   trace_reader_name(reader), SPAN_ARGS(name));
    }
    return known ? *known : NULL;
}

static size_t quick_hash(struct span name)
{
    const uint8_t *bytes = (const uint8_t *)name.text;
    return name.size > 0 ? name.size * 31 + bytes[0] * 7UL + bytes[name.size - 1] : 0;
}

static bool add_line(struct table *table, struct trace_reader *reader, struct source_fields *source,
                     struct error *err)
{
    struct fields fields = trace_reader_fields(reader);
    for (size_t i = 0; i < fields.count; i++) {
        struct span name = fields.items[i].name;
        struct column_input **input = &table->recent[quick_hash(name) % RECENT_NAMES];
        if (!*input || !span_equal((*input)->column->name, name))
            *input = find_input(table, name, reader);
        if (*input)
            (*input)->value = fields.items[i].value;
    }
    for (struct column_input *input = table->inputs; input < table->inputs + table->field_count;
         input++) {
        if (table->has_source_fields && is_source_field(input->column->name))
            input->value = source_fields_get(source, reader, input->column->name);
        if (!add_value(table, input->column, input->value, err))
            return false;
        input->value = (struct span){0};
    }
    return true;
}

/* Absent unless the instruction has text that can go into a column as it is. */
static struct span fit_sass(struct table *table, const struct trace_reader *reader, uint32_t id)
{
    if (table->texts.count == 0) {
        const struct trace_kernel *kernel = trace_reader_launch(reader)->kernel;
        for (size_t i = 0; i < kernel->instruction_count; i++) {
            const char *sass = kernel->instructions[i].sass;
            struct span text = sass && is_utf8(span_of(sass)) ? span_of(sass) : (struct span){0};
            array_push(&table->texts, text);
        }
    }
    return id < table->texts.count ? table->texts.items[id] : (struct span){0};
}

static bool add_record(struct table *table, struct trace_reader *reader,
                       const struct record *record, struct source_fields *source, struct error *err)
{
    uint32_t mode = BIT(record->type);
    table->bytes += mode & VALUE_MODES ? BYTES_OF_VALUES : 0;
    for (struct column_input *input = table->inputs; input < table->inputs + table->field_count;
         input++) {
        struct column *column = input->column;
        struct span sass;
        if (!(input->source.modes & mode)) {
            column_add_null(column);
        } else if (input->field) {
            column_add_field(column, input->field, record);
        } else if (input->is_sass && (sass = fit_sass(table, reader, record->opcode_id)).text) {
            column_add_text(column, sass);
            table->bytes += sass.size;
        } else if (!add_value(table, column, source_fields_get(source, reader, column->name),
                              err)) {
            return false;
        }
    }
    return true;
}

bool table_add_row(struct table *table, struct trace_reader *reader, struct source_fields *source,
                   struct error *err)
{
    const struct record *record = trace_reader_expanded(reader);
    table->rows.length++;
    return (record ? add_record(table, reader, record, source, err)
                   : add_line(table, reader, source, err)) ||
           trace_reader_blame(reader, err);
}

size_t table_row_count(const struct table *table)
{
    return table->rows.length;
}

bool table_is_full(const struct table *table)
{
    return table->rows.length >= MAX_ROWS || table->bytes >= MAX_BYTES;
}

static bool fill_label(struct table *table, struct column *column, struct span value,
                       struct error *err)
{
    bool is_null = !value.text || span_is(value, "null");
    uint64_t number = 0;
    if (!is_null && column->kind == COLUMN_REPEATED) {
        if (!add_value(table, column->children, value, err))
            return false;
    } else if (!is_null && !value_unsigned(value, column_largest(column), &number)) {
        return fail(err, "the %s cannot be %.*s", column->name.text, SPAN_ARGS(value));
    }
    while (column->length < table->rows.length) {
        if (is_null)
            column_add_null(column);
        else
            column_add_number(column, number);
    }
    return true;
}

bool table_export(struct table *table, struct span labels, struct ArrowArray *batch,
                  struct error *err)
{
    for (size_t i = table->field_count; i < table->rows.child_count; i++) {
        struct column *column = table->inputs[i].column;
        if (!fill_label(table, column, value_member(labels, column->name), err))
            return false;
    }
    table->bytes = 0;
    return column_export(&table->rows, batch) || fail_memory(err);
}

bool table_export_type(const struct table *table, struct ArrowSchema *schema, struct error *err)
{
    return column_export_type(&table->rows, schema) || fail_memory(err);
}
