/* The analyses of one traced launch, and the reports that they leave beside its traces. */
#pragma once

#include "inject/output/launch_files.h"

/* Once the launch has its kernel's instructions. */
void launch_reports_start(struct launch_files *files);

void launch_reports_add(struct launch_files *files, const struct wire_batch *batch);

/* Ends the analyses. */
void launch_reports_write(struct launch_files *files, const char *incomplete);
