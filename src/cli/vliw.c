#include "base/threads.h"
#include "base/util.h"
#include "cli/command.h"
#include "cli/output.h"
#include "vliw/program_file.h"
#include "vliw/report.h"
#include "vliw/state.h"
#include "vliw/tracer.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

enum {
    CYCLES_BETWEEN_CHECKS = 1 << 14,
};

struct simulation {
    struct vliw_setup setup;
    uint64_t cycle_limit;
    const char *trace_path;
    const char *state_path;

    enum vliw_outcome outcome;
    struct buffer rests;
};

static volatile sig_atomic_t interrupted;

static void note_interruption(int signal_number)
{
    (void)signal_number;
    interrupted = true;
}

/* An interrupted run still leaves its trace and state, which show where the program was stuck. */
static void catch_interruptions(void)
{
    struct sigaction action = {.sa_handler = note_interruption, .sa_flags = SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

/* `trace` may be NULL. */
static enum vliw_outcome run_to_end(struct simulation *simulation, const struct chrome_trace *trace)
{
    struct vliw_machine *machine = &simulation->setup.machine;
    while (!interrupted && !(trace && chrome_failed(trace))) {
        uint64_t limit = min_u64(machine->cycle + CYCLES_BETWEEN_CHECKS, simulation->cycle_limit);
        enum vliw_outcome outcome = vliw_run(machine, limit);
        if (outcome == VLIW_OUT_OF_CYCLES && limit < simulation->cycle_limit)
            continue;
        if (outcome == VLIW_AT_REST && simulation->state_path)
            vliw_state_note_rest(&simulation->rests, machine);
        if (outcome != VLIW_AT_REST || !vliw_resume(machine))
            return outcome;
    }
    return VLIW_ABANDONED;
}

static bool simulate(struct simulation *simulation, struct error *err)
{
    if (!simulation->trace_path) {
        simulation->outcome = run_to_end(simulation, NULL);
        return true;
    }

    struct vliw_setup *setup = &simulation->setup;
    struct output output;
    if (!output_open(&output, simulation->trace_path, false, err))
        return false;
    struct chrome_trace trace = {.drain = output_drain, .context = &output};
    struct vliw_tracer tracer;
    bool has_memory = vliw_tracer_attach(&tracer, &setup->machine, &setup->variables, &trace);
    if (has_memory) {
        chrome_begin_document(&trace);
        vliw_trace_tracks(&trace, setup->machine.core_count, &setup->variables);
        simulation->outcome = run_to_end(simulation, &trace);
        chrome_end_document(&trace);
    }
    bool ok = output_close(&output, (has_memory && !trace.pending.failed) || fail_memory(err), err);
    vliw_tracer_free(&tracer);
    chrome_free(&trace);
    return ok;
}

static bool write_state(const struct simulation *simulation, struct error *err)
{
    struct buffer text = {0};
    vliw_state_format(&text, &simulation->setup.machine, simulation->outcome, &simulation->rests);
    bool ok = output_write(simulation->state_path, &text, err);
    buffer_free(&text);
    return ok;
}

static bool report(const struct simulation *simulation, const char *path, struct error *err)
{
    const struct vliw_machine *machine = &simulation->setup.machine;
    struct buffer text = {0};
    struct buffer warnings = {0};
    if (simulation->outcome == VLIW_FAULTED) {
        vliw_describe_fault(&text, machine);
        error_set(err, "%s: cycle %" PRIu64 ", %s", path, machine->cycle, buffer_string(&text));
    } else {
        vliw_report_malformed(&warnings, machine->program);
        fputs(buffer_string(&warnings), stderr);
        vliw_report_usage(&text, machine);
        fputs(buffer_string(&text), stdout);
    }
    buffer_free(&text);
    buffer_free(&warnings);

    if (simulation->outcome == VLIW_OUT_OF_CYCLES)
        return fail(err, "%s: still running at --max-cycles %" PRIu64, path, machine->cycle);
    if (simulation->outcome == VLIW_ABANDONED)
        return fail(err, "%s: interrupted at cycle %" PRIu64, path, machine->cycle);
    return simulation->outcome == VLIW_AT_REST;
}

struct moment {
    double wall;
    double cpu;
};

static struct moment now(void)
{
    return (struct moment){(double)monotonic_now() / SECOND, (double)clock() / CLOCKS_PER_SEC};
}

static void print_time(const char *what, struct moment from, struct moment to)
{
    printf("%s: %.6f s (%.6f s of CPU)\n", what, to.wall - from.wall, to.cpu - from.cpu);
}

static bool load_and_run(struct simulation *simulation, const char *path, bool is_timed,
                         struct error *err)
{
    struct moment started = now();
    if (!vliw_setup_load(&simulation->setup, path, err))
        return false;
    struct moment loaded = now();
    catch_interruptions();
    if (!simulate(simulation, err))
        return false;
    struct moment finished = now();

    if ((simulation->state_path && !write_state(simulation, err)) || !report(simulation, path, err))
        return false;
    if (is_timed) {
        putchar('\n');
        print_time("Loading", started, loaded);
        print_time("Running", loaded, finished);
    }
    return true;
}

static int run(const struct arguments *args, struct error *err)
{
    const char *path = args->operands[0];
    int64_t cycle_limit = INT64_MAX;
    if (!argument_integer(args, "max-cycles", 0, INT64_MAX, &cycle_limit, err))
        return EXIT_USAGE;
    struct simulation simulation = {
        .cycle_limit = (uint64_t)cycle_limit,
        .trace_path = argument_text(args, "trace"),
        .state_path = argument_text(args, "state"),
    };

    bool ok = load_and_run(&simulation, path, argument_given(args, "time"), err);
    vliw_setup_free(&simulation.setup);
    buffer_free(&simulation.rests);
    return ok ? EXIT_OK : EXIT_ERROR;
}

static const struct flag flags[] = {
    {"trace", .value = "FILE", .is_output = true, .help = "Write a timeline for Perfetto"},
    {"state", .value = "FILE", .is_output = true,
     .help = "Write the final memory and scratch as JSON"},
    {"max-cycles", .value = "N", .help = "Give up after this many cycles"},
    {"time", .help = "Show how long loading and running took"},
    {0},
};

static const struct example examples[] = {
    {"Write a timeline for `cutracer watch`", "cutracer vliw run program.json --trace trace.json"},
    {0},
};

static const struct command run_command = {
    .name = "run",
    .summary = "Run a program, and report how busy each engine was",
    .description =
        "Paused cores are resumed until all have stopped. After a fault, the cycle limit "
        "or Ctrl-C, the trace and the state are still written, and the exit status is 1.",
    .examples = examples,
    .flags = flags,
    ONE_INPUT("PROGRAM"),
    .run = run,
};

const struct command vliw_command = {
    .name = "vliw",
    .summary = "Simulate a VLIW SIMD machine",
    .subcommands = (const struct command *const[]){&run_command, NULL},
};
