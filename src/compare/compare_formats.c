#include "compare/compare.h"

#include "base/dictionary.h"
#include "base/json/writer.h"
#include "base/util.h"
#include "compare/validate.h"
#include "trace/names.h"

#include <inttypes.h>

enum side {
    SIDE_TEXT,
    SIDE_JSON,
    SIDE_COUNT,
};

static const char *const side_names[SIDE_COUNT] = {"text", "JSON"};

/* The fields whose values are tallied. */
static const struct {
    const char *field;
    const char *plural;
    const char *key;
} tallied[] = {
    {"type", "types", NULL},
    {"cta", "CTAs", "unique_ctas_count"},
    {"warp", "warps", "unique_warps_count"},
    {"sass", "SASS", "unique_sass_count"},
};

struct tallies {
    uint64_t records[SIDE_COUNT];
    struct dictionary values[COUNT_OF(tallied)]; /* to a count for each side */
};

static bool tally_record(struct tallies *tallies, enum side side, struct trace_reader *reader)
{
    tallies->records[side]++;
    for (size_t i = 0; i < COUNT_OF(tallied); i++) {
        struct span value = trace_reader_field(reader, span_of(tallied[i].field));
        if (value_is_string(value, OLD_ADDRESS_TYPE))
            value = span_of("\"mem_addr_trace\"");
        if (!value.text)
            continue;
        uint64_t *counts = dictionary_add(&tallies->values[i], value);
        if (!counts)
            return false;
        counts[side]++;
    }
    return true;
}

static bool tally_trace(struct tallies *tallies, enum side side, const char *path,
                        const struct trace_reader_options *options, struct error *err)
{
    struct trace_reader *reader = trace_reader_open(path, options, err);
    if (!reader)
        return false;
    bool ok = true;
    enum read_result result = READ_FAILED;
    while (ok && (result = trace_reader_next(reader, err)) == READ_ENTRY) {
        if (trace_reader_kind(reader) == ENTRY_RECORD)
            ok = tally_record(tallies, side, reader) || fail_memory(err);
    }
    trace_reader_close(reader);
    return result == READ_END;
}

static void compare_types(const struct dictionary *types, struct messages *differences)
{
    for (size_t i = 0; i < types->count; i++) {
        const uint64_t *counts = dictionary_item(types, i);
        if (counts[SIDE_TEXT] != counts[SIDE_JSON])
            messages_add(differences, "Count of type %.*s differs: text=%" PRIu64 ", json=%" PRIu64,
                         SPAN_ARGS(dictionary_key(types, i)), counts[SIDE_TEXT], counts[SIDE_JSON]);
    }
}

/* Returns how many values this side has. */
static size_t compare_set(const struct dictionary *values, enum side side, const char *plural,
                          struct messages *differences)
{
    size_t count = 0;
    size_t alone = 0;
    struct span example = {0};
    for (size_t i = 0; i < values->count; i++) {
        const uint64_t *counts = dictionary_item(values, i);
        count += counts[side] > 0;
        if (counts[!side] == 0 && alone++ == 0)
            example = dictionary_key(values, i);
    }
    if (alone > 0)
        messages_add(differences, "%s only in %s: %zu, such as %.*s", plural, side_names[side],
                     alone, SPAN_ARGS(example));
    return count;
}

static void compare_tallies(const struct tallies *tallies, bool were_read,
                            struct comparison *result)
{
    const uint64_t *records = tallies->records;
    bool counts_match = were_read && records[SIDE_TEXT] == records[SIDE_JSON];
    if (were_read && !counts_match)
        messages_add(&result->differences, "Record count mismatch: text=%" PRIu64 ", json=%" PRIu64,
                     records[SIDE_TEXT], records[SIDE_JSON]);
    buffer_printf(&result->text, "Text records: %" PRIu64 "\nJSON records: %" PRIu64 "\n",
                  records[SIDE_TEXT], records[SIDE_JSON]);
    json_put_unsigned(&result->json, "text_records", records[SIDE_TEXT]);
    json_put_unsigned(&result->json, "json_records", records[SIDE_JSON]);

    size_t before = result->differences.count;
    compare_types(&tallies->values[0], &result->differences);
    for (size_t i = 1; i < COUNT_OF(tallied); i++) {
        const char *plural = tallied[i].plural;
        compare_set(&tallies->values[i], SIDE_TEXT, plural, &result->differences);
        size_t count = compare_set(&tallies->values[i], SIDE_JSON, plural, &result->differences);
        buffer_printf(&result->text, "Unique %s: %*s%zu\n", plural, 5 - (int)strlen(plural), "",
                      count);
        json_put_unsigned(&result->json, tallied[i].key, count);
    }
    json_put_bool(&result->json, "record_count_match", counts_match);
    json_put_bool(&result->json, "content_match", were_read && result->differences.count == before);
}

static bool add_validation_errors(enum side side, const char *path, struct messages *differences,
                                  struct error *err)
{
    struct trace_reader_options options = {.syntax = side == SIDE_TEXT ? SYNTAX_TEXT : SYNTAX_JSON};
    struct validation validation;
    bool ok = validate_trace(path, &options, &validation, err);
    for (const char *at = NULL; (at = messages_next(&validation.errors, at));)
        messages_add(differences, "Invalid %s file: %s", side_names[side], at);
    validation_free(&validation);
    return ok;
}

bool compare_formats(const char *text_path, const char *json_path,
                     const struct trace_reader_options *options, struct comparison *result,
                     struct error *err)
{
    if (!add_validation_errors(SIDE_TEXT, text_path, &result->differences, err) ||
        !add_validation_errors(SIDE_JSON, json_path, &result->differences, err))
        return false;

    struct tallies tallies = {0};
    for (size_t i = 0; i < COUNT_OF(tallied); i++)
        tallies.values[i].item_size = sizeof tallies.records;
    bool are_valid = result->differences.count == 0;
    bool ok = !are_valid || (tally_trace(&tallies, SIDE_TEXT, text_path, options, err) &&
                             tally_trace(&tallies, SIDE_JSON, json_path, options, err));

    buffer_printf(&result->text, "Text:         %s\nJSON:         %s\n", text_path, json_path);
    compare_tallies(&tallies, are_valid, result);
    for (size_t i = 0; i < COUNT_OF(tallied); i++)
        dictionary_free(&tallies.values[i]);
    return ok;
}
