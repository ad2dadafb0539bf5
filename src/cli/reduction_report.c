#include "cli/reduction_report.h"

#include "base/demangle.h"
#include "base/json/writer.h"
#include "base/shell_words.h"
#include "cli/output.h"
#include "delays/delay_dump.h"
#include "delays/point_source.h"
#include "run/program_name.h"

#include <stdlib.h>

static void print_point(const struct delay_entry *entry, const struct delay_point *point)
{
    char *name = demangle(entry->name);
    printf("  %s, pc 0x%x, %u ns\n", name ? name : entry->name, point->pc, point->ns);
    if (point->sass)
        printf("    %s\n", point->sass);
    free(name);
}

static void report_source(const struct delay_entry *entry, const struct delay_point *point,
                          struct buffer *json)
{
    struct buffer lines = {0};
    point_source_find(getenv("CUTRACER_OUTPUT_DIR"), entry, point->pc, &lines);
    struct span rest = span_of(buffer_string(&lines));
    bool is_first = true;
    json_open_array(json, "source");
    for (struct span line; span_take_item(&rest, '\n', &line) && line.size > 0; is_first = false) {
        printf("    %s %.*s\n", is_first ? "at" : "inlined at", SPAN_ARGS(line));
        json_put_span(json, NULL, line);
    }
    json_close_array(json);
    if (is_first)
        puts("    no source line is known; compile with -lineinfo");
    buffer_free(&lines);
}

static void report_point(const struct delay_entry *entry, const struct delay_point *point,
                         struct buffer *json)
{
    print_point(entry, point);
    json_open_object(json, NULL);
    json_put_string(json, "kernel_key", entry->key);
    json_put_string(json, "kernel_name", entry->name);
    json_put_format(json, "pc_offset", "%u", point->pc);
    json_put_string(json, "sass", point->sass ? point->sass : "");
    json_put_unsigned(json, "delay_ns", point->ns);
    report_source(entry, point, json);
    json_close_object(json);
}

static void report_points(const struct delay_entries *entries, struct buffer *json)
{
    json_open_array(json, "essential_delay_points");
    for (size_t i = 0; i < entries->count; i++) {
        const struct delay_entry *entry = &entries->items[i];
        for (size_t k = 0; k < entry->count; k++) {
            if (entry->points[k].is_on)
                report_point(entry, &entry->points[k], json);
        }
    }
    json_close_array(json);
}

static void append_program(struct buffer *json, const char *command)
{
    struct shell_words split = {0};
    struct error unused;
    struct buffer program = {0};
    const char *named[MAX_NAMING_WORDS];
    size_t count = shell_split(command, &split, &unused) && split.words[0]
                       ? program_name_words((const char *const *)split.words, named)
                       : 0;
    for (size_t i = 0; i < count; i++) {
        buffer_puts(&program, i > 0 ? " " : "");
        shell_quote(named[i], &program);
    }
    json_put_string(json, "test_script", buffer_string(&program));
    buffer_free(&program);
    shell_words_free(&split);
}

bool reduction_report(const struct reduction *reduction, const struct reduction_result *result,
                      struct error *err)
{
    struct buffer json = {0};
    json_open_object(&json, NULL);
    json_open_object(&json, "metadata");
    delay_put_timestamp(&json);
    json_put_string(&json, "config_file", reduction->config_path);
    append_program(&json, reduction->command);
    json_put_null(&json, "source_file");
    json_close_object(&json);
    json_open_object(&json, "summary");
    json_put_unsigned(&json, "total_points", result->total);
    json_put_unsigned(&json, "essential_points", result->essential);
    json_put_unsigned(&json, "iterations", result->iterations);
    json_close_object(&json);

    if (result->essential > 0)
        printf("\nThe race needs %zu of the %zu points:\n", result->essential, result->total);
    else
        puts("\nThe race shows with no delay at all.");
    report_points(result->entries, &json);
    json_put_string(&json, "minimal_config_path", reduction->minimal_path);
    json_close_object(&json);

    bool ok = output_write_json(reduction->report_path, &json, err);
    if (ok)
        printf("\nWrote %s and %s\n", reduction->minimal_path, reduction->report_path);
    buffer_free(&json);
    return ok;
}
