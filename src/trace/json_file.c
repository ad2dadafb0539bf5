#include "trace/json_file.h"

#include "base/json/scan.h"
#include "base/util.h"
#include "trace/input.h"

#include <errno.h>

static json_object *parse(struct buffer *text, struct error *err)
{
    json_tokener *tokener = json_tokener_new_ex(SCAN_MAX_DEPTH);
    /* The terminator tells json-c that no more will come. */
    const char *start = buffer_string(text);
    if (!tokener || text->failed) {
        if (tokener)
            json_tokener_free(tokener);
        (void)fail_memory(err);
        return NULL;
    }
    errno = 0;
    json_object *document = json_tokener_parse_ex(tokener, start, (int)text->size + 1);
    /* Before version 0.17 json-c has no error for this, and may go on without a part. */
    bool lacked_memory = errno == ENOMEM;
    enum json_tokener_error fault = json_tokener_get_error(tokener);
    size_t end = json_tokener_get_parse_end(tokener);
    json_tokener_free(tokener);
    if (document && end >= text->size && !lacked_memory)
        return document;
    json_object_put(document);
    if (lacked_memory) {
        (void)fail_memory(err);
        return NULL;
    }

    size_t line = 1 + span_count((struct span){start, min_u64(end, text->size)}, '\n');
    error_set(err, "line %zu: JSON decode error - %s", line,
              fault ? json_tokener_error_desc(fault) : "expected one object or array");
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
