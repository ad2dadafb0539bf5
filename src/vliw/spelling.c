#include "vliw/spelling.h"

#include <string.h>

void vliw_spell_string(struct buffer *out, const char *text, size_t length)
{
    char quote = memchr(text, '\'', length) && !memchr(text, '"', length) ? '"' : '\'';
    buffer_putc(out, quote);
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)text[i];
        if (text[i] == quote || byte == '\\')
            buffer_printf(out, "\\%c", byte);
        else if (byte == '\n')
            buffer_puts(out, "\\n");
        else if (byte == '\r')
            buffer_puts(out, "\\r");
        else if (byte == '\t')
            buffer_puts(out, "\\t");
        else if (byte < ' ' || byte == 0x7f)
            buffer_printf(out, "\\x%02x", byte);
        else
            buffer_putc(out, text[i]);
    }
    buffer_putc(out, quote);
}
