/* Loads a program file, and runs whatever loads for a few cycles, traced and not. */
#include "vliw/program_file.h"
#include "vliw/report.h"
#include "vliw/state.h"
#include "vliw/tracer.h"

#include <stdlib.h>
#include <string.h>

enum {
    CYCLE_LIMIT = 100,
    MOST_SCRATCH = 1 << 13, /* over all cores; more only makes a run slow */
};

static bool discard(void *context, const char *bytes, size_t count)
{
    (void)context;
    (void)bytes;
    (void)count;
    return true;
}

static void simulate(struct vliw_setup *setup, bool is_traced, struct buffer *summary)
{
    struct vliw_machine *machine = &setup->machine;
    struct chrome_trace trace = {.drain = discard};
    struct vliw_tracer tracer = {0};
    if (is_traced && vliw_tracer_attach(&tracer, machine, &setup->variables, &trace))
        vliw_trace_tracks(&trace, machine->core_count, &setup->variables);

    enum vliw_outcome outcome;
    do
        outcome = vliw_run(machine, CYCLE_LIMIT);
    while (outcome == VLIW_AT_REST && vliw_resume(machine));

    if (outcome == VLIW_FAULTED)
        vliw_describe_fault(summary, machine);
    else
        vliw_report_usage(summary, machine);
    vliw_report_malformed(summary, &setup->program);
    vliw_state_format(summary, machine, outcome, &(struct buffer){0});
    vliw_tracer_free(&tracer);
    chrome_free(&trace);
}

static void summarise(const uint8_t *data, size_t size, bool is_traced, struct buffer *summary)
{
    struct vliw_setup setup;
    struct error err = {0};
    if (!vliw_setup_parse(&setup, (const char *)data, size, &err)) {
        if (err.message[0] == '\0')
            abort();
    } else if (setup.machine.core_count * setup.machine.cores->scratch.count <= MOST_SCRATCH) {
        simulate(&setup, is_traced, summary);
    }
    vliw_setup_free(&setup);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* The two take different paths through the machine, and must agree. */
    struct buffer plain = {0}, traced = {0};
    summarise(data, size, false, &plain);
    summarise(data, size, true, &traced);
    if (strcmp(buffer_string(&plain), buffer_string(&traced)) != 0)
        abort();
    buffer_free(&plain);
    buffer_free(&traced);
    return 0;
}
