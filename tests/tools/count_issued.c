/* Counts a native opcode_only trace as ncu's smsp__inst_executed does: an instruction that is
   predicated off in every lane has no record, but was issued. */
#include "sass/word.h"
#include "trace/native_reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    GUARD_NEVER = 0xf, /* @!PT */
};

/* The plan has no step for an instruction that never runs, so it counts with the next that has. */
static uint64_t issued_for(const struct trace_kernel *kernel, uint32_t opcode_id)
{
    uint64_t count = 1;
    for (; opcode_id > 0; opcode_id--, count++) {
        struct sass_word word;
        memcpy(&word, kernel->instructions[opcode_id - 1].binary, sizeof word);
        if (sass_get(word, SASS_GUARD) != GUARD_NEVER)
            break;
    }
    return count;
}

static uint64_t issued_in(const struct native_reader *reader, const struct wire_batch *batch)
{
    const struct wire_plan *plan = native_reader_plan(reader);
    const struct trace_kernel *kernel = native_reader_launch(reader)->kernel;
    uint64_t count = 0;
    for (const uint32_t *at = batch->words; at < batch->words + batch->word_count;) {
        const uint32_t *run_end = at + WIRE_RUN_WORDS + ((const struct wire_run *)at)->event_words;
        for (at += WIRE_RUN_WORDS; at < run_end;) {
            const struct wire_site *site = &plan->sites[*at - 1];
            for (uint32_t i = 0; i < site->step_count; i++)
                count += issued_for(kernel, plan->steps[site->first_step + i].opcode_id);
            at += site->event_words;
        }
    }
    return count;
}

int main(int argc, char **argv)
{
    struct error err = {"usage: count_issued TRACE.cutrace"};
    struct native_reader *reader = argc == 2 ? native_reader_open(argv[1], &err) : NULL;
    enum native_read_result result = NATIVE_READ_FAILED;
    struct native_chunk chunk;
    uint64_t count = 0;
    while (reader && (result = native_reader_next(reader, &chunk, &err)) == NATIVE_READ_CHUNK)
        count += issued_in(reader, &chunk.batch);
    native_reader_close(reader);

    if (result == NATIVE_READ_FAILED) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    printf("%" PRIu64 "\n", count);
    return 0;
}
