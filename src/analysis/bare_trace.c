#include "analysis/bare_trace.h"

#include "base/file.h"
#include "base/util.h"
#include "trace/reader.h"

#include <stdlib.h>
#include <sys/stat.h>

static bool note_instruction(struct bare_trace *bare, struct trace_reader *reader,
                             const struct record *record, struct error *err)
{
    if (!trace_reader_field(reader, span_of("opcode_id")).text)
        return true;
    if (record->opcode_id >= TRACE_MAX_INSTRUCTIONS) {
        error_set(err, "the opcode_id is not below %d", TRACE_MAX_INSTRUCTIONS);
        return trace_reader_blame(reader, err);
    }
    struct buffer *text = dictionary_add(&bare->texts, KEY_OF(record->opcode_id));
    if (text && text->size == 0)
        value_append_text(trace_reader_field(reader, span_of("sass")), text);
    bare->kernel.instruction_count = max_u64(bare->kernel.instruction_count, record->opcode_id + 1);
    return (text && !text->failed) || fail_memory(err);
}

static bool list_instructions(struct bare_trace *bare, struct error *err)
{
    bare->instructions = calloc(bare->kernel.instruction_count + 1, sizeof *bare->instructions);
    if (!bare->instructions)
        return fail_memory(err);
    for (size_t i = 0; i < bare->texts.count; i++) {
        uint32_t id;
        dictionary_copy_key(&bare->texts, i, &id);
        bare->instructions[id].sass = buffer_string(dictionary_item(&bare->texts, i));
    }
    bare->kernel.instructions = bare->instructions;
    bare->kernel.mangled_name = bare->kernel.unmangled_name = "";
    bare->launch.kernel = &bare->kernel;
    return true;
}

static bool read_texts(struct bare_trace *bare, const char *path, struct error *err)
{
    struct stat status;
    if (path_is_standard(path) || stat(path, &status) != 0 || S_ISFIFO(status.st_mode))
        return fail(err, "a trace without metadata is read twice, so it cannot come from a pipe");

    struct trace_reader *reader = trace_reader_open(path, NULL, err);
    if (!reader)
        return false;
    const struct record *record;
    enum read_result result;
    do
        result = trace_reader_next_record(reader, &record, err);
    while (result == READ_ENTRY && note_instruction(bare, reader, record, err));
    trace_reader_close(reader);
    return result == READ_END;
}

const struct trace_launch *bare_trace_read(struct bare_trace *bare, const char *path,
                                           struct error *err)
{
    bare->texts.item_size = sizeof(struct buffer);
    return read_texts(bare, path, err) && list_instructions(bare, err) ? &bare->launch : NULL;
}

void bare_trace_free(struct bare_trace *bare)
{
    for (size_t i = 0; i < bare->texts.count; i++)
        buffer_free(dictionary_item(&bare->texts, i));
    dictionary_free(&bare->texts);
    free(bare->instructions);
}
