/* Reads the report of `instr_profile`. */
#pragma once

#include "analysis/profile/profile.h"

struct profile_file {
    struct profile profile;
    struct json_object *document; /* owns its text */
};

bool profile_file_read(struct profile_file *file, const char *path, struct error *err);
void profile_file_free(struct profile_file *file);
