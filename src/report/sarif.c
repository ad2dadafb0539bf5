/* A run's report as a log of SARIF 2.1.0. */
#include "base/json/writer.h"
#include "report/views.h"
#include "run/report_files.h"

#include <ctype.h>

#define SCHEMA                                                                                     \
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

/* In a message, braces mark a placeholder and "](" a link. */
static void escape_message(struct span text, struct buffer *out)
{
    for (size_t i = 0; i < text.size; i++) {
        char character = text.text[i];
        if (character == '{' || character == '}')
            buffer_putc(out, character);
        else if (character == '(' && i > 0 && text.text[i - 1] == ']')
            buffer_putc(out, ' ');
        buffer_putc(out, character);
    }
}

static void escape_uri(struct span path, struct buffer *out)
{
    if (value_opens_with(path, '/'))
        buffer_puts(out, "file://");
    for (size_t i = 0; i < path.size; i++) {
        uint8_t byte = (uint8_t)path.text[i];
        bool is_plain = byte && byte < 0x80 && (isalnum(byte) || strchr("/-._~", byte));
        buffer_printf(out, is_plain ? "%c" : "%%%02X", byte);
    }
}

/* Frees the text. */
static void put_text(struct buffer *json, const char *key, struct buffer *text)
{
    json_put_span(json, key, span_of_buffer(text));
    json->failed |= text->failed;
    buffer_free(text);
}

static void put_message(struct buffer *json, struct buffer *text)
{
    json_open_object(json, "message");
    put_text(json, "text", text);
    json_close_object(json);
}

static void put_physical_location(struct span place, const struct sources *sources,
                                  struct buffer *json)
{
    struct source_file file;
    struct buffer uri = {0};
    bool is_below_root = sources_find(sources, place, &file);
    if (is_below_root)
        escape_uri(span_of(file.path + file.root_length), &uri);
    else
        members_fill(file.frame, "{file}", escape_uri, &uri);
    json_open_object(json, "physicalLocation");
    json_open_object(json, "artifactLocation");
    put_text(json, "uri", &uri);
    if (is_below_root)
        json_put_string(json, "uriBaseId", "SRCROOT");
    json_close_object(json);
    if (file.line > 0) {
        json_open_object(json, "region");
        json_put_unsigned(json, "startLine", file.line);
        json_close_object(json);
    }
    json_close_object(json);
}

static void put_related(struct span place, const char *pattern, uint64_t id,
                        const struct sources *sources, struct buffer *json)
{
    struct buffer text = {0};
    json_open_object(json, NULL);
    json_put_unsigned(json, "id", id);
    members_fill(place, pattern, escape_message, &text);
    put_message(json, &text);
    if (member_is_text(place, "file"))
        put_physical_location(place, sources, json);
    json_close_object(json);
}

/* A kernel without source lines is placed at the line that launched it. */
static void put_locations(struct span finding, const struct sources *sources, struct buffer *json)
{
    struct span origin = member_of(finding, "origin");
    struct span place = member_is_text(finding, "file") ? finding : origin;
    json_open_array(json, "locations");
    json_open_object(json, NULL);
    if (member_is_text(place, "file"))
        put_physical_location(place, sources, json);
    json_open_array(json, "logicalLocations");
    json_open_object(json, NULL);
    json_put_value(json, "name", member_of(finding, "kernel"));
    json_put_string(json, "kind", "function");
    json_close_object(json);
    json_close_array(json);
    json_close_object(json);
    json_close_array(json);

    uint64_t id = 0;
    json_open_array(json, "relatedLocations");
    for (struct span rest = member_items(finding, "related"); value_next_item(&rest, &place);)
        put_related(place, "{role}: {sass}", ++id, sources, json);
    if (member_is_text(origin, "text"))
        put_related(origin, "launched by {text}", ++id, sources, json);
    json_close_array(json);
}

static void put_result(struct span finding, bool is_suppressed, const struct sources *sources,
                       struct buffer *json)
{
    struct buffer text = {0};
    json_open_object(json, NULL);
    json_put_value(json, "ruleId", member_of(finding, "kind"));
    json_put_value(json, "level", member_of(finding, "severity"));
    members_fill(finding, "In {kernel}: {message}", escape_message, &text);
    put_message(json, &text);
    put_locations(finding, sources, json);
    json_open_object(json, "partialFingerprints");
    json_put_value(json, "cutracerCause/v1", member_of(finding, "fingerprint"));
    json_close_object(json);
    json_put_value(json, "occurrenceCount", member_of(finding, "count"));
    json_open_array(json, "suppressions");
    if (is_suppressed) {
        json_open_object(json, NULL);
        json_put_string(json, "kind", "external");
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

/* A rule for each kind of finding. */
static void put_tool(const struct span lists[2], struct buffer *json)
{
    json_open_object(json, "tool");
    json_open_object(json, "driver");
    json_put_string(json, "name", "cutracer");
    json_put_string(json, "version", CUTRACER_VERSION);
    json_open_array(json, "rules");
    struct dictionary kinds = {0};
    for (int i = 0; i < 2; i++) {
        for (struct span rest = lists[i], finding; value_next_item(&rest, &finding);)
            json->failed |= !dictionary_add(&kinds, member_of(finding, "kind"));
    }
    for (size_t i = 0; i < kinds.count; i++) {
        json_open_object(json, NULL);
        json_put_value(json, "id", dictionary_key(&kinds, i));
        json_close_object(json);
    }
    dictionary_free(&kinds);
    json_close_array(json);
    json_close_object(json);
    json_close_object(json);
}

/* What was not checked, so that a log with no result does not pass for a clean one. */
static void put_invocation(struct span document, struct buffer *json)
{
    json_open_array(json, "invocations");
    json_open_object(json, NULL);
    json_put_value(json, "executionSuccessful",
                   member_of(member_of(document, "summary"), "checked_any"));
    json_open_array(json, "toolExecutionNotifications");
    struct buffer scratch = {0};
    struct span rest = member_items(member_of(document, "coverage"), "not_checked");
    for (struct span omission; value_next_item(&rest, &omission);) {
        struct buffer text = {0};
        buffer_puts(&text, "Not checked: ");
        escape_message(value_text(omission, &scratch), &text);
        json_open_object(json, NULL);
        json_put_string(json, "level", "warning");
        put_message(json, &text);
        json_close_object(json);
    }
    buffer_free(&scratch);
    json_close_array(json);
    json_close_object(json);
    json_close_array(json);
}

void sarif_write(struct span document, const struct sources *sources, struct buffer *json)
{
    const struct span lists[] = {member_items(document, "findings"),
                                 member_items(document, "suppressed")};
    json_open_object(json, NULL);
    json_put_string(json, "version", "2.1.0");
    json_put_string(json, "$schema", SCHEMA);
    json_open_object(json, "properties");
    json_put_string(json, "type", RUN_REPORT_MARK);
    json_close_object(json);
    json_open_array(json, "runs");
    json_open_object(json, NULL);
    put_tool(lists, json);
    put_invocation(document, json);
    json_open_array(json, "results");
    for (int is_suppressed = 0; is_suppressed <= 1; is_suppressed++) {
        for (struct span rest = lists[is_suppressed], finding; value_next_item(&rest, &finding);)
            put_result(finding, is_suppressed, sources, json);
    }
    json_close_array(json);
    json_close_object(json);
    json_close_array(json);
    json_close_object(json);
}
