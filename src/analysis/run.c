#include "analysis/run.h"

#include "analysis/bare_trace.h"

enum {
    MAX_CTA_THREADS = 1024,
};

/* Where a launch's code and its report's layout come from. */
struct origin {
    const struct cubin *cubin; /* of a live launch; the rest are for a file */
    const char *trace_name;
    const struct trace_reader_options *options;
    bool as_text;
};

bool run_states_start(struct run_states *run, uint32_t chosen, struct error *err)
{
    bool ok = true;
    for (unsigned kind = 0; analysis_table[kind]; kind++) {
        const struct analysis *analysis = analysis_table[kind];
        if (!(chosen & BIT(kind)) || !(analysis->start_run || analysis->join_allocations))
            continue;
        run->host_events |= analysis->needs.host_events;
        if (analysis->start_run)
            ok &= (run->states[kind] = analysis->start_run()) != NULL;
        if (analysis->join_allocations && !run->allocations)
            ok &= (run->allocations = allocation_log_new()) != NULL;
    }
    return ok || fail_memory(err);
}

void run_states_add(struct run_states *run, const struct host_event *event)
{
    if (!(run->host_events & BIT(event->kind)))
        return;
    pthread_mutex_lock(&run->lock);
    if (run->allocations)
        allocation_log_add(run->allocations, event);
    for (unsigned kind = 0; analysis_table[kind]; kind++) {
        if (run->states[kind] && analysis_table[kind]->needs.host_events & BIT(event->kind))
            analysis_table[kind]->add_host_event(run->states[kind], event);
    }
    pthread_mutex_unlock(&run->lock);
}

/* `finish` is not called under the lock, since it is slow and may call the driver. */
static void join_run(const struct analysis_run *run, enum analysis_kind kind)
{
    const struct analysis *analysis = analysis_table[kind];
    if (!run->whole || !(analysis->join_run || analysis->join_allocations))
        return;
    pthread_mutex_lock(&run->whole->lock);
    if (analysis->join_run && run->whole->states[kind])
        analysis->join_run(run->states[kind], run->whole->states[kind]);
    if (analysis->join_allocations && run->whole->allocations)
        analysis->join_allocations(run->states[kind], run->whole->allocations);
    pthread_mutex_unlock(&run->whole->lock);
}

bool analysis_run_start(struct analysis_run *run, uint32_t chosen,
                        const struct trace_launch *launch, struct error *err)
{
    bool ok = true;
    run->launch = launch;
    for (unsigned kind = 0; analysis_table[kind]; kind++) {
        if (chosen & BIT(kind) && analysis_table[kind]->start) {
            run->states[kind] = analysis_table[kind]->start(launch);
            ok &= run->states[kind] != NULL;
        }
    }
    return ok || fail_memory(err);
}

void analysis_run_add(struct analysis_run *run, const struct wire_plan *plan,
                      const struct wire_batch *batch)
{
    unsigned by_record[MAX_ANALYSES], count = 0;
    for (unsigned kind = 0; analysis_table[kind]; kind++) {
        if (run->states[kind] && analysis_table[kind]->add_events)
            analysis_table[kind]->add_events(run->states[kind], plan, batch);
        else if (run->states[kind])
            by_record[count++] = kind;
    }
    if (count == 0)
        return;
    struct wire_cursor cursor;
    wire_cursor_init(&cursor, plan, run->launch, batch);
    for (const struct record *record; (record = wire_cursor_next(&cursor));) {
        for (unsigned i = 0; i < count; i++)
            analysis_table[by_record[i]]->add(run->states[by_record[i]], record);
    }
}

void analysis_run_free(struct analysis_run *run)
{
    for (unsigned kind = 0; analysis_table[kind]; kind++) {
        if (run->states[kind])
            analysis_table[kind]->free(run->states[kind]);
    }
    *run = (struct analysis_run){0};
}

void report_free(struct report *report)
{
    findings_free(&report->findings);
    buffer_free(&report->text);
    buffer_free(&report->body);
}

static struct kernel_code *load_code(const struct trace_kernel *kernel, const struct origin *origin,
                                     const char *warning)
{
    struct error why;
    if (!origin->trace_name)
        return kernel_code_new(origin->cubin, kernel->mangled_name, &why);
    struct kernel_code *code = kernel_code_open(kernel, origin->trace_name, &why);
    if (!code)
        trace_warn(origin->options, "%s: %s", warning, why.message);
    return code;
}

static bool write_findings(const struct analysis_run *run, enum analysis_kind kind,
                           struct stop stop, const struct origin *origin, struct report *report,
                           struct error *err)
{
    /* Reading the line table is slow, and most live launches have no findings. */
    struct kernel_code *code = origin->trace_name || report->findings.list.count > 0
                                   ? load_code(run->launch->kernel, origin, "no source lines")
                                   : NULL;
    struct report_setting setting = {
        .analysis = analysis_names[kind],
        .launch = run->launch,
        .code = code,
        .incomplete = stop.reason,
        .as_text = origin->as_text,
    };
    bool ok = findings_write(&report->findings, &setting,
                             origin->as_text ? &report->text : &report->body, err);
    report->is_partial = stop.kind != STOP_NONE || findings_are_partial(&report->findings);
    if (report->is_partial && origin->as_text)
        buffer_puts(&report->text, "Not all of this launch was checked.\n");
    kernel_code_free(code);
    return ok;
}

static bool finish(struct analysis_run *run, enum analysis_kind kind, struct launch_end end,
                   const struct origin *origin, struct report *report, struct error *err)
{
    const struct analysis *analysis = analysis_table[kind];
    struct kernel_code *code = NULL;
    if (analysis->wants_code ? analysis->wants_code(run->states[kind])
                             : analysis->report == REPORT_EXPLANATION)
        end.code = code = load_code(run->launch->kernel, origin, "no source lines are shown");
    join_run(run, kind);
    bool ok = analysis->finish(run->states[kind], &end, report, err);
    kernel_code_free(code);
    if (ok && analysis->report == REPORT_FINDINGS &&
        (!run->wants_report || run->wants_report(run->launch, kind, &report->findings, end.stop)))
        ok = write_findings(run, kind, end.stop, origin, report, err);
    return ok && (!(report->text.failed || report->body.failed) || fail_memory(err));
}

bool analysis_run_finish(struct analysis_run *run, enum analysis_kind kind, struct launch_end end,
                         const struct cubin *cubin, struct report *report, struct error *err)
{
    return finish(run, kind, end, &(struct origin){.cubin = cubin}, report, err);
}

/* Without a mode that it needs, an analysis would find nothing and seem to pass the launch. */
static bool check_modes(enum analysis_kind kind, const struct trace_launch *launch,
                        struct error *err)
{
    const struct analysis_needs *needs = &analysis_table[kind]->needs;
    uint32_t recorded = launch ? launch->kernel->modes : 0;
    uint32_t missing = (needs->modes | needs->extra_modes) & ~needs->optional_modes & ~recorded;
    if (launch && !missing)
        return true;
    struct buffer names = {0};
    for (enum mode mode = 0; mode < MODE_COUNT; mode++) {
        if (missing & BIT(mode))
            buffer_printf(&names, "%s%s", names.size > 0 ? " and " : "", mode_names[mode]);
    }
    error_set(err,
              "this trace lacks %s; record it with\n"
              "  cutracer trace -a %s --trace-format native -- PROGRAM",
              recorded ? buffer_string(&names) : "metadata that names its modes",
              analysis_names[kind]);
    buffer_free(&names);
    return false;
}

/* An explanation makes do with any trace that shows each warp's path. */
static bool check_paths(const struct trace_launch *launch, struct error *err)
{
    if (!launch || launch->kernel->instruction_count == 0)
        return fail(err, "it has no table of instructions");
    if (!(launch->kernel->modes & (BIT(MODE_REG) | BIT(MODE_OPCODE))))
        return fail(err, "it has neither reg_trace nor opcode_only records");
    if (volume_of(launch->block) == 0 || volume_of(launch->block) > MAX_CTA_THREADS ||
        volume_of(launch->grid) == 0 ||
        volume_of(launch->grid) * launch_warps_per_cta(launch) > UINT32_MAX)
        return fail(err, "no launch has its grid and block");
    return true;
}

/* The launch that the analysis is to see, or NULL if the trace does not suit it. */
static const struct trace_launch *suitable_launch(enum analysis_kind kind, const char *path,
                                                  const struct trace_reader *reader,
                                                  struct bare_trace *bare, struct error *err)
{
    const struct trace_launch *launch = trace_reader_launch(reader);
    if (analysis_table[kind]->report == REPORT_TABLE)
        return launch ? launch : bare_trace_read(bare, path, err);
    if (analysis_table[kind]->report == REPORT_FINDINGS ? check_modes(kind, launch, err)
                                                        : check_paths(launch, err))
        return launch;
    (void)fail_at(err, "%s", trace_reader_name(reader));
    return NULL;
}

/* The threads that the record shows to exit. */
static unsigned exits_in(struct decoded *code, const struct record *record)
{
    const struct sass_insn *insn = decoded_at(code, record->opcode_id);
    if (insn->flow != FLOW_EXIT || insn->flags & INSN_CONDITIONAL)
        return 0;
    uint32_t guard = record->type == MODE_RACE
                         ? record_uniform(&record->registers, RACE_GUARD, UINT32_MAX)
                         : UINT32_MAX;
    return (unsigned)__builtin_popcount(record->active_mask & guard);
}

/* A file that marks no end is whole if its records of one type see every thread out. */
static bool sees_all_exit(const struct trace_launch *launch, const uint64_t exits[MODE_COUNT])
{
    double threads = volume_of(launch->grid) * volume_of(launch->block);
    return threads > 0 &&
           ((double)exits[MODE_OPCODE] == threads || (double)exits[MODE_REG] == threads ||
            (double)exits[MODE_RACE] == threads);
}

static bool analyse_file(enum analysis_kind kind, const char *path, struct trace_reader *reader,
                         const struct origin *origin, struct report *report, struct error *err)
{
    /* The metadata is known only once the first record has been read. */
    const struct record *record;
    enum read_result result = trace_reader_next_record(reader, &record, err);
    if (result != READ_ENTRY &&
        (result != READ_END || analysis_table[kind]->report != REPORT_FINDINGS))
        return result == READ_END;

    report->has_no_record = result == READ_END;
    report->may_be_cut = report->has_no_record ? trace_reader_format(reader) != FORMAT_NATIVE
                                               : !trace_reader_expanded(reader);
    struct bare_trace bare = {0};
    struct analysis_run run = {0};
    const struct trace_launch *launch = suitable_launch(kind, path, reader, &bare, err);
    bool ok = launch && analysis_run_start(&run, BIT(kind), launch, err);
    struct decoded code = {0};
    uint64_t exits[MODE_COUNT] = {0};
    bool counts_exits = ok && report->may_be_cut && analysis_table[kind]->report == REPORT_FINDINGS;
    if (counts_exits)
        decoded_init(&code, launch->kernel);
    for (; ok && result == READ_ENTRY; result = trace_reader_next_record(reader, &record, err)) {
        analysis_table[kind]->add(run.states[kind], record);
        exits[record->type] += counts_exits ? exits_in(&code, record) : 0;
    }
    decoded_free(&code);
    report->may_be_cut &= !(counts_exits && sees_all_exit(launch, exits));
    struct launch_end end = {.stop = stop_from_reason(trace_reader_incomplete(reader))};
    ok = ok && result == READ_END && finish(&run, kind, end, origin, report, err);
    analysis_run_free(&run);
    bare_trace_free(&bare);
    return ok;
}

bool analysis_run_file(enum analysis_kind kind, const char *path,
                       const struct trace_reader_options *options, bool as_text,
                       struct report *report, struct error *err)
{
    struct trace_reader_options own = *options;
    own.one_launch = true;
    struct trace_reader *reader = trace_reader_open(path, &own, err);
    if (!reader)
        return false;
    struct origin origin = {
        .trace_name = trace_reader_name(reader),
        .options = options,
        .as_text = as_text,
    };
    bool ok = analyse_file(kind, path, reader, &origin, report, err);
    trace_reader_close(reader);
    return ok;
}
