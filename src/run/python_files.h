/* Tells the user's Python files from those of others, by their paths. */
#pragma once

#include <stdbool.h>

/* Whose code a file is. The user's line is the innermost one of the last kind that a stack has. */
enum owner {
    OWNER_FRAMEWORK,
    OWNER_PACKAGE,
    OWNER_USER,
};

enum owner owner_of_file(const char *path);

bool is_inductor_file(const char *path);
