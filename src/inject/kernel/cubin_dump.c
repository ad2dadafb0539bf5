#include "inject/kernel/cubin_dump.h"

#include "base/file.h"
#include "inject/process/log.h"
#include "inject/process/session.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    /* Of a larger module, only the kernel's own part is dumped, if it has been cut out. */
    LARGEST_WHOLE = 4 << 20,
};

/* The kernels of a module have a name each for one file. */
static bool dump_module(struct module *module, const char *path, struct error *err)
{
    pthread_mutex_lock(&module->dump_lock);
    bool ok = module->dump_path && link(module->dump_path, path) == 0;
    struct image *image = ok ? NULL : stored_image_open(&module->cubin, err);
    if (image && (ok = file_replace(path, image->bytes, image->size, err))) {
        free(module->dump_path);
        module->dump_path = strdup(path);
    }
    pthread_mutex_unlock(&module->dump_lock);
    image_release(image);
    return ok;
}

static bool dump(const struct kernel *kernel, const char *path, struct error *err)
{
    struct module *module = kernel->origin;
    const struct image *own = kernel->image;
    return module && (module->cubin.size <= LARGEST_WHOLE || module->cubin.size == own->size)
               ? dump_module(module, path, err)
               : file_replace(path, own->bytes, own->size, err);
}

bool cubin_dump(const struct kernel *kernel, struct output_path *path)
{
    char name[NAME_MAX + 1];
    struct error err;
    kernel_file_name(kernel, "", ".cubin", name);
    bool ok =
        session_path(name, path, &err) &&
        (atomic_exchange(&kernel->counts->cubin_dumped, true) || dump(kernel, path->open, &err));
    if (!ok)
        log_warning("the cubin was not dumped: %s", err.message);
    return ok;
}
