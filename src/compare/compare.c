#include "compare/compare.h"

void comparison_append_json(const struct comparison *result, struct buffer *json)
{
    buffer_printf(json, "{\"consistent\":%s", result->differences.count == 0 ? "true" : "false");
    buffer_append(json, result->json.data, result->json.size);
    buffer_puts(json, ",\"differences\":");
    messages_append_json(&result->differences, json);
    buffer_putc(json, '}');
    json->failed |= result->json.failed;
}

void comparison_free(struct comparison *result)
{
    messages_free(&result->differences);
    buffer_free(&result->text);
    buffer_free(&result->json);
}
