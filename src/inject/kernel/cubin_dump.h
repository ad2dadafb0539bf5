/* Puts a traced kernel's cubin beside its traces. */
#pragma once

#include "inject/kernel/kernel.h"
#include "inject/process/session.h"

/* Once for all copies of a kernel. Warns if it fails. The caller frees `path` either way. */
bool cubin_dump(const struct kernel *kernel, struct output_path *path);
