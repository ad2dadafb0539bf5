/* A run as the package is given it. _traces.pyi describes the objects. */
#pragma once

#include "base/buffer.h"

bool run_append_json(const char *folder, struct buffer *json, struct error *err);
