/* Gives a launch the bounds of the memory that its arguments point to. */
#pragma once

#include "inject/kernel/twin.h"

/* As twin_arguments_init, with the bounds filled in. A graph's node gets the driver's, since its pool
   gives a block to one tensor after another. */
bool launch_pack_arguments(struct twin_arguments *arguments, const struct twin *twin, void **pointers, void **extra, const struct twin_parameter *own, bool is_node, struct error *err);
