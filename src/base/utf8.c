#include "base/utf8.h"

static size_t trailing_bytes(uint8_t first)
{
    return (size_t)(first >= 0xc0) + (first >= 0xe0) + (first >= 0xf0);
}

size_t utf8_unfinished_size(struct span text)
{
    for (size_t size = 1; size < UTF8_MOST_BYTES && size <= text.size; size++) {
        uint8_t byte = (uint8_t)text.text[text.size - size];
        if ((byte & 0xc0) != 0x80)
            return trailing_bytes(byte) >= size ? size : 0;
    }
    return 0;
}

size_t utf8_character_size(struct span text)
{
    static const uint32_t lowest[] = {0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text.text;
    if (bytes[0] < 0x80)
        return 1;
    size_t trailing = trailing_bytes(bytes[0]);
    if (trailing == 0 || bytes[0] >= 0xf8 || trailing >= text.size)
        return 0;
    uint32_t character = bytes[0] & 0x3fU >> trailing;
    for (size_t i = 1; i <= trailing; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        character = character << 6 | (bytes[i] & 0x3fU);
    }
    bool is_valid = character >= lowest[trailing - 1] && character <= 0x10ffff &&
                    (character < 0xd800 || character > 0xdfff);
    return is_valid ? trailing + 1 : 0;
}

bool is_utf8(struct span text)
{
    uint8_t bits = 0;
    for (size_t i = 0; i < text.size; i++)
        bits |= (uint8_t)text.text[i];
    for (size_t at = 0, size; bits >= 0x80 && at < text.size; at += size) {
        size = utf8_character_size((struct span){text.text + at, text.size - at});
        if (size == 0)
            return false;
    }
    return true;
}
