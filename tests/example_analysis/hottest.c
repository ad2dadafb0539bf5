/* The `hottest` analysis: which instruction the warps execute most often. */
#include "analysis/analysis.h"

#include <inttypes.h>
#include <stdlib.h>

struct hottest {
    size_t instruction_count;
    uint64_t executions[]; /* by opcode_id */
};

static void *start(const struct trace_launch *launch)
{
    size_t count = launch->kernel->instruction_count;
    struct hottest *hottest = calloc(1, sizeof *hottest + count * sizeof(uint64_t));
    if (hottest)
        hottest->instruction_count = count;
    return hottest;
}

/* The records of other modes come too, and a file may hold any opcode_id. */
static void add(void *state, const struct record *record)
{
    struct hottest *hottest = state;
    if (record->type == MODE_OPCODE && record->opcode_id < hottest->instruction_count)
        hottest->executions[record->opcode_id]++;
}

static bool finish(void *state, const struct launch_end *end, struct report *report,
                   struct error *err)
{
    (void)end;
    (void)err;
    const struct hottest *hottest = state;
    uint32_t best = 0;
    uint64_t most = 0;
    for (uint32_t id = 0; id < hottest->instruction_count; id++) {
        if (hottest->executions[id] > most) {
            best = id;
            most = hottest->executions[id];
        }
    }
    if (most > 0) {
        struct finding *finding =
            findings_add(&report->findings, "hottest", SEVERITY_NOTE, best, most);
        buffer_printf(&finding->message, "Warps execute it %" PRIu64 " times.", most);
        json_put_unsigned(&finding->facts, "executions", most);
    }
    return true;
}

const struct analysis hottest_analysis = {
    .needs.modes = BIT(MODE_OPCODE),
    .command =
        {
            .name = "hottest",
            .summary = "Find the instruction that is executed most often",
            .description = "Needs a trace of `cutracer trace -a hottest --trace-format native`.",
            .example_purpose = "See where a kernel spins",
            .example = "cutracer analyze hottest kernel.cutrace",
        },
    .report = REPORT_FINDINGS,
    .file_suffix = "_hottest.json",
    .start = start,
    .add = add,
    .finish = finish,
    .free = free,
};
