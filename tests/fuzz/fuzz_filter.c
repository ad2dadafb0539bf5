#include "query/filter.h"

#include <stdlib.h>

static struct span get_field(void *record, struct span name)
{
    return value_member(span_of(record), name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char record[] = "{\"cta\":[0,1,2],\"pc\":\"0x10\",\"warp\":3,\"type\":\"reg_trace\","
                    "\"sass\":\"@P0 BRA \\\"a\\\" ;\",\"x\":{\"a\":[{\"b\":-1.5,\"c\":null}]}}";

    /* The C library's regcomp can take very long over repetitions, and is not ours. */
    char *expression = strndup((const char *)data, size);
    const char *pattern = strchr(expression, '~');
    struct filter filter = {0};
    struct error err;
    if (!(pattern && strpbrk(pattern, "{+*?\\")) && filter_add(&filter, expression, &err)) {
        struct native_span bounds = {1, 0, 0, 3, 3, BIT(MODE_REG), 0};
        if (filter_matches(&filter, get_field, record) && !filter_may_match(&filter, &bounds))
            abort();
    }
    filter_free(&filter);
    free(expression);
    return 0;
}
