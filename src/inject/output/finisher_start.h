/* Starts the finisher: this very library, run as a program by the dynamic loader. */
#pragma once

#include "base/error.h"

/* The traced process's ends of what journal_layout.h describes. */
struct finisher {
    struct journal_ring *ring;
    int bell;
};

bool finisher_start(struct finisher *finisher, struct error *err);
