#include "query/filter.h"

#include "base/dictionary.h"
#include "base/json/scan.h"
#include "base/util.h"
#include "trace/record.h"

#include <errno.h>
#include <float.h>
#include <regex.h>
#include <stdlib.h>

_Static_assert(LDBL_MANT_DIG >= 64, "every 64-bit integer must compare exactly");

enum {
    MAX_VERDICT_BYTES = 4 << 20,
};

enum test {
    TEST_EQUAL,
    TEST_BELOW,
    TEST_AT_MOST,
    TEST_ABOVE,
    TEST_AT_LEAST,
    TEST_CONTAINS,
    TEST_PATTERN,
};

/* Longer spellings come ahead of their prefixes. */
static const struct relation {
    const char *spelling;
    enum test test;
    bool negated;
} relations[] = {
    {"!=", TEST_EQUAL, true},     {"=", TEST_EQUAL, false},     {"<=", TEST_AT_MOST, false},
    {"<", TEST_BELOW, false},     {">=", TEST_AT_LEAST, false}, {">", TEST_ABOVE, false},
    {"*=", TEST_CONTAINS, false}, {"!*=", TEST_CONTAINS, true}, {"~", TEST_PATTERN, false},
    {"!~", TEST_PATTERN, true},
};

/* Arrays with an item for each lane, and how many arrays deep those items lie. */
static const struct {
    const char *field;
    int depth;
} lane_arrays[] = {{"addrs", 1}, {"values", 1}, {"target_cluster_ranks", 1}, {"regs", 2}};

struct range {
    long double low;
    long double high;
};

struct clause {
    char *source; /* the spans point into this */
    struct span field;
    struct span operand;
    const struct relation *relation;
    bool is_sass;
    bool is_path;
    bool is_triple; /* `ranges` then holds x, y and z */
    int lane_depth; /* 0 if the field has no lanes */

    /* The operand may stand for several things. A value that equals any of them is equal. */
    ARRAY(struct range) ranges;
    ARRAY(struct span) texts;
    struct buffer json; /* tidy; empty unless the operand is an array, object or string */

    long double bound;

    bool has_pattern;
    regex_t pattern;
    struct dictionary verdicts; /* text to bool: regexec is slow, and values repeat */
};

static bool parse_number(struct span text, long double *number)
{
    bool is_negative = span_take(&text, "-");
    if (!is_negative)
        span_take(&text, "+");
    unsigned base = span_take(&text, "0x") || span_take(&text, "0X") ? 16
                    : span_take(&text, "0o")                         ? 8
                    : span_take(&text, "0b")                         ? 2
                                                                     : 10;
    uint64_t whole;
    if (span_number(text, base, &whole)) {
        *number = is_negative ? -(long double)whole : (long double)whole;
        return true;
    }

    char digits[64] = {0};
    char *end;
    if (base != 10 || text.size == 0 || text.size >= sizeof digits || !is_digit(text.text[0]))
        return false;
    long double real = strtold(memcpy(digits, text.text, text.size), &end);
    *number = is_negative ? -real : real;
    return *end == '\0';
}

/* Traces write some numbers as hex strings. */
static bool value_number(struct span value, long double *number)
{
    uint64_t whole;
    if (!value_unsigned(value, UINT64_MAX, &whole) && !value_hex(value, UINT64_MAX, &whole))
        return parse_number(value, number);
    *number = (long double)whole;
    return true;
}

/* A number, or "low..high". */
static bool parse_range(struct span text, struct range *range)
{
    struct span high = text;
    if (!span_take_through(&high, ".."))
        return parse_number(text, &range->low) && parse_number(text, &range->high);
    return parse_number(span_trim(span_between(text.text, high.text - 2)), &range->low) &&
           parse_number(span_trim(high), &range->high);
}

/* An instruction's closing ";" cannot be typed in a filter, so it does not count. */
static struct span comparable_text(const struct clause *clause, struct span text)
{
    if (!clause->is_sass || !span_ends_with(text, ";"))
        return text;
    text.size--;
    return span_trim(text);
}

static void add_member(struct clause *clause, struct span text)
{
    struct range range;
    if (parse_range(text, &range))
        array_push(&clause->ranges, range);
    array_push(&clause->texts, text);
}

static bool is_list_of_numbers(struct span list)
{
    struct range range;
    for (struct span item; span_take_item(&list, ',', &item);) {
        if (!parse_range(span_trim(item), &range))
            return false;
    }
    return true;
}

/* Leaves `json` empty unless the three make a JSON value. */
static void set_json(struct clause *clause, const char *opening, struct span text,
                     const char *closing)
{
    buffer_printf(&clause->json, "%s%.*s%s", opening, SPAN_ARGS(text), closing);
    if (!scan_value(&clause->json))
        clause->json.size = 0;
}

/* For these, `1,0,0` is a place or a shape, and not a list of choices. */
static bool has_axes(struct span field)
{
    return span_is(field, "cta") || span_is(field, "grid") || span_is(field, "block") ||
           span_is(field, "cluster_dim");
}

static bool prepare_equality(struct clause *clause)
{
    struct span operand = clause->operand;
    add_member(clause, operand);
    if (span_take(&operand, "=")) {
        operand = span_trim(operand);
        add_member(clause, operand);
    }

    bool is_braced = value_opens_with(operand, '{') && span_ends_with(operand, "}");
    if (is_braced || value_opens_with(operand, '[') || value_opens_with(operand, '"'))
        set_json(clause, "", operand, "");
    else if (span_count(operand, ',') > 0)
        set_json(clause, "[", operand, "]"); /* as text traces and reports spell a CTA */
    if (is_braced ? clause->json.size == 0 : is_list_of_numbers(operand)) {
        struct span list = is_braced ? value_inside(operand) : operand;
        for (struct span item; span_take_item(&list, ',', &item);)
            add_member(clause, span_trim(item));
        clause->is_triple = !is_braced && span_count(operand, ',') > 0 && has_axes(clause->field);
    }
    return !(clause->ranges.failed || clause->texts.failed || clause->json.failed);
}

static bool prepare_pattern(struct clause *clause, struct error *err)
{
    /* The operand ends the clause, so it is a C string. */
    int fault = regcomp(&clause->pattern, clause->operand.text, REG_EXTENDED | REG_NOSUB);
    if (fault == REG_ESPACE)
        return fail_memory(err);
    if (fault)
        regerror(fault, &clause->pattern, err->message, sizeof err->message);
    clause->has_pattern = fault == 0;
    clause->verdicts.item_size = sizeof(bool);
    return clause->has_pattern;
}

static bool find_relation(struct clause *clause)
{
    for (const char *at = clause->source; *at; at++) {
        for (size_t i = 0; i < COUNT_OF(relations); i++) {
            struct span rest = span_of(at);
            if (span_take(&rest, relations[i].spelling)) {
                clause->relation = &relations[i];
                clause->field = span_trim(span_between(clause->source, at));
                clause->operand = span_trim(rest);
                return true;
            }
        }
    }
    return false;
}

static bool parse_clause(struct clause *clause, struct error *err)
{
    if (!find_relation(clause))
        return fail(err, "expected field=value, or one of != < <= > >= *= !*= ~ !~");
    if (clause->field.size == 0)
        return fail(err, "the field name is missing");
    clause->is_sass = span_is(clause->field, "sass");
    clause->is_path = span_is(clause->field, "file");
    for (size_t i = 0; i < COUNT_OF(lane_arrays); i++) {
        if (span_is(clause->field, lane_arrays[i].field))
            clause->lane_depth = lane_arrays[i].depth;
    }

    switch (clause->relation->test) {
    case TEST_EQUAL:
        return prepare_equality(clause) || fail_memory(err);
    case TEST_CONTAINS:
        return true;
    case TEST_PATTERN:
        return prepare_pattern(clause, err);
    default:
        return parse_number(clause->operand, &clause->bound) ||
               fail(err, "%s needs a number", clause->relation->spelling);
    }
}

static void clause_free(struct clause *clause)
{
    if (clause->has_pattern)
        regfree(&clause->pattern);
    dictionary_free(&clause->verdicts);
    array_free(&clause->ranges);
    array_free(&clause->texts);
    buffer_free(&clause->json);
    free(clause->source);
    free(clause);
}

static bool add_clause(struct filter *filter, struct span text, struct error *err)
{
    struct clause *clause = calloc(1, sizeof *clause);
    if (!clause)
        return fail_memory(err);
    clause->source = strndup(text.text, text.size);
    bool has_room = array_reserve(&filter->clauses, 1);
    if (!(clause->source && has_room ? parse_clause(clause, err) : fail_memory(err))) {
        clause_free(clause);
        return false;
    }
    return array_push(&filter->clauses, clause);
}

bool filter_add(struct filter *filter, const char *expression, struct error *err)
{
    size_t before = filter->clauses.count;
    struct span rest = span_of(expression);
    for (struct span text; span_take_item(&rest, ';', &text);) {
        text = span_trim(text);
        if (text.size > 0 && !add_clause(filter, text, err))
            return fail_at(err, "Invalid filter '%.*s'", SPAN_ARGS(text));
    }
    return filter->clauses.count > before ||
           fail(err, "Invalid filter '%s': it is empty", expression);
}

struct span filter_clause_field(const struct filter *filter, size_t number)
{
    return filter->clauses.items[number]->field;
}

void filter_free(struct filter *filter)
{
    for (size_t i = 0; i < filter->clauses.count; i++)
        clause_free(filter->clauses.items[i]);
    array_free(&filter->clauses);
    buffer_free(&filter->scratch);
}

static bool same_structure(struct span a, struct span b);

static bool same_items(struct span a, struct span b)
{
    struct span from_a;
    struct span from_b;
    while (a.size > 0 && value_next_item(&b, &from_b) && value_next_item(&a, &from_a)) {
        if (!same_structure(from_a, from_b))
            return false;
    }
    return a.size == 0 && b.size == 0;
}

static bool same_fields(struct span a, struct span b)
{
    struct field field;
    for (struct span rest = value_inside(b); value_next_field(&rest, &field);) {
        if (!value_member(a, field.name).text)
            return false;
    }
    for (struct span rest = value_inside(a); value_next_field(&rest, &field);) {
        if (!same_structure(field.value, value_member(b, field.name)))
            return false;
    }
    return true;
}

/* Tidy values differ in their bytes, unless an object's fields are in another order. */
static bool same_structure(struct span a, struct span b)
{
    if (span_equal(a, b))
        return true;
    if (a.size != b.size || !memchr(a.text, '{', a.size) || a.text[0] != b.text[0])
        return false;
    if (a.text[0] == '[')
        return same_items(value_inside(a), value_inside(b));
    return a.text[0] == '{' && same_fields(a, b);
}

static bool overlaps_a_range(const struct clause *clause, struct range other)
{
    const struct range *ranges = clause->ranges.items;
    for (size_t i = 0; i < clause->ranges.count; i++) {
        if (ranges[i].low <= other.high && other.low <= ranges[i].high)
            return true;
    }
    return false;
}

/* "kernel.cu" and "src/kernel.cu" both name "/project/src/kernel.cu". */
static bool names_path(struct span name, struct span path)
{
    return path.size > name.size && path.text[path.size - name.size - 1] == '/' &&
           span_equal(name, span_between(span_end(path) - name.size, span_end(path)));
}

static bool is_equal(const struct clause *clause, struct span value, struct buffer *scratch)
{
    long double number;
    if (clause->ranges.count > 0 && value_number(value, &number))
        return overlaps_a_range(clause, (struct range){number, number});
    if (same_structure(span_of_buffer(&clause->json), value))
        return true;

    struct span text = comparable_text(clause, value_text(value, scratch));
    const struct span *texts = clause->texts.items;
    for (size_t i = 0; i < clause->texts.count; i++) {
        if (span_equal(texts[i], text) || (clause->is_path && names_path(texts[i], text)))
            return true;
    }
    return false;
}

static bool fits_pattern(struct clause *clause, struct span value, struct buffer *scratch)
{
    const bool *known = dictionary_find(&clause->verdicts, value);
    if (known)
        return *known;

    scratch->size = 0;
    value_append_text(value, scratch);
    scratch->size = comparable_text(clause, span_of_buffer(scratch)).size;
    /* glibc answers "no match" when memory runs out. */
    errno = 0;
    bool fits = regexec(&clause->pattern, buffer_string(scratch), 0, NULL, 0) == 0;
    scratch->failed |= !fits && errno == ENOMEM;
    bool *verdict = clause->verdicts.keys.size < MAX_VERDICT_BYTES
                        ? dictionary_add(&clause->verdicts, value)
                        : NULL;
    if (verdict)
        *verdict = fits;
    return fits;
}

/* Whether some number in the range passes a test of order. */
static bool reaches_bound(const struct clause *clause, struct range range)
{
    switch (clause->relation->test) {
    case TEST_BELOW:
        return range.low < clause->bound;
    case TEST_AT_MOST:
        return range.low <= clause->bound;
    case TEST_ABOVE:
        return range.high > clause->bound;
    case TEST_AT_LEAST:
        return range.high >= clause->bound;
    default:
        return true;
    }
}

static bool passes_test(struct clause *clause, struct span value, struct buffer *scratch)
{
    struct span text;
    long double number;
    switch (clause->relation->test) {
    case TEST_EQUAL:
        return is_equal(clause, value, scratch);
    case TEST_CONTAINS:
        text = value_text(value, scratch);
        return span_take_through(&text, clause->operand.text);
    case TEST_PATTERN:
        return fits_pattern(clause, value, scratch);
    default:
        return value_number(value, &number) &&
               reaches_bound(clause, (struct range){number, number});
    }
}

static bool is_at_place(const struct clause *clause, struct span array)
{
    const struct range *range = clause->ranges.items;
    size_t left = clause->ranges.count;
    struct span rest = value_inside(array);
    long double number;
    for (struct span item; left > 0 && value_next_item(&rest, &item); left--, range++) {
        if (!value_number(item, &number) || number < range->low || number > range->high)
            return false;
    }
    return left == 0 && rest.size == 0;
}

/* Tests the value, and if it is an array, its items at any depth but those of inactive lanes. */
static bool passes_anywhere(struct clause *clause, struct span value, int depth, uint32_t lanes,
                            struct buffer *scratch)
{
    if (!value_opens_with(value, '['))
        return passes_test(clause, value, scratch);
    if (clause->is_triple)
        return is_at_place(clause, value);
    if (passes_test(clause, value, scratch))
        return true;
    struct span rest = value_inside(value);
    struct span item;
    for (size_t i = 0; value_next_item(&rest, &item); i++) {
        bool is_inactive = depth == clause->lane_depth && i < WARP_LANES && !(lanes & BIT(i));
        if (!is_inactive && passes_anywhere(clause, item, depth + 1, lanes, scratch))
            return true;
    }
    return false;
}

static bool holds(struct filter *filter, struct clause *clause, struct span value, uint32_t lanes)
{
    return value.text &&
           passes_anywhere(clause, value, 1, lanes, &filter->scratch) != clause->relation->negated;
}

/* Every lane, if the record does not say. */
static uint32_t active_lanes(struct span mask)
{
    uint64_t lanes;
    bool is_known = value_hex(mask, UINT32_MAX, &lanes) || value_unsigned(mask, UINT32_MAX, &lanes);
    return is_known ? (uint32_t)lanes : UINT32_MAX;
}

bool filter_matches(struct filter *filter, field_getter *get, void *entry)
{
    for (size_t i = 0; i < filter->clauses.count; i++) {
        struct clause *clause = filter->clauses.items[i];
        uint32_t lanes = clause->lane_depth ? active_lanes(get(entry, span_of("active_mask"))) : 0;
        if (!holds(filter, clause, get(entry, clause->field), lanes))
            return false;
    }
    return true;
}

static bool may_hold_within(const struct clause *clause, uint64_t first, uint64_t last)
{
    struct range range = {(long double)first, (long double)last};
    if (clause->relation->test == TEST_EQUAL && !clause->relation->negated)
        return overlaps_a_range(clause, range);
    return reaches_bound(clause, range);
}

static bool may_hold_for_types(struct filter *filter, struct clause *clause, uint32_t types)
{
#define AS_JSON(mode, name, payload, probe) "\"" name "\"",
    static const char *const type_values[] = {MODES(AS_JSON)};
    for (size_t mode = 0; mode < COUNT_OF(type_values); mode++) {
        if (types & BIT(mode) && holds(filter, clause, span_of(type_values[mode]), 0))
            return true;
    }
    return false;
}

bool filter_may_match(struct filter *filter, const struct native_span *bounds)
{
    bool may = true;
    for (size_t i = 0; may && i < filter->clauses.count; i++) {
        struct clause *clause = filter->clauses.items[i];
        if (span_is(clause->field, "warp"))
            may = may_hold_within(clause, bounds->first_warp, bounds->last_warp);
        else if (span_is(clause->field, "trace_index"))
            may = may_hold_within(clause, bounds->first_index, bounds->last_index);
        else if (span_is(clause->field, "type"))
            may = may_hold_for_types(filter, clause, bounds->types);
    }
    return may;
}
