#include "run/omissions.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

void omissions_add(struct omissions *omissions, const char *format, ...)
{
    struct error reason;
    va_list args;
    va_start(args, format);
    vsnprintf(reason.message, sizeof reason.message, format, args);
    va_end(args);
    omissions->reasons.item_size = sizeof(uint64_t);
    uint64_t *count = dictionary_add(&omissions->reasons, span_of(reason.message));
    if (count)
        ++*count;
}

void omissions_list(const struct omissions *omissions, struct messages *messages)
{
    for (size_t i = 0; i < omissions->reasons.count; i++) {
        struct span reason = dictionary_key(&omissions->reasons, i);
        uint64_t count = *(uint64_t *)dictionary_item(&omissions->reasons, i);
        if (count > 1)
            messages_add(messages, "%.*s (%" PRIu64 " times)", SPAN_ARGS(reason), count);
        else
            messages_add(messages, "%.*s", SPAN_ARGS(reason));
    }
    if (omissions->without_warps > 0 && omissions->without_warps == omissions->launches)
        messages_add(messages, "--ctas and --warps chose no warp");
    struct error unmatched;
    for (size_t position = 0; unmatched_filters_next(&omissions->filters, &position, &unmatched);)
        messages_add(messages, "%s that was traced", unmatched.message);
}

void omissions_free(struct omissions *omissions)
{
    dictionary_free(&omissions->reasons);
    unmatched_filters_free(&omissions->filters);
}
