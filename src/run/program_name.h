/* The words of a command that name its program. The others may hold secrets, and are never
   stored. */
#pragma once

#include <stddef.h>

enum {
    MAX_NAMING_WORDS = 3,
};

/* `words` ends with NULL. Gives the first, and for Python or a shell the script, or `-m` and the
   module. Returns how many. */
size_t program_name_words(const char *const *words, const char *named[MAX_NAMING_WORDS]);
