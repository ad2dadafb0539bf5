/* What a run says about its program: how busy each engine was, and which one bounds it. */
#pragma once

#include "vliw/machine.h"

void vliw_report_usage(struct buffer *out, const struct vliw_machine *machine);

/* Appends a warning for each malformed slot, up to a few, of a program that is fully built. */
void vliw_report_malformed(struct buffer *out, const struct vliw_program *program);
