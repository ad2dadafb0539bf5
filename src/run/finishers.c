#include "run/finishers.h"

#include "base/locate.h"

#include <libgen.h>
#include <stdlib.h>

/* They may lie in wheels that only the libraries or the interpreter of this process lead to. */
void finisher_append_search_path(struct buffer *variable, bool needs_clp)
{
    const char *inherited = getenv("PATH");
    char path[PATH_MAX];
    buffer_printf(variable, "PATH=%s", inherited ? inherited : "");
    if (locate_file("nvdisasm", LOCATE_PROGRAM, path))
        buffer_printf(variable, ":%s", dirname(path));
    if (needs_clp && locate_file("clp-s", LOCATE_PROGRAM, path))
        buffer_printf(variable, ":%s", dirname(path));
}
