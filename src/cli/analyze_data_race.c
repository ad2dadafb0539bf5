#include "cli/findings_command.h"
#include "data_race/data_race.h"

static int run(const struct arguments *args, struct error *err)
{
    return findings_run(&data_race_analysis, args, err);
}

const struct command data_race_command = {
    .name = "data-race",
    .summary = "Find accesses to shared or global memory that nothing orders",
    .description = "Needs a trace of `cutracer trace -a data_race`.",
    .examples =
        (const struct example[]){
            {"Fail a build if the kernel has a race",
             "cutracer analyze data-race kernel.cutrace --error-exitcode 3"},
            {0},
        },
    .run = run,
    FINDINGS_ARGUMENTS,
};
