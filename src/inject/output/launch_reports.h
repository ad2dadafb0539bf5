/* The analyses of one traced launch, and the reports that they leave beside its traces. */
#pragma once

#include "inject/output/launch_files.h"

/* Once the launch has its kernel's instructions. */
void launch_reports_start(struct launch_files *files);

/* Explains a launch that goes on, since someone else may end the process before it ends. */
void launch_reports_explain_wait(struct launch_files *files, const char *possible_waker);

/* Ends the analyses. Returns whether any had a report. */
bool launch_reports_write(struct launch_files *files, struct stop stop);
