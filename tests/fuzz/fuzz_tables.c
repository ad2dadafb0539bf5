/* Puts a trace into Arrow's batches, and compares its threads' paths with another trace's. */
#include "../support/fuzz_file.h"

#include "arrow/batches.h"
#include "arrow/catalogue.h"
#include "base/json/scan.h"
#include "base/utf8.h"
#include "compare/ranks/paths.h"

static void require(bool holds)
{
    if (!holds)
        abort();
}

/* What consumers take on trust. */
static void check_array(const struct ArrowSchema *type, const struct ArrowArray *array)
{
    bool is_text = strcmp(type->format, "u") == 0;
    bool is_list = strcmp(type->format, "+l") == 0;
    require(array->n_children == type->n_children && array->null_count <= array->length);
    for (int64_t row = 0; (is_text || is_list) && row < array->length; row++) {
        const int32_t *ends = array->buffers[1];
        require(ends[row] <= ends[row + 1]);
        if (is_list)
            require(ends[row + 1] <= array->children[0]->length);
        else
            require(is_utf8((struct span){(const char *)array->buffers[2] + ends[row],
                                          (size_t)(ends[row + 1] - ends[row])}));
    }
    for (int64_t i = 0; i < array->n_children; i++) {
        require(is_list || array->children[i]->length == array->length);
        check_array(type->children[i], array->children[i]);
    }
}

static const char *const *every_column(void)
{
    static const char *names[SCAN_MAX_FIELDS] = {"rank", "kernel"};
    size_t count = 2;
    for (const struct line_type *type = line_types; type->name; type++) {
        for (const struct member *member = type->members; member->rule; member++) {
            size_t at = 0;
            while (at < count && !span_is(member->name, names[at]))
                at++;
            struct column column = {0};
            struct column_source source;
            struct error err;
            if (at == count && catalogue_init_column(&column, member->name.text, &source, &err))
                names[count++] = member->name.text;
            column_free(&column);
        }
    }
    return names;
}

static void read_batches(const char *path, bool in_part)
{
    static const char *const *columns;
    columns = columns ? columns : every_column();
    struct error err;
    struct batches *batches =
        batches_new(&(struct batch_options){columns, true, in_part ? "warp!=1" : "", NULL}, &err);
    struct trace_part part = {path, in_part ? 2 : 0, UINT64_MAX, "{\"kernel\":\"k\"}"};
    struct ArrowSchema type;
    require(batches && batches_add_part(batches, &part, &err) &&
            batches_type(batches, &type, &err));
    for (struct ArrowArray batch; batches_next(batches, &batch, &err) && batch.release;) {
        check_array(&type, &batch);
        batch.release(&batch);
    }
    type.release(&type);
    batches_free(batches);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = fuzz_file(data, size);
    read_batches(path, size % 2);

    struct error err;
    struct buffer json = {0};
    struct trace_reader_options options = {0};
    if (paths_first_difference(path, "/dev/null", &options, &json, &err))
        require(scan_value(&json));
    buffer_free(&json);
    return 0;
}
