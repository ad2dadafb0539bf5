#include "base/plain_text.h"

#include "base/utf8.h"

enum {
    DELETE = 0x7f,
    C1_LEAD = 0xc2, /* U+0080 to U+009F are this byte, and then their own number */
    LAST_CONTROL = 0x9f,
};

/* The bytes of the character at `at`. A byte that is not UTF-8 stands for itself, as a terminal may
   take it. */
static size_t size_at(struct span text, size_t at)
{
    if ((uint8_t)text.text[at] <= DELETE)
        return 1;
    size_t size = utf8_character_size(span_between(text.text + at, span_end(text)));
    return size > 0 ? size : 1;
}

static bool is_control(const uint8_t *at, size_t size)
{
    uint8_t last = at[size - 1];
    return (size == 1 || at[0] == C1_LEAD) &&
           (last < ' ' || (last >= DELETE && last <= LAST_CONTROL));
}

static void append(struct span text, bool keeps_layout, struct buffer *out)
{
    const uint8_t *bytes = (const uint8_t *)text.text;
    size_t done = 0;
    for (size_t i = 0, size; i < text.size; i += size) {
        size = size_at(text, i);
        if (!is_control(bytes + i, size) ||
            (keeps_layout && (bytes[i] == '\n' || bytes[i] == '\t')))
            continue;
        buffer_append(out, bytes + done, i - done);
        done = i + size;
        buffer_printf(out, bytes[i] < DELETE ? "\\x%02x" : "\\u%04x", bytes[done - 1]);
    }
    if (done < text.size)
        buffer_append(out, bytes + done, text.size - done);
}

void plain_text_append(struct span text, struct buffer *out)
{
    append(text, false, out);
}

void plain_text_append_lines(struct span text, struct buffer *out)
{
    append(text, true, out);
}

size_t plain_text_width(struct span text)
{
    const uint8_t *bytes = (const uint8_t *)text.text;
    size_t width = 0;
    for (size_t i = 0, size; i < text.size; i += size) {
        size = size_at(text, i);
        if (!is_control(bytes + i, size))
            width++;
        else
            width += bytes[i] < DELETE ? strlen("\\x1b") : strlen("\\u009b");
    }
    return width;
}
