/* `cutracer doctor --self-test`. */
#pragma once

#include "cli/command.h"

/* Prints the report, and returns the exit status. */
int self_test_run(const struct arguments *args, int ordinal, struct error *err);
