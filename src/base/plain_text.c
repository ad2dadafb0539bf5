#include "base/plain_text.h"

enum {
    DELETE = 0x7f,
};

/* The bytes of the control character that starts here, or 0. */
static size_t control_size(const uint8_t *at, size_t left)
{
    if (at[0] == (uint8_t)PLAIN_TEXT_LEAD)
        return left > 1 && (at[1] & 0xe0) == 0x80 ? 2 : 0;
    return at[0] < ' ' || at[0] == DELETE;
}

static void append(struct span text, bool keeps_layout, struct buffer *out)
{
    const uint8_t *bytes = (const uint8_t *)text.text;
    size_t done = 0;
    for (size_t i = 0; i < text.size; i++) {
        size_t size = control_size(bytes + i, text.size - i);
        if (size == 0 || (keeps_layout && (bytes[i] == '\n' || bytes[i] == '\t')))
            continue;
        buffer_append(out, bytes + done, i - done);
        i += size - 1;
        buffer_printf(out, bytes[i] < DELETE ? "\\x%02x" : "\\u%04x", bytes[i]);
        done = i + 1;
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
    for (size_t i = 0; i < text.size; i++) {
        if (control_size(bytes + i, text.size - i) == 0)
            width += (bytes[i] & 0xc0) != 0x80;
        else
            width += bytes[i] < DELETE ? strlen("\\x1b") : strlen("\\u009b");
    }
    return width;
}
