/* Runs one command again and again under delays, for `reduce` and `stress`. */
#pragma once

#include "base/messages.h"
#include "cli/command.h"
#include "delays/command_run.h"

/* The flags that trials_open reads, beside those that `trace` has too. */
/* clang-format off */
#define TRIAL_FLAGS \
    {"timeout", .value = "SECONDS", .fallback = "300", .help = "The longest that one run may take"}, \
    {"kernel-filters", 'k', .value = "TEXTS", .help = "Delay only kernels whose name contains one of these"}, \
    {"cutracer-so", .value = "FILE", .is_input = true, .help = "The library to inject, in place of the installed one"}, \
    {"verbose", 'v', .help = "Show what the command prints"}
/* clang-format on */

struct trials {
    struct command_run run;
    struct buffer folder;      /* temporary */
    struct buffer output_path; /* of what the last run printed */
    struct buffer delay_path;  /* for the delay file of a run */
    bool chooses_dump;         /* the user has not said whether cubins are dumped */
    bool has_run;
};

/* Sets up this process's environment for random_delay. Each flag that is named after a setting
   sets it. Returns an exit status. Close the trials even if this fails. */
int trials_open(struct trials *trials, const struct arguments *args, char *const *words,
                struct error *err);
void trials_close(struct trials *trials);

/* One run with the environment as it now is. Refuses settings that the library would. */
bool trials_run(struct trials *trials, struct run_result *result, struct error *err);

/* Adds what the last run was asked to delay, and did not. */
bool trials_list_unchecked(struct messages *unchecked, struct error *err);

/* Runs need dump their cubins only until one has ended in good order. */
bool trials_dump_cubins(struct trials *trials, bool dumps, struct error *err);

/* Shows the end of what the last run printed, unless that has been seen already. */
void trials_show_output(const struct trials *trials);
