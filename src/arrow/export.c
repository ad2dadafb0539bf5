#include "arrow/export.h"

#include "base/util.h"

#include <stdlib.h>

/* What an exported array owns. A consumer may move a child away and keep only that. */
struct exported_array {
    void *buffers[3];
    struct ArrowArray *children;
    size_t child_count;
    struct ArrowArray *pointers[];
};

static void release_array(struct ArrowArray *array)
{
    struct exported_array *owned = array->private_data;
    for (size_t i = 0; i < owned->child_count; i++) {
        if (owned->children[i].release)
            owned->children[i].release(&owned->children[i]);
    }
    for (size_t i = 0; i < COUNT_OF(owned->buffers); i++)
        free(owned->buffers[i]);
    free(owned->children);
    free(owned);
    array->release = NULL;
}

/* The next batch is likely to be as large, so the buffer starts again with that much room. */
static bool hand_over(struct buffer *buffer, struct ArrowArray *array)
{
    if (!buffer_reserve(buffer, 0))
        return false;
    struct exported_array *owned = array->private_data;
    size_t size = buffer->size;
    owned->buffers[array->n_buffers++] = buffer->data;
    *buffer = (struct buffer){0};
    return buffer_reserve(buffer, size + size / 16) != NULL;
}

static void pack_booleans(struct buffer *values)
{
    uint8_t *bytes = (uint8_t *)values->data;
    for (size_t row = 0; row < values->size; row++) {
        uint8_t earlier = row % 8 ? bytes[row / 8] : 0;
        bytes[row / 8] = (uint8_t)(earlier | bytes[row] << row % 8);
    }
}

static bool export_buffers(struct column *column, struct ArrowArray *array)
{
    if (column->null_count == 0)
        array->n_buffers++;
    else if (!column_extend_validity(column) || !hand_over(&column->validity, array))
        return false;
    if (column->kind == COLUMN_BOOLEAN)
        pack_booleans(&column->values);
    bool has_values = column->width > 0 || column->kind == COLUMN_TEXT;
    return (!column_has_ends(column) || hand_over(&column->ends, array)) &&
           (!has_values || hand_over(&column->values, array));
}

bool column_export(struct column *column, struct ArrowArray *array)
{
    size_t count = column->child_count;
    struct exported_array *owned = calloc(1, sizeof *owned + count * sizeof(struct ArrowArray *));
    *array = (struct ArrowArray){0};
    if (!owned)
        return false;
    owned->children = calloc(count + 1, sizeof *owned->children);
    bool is_repeated = column->kind == COLUMN_REPEATED;
    *array = (struct ArrowArray){
        .length = (int64_t)column->length,
        .null_count = (int64_t)column->null_count,
        .n_children = is_repeated ? 0 : (int64_t)count,
        .buffers = (const void **)owned->buffers,
        .children = owned->pointers,
        .dictionary = is_repeated ? owned->children : NULL,
        .release = release_array,
        .private_data = owned,
    };

    bool ok = owned->children && export_buffers(column, array);
    for (size_t i = 0; ok && i < count; i++) {
        owned->pointers[owned->child_count++] = &owned->children[i];
        ok = column_export(&column->children[i], &owned->children[i]);
    }
    column_start_rows(column);
    if (!ok)
        release_array(array);
    return ok;
}

struct exported_type {
    struct ArrowSchema *children;
    size_t child_count;
    struct ArrowSchema *pointers[];
};

static void release_type(struct ArrowSchema *schema)
{
    struct exported_type *owned = schema->private_data;
    for (size_t i = 0; i < owned->child_count; i++) {
        if (owned->children[i].release)
            owned->children[i].release(&owned->children[i]);
    }
    free(owned->children);
    free(owned);
    schema->release = NULL;
}

static const char *format_of(const struct column *column)
{
    static const char *const unsigned_formats[] = {[1] = "C", [4] = "I", [8] = "L"};
    static const char *const formats[] = {
        [COLUMN_SIGNED] = "l", [COLUMN_BOOLEAN] = "b", [COLUMN_TEXT] = "u",
        [COLUMN_LIST] = "+l",  [COLUMN_STRUCT] = "+s", [COLUMN_REPEATED] = "i",
    };
    return column->kind == COLUMN_UNSIGNED ? unsigned_formats[column->width]
                                           : formats[column->kind];
}

bool column_export_type(const struct column *column, struct ArrowSchema *schema)
{
    size_t count = column->child_count;
    struct exported_type *owned = calloc(1, sizeof *owned + count * sizeof(struct ArrowSchema *));
    *schema = (struct ArrowSchema){0};
    if (!owned)
        return false;
    owned->children = calloc(count + 1, sizeof *owned->children);
    bool is_repeated = column->kind == COLUMN_REPEATED;
    *schema = (struct ArrowSchema){
        .format = format_of(column),
        .name = column->name.text,
        .flags = ARROW_FLAG_NULLABLE,
        .n_children = is_repeated ? 0 : (int64_t)count,
        .children = owned->pointers,
        .dictionary = is_repeated ? owned->children : NULL,
        .release = release_type,
        .private_data = owned,
    };

    bool ok = owned->children != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        owned->pointers[owned->child_count++] = &owned->children[i];
        ok = column_export_type(&column->children[i], &owned->children[i]);
    }
    if (!ok)
        release_type(schema);
    return ok;
}
