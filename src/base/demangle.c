#include "base/demangle.h"

#include <libiberty/demangle.h>
#include <string.h>

char *demangle(const char *symbol)
{
    char *name = cplus_demangle_v3(symbol, DMGL_PARAMS | DMGL_ANSI);
    return name ? name : strdup(symbol);
}
