/* Reads a file as the Python package and the injected library do: a failed allocation returns.
 *
 *   read_file trace PATH   prints each entry's fields
 *   read_file valid PATH   prints whether the trace is valid
 *   read_file json PATH    prints how many members the document has */
#include "compare/validate.h"
#include "trace/json_file.h"

#include <stdio.h>

static bool read_trace(const char *path, struct error *err)
{
    struct trace_reader *reader = trace_reader_open(path, NULL, err);
    enum read_result result = READ_FAILED;
    while (reader && (result = trace_reader_next(reader, err)) == READ_ENTRY) {
        struct fields fields = trace_reader_fields(reader);
        for (size_t i = 0; i < fields.count; i++)
            printf("%.*s%c", SPAN_ARGS(fields.items[i].value), i + 1 < fields.count ? ' ' : '\n');
    }
    trace_reader_close(reader);
    return result == READ_END;
}

static bool validate(const char *path, struct error *err)
{
    struct validation result;
    bool ok = validate_trace(path, &(struct trace_reader_options){0}, &result, err);
    if (ok)
        puts(result.errors.count == 0 ? "valid" : "invalid");
    validation_free(&result);
    return ok;
}

static bool read_json(const char *path, struct error *err)
{
    json_object *document = json_file_read(path, 1 << 20, err);
    if (document)
        printf("%d\n", json_object_object_length(document));
    json_object_put(document);
    return document != NULL;
}

int main(int argc, char **argv)
{
    struct error err = {"bad arguments"};
    bool ok = argc == 3 && (strcmp(argv[1], "json") == 0    ? read_json
                            : strcmp(argv[1], "valid") == 0 ? validate
                                                            : read_trace)(argv[2], &err);
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    return !ok;
}
