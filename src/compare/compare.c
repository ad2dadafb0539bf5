#include "compare/compare.h"

#include "base/json/writer.h"

void comparison_append_json(const struct comparison *result, struct buffer *json)
{
    json_open_object(json, NULL);
    json_put_bool(json, "consistent", result->differences.count == 0);
    json_put_all(json, &result->json);
    messages_append_json(&result->differences, "differences", json);
    json_close_object(json);
}

void comparison_free(struct comparison *result)
{
    messages_free(&result->differences);
    buffer_free(&result->text);
    buffer_free(&result->json);
}
