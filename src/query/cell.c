#include "query/cell.h"

enum {
    SPELLED_WIDTH = sizeof "\\x1b" - 1,
};

static bool is_control(char character)
{
    return (unsigned char)character < ' ' || character == 0x7f;
}

void cell_append_plain(struct span text, struct buffer *out)
{
    size_t done = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!is_control(text.text[i]))
            continue;
        buffer_append(out, text.text + done, i - done);
        buffer_printf(out, "\\x%02x", text.text[i]);
        done = i + 1;
    }
    if (done < text.size)
        buffer_append(out, text.text + done, text.size - done);
}

size_t cell_width(struct span text)
{
    size_t width = 0;
    for (size_t i = 0; i < text.size; i++)
        width += is_control(text.text[i]) ? SPELLED_WIDTH : (text.text[i] & 0xc0) != 0x80;
    return width;
}

static bool looks_like_formula(struct span text)
{
    /* A guarded instruction starts with "@", but no formula ends with ";". */
    if (text.size == 0 || (text.text[0] == '@' && span_ends_with(text, ";")))
        return false;
    return text.text[0] != '\0' && strchr("=+-@\t\r", text.text[0]);
}

static bool needs_quotes(struct span text)
{
    for (size_t i = 0; i < text.size; i++) {
        char character = text.text[i];
        if (character == ',' || character == '"' || character == '\n' || character == '\r')
            return true;
    }
    return false;
}

void cell_append_csv(struct span text, bool is_number, struct buffer *out)
{
    bool is_quoted = needs_quotes(text);
    if (is_quoted)
        buffer_putc(out, '"');
    if (!is_number && looks_like_formula(text))
        buffer_putc(out, '\'');
    for (struct span piece; span_take_item(&text, '"', &piece);) {
        buffer_append(out, piece.text, piece.size);
        if (text.text)
            buffer_puts(out, "\"\"");
    }
    if (is_quoted)
        buffer_putc(out, '"');
}
