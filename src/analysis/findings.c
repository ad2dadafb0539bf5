#include "analysis/findings.h"

#include "base/demangle.h"
#include "base/json/value.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static const char *const severity_names[SEVERITY_COUNT] = {"note", "warning", "error"};

static size_t length_of(const struct findings *findings)
{
    return findings->list.size / sizeof(struct finding);
}

static struct finding *finding_at(const struct findings *findings, size_t index)
{
    return (struct finding *)findings->list.data + index;
}

static void finding_free(struct finding *finding)
{
    buffer_free(&finding->message);
    buffer_free(&finding->facts);
}

struct finding *findings_add(struct findings *findings, const char *kind, enum severity severity,
                             uint32_t opcode_id, uint64_t weight)
{
    struct finding finding = {
        .kind = kind, .severity = severity, .opcode_id = opcode_id, .weight = weight};
    buffer_append(&findings->list, &finding, sizeof finding);
    return findings->list.failed ? &findings->spare : finding_at(findings, length_of(findings) - 1);
}

void findings_add_unmodelled(struct findings *findings, uint32_t opcode_id, const char *message)
{
    if (opcode_id != NO_INSTRUCTION)
        buffer_puts(&findings_add(findings, "not_modelled", SEVERITY_NOTE, opcode_id, 0)->message,
                    message);
}

void findings_add_narrowed(struct findings *findings, const char *consequence)
{
    struct finding *finding = findings_add(findings, "unknown", SEVERITY_NOTE, NO_INSTRUCTION, 0);
    buffer_printf(&finding->message,
                  "The trace leaves out some instructions, which may synchronise, so %s.",
                  consequence);
}

void finding_relate(struct finding *finding, const char *role, uint32_t opcode_id)
{
    if (opcode_id != NO_INSTRUCTION && finding->related_count < FINDING_MAX_RELATED)
        finding->related[finding->related_count++] = (struct related_instruction){role, opcode_id};
}

void fact_number(struct buffer *facts, const char *name, uint64_t number)
{
    buffer_printf(facts, ",\"%s\":%" PRIu64, name, number);
}

void fact_text(struct buffer *facts, const char *name, const char *text)
{
    buffer_printf(facts, ",\"%s\":", name);
    if (text)
        value_append_string(span_of(text), facts);
    else
        buffer_puts(facts, "null");
}

void fact_json(struct buffer *facts, const char *name, const char *format, ...)
{
    char *value;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&value, format, arguments);
    va_end(arguments);
    if (length < 0) {
        facts->failed = true;
        return;
    }
    buffer_printf(facts, ",\"%s\":%s", name, value);
    free(value);
}

void fact_array(struct buffer *facts, const char *name, struct buffer *values)
{
    fact_json(facts, name, "[%s]", buffer_string(values));
    facts->failed |= values->failed;
    buffer_free(values);
}

void fact_object(struct buffer *facts, const char *name, struct buffer *members)
{
    const char *text = buffer_string(members);
    fact_json(facts, name, "{%s}", text + (*text == ','));
    facts->failed |= members->failed;
    buffer_free(members);
}

size_t findings_count(const struct findings *findings, enum severity severity)
{
    size_t count = 0;
    for (size_t i = 0; i < length_of(findings); i++)
        count += finding_at(findings, i)->severity == severity;
    return count;
}

/* An `unknown` that names two instructions is a verdict on them. */
bool findings_are_partial(const struct findings *findings)
{
    for (size_t i = 0; i < length_of(findings); i++) {
        const struct finding *finding = finding_at(findings, i);
        if (strcmp(finding->kind, "not_modelled") == 0 ||
            (strcmp(finding->kind, "unknown") == 0 && finding->related_count == 0))
            return true;
    }
    return false;
}

void findings_free(struct findings *findings)
{
    for (size_t i = 0; i < length_of(findings); i++)
        finding_free(finding_at(findings, i));
    finding_free(&findings->spare);
    buffer_free(&findings->list);
    buffer_free(&findings->summary);
    buffer_free(&findings->facts);
}

/* Ties are broken in full, so that a report does not depend on the order in which warps ran. */
static int gravest_first(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    if (a->severity != b->severity)
        return a->severity > b->severity ? -1 : 1;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    if (a->opcode_id != b->opcode_id)
        return a->opcode_id < b->opcode_id ? -1 : 1;
    if (a->related[0].opcode_id != b->related[0].opcode_id)
        return a->related[0].opcode_id < b->related[0].opcode_id ? -1 : 1;
    return strcmp(a->kind, b->kind);
}

static const char *sass_of(const struct report_setting *setting, uint32_t opcode_id)
{
    const char *sass = kernel_sass(setting->launch->kernel, opcode_id);
    return sass ? sass : "";
}

static uint32_t pc_of(const struct report_setting *setting, uint32_t opcode_id)
{
    return setting->code ? kernel_code_locate(setting->code, opcode_id).offset
                         : opcode_id * INSTRUCTION_BYTES;
}

static void append_buffer(struct buffer *out, const struct buffer *part)
{
    buffer_append(out, part->data, part->size);
    out->failed |= part->failed;
}

static void append_place_json(const struct source_place *place, struct buffer *json)
{
    char *function = demangle(place->function);
    buffer_printf(json, "\"line\":%u", place->line);
    fact_text(json, "file", place->file);
    fact_text(json, "function", function);
    free(function);
}

static void append_instruction_json(const struct report_setting *setting, uint32_t opcode_id,
                                    struct buffer *json)
{
    fact_number(json, "opcode_id", opcode_id);
    fact_json(json, "pc", "\"0x%x\"", pc_of(setting, opcode_id));
    fact_text(json, "sass", sass_of(setting, opcode_id));
    const struct source_place *place = kernel_code_place(setting->code, opcode_id);
    if (!place)
        return;
    buffer_putc(json, ',');
    append_place_json(place, json);
    buffer_puts(json, ",\"inlined_at\":[");
    while ((place = place->inlined_at)) {
        buffer_putc(json, '{');
        append_place_json(place, json);
        buffer_puts(json, place->inlined_at ? "}," : "}");
    }
    buffer_putc(json, ']');
}

static void append_finding_json(const struct report_setting *setting, struct finding *finding,
                                struct buffer *json)
{
    buffer_printf(json, "{\"kind\":\"%s\"", finding->kind);
    fact_text(json, "severity", severity_names[finding->severity]);
    fact_number(json, "weight", finding->weight);
    fact_text(json, "message", buffer_string(&finding->message));
    json->failed |= finding->message.failed;
    if (finding->opcode_id != NO_INSTRUCTION)
        append_instruction_json(setting, finding->opcode_id, json);
    append_buffer(json, &finding->facts);
    buffer_puts(json, ",\"related\":[");
    for (unsigned i = 0; i < finding->related_count; i++) {
        buffer_printf(json, "%s{\"role\":\"%s\"", i > 0 ? "," : "", finding->related[i].role);
        append_instruction_json(setting, finding->related[i].opcode_id, json);
        buffer_putc(json, '}');
    }
    buffer_puts(json, "]}");
}

static void write_json(const struct findings *findings, const struct report_setting *setting,
                       struct buffer *report)
{
    const struct trace_kernel *kernel = setting->launch->kernel;
    struct buffer json = {0};
    buffer_printf(&json, "{\"type\":\"%s\"", setting->analysis);
    fact_number(&json, "version", FINDINGS_VERSION);
    fact_text(&json, "mangled_name", kernel->mangled_name);
    fact_text(&json, "unmangled_name", kernel->unmangled_name);
    fact_json(&json, "kernel_checksum", "\"%" PRIx64 "\"", kernel->checksum);
    fact_text(&json, "incomplete", setting->incomplete);
    append_buffer(&json, &findings->facts);
    buffer_puts(&json, ",\"findings\":[");
    for (size_t i = 0; i < length_of(findings); i++) {
        buffer_puts(&json, i > 0 ? "," : "");
        append_finding_json(setting, finding_at(findings, i), &json);
    }
    buffer_puts(&json, "]}");
    if (!json.failed)
        value_append_indented(&json, 0, report);
    buffer_putc(report, '\n');
    report->failed |= json.failed;
    buffer_free(&json);
}

static void append_instruction_text(const struct report_setting *setting, const char *role,
                                    uint32_t opcode_id, struct buffer *text)
{
    buffer_puts(text, "  ");
    for (; *role; role++)
        buffer_putc(text, (char)(*role == '_' ? ' ' : *role));
    buffer_printf(text, " 0x%04x  %s\n", pc_of(setting, opcode_id), sass_of(setting, opcode_id));
    const struct source_place *innermost = kernel_code_place(setting->code, opcode_id);
    for (const struct source_place *place = innermost; place; place = place->inlined_at)
        buffer_printf(text, "      %s%s:%u\n", place == innermost ? "" : "inlined at ", place->file,
                      place->line);
}

static void append_finding_text(const struct report_setting *setting, struct finding *finding,
                                struct buffer *text)
{
    buffer_printf(text, "\n%s: %s\n", severity_names[finding->severity], finding->kind);
    struct span rest = span_of(buffer_string(&finding->message));
    for (struct span line; span_take_item(&rest, '\n', &line);)
        buffer_printf(text, "  %.*s\n", SPAN_ARGS(line));
    text->failed |= finding->message.failed;
    if (finding->opcode_id != NO_INSTRUCTION)
        append_instruction_text(setting, "at", finding->opcode_id, text);
    for (unsigned i = 0; i < finding->related_count; i++)
        append_instruction_text(setting, finding->related[i].role, finding->related[i].opcode_id,
                                text);
}

static void write_text(const struct findings *findings, const struct report_setting *setting,
                       struct buffer *text)
{
    buffer_printf(text, "%s: %s\n", setting->analysis, setting->launch->kernel->unmangled_name);
    if (setting->incomplete)
        buffer_printf(text, "The trace is incomplete: %s\n", setting->incomplete);
    append_buffer(text, &findings->summary);
    for (size_t i = 0; i < length_of(findings); i++)
        append_finding_text(setting, finding_at(findings, i), text);
    buffer_putc(text, '\n');
    for (int severity = SEVERITY_COUNT; severity-- > 0;) {
        size_t count = findings_count(findings, severity);
        buffer_printf(text, "%zu %s%s%s", count, severity_names[severity], plural_s(count),
                      severity > 0 ? ", " : "\n");
    }
}

bool findings_write(struct findings *findings, const struct report_setting *setting,
                    struct buffer *report, struct error *err)
{
    if (findings->failed || findings->list.failed)
        return fail_memory(err);
    if (length_of(findings) > 0)
        qsort(findings->list.data, length_of(findings), sizeof(struct finding), gravest_first);
    (setting->as_text ? write_text : write_json)(findings, setting, report);
    return !report->failed || fail_memory(err);
}
