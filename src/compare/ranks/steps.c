#include "compare/ranks/steps.h"

#include "base/hash.h"
#include "compare/ranks/waits.h"

#include <stdlib.h>

bool steps_open(struct steps *steps, const char *path, const struct trace_reader_options *options,
                struct error *err)
{
    struct trace_reader_options own = *options;
    own.one_launch = true;
    *steps = (struct steps){.reader = trace_reader_open(path, &own, err)};
    return steps->reader != NULL;
}

void steps_close(struct steps *steps)
{
    trace_reader_close(steps->reader);
    free(steps->uninformative);
}

/* The metadata has been read by the time of the first record. */
static bool begin(struct steps *steps, struct error *err)
{
    const struct trace_launch *launch = trace_reader_launch(steps->reader);
    steps->has_begun = true;
    if (!launch)
        return true;
    steps->uninformative = find_uninformative(launch->kernel);
    steps->instruction_count = steps->uninformative ? launch->kernel->instruction_count : 0;
    return steps->uninformative || fail_memory(err);
}

static uint64_t identify(struct trace_reader *reader, const struct record *record)
{
    if (trace_reader_format(reader) != FORMAT_TEXT || record->type != MODE_REG)
        return (uint64_t)record->opcode_id << 32 | record->pc;
    struct span sass = trace_reader_field(reader, span_of("sass"));
    return fnv1a(FNV_BASIS, sass.text, sass.size);
}

enum read_result steps_next(struct steps *steps, struct step *step, struct error *err)
{
    const struct record *record;
    do {
        enum read_result result = trace_reader_next_record(steps->reader, &record, err);
        if (result != READ_ENTRY)
            return result;
        if (!steps->has_begun && !begin(steps, err))
            return READ_FAILED;
    } while (record->opcode_id < steps->instruction_count &&
             steps->uninformative[record->opcode_id]);

    *step = (struct step){
        .instruction = identify(steps->reader, record),
        .warp = record->warp,
        .lanes = record->active_mask ? record->active_mask : UINT32_MAX,
        .record = record,
    };
    return READ_ENTRY;
}
