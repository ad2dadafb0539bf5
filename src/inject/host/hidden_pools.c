#include "inject/host/hidden_pools.h"

#include <link.h>
#include <stdatomic.h>
#include <string.h>

static atomic_bool is_found;

static int has_pool(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size, (void)unused;
    return strstr(library->dlpi_name, "/cupy/") || strstr(library->dlpi_name, "/jaxlib/");
}

void hidden_pools_look(void)
{
    if (!is_found && dl_iterate_phdr(has_pool, NULL))
        is_found = true;
}

bool hidden_pools_exist(void)
{
    return is_found;
}
