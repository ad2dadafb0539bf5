#include "base/json/members.h"

uint64_t member_number(struct span object, const char *name)
{
    uint64_t number;
    return value_unsigned(member_of(object, name), UINT64_MAX, &number) ? number : 0;
}

struct span member_items(struct span object, const char *name)
{
    struct span array = member_of(object, name);
    return value_opens_with(array, '[') ? value_inside(array) : (struct span){0};
}

static void fill_one(struct span object, struct span name, text_escape *escape, struct buffer *out)
{
    bool is_plural_s = span_take(&name, "#");
    bool is_base_name = span_take(&name, "/");
    struct span value = value_member(object, name);
    if (!value.text || span_is(value, "null"))
        return;

    struct buffer scratch = {0};
    struct span text = value_text(value, &scratch);
    if (is_plural_s)
        text = span_of(span_is(value, "1") ? "" : "s");
    while (is_base_name && span_take_through(&text, "/"))
        continue;
    if (escape)
        escape(text, out);
    else
        buffer_append(out, text.text, text.size);
    out->failed |= scratch.failed;
    buffer_free(&scratch);
}

void members_fill(struct span object, const char *pattern, text_escape *escape, struct buffer *out)
{
    struct span rest = span_of(pattern);
    for (struct span literal, name; span_take_item(&rest, '{', &literal);) {
        buffer_append(out, literal.text, literal.size);
        if (span_take_item(&rest, '}', &name))
            fill_one(object, name, escape, out);
    }
}
