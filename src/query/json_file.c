#include "query/json_file.h"

#include "base/util.h"
#include "trace/input.h"
#include "trace/scan.h"

static json_object *parse(struct buffer *text, struct error *err)
{
    json_tokener *tokener = json_tokener_new_ex(SCAN_MAX_DEPTH);
    if (!tokener) {
        (void)fail_memory(err);
        return NULL;
    }
    /* The terminator tells json-c that no more will come. */
    const char *start = buffer_string(text);
    json_object *document = json_tokener_parse_ex(tokener, start, (int)text->size + 1);
    enum json_tokener_error fault = json_tokener_get_error(tokener);
    size_t end = json_tokener_get_parse_end(tokener);
    json_tokener_free(tokener);
    if (document && end >= text->size)
        return document;

    size_t line = 1 + span_count((struct span){start, min_u64(end, text->size)}, '\n');
    error_set(err, "line %zu: JSON decode error - %s", line,
              fault ? json_tokener_error_desc(fault) : "expected one object or array");
    json_object_put(document);
    return NULL;
}

json_object *json_file_read(const char *path, size_t limit, struct error *err)
{
    struct buffer text = {0};
    json_object *document = NULL;
    if (input_read_whole(path, limit, &text, err)) {
        document = parse(&text, err);
        if (!document)
            error_prefix(err, "%s", input_name(path));
    }
    buffer_free(&text);
    return document;
}
