#pragma once

#include "rewrite/rewrite.h"
#include "trace/launch.h"

/* For `random_delay`: logs a twin's delay points, if it has any. `described` has their text. */
void delay_log_write(const struct twin_code *code, const struct trace_kernel *described);
