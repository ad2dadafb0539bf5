/* Starts a finisher that sleeps until this process has ended. */
#pragma once

#include "base/error.h"

bool finisher_start(const char *journal, struct error *err);
