#include "base/json/scan.h"

#include <ctype.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

typedef uint8_t bytes16 __attribute__((vector_size(16)));
typedef int8_t matches16 __attribute__((vector_size(16)));

/* Each skip_ function returns the end of what it passed, or NULL with the fault noted here. */
struct scanner {
    const char *cause;
    const char *fault_at;
    struct field *fields;
    uint32_t field_count;
    bool untidy;
};

static inline bytes16 load16(const char *at)
{
    bytes16 bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

/* One bit for each byte of a comparison's result. */
static inline uint32_t bits16(matches16 matches)
{
#ifdef __SSE2__
    return (uint32_t)_mm_movemask_epi8((__m128i)matches);
#else
    const uint64_t tops = 0x8080808080808080;
    const uint64_t gather = 0x0002040810204081;
    uint64_t halves[2];
    memcpy(halves, &matches, sizeof halves);
    return (uint32_t)((halves[0] & tops) * gather >> 56 | (halves[1] & tops) * gather >> 56 << 8);
#endif
}

static inline uint32_t bits32(matches16 low, matches16 high)
{
    return bits16(low) | bits16(high) << 16;
}

__attribute__((cold)) static const char *refuse(struct scanner *scanner, const char *at,
                                                const char *cause)
{
    scanner->cause = cause;
    scanner->fault_at = at;
    return NULL;
}

static inline bool is_space(char character)
{
    return character == ' ' || character == '\t' || character == '\r';
}

static inline const char *skip_spaces(struct scanner *scanner, const char *at)
{
    for (; __builtin_expect(*at <= ' ', 0) && is_space(*at); at++)
        scanner->untidy = true;
    return at;
}

static const char *skip_escape(struct scanner *scanner, const char *at)
{
    scanner->untidy = true;
    if (at[1] != 'u') {
        bool known = at[1] != '\0' && strchr("\"\\/bfnrt", at[1]);
        return known ? at + 2 : refuse(scanner, at + 1, "unknown escape in a string");
    }
    for (int i = 2; i < 6; i++) {
        if (!isxdigit((unsigned char)at[i]))
            return refuse(scanner, at + i, "\\u needs four hex digits");
    }
    return at + 6;
}

static const char *skip_special(struct scanner *scanner, const char *at)
{
    if (*at == '\\')
        return skip_escape(scanner, at);
    return refuse(scanner, at, *at == '\n' ? "unclosed string" : "control character in a string");
}

/* Bytes beyond ASCII pass unchecked, since a path in a call stack may be in any encoding. */
static inline const char *skip_string(struct scanner *scanner, const char *at)
{
    for (at++; at;) {
        bytes16 bytes = load16(at);
        uint32_t stops = bits16((bytes == '"') | (bytes == '\\') | (bytes <= 0x1f));
        if (!stops) {
            at += sizeof bytes;
            continue;
        }
        at += __builtin_ctz(stops);
        if (*at == '"')
            return at + 1;
        at = skip_special(scanner, at);
    }
    return NULL;
}

static inline const char *skip_digits(struct scanner *scanner, const char *at)
{
    if (!is_digit(*at))
        return refuse(scanner, at, "expected a digit");
    while (is_digit(*at))
        at++;
    return at;
}

static inline const char *skip_number(struct scanner *scanner, const char *at)
{
    at += *at == '-';
    at = *at == '0' ? at + 1 : skip_digits(scanner, at);
    if (at && *at == '.')
        at = skip_digits(scanner, at + 1);
    if (at && (*at == 'e' || *at == 'E'))
        at = skip_digits(scanner, at + 1 + (at[1] == '+' || at[1] == '-'));
    return at;
}

static const char *skip_word(struct scanner *scanner, const char *at, const char *word)
{
    for (; *word; word++, at++) {
        if (*at != *word)
            return refuse(scanner, at, "expected a value");
    }
    return at;
}

/* Most of a trace is tidy arrays of whole numbers, which this checks 32 bytes at a time. For any
   other array it returns NULL and notes no fault. */
static inline const char *skip_whole_numbers(const char *at)
{
    uint64_t firsts = 1;   /* where a number must start */
    uint64_t finished = 0; /* just past a leading zero */
    for (at++;; at += 32, firsts >>= 32, finished >>= 32) {
        bytes16 low = load16(at);
        bytes16 high = load16(at + 16);
        uint32_t digits = bits32(low - '0' <= 9, high - '0' <= 9);
        uint32_t commas = bits32(low == ',', high == ',');
        uint32_t zeros = bits32(low == '0', high == '0');

        firsts |= (uint64_t)commas << 1;
        finished |= (firsts & zeros) << 1;
        uint32_t wrong = (uint32_t)((firsts & ~digits) | (finished & digits));
        uint32_t stops = ~(digits | commas) | wrong;
        if (stops) {
            int stop = __builtin_ctz(stops);
            return at[stop] == ']' && !(wrong >> stop & 1) ? at + stop + 1 : NULL;
        }
    }
}

static const char *skip_array(struct scanner *scanner, const char *at, int depth);
static const char *skip_object(struct scanner *scanner, const char *at, int depth);

/* `depth` counts the arrays and objects around the value. */
__attribute__((always_inline)) static inline const char *skip_value(struct scanner *scanner,
                                                                    const char *at, int depth)
{
    if (*at == '"')
        return skip_string(scanner, at);
    if (is_digit(*at) || *at == '-')
        return skip_number(scanner, at);
    if (*at != '[' && *at != '{')
        return skip_word(scanner, at, *at == 't' ? "true" : *at == 'f' ? "false" : "null");
    if (depth == SCAN_MAX_DEPTH)
        return refuse(scanner, at, "nested more than 64 deep");
    if (*at == '{')
        return skip_object(scanner, at, depth + 1);
    const char *end = at[1] == '[' ? NULL : skip_whole_numbers(at);
    return end ? end : skip_array(scanner, at, depth + 1);
}

static const char *skip_array(struct scanner *scanner, const char *at, int depth)
{
    at = skip_spaces(scanner, at + 1);
    if (*at == ']')
        return at + 1;
    for (;; at = skip_spaces(scanner, at + 1)) {
        at = skip_value(scanner, at, depth);
        if (!at)
            return NULL;
        at = skip_spaces(scanner, at);
        if (*at != ',')
            return *at == ']' ? at + 1 : refuse(scanner, at, "expected ',' or ']'");
    }
}

static inline const char *skip_field(struct scanner *scanner, const char *name, int depth)
{
    if (*name != '"')
        return refuse(scanner, name, "expected a field name in double quotes");
    const char *name_end = skip_string(scanner, name);
    if (!name_end)
        return NULL;
    const char *colon = skip_spaces(scanner, name_end);
    if (*colon != ':')
        return refuse(scanner, colon, "expected ':'");
    const char *value = skip_spaces(scanner, colon + 1);
    const char *end = skip_value(scanner, value, depth);
    if (!end || depth > 1 || !scanner->fields)
        return end;

    if (scanner->field_count == SCAN_MAX_FIELDS)
        return refuse(scanner, name, "more than 1024 fields");
    scanner->fields[scanner->field_count++] = (struct field){
        .name = span_between(name + 1, name_end - 1),
        .value = span_between(value, end),
    };
    return end;
}

static const char *skip_object(struct scanner *scanner, const char *at, int depth)
{
    at = skip_spaces(scanner, at + 1);
    if (*at == '}')
        return at + 1;
    for (;; at = skip_spaces(scanner, at + 1)) {
        at = skip_field(scanner, at, depth);
        if (!at)
            return NULL;
        at = skip_spaces(scanner, at);
        if (*at != ',')
            return *at == '}' ? at + 1 : refuse(scanner, at, "expected ',' or '}'");
    }
}

/* Copies a string that has passed, respelling its escapes. None grows, so `to` stays behind. */
static const char *tidy_string(const char *from, char **to)
{
    *(*to)++ = *from++;
    while (*from != '"') {
        if (*from == '\\')
            *to = escape_write(*to, escape_read(&from));
        else
            *(*to)++ = *from++;
    }
    *(*to)++ = *from++;
    return from;
}

/* Returns the new end, and fills the room gained with spaces. */
static char *tidy(char *start, const char *end)
{
    char *to = start;
    for (const char *from = start; from < end;) {
        if (*from == '"')
            from = tidy_string(from, &to);
        else if (is_space(*from))
            from++;
        else
            *to++ = *from++;
    }
    memset(to, ' ', (size_t)(end - to));
    return to;
}

static char *past_spaces(char *at)
{
    while (is_space(*at))
        at++;
    return at;
}

char *scan_line(char *line, struct field *fields, struct scanned_line *scanned)
{
    *scanned = (struct scanned_line){0};
    char *start = past_spaces(line);
    if (*start == '\n')
        return start + 1;

    struct scanner scanner = {.fields = fields};
    const char *end = *start == '{' ? skip_object(&scanner, start, 1)
                                    : refuse(&scanner, start, "expected a JSON object");
    char *newline = end ? past_spaces(start + (end - start)) : NULL;
    if (newline && *newline != '\n')
        end = refuse(&scanner, newline, "more text after the object");
    if (!end) {
        scanned->fault = (struct scan_fault){
            .cause = scanner.cause,
            .column = (uint32_t)(scanner.fault_at - line) + 1,
            .at_end = *scanner.fault_at == '\n',
        };
        return (char *)rawmemchr(scanner.fault_at, '\n') + 1;
    }

    if (scanner.untidy) {
        end = tidy(start, end);
        scanner.field_count = 0;
        skip_object(&scanner, start, 1);
    }
    scanned->text = span_between(start, end);
    scanned->field_count = scanner.field_count;
    return newline + 1;
}

bool scan_value(struct buffer *text)
{
    if (!scan_pad(text))
        return false;
    struct scanner scanner = {0};
    const char *end = skip_value(&scanner, past_spaces(text->data), 0);
    if (!end || skip_spaces(&scanner, end) != text->data + text->size)
        return false;
    text->size = (size_t)(tidy(text->data, end) - text->data);
    return true;
}

bool scan_pad(struct buffer *text)
{
    char *end = buffer_reserve(text, 1 + SCAN_PADDING);
    if (end)
        memset(end, '\n', 1 + SCAN_PADDING);
    return end != NULL;
}
