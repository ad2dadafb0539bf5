#include "inject/driver.h"

#include <dlfcn.h>

struct driver driver;

static bool resolve(void *library, const char *name, void **pointer, struct error *err)
{
    *pointer = dlsym(library, name);
    if (!*pointer)
        return fail(err, "the driver has no %s; tracing needs one for CUDA 12.4 or later", name);
    return true;
}

bool driver_load(struct error *err)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        return fail(err, "%s", dlerror());
#define RESOLVE(name) resolve(library, #name, (void **)&driver.name, err) &&
    return DRIVER_FUNCTIONS(RESOLVE) true;
}

bool driver_check(CUresult result, const char *call, struct error *err)
{
    if (result == CUDA_SUCCESS)
        return true;
    const char *name = NULL;
    driver.cuGetErrorName(result, &name);
    return fail(err, "%s failed with %s (%d)", call, name ? name : "an unknown error", result);
}
