#include "report/suppressions.h"

#include "base/file.h"

#include <fnmatch.h>
#include <strings.h>

#define BLANKS " \t"

enum {
    MAX_FILE_BYTES = 1 << 20,
    MAX_PATTERN_BYTES = 4096,
    FINGERPRINT_DIGITS = 16,
    SHOWN_BYTES = 60,
};

static const char *const field_names[RULE_FIELDS] = {"kind", "kernel", "file", "fingerprint"};

static bool take_field(const char **at, enum rule_field *field, struct error *err)
{
    size_t length = strcspn(*at, BLANKS ":=");
    for (*field = 0; *field < RULE_FIELDS; ++*field) {
        if (strlen(field_names[*field]) == length &&
            strncasecmp(*at, field_names[*field], length) == 0)
            break;
    }
    const char *mark = *at + length + strspn(*at + length, BLANKS);
    if (*field == RULE_FIELDS || (*mark != ':' && *mark != '='))
        return fail(err,
                    "expected kind:, kernel:, file: or fingerprint: at '%.*s'; put a pattern "
                    "that has spaces in quotes",
                    SHOWN_BYTES, *at);
    *at = mark + 1 + strspn(mark + 1, BLANKS);
    return true;
}

static bool take_pattern(const char **at, struct span *pattern, struct error *err)
{
    char quote = **at;
    if (quote == '"' || quote == '\'') {
        const char *end = strchr(*at + 1, quote);
        if (!end)
            return fail(err, "a quote is not closed");
        *pattern = span_between(*at + 1, end);
        *at = end + 1;
    } else {
        *pattern = (struct span){*at, quote == '#' ? 0 : strcspn(*at, BLANKS)};
        *at += pattern->size;
    }
    *at += strspn(*at, BLANKS);
    return true;
}

static bool parse_rule(const char *at, struct suppression *rule, struct error *err)
{
    while (*at && *at != '#') {
        enum rule_field field;
        struct span pattern;
        uint64_t number;
        if (!take_field(&at, &field, err) || !take_pattern(&at, &pattern, err))
            return false;
        if (pattern.size == 0 || pattern.size > MAX_PATTERN_BYTES)
            return fail(err, "%s: needs a pattern of 1 to %d bytes", field_names[field],
                        MAX_PATTERN_BYTES);
        if (rule->patterns[field])
            return fail(err, "%s: comes twice; give each its own line", field_names[field]);
        if (field == RULE_FINGERPRINT &&
            (pattern.size != FINGERPRINT_DIGITS || !span_number(pattern, 16, &number)))
            return fail(err, "a fingerprint has %d hex digits", FINGERPRINT_DIGITS);
        if (!(rule->patterns[field] = strndup(pattern.text, pattern.size)))
            return fail_memory(err);
    }
    return true;
}

static bool parse_lines(struct suppressions *suppressions, struct buffer *text, struct error *err)
{
    if (strlen(buffer_string(text)) != text->size)
        return fail(err, "%s: it is not UTF-8 text; save it as UTF-8", suppressions->path);
    char *next = text->data;
    for (size_t number = 1; *next; number++) {
        char *end = next + strcspn(next, "\r\n");
        struct span line = span_between(next, end);
        next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';
        span_take(&line, BYTE_ORDER_MARK);
        line = span_trim(line);
        if (line.size == 0 || line.text[0] == '#')
            continue;
        if (!array_push(&suppressions->rules, (struct suppression){.line = number}))
            return fail_memory(err);
        if (!parse_rule(line.text, array_last(&suppressions->rules), err))
            return fail_at(err, "%s:%zu", suppressions->path, number);
    }
    return true;
}

bool suppressions_read(struct suppressions *suppressions, const char *path, struct error *err)
{
    struct buffer text = {0};
    suppressions->path = path;
    bool ok = file_read_operand(path, MAX_FILE_BYTES, &text, err) &&
              parse_lines(suppressions, &text, err);
    buffer_free(&text);
    return ok;
}

/* A name such as "operator[]" also matches itself. */
static bool matches(const char *pattern, const char *text, int flags)
{
    return strcmp(pattern, text) == 0 || fnmatch(pattern, text, flags) == 0;
}

/* A pattern may name the end of a path, from any slash on. */
static bool matches_path(const char *pattern, const char *path)
{
    if (strncmp(pattern, "./", 2) == 0)
        pattern += 2;
    for (const char *slash; !matches(pattern, path, FNM_LEADING_DIR); path = slash + 1) {
        if (!(slash = strchr(path, '/')))
            return false;
    }
    return true;
}

static bool matches_any(const char *pattern, enum rule_field field, const struct buffer *texts)
{
    for (size_t at = 0; !texts->failed && at < texts->size; at += strlen(texts->data + at) + 1) {
        const char *text = texts->data + at;
        if (field == RULE_FILE ? matches_path(pattern, text)
                               : matches(pattern, text, field == RULE_KERNEL ? 0 : FNM_CASEFOLD))
            return true;
    }
    return false;
}

size_t suppressions_match(struct suppressions *suppressions, const struct rule_subject *subject)
{
    size_t line = 0;
    for (size_t i = suppressions->rules.count; i-- > 0;) {
        struct suppression *rule = &suppressions->rules.items[i];
        bool is_match = true;
        for (enum rule_field field = 0; is_match && field < RULE_FIELDS; field++)
            is_match = !rule->patterns[field] ||
                       matches_any(rule->patterns[field], field, &subject->texts[field]);
        rule->was_used |= is_match;
        line = is_match ? rule->line : line;
    }
    return line;
}

void suppressions_free(struct suppressions *suppressions)
{
    for (size_t i = 0; i < suppressions->rules.count; i++) {
        for (enum rule_field field = 0; field < RULE_FIELDS; field++)
            free(suppressions->rules.items[i].patterns[field]);
    }
    array_free(&suppressions->rules);
}
