#include "base/cell.h"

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
