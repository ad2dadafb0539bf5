#include "analysis/findings.h"

#include "base/demangle.h"

#include <inttypes.h>
#include <stdlib.h>

const char *const severity_names[] = {"note", "warning", "error", NULL};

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
    return array_push(&findings->list, finding) ? array_last(&findings->list) : &findings->spare;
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

size_t findings_count(const struct findings *findings, enum severity severity)
{
    size_t count = 0;
    for (size_t i = 0; i < findings->list.count; i++)
        count += findings->list.items[i].severity == severity;
    return count;
}

bool findings_are_partial(const struct findings *findings)
{
    for (size_t i = 0; i < findings->list.count; i++) {
        const struct finding *finding = &findings->list.items[i];
        if (strcmp(finding->kind, "not_modelled") == 0 || strcmp(finding->kind, "unknown") == 0)
            return true;
    }
    return false;
}

void findings_free(struct findings *findings)
{
    for (size_t i = 0; i < findings->list.count; i++)
        finding_free(&findings->list.items[i]);
    finding_free(&findings->spare);
    array_free(&findings->list);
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

static bool is_same_line(const struct kernel_code *code, uint32_t one, uint32_t other)
{
    const struct source_place *a = kernel_code_place(code, one),
                              *b = kernel_code_place(code, other);
    if (!a || !b)
        return one == other;
    while (a && b && a->line == b->line && strcmp(a->file, b->file) == 0) {
        a = a->inlined_at;
        b = b->inlined_at;
    }
    return !a && !b;
}

static bool is_same_group(const struct kernel_code *code, const struct finding *a,
                          const struct finding *b)
{
    if (!a->group || !b->group || strcmp(a->kind, b->kind) != 0 || strcmp(a->group, b->group) != 0)
        return false;
    uint32_t a_other = a->related[0].opcode_id, b_other = b->related[0].opcode_id;
    if (a->groups_loosely && !kernel_code_place(code, a->opcode_id))
        return a->opcode_id == b->opcode_id || a->opcode_id == b_other || a_other == b->opcode_id ||
               a_other == b_other;
    return (is_same_line(code, a->opcode_id, b->opcode_id) &&
            is_same_line(code, a_other, b_other)) ||
           (is_same_line(code, a->opcode_id, b_other) && is_same_line(code, a_other, b->opcode_id));
}

/* The first of each group stands for it, with the weight of all. */
static void merge_groups(struct findings *findings, const struct kernel_code *code)
{
    struct finding *items = findings->list.items;
    size_t kept = 0;
    for (size_t i = 0; i < findings->list.count; i++) {
        size_t first = (code && items[i].group) || items[i].groups_loosely ? 0 : kept;
        while (first < kept && !is_same_group(code, &items[first], &items[i]))
            first++;
        if (first == kept) {
            items[kept++] = items[i];
        } else {
            items[first].weight += items[i].weight;
            finding_free(&items[i]);
        }
    }
    findings->list.count = kept;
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

static void put_place(const struct source_place *place, struct buffer *json)
{
    char *function = demangle(place->function);
    json_put_unsigned(json, "line", place->line);
    json_put_string(json, "file", place->file);
    json_put_string(json, "function", function);
    free(function);
}

static void put_instruction(const struct report_setting *setting, uint32_t opcode_id,
                            struct buffer *json)
{
    json_put_unsigned(json, "opcode_id", opcode_id);
    json_put_format(json, "pc", "0x%x", pc_of(setting, opcode_id));
    json_put_string(json, "sass", sass_of(setting, opcode_id));
    const struct source_place *place = kernel_code_place(setting->code, opcode_id);
    if (!place)
        return;
    put_place(place, json);
    json_open_array(json, "inlined_at");
    while ((place = place->inlined_at)) {
        json_open_object(json, NULL);
        put_place(place, json);
        json_close_object(json);
    }
    json_close_array(json);
}

static void put_finding(const struct report_setting *setting, struct finding *finding,
                        struct buffer *json)
{
    json_open_object(json, NULL);
    json_put_string(json, "kind", finding->kind);
    json_put_string(json, "severity", severity_names[finding->severity]);
    json_put_unsigned(json, "weight", finding->weight);
    json_put_string(json, "message", buffer_string(&finding->message));
    json->failed |= finding->message.failed;
    if (finding->opcode_id != NO_INSTRUCTION)
        put_instruction(setting, finding->opcode_id, json);
    json_put_all(json, &finding->facts);
    json_open_array(json, "related");
    for (unsigned i = 0; i < finding->related_count; i++) {
        json_open_object(json, NULL);
        json_put_string(json, "role", finding->related[i].role);
        put_instruction(setting, finding->related[i].opcode_id, json);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static void write_json(const struct findings *findings, const struct report_setting *setting,
                       struct buffer *report)
{
    const struct trace_kernel *kernel = setting->launch->kernel;
    struct buffer json = {0};
    json_open_object(&json, NULL);
    json_put_string(&json, "type", setting->analysis);
    json_put_unsigned(&json, "version", FINDINGS_VERSION);
    json_put_string(&json, "mangled_name", kernel->mangled_name);
    json_put_string(&json, "unmangled_name", kernel->unmangled_name);
    json_put_format(&json, "kernel_checksum", "%" PRIx64, kernel->checksum);
    json_put_string(&json, "incomplete", setting->incomplete);
    json_put_all(&json, &findings->facts);
    json_open_array(&json, "findings");
    for (size_t i = 0; i < findings->list.count; i++)
        put_finding(setting, &findings->list.items[i], &json);
    json_close_array(&json);
    json_close_object(&json);
    value_append_document(&json, report);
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
    buffer_append(text, findings->summary.data, findings->summary.size);
    text->failed |= findings->summary.failed;
    for (size_t i = 0; i < findings->list.count; i++)
        append_finding_text(setting, &findings->list.items[i], text);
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
    if (findings->list.failed)
        return fail_memory(err);
    array_sort(&findings->list, gravest_first);
    merge_groups(findings, setting->code);
    array_sort(&findings->list, gravest_first);
    (setting->as_text ? write_text : write_json)(findings, setting, report);
    return !report->failed || fail_memory(err);
}
