#include "inject/output/launch_files.h"

#include "inject/output/last_events.h"
#include "inject/process/session.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void launch_files_name(const struct launch_files *files, const char *suffix,
                       char name[NAME_MAX + 1])
{
    char iteration[32];
    snprintf(iteration, sizeof iteration, "iter%" PRIu64 "_", files->iteration);
    kernel_file_name(files->kernel, iteration, suffix, name);
}

static void plan_trace(struct launch_files *files, enum trace_role role, enum trace_format format,
                       const struct wire_plan *plan)
{
    struct trace_file *trace = &files->traces[role];
    trace->format = format;
    trace->plan = plan;
    if (format != FORMAT_NONE)
        launch_files_name(files, trace_format_suffix(format), trace->name);
}

void launch_files_init(struct launch_files *files, struct kernel *kernel,
                       const struct trace_launch *launch)
{
    const struct config *config = session_config();
    const struct twin *twin = kernel->twin;
    *files = (struct launch_files){
        .kernel = kernel_hold(kernel),
        .launch = *launch,
        .iteration = atomic_fetch_add(&kernel->counts->traced, 1),
    };
    bool is_split = config->compatible_modes != config->modes && config->format != FORMAT_NATIVE;
    plan_trace(files, TRACE_CHOSEN,
               is_split && !config->compatible_modes ? FORMAT_NONE : config->format,
               is_split ? &twin->compatible_plan : &twin->code.plan);
    plan_trace(files, TRACE_BESIDE, is_split ? FORMAT_NATIVE : FORMAT_NONE, &twin->code.plan);
    if (config->format == FORMAT_NONE)
        launch_files_omit_traces(files);
}

void launch_files_omit_traces(struct launch_files *files)
{
    for (unsigned role = 0; role < TRACE_ROLES; role++)
        files->traces[role].format = FORMAT_NONE;
}

void launch_files_free(struct launch_files *files)
{
    kernel_release(files->kernel);
    last_events_free(&files->last_events);
    array_free(&files->waits);
    buffer_free(&files->stall);
    for (unsigned role = 0; role < TRACE_ROLES; role++)
        free(files->traces[role].why_stopped);
}

bool launch_files_wants_records(const struct launch_files *files)
{
    bool wants = session_config()->analyses != 0;
    for (unsigned role = 0; role < TRACE_ROLES; role++)
        wants |= files->traces[role].format != FORMAT_NONE && !files->traces[role].has_stopped;
    return wants;
}
