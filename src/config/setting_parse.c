/* One setting's text, to its field. Messages leave the variable or flag for the caller to name. */
#include "config/settings.h"

#include <assert.h>
#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "fields take a number's first bytes");

const struct setting *setting_find(const char *variable)
{
    const struct setting *setting = settings;
    while (setting->variable && strcmp(setting->variable, variable) != 0)
        setting++;
    assert(setting->variable);
    return setting;
}

static int folded(char character)
{
    bool is_capital = character >= 'A' && character <= 'Z';
    return character == '-' ? '_' : is_capital ? character - 'A' + 'a' : character;
}

bool names_match(const char *name, struct span typed)
{
    size_t same = 0;
    while (same < typed.size && name[same] && folded(name[same]) == folded(typed.text[same]))
        same++;
    return same == typed.size && !name[same];
}

int names_find(const char *const *names, struct span name)
{
    for (int i = 0; names && names[i]; i++) {
        if (names_match(names[i], name))
            return i;
    }
    return -1;
}

void setting_list_names(const struct setting *setting, const char *quote, struct buffer *out)
{
    const char *separator = "";
    for (const char *const *name = setting->names; *name; name++) {
        buffer_printf(out, "%s%s%s%s", separator, quote, *name, quote);
        separator = ", ";
    }
}

static bool parse_integer(struct span text, int64_t min, int64_t max, int64_t *number,
                          struct error *err)
{
    struct span digits = text;
    bool is_negative = !span_take(&digits, "+") && span_take(&digits, "-");
    if (digits.size == 0 || strspn(digits.text, "0123456789") < digits.size)
        return fail(err, "'%.*s' is not a whole number", SPAN_ARGS(text));

    uint64_t magnitude;
    if (!span_number(digits, 10, &magnitude) || magnitude > INT64_MAX)
        return fail(err, "%.*s is too large", SPAN_ARGS(text));
    *number = is_negative ? -(int64_t)magnitude : (int64_t)magnitude;
    if (*number < min)
        return fail(err, "%.*s is below %" PRId64, SPAN_ARGS(text), min);
    return *number <= max || fail(err, "%.*s is above %" PRId64, SPAN_ARGS(text), max);
}

static bool parse_mask(struct span text, int64_t *number, struct error *err)
{
    struct span digits = text;
    unsigned base = span_take(&digits, "0x") || span_take(&digits, "0X")   ? 16
                    : span_take(&digits, "0b") || span_take(&digits, "0B") ? 2
                    : digits.size > 1 && span_take(&digits, "0")           ? 8
                                                                           : 10;
    uint64_t mask;
    if (!span_number(digits, base, &mask) || mask > UINT32_MAX)
        return fail(err, "'%.*s' is not a 32-bit mask such as 0xf0", SPAN_ARGS(text));
    *number = (int64_t)mask;
    return true;
}

/* The traced program may have chosen a locale with another decimal point. */
static bool parse_fraction(struct span text, double *result, struct error *err)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain)
        return fail_memory(err);
    char *end;
    double fraction = strtod_l(text.text, &end, plain);
    freelocale(plain);
    if (text.size == 0 || end != span_end(text) || !(fraction >= 0 && fraction <= 1))
        return fail(err, "'%.*s' is not a number from 0 to 1", SPAN_ARGS(text));
    *result = fraction;
    return true;
}

static bool parse_choice(const struct setting *setting, struct span text, int64_t *position,
                         struct error *err)
{
    uint64_t number;
    bool is_numbered = span_number(text, 10, &number) && number < setting->numbered_names;
    *position = is_numbered ? (int64_t)number : names_find(setting->names, text);
    if (*position >= 0)
        return true;

    struct buffer names = {0};
    setting_list_names(setting, "", &names);
    error_set(err, "'%.*s' is not one of %s", SPAN_ARGS(text), buffer_string(&names));
    buffer_free(&names);
    return false;
}

static bool parse_set(const struct setting *setting, struct span list, uint32_t *members,
                      struct error *err)
{
    bool ok = true;
    *members = 0;
    for (struct span name; list_take(&list, &name);) {
        int64_t position;
        if (parse_choice(setting, name, &position, err))
            *members |= BIT(position);
        else
            ok = false;
    }
    return ok;
}

bool range_parse(struct span text, struct range *result, struct error *err)
{
    struct range range = {0, UINT64_MAX};
    struct span rest = text;
    bool ok = span_take_number(&rest, 10, &range.first);
    if (rest.size == 0)
        range.last = range.first;
    else
        ok = ok && span_take(&rest, "-") && (rest.size == 0 || span_number(rest, 10, &range.last));

    if (!ok)
        return fail(err, "'%.*s' is not of the form N, A-B or A-", SPAN_ARGS(text));
    if (range.first > range.last)
        return fail(err, "'%.*s' ends before it starts", SPAN_ARGS(text));
    *result = range;
    return true;
}

bool setting_parse(const struct setting *setting, const char *text, struct config *config,
                   struct error *err)
{
    void *field = (char *)config + setting->offset;
    struct span value = span_trim(span_of(text));
    int64_t number = 0;
    switch (setting->type) {
    case SETTING_COMBINED:
        return true;
    case SETTING_TEXT:
    case SETTING_PATH:
        *(const char **)field = text;
        return true;
    case SETTING_SET:
        return parse_set(setting, value, field, err);
    case SETTING_RANGE:
        return range_parse(value, field, err);
    case SETTING_FRACTION:
        return parse_fraction(value, field, err);
    case SETTING_MASK:
        if (!parse_mask(value, &number, err))
            return false;
        break;
    case SETTING_CHOICE:
        if (!parse_choice(setting, value, &number, err))
            return false;
        break;
    case SETTING_NUMBER:
        if (!parse_integer(value, setting->min, setting->max, &number, err))
            return false;
        break;
    case SETTING_SWITCH:
        if (!parse_integer(value, INT64_MIN, INT64_MAX, &number, err))
            return false;
        number = number != 0;
        break;
    }
    memcpy(field, &number, setting->size);
    return true;
}
