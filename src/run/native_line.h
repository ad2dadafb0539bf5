/* Finds the line of C or C++ that launched a kernel, with binutils' addr2line. */
#pragma once

#include "run/origin.h"

enum {
    MAX_CALLERS = 16, /* further ones are ignored */
};

/* Sets the file, line and function of the innermost caller that is the user's own code. Without
   debug information there is only the function. An object that has changed is passed over. */
void native_line_find(const struct origin *origin, struct call_site *site);
