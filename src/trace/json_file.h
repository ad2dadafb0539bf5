#pragma once

#include "base/error.h"

#include <json-c/json.h>

/* Reads a file that holds one JSON document. Errors name the file and the line. */
json_object *json_file_read(const char *path, size_t limit, struct error *err);
