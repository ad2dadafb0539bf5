/* Drives the trace writers for tests/trace/test_formats.py.
 *
 *   write_trace random FORMAT PATH SEED BATCHES SIZE_LIMIT   prints the records and bytes written
 *   write_trace lines FORMAT PATH                            copies NDJSON from stdin
 *   write_trace unpack ARCHIVE                               prints a CLP archive's lines */
#include "../support/random_trace.h"

#include "trace/clp.h"
#include "trace/line_writer.h"

#include <inttypes.h>
#include <json-c/json.h>
#include <stdio.h>

static size_t position_of(const char *const *names, const char *name)
{
    size_t position = 0;
    while (names[position] && strcmp(names[position], name) != 0)
        position++;
    return position;
}

static struct trace_writer_options options_for(const char *format)
{
    return (struct trace_writer_options){position_of(trace_format_names, format), 3, 0};
}

static bool write_random(char **args, struct error *err)
{
    struct trace_writer_options options = options_for(args[0]);
    options.size_limit = strtoull(args[4], NULL, 10);
    struct random_trace *trace = random_trace_new(strtoull(args[2], NULL, 10));
    struct trace_writer *writer =
        trace_writer_open(args[1], &options, &trace->launch, &trace->plan, err);
    bool ok = false;
    if (writer) {
        struct error later;
        ok = random_trace_write(trace, writer, strtoull(args[3], NULL, 10), err) == APPEND_DONE;
        printf("%" PRIu64 " %" PRIu64 "\n", trace_writer_records(writer),
               trace_writer_size(writer));
        ok = trace_writer_close(writer, NULL, ok ? err : &later) && ok;
    }
    free(trace);
    return ok;
}

static bool put_line(struct line_writer *writer, const char *line, struct error *err)
{
    json_object *fields = json_tokener_parse(line);
    const char *type = json_object_get_string(json_object_object_get(fields, "type"));
    struct line_info facts = {
        .type = position_of(mode_names, type),
        .warp = json_object_get_uint64(json_object_object_get(fields, "warp")),
        .trace_index = json_object_get_uint64(json_object_object_get(fields, "trace_index")),
    };
    json_object_put(fields);
    return line_writer_put(writer, line, strlen(line), facts.type < MODE_COUNT ? &facts : NULL,
                           err);
}

static bool write_lines(char **args, struct error *err)
{
    struct trace_writer_options options = options_for(args[0]);
    struct line_writer *writer = line_writer_open(args[1], &options, err);
    bool ok = writer != NULL;
    char *line = NULL;
    size_t capacity = 0;
    while (ok && getline(&line, &capacity, stdin) > 0)
        ok = put_line(writer, line, err);
    free(line);
    return line_writer_close(writer, NULL, err) && ok;
}

static bool unpack(const char *archive, struct error *err)
{
    int fd = clp_open_lines(archive, err);
    FILE *lines = fd < 0 ? NULL : fdopen(fd, "r");
    if (!lines)
        return false;
    for (int byte; (byte = getc(lines)) != EOF;)
        putchar(byte);
    return fclose(lines) == 0;
}

int main(int argc, char **argv)
{
    struct error err = {"bad arguments"};
    bool ok = false;
    if (argc == 7 && strcmp(argv[1], "random") == 0)
        ok = write_random(argv + 2, &err);
    if (argc == 4 && strcmp(argv[1], "lines") == 0)
        ok = write_lines(argv + 2, &err);
    if (argc == 3 && strcmp(argv[1], "unpack") == 0)
        ok = unpack(argv[2], &err);
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    return !ok;
}
