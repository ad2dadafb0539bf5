#include "driver/driver.h"

#include <dlfcn.h>
#include <string.h>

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
    *(void **)&driver.cuCtxRecordEvent = dlsym(library, "cuCtxRecordEvent");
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

bool driver_allocate_zeroed(CUdeviceptr *memory, size_t size, struct error *err)
{
    CUstream stream = NULL;
    if (!DRIVER_CALL(err, cuMemAlloc_v2, memory, size))
        return false;
    bool ok = DRIVER_CALL(err, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING) &&
              DRIVER_CALL(err, cuMemsetD8Async, *memory, 0, size, stream) &&
              DRIVER_CALL(err, cuStreamSynchronize, stream);
    if (stream)
        driver.cuStreamDestroy_v2(stream);
    if (!ok)
        driver.cuMemFree_v2(*memory);
    return ok;
}

bool driver_read(void *to, CUdeviceptr from, size_t size)
{
    CUstream stream = NULL;
    if (driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS)
        return false;
    bool ok = driver.cuMemcpyDtoHAsync_v2(to, from, size, stream) == CUDA_SUCCESS &&
              driver.cuStreamSynchronize(stream) == CUDA_SUCCESS;
    driver.cuStreamDestroy_v2(stream);
    return ok;
}

bool driver_load_linked(CUmodule *module, const char *ptx, struct error *err)
{
    CUlinkState link = NULL;
    void *image = NULL;
    if (!DRIVER_CALL(err, cuLinkCreate_v2, 0, NULL, NULL, &link))
        return false;
    bool ok = DRIVER_CALL(err, cuLinkAddData_v2, link, CU_JIT_INPUT_PTX, (void *)ptx,
                          strlen(ptx) + 1, "cutracer", 0, NULL, NULL) &&
              DRIVER_CALL(err, cuLinkComplete, link, &image, NULL) &&
              DRIVER_CALL(err, cuModuleLoadData, module, image);
    driver.cuLinkDestroy(link);
    return ok;
}

bool driver_loads_eagerly(void)
{
    CUmoduleLoadingMode mode = CU_MODULE_LAZY_LOADING;
    driver.cuModuleGetLoadingMode(&mode);
    return mode == CU_MODULE_EAGER_LOADING;
}

uint32_t driver_device_attribute(CUdevice device, CUdevice_attribute attribute)
{
    int value = 0;
    driver.cuDeviceGetAttribute(&value, attribute, device);
    return (uint32_t)value;
}

unsigned driver_sm(CUdevice device)
{
    return 10 * driver_device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
           driver_device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}
