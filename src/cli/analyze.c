#include "cli/command.h"

extern const struct command data_race_command;
extern const struct command deadlock_command;
extern const struct command fault_command;
extern const struct command first_nan_command;
extern const struct command histogram_command;
extern const struct command memory_command;
extern const struct command mma_command;
extern const struct command profile_command;
extern const struct command tma_command;
extern const struct command warp_summary_command;

const struct command analyze_command = {
    .name = "analyze",
    .summary = "Run an analysis on traces, or on the folder of a run",
    .subcommands =
        (const struct command *const[]){&warp_summary_command, &histogram_command,
                                        &deadlock_command, &fault_command, &profile_command,
                                        &memory_command, &tma_command, &mma_command,
                                        &first_nan_command, &data_race_command, NULL},
};
