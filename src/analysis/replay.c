#include "analysis/replay.h"

#include "analysis/feed.h"
#include "base/dictionary.h"
#include "base/file.h"
#include "base/util.h"

#include <stdlib.h>
#include <sys/stat.h>

/* Stands in for the metadata of a trace whose records carry their own SASS. */
struct survey {
    struct trace_launch launch;
    struct trace_kernel kernel;
    struct dictionary texts; /* opcode_id to struct buffer */
    struct trace_instruction *instructions;
};

static bool note_instruction(struct survey *survey, struct trace_reader *reader,
                             const struct record *record, struct error *err)
{
    if (!trace_reader_field(reader, span_of("opcode_id")).text)
        return true;
    if (record->opcode_id >= TRACE_MAX_INSTRUCTIONS) {
        error_set(err, "the opcode_id is not below %d", TRACE_MAX_INSTRUCTIONS);
        return trace_reader_blame(reader, err);
    }
    struct buffer *text = dictionary_add(&survey->texts, KEY_OF(record->opcode_id));
    if (text && text->size == 0)
        value_append_text(trace_reader_field(reader, span_of("sass")), text);
    survey->kernel.instruction_count =
        max_u64(survey->kernel.instruction_count, record->opcode_id + 1);
    return (text && !text->failed) || fail_memory(err);
}

static bool list_instructions(struct survey *survey, struct error *err)
{
    survey->instructions =
        calloc(survey->kernel.instruction_count + 1, sizeof *survey->instructions);
    if (!survey->instructions)
        return fail_memory(err);
    for (size_t i = 0; i < survey->texts.count; i++) {
        uint32_t id;
        dictionary_copy_key(&survey->texts, i, &id);
        survey->instructions[id].sass = buffer_string(dictionary_item(&survey->texts, i));
    }
    survey->kernel.instructions = survey->instructions;
    survey->kernel.mangled_name = survey->kernel.unmangled_name = "";
    survey->launch.kernel = &survey->kernel;
    return true;
}

static bool take_survey(struct survey *survey, const char *path, struct error *err)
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
    while (result == READ_ENTRY && note_instruction(survey, reader, record, err));
    trace_reader_close(reader);
    return result == READ_END && list_instructions(survey, err);
}

static void survey_free(struct survey *survey)
{
    for (size_t i = 0; i < survey->texts.count; i++)
        buffer_free(dictionary_item(&survey->texts, i));
    dictionary_free(&survey->texts);
    free(survey->instructions);
}

static bool analyse(const struct analysis *analysis, const struct trace_launch *launch,
                    const struct feed *feed, struct buffer *report, struct error *err)
{
    void *state = analysis->start(launch);
    if (!state)
        return fail_memory(err);
    struct error ignored;
    bool ok = feed_all(feed, analysis, state, err);
    return analysis->finish(state, report, ok ? err : &ignored) && ok;
}

bool replay_trace(const struct analysis *analysis, const char *path,
                  const struct trace_reader_options *options, struct buffer *report,
                  struct error *err)
{
    struct feed feed;
    struct survey survey = {.texts.item_size = sizeof(struct buffer)};
    bool ok = feed_open(&feed, path, options, err);
    if (ok && feed.first) {
        const struct trace_launch *launch = trace_reader_launch(feed.reader);
        ok = (launch || take_survey(&survey, path, err)) &&
             analyse(analysis, launch ? launch : &survey.launch, &feed, report, err);
    }
    survey_free(&survey);
    feed_close(&feed);
    return ok;
}
