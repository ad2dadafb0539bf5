/* The CUDA driver, loaded at run time so that the library links to none. */
#pragma once

#include "base/error.h"

#define CUDA_ENABLE_DEPRECATED /* the old launch calls are traced too */
#include <cuda.h>

/* Named as the driver exports them. The newest, cuFuncGetParamInfo, came with CUDA 12.4. */
#define DRIVER_FUNCTIONS(X)                                                                        \
    X(cuCtxFromGreenCtx)                                                                           \
    X(cuCtxGetDevice)                                                                              \
    X(cuCtxPopCurrent_v2)                                                                          \
    X(cuCtxPushCurrent_v2)                                                                         \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDeviceGetCount)                                                                            \
    X(cuDeviceGetName)                                                                             \
    X(cuDeviceGetUuid_v2)                                                                          \
    X(cuDevicePrimaryCtxRelease_v2)                                                                \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuDriverGetVersion)                                                                          \
    X(cuEventCreate)                                                                               \
    X(cuEventDestroy_v2)                                                                           \
    X(cuEventQuery)                                                                                \
    X(cuFuncGetAttribute)                                                                          \
    X(cuFuncGetModule)                                                                             \
    X(cuFuncGetName)                                                                               \
    X(cuFuncGetParamInfo)                                                                          \
    X(cuFuncSetAttribute)                                                                          \
    X(cuFuncSetBlockShape)                                                                         \
    X(cuFuncSetCacheConfig)                                                                        \
    X(cuFuncSetSharedSize)                                                                         \
    X(cuGetErrorName)                                                                              \
    X(cuGraphChildGraphNodeGetGraph)                                                               \
    X(cuGraphCreate)                                                                               \
    X(cuGraphDestroy)                                                                              \
    X(cuGraphExecKernelNodeSetParams_v2)                                                           \
    X(cuGraphGetNodes)                                                                             \
    X(cuGraphKernelNodeGetAttribute)                                                               \
    X(cuGraphKernelNodeGetParams_v2)                                                               \
    X(cuGraphMemcpyNodeGetParams)                                                                  \
    X(cuGraphMemsetNodeGetParams)                                                                  \
    X(cuGraphNodeGetDependencies_v2)                                                               \
    X(cuGraphNodeGetType)                                                                          \
    X(cuInit)                                                                                      \
    X(cuKernelGetFunction)                                                                         \
    X(cuKernelGetName)                                                                             \
    X(cuLaunchCooperativeKernel)                                                                   \
    X(cuLaunchGridAsync)                                                                           \
    X(cuLaunchKernel)                                                                              \
    X(cuLaunchKernelEx)                                                                            \
    X(cuLibraryGetModule)                                                                          \
    X(cuLinkAddData_v2)                                                                            \
    X(cuLinkComplete)                                                                              \
    X(cuLinkCreate_v2)                                                                             \
    X(cuLinkDestroy)                                                                               \
    X(cuMemAllocHost_v2)                                                                           \
    X(cuMemAlloc_v2)                                                                               \
    X(cuMemFreeHost)                                                                               \
    X(cuMemFree_v2)                                                                                \
    X(cuMemHostGetDevicePointer_v2)                                                                \
    X(cuMemHostRegister_v2)                                                                        \
    X(cuMemcpyDtoDAsync_v2)                                                                        \
    X(cuMemcpyDtoHAsync_v2)                                                                        \
    X(cuMemcpyHtoD_v2)                                                                             \
    X(cuMemsetD8Async)                                                                             \
    X(cuModuleEnumerateFunctions)                                                                  \
    X(cuModuleGetFunction)                                                                         \
    X(cuModuleGetFunctionCount)                                                                    \
    X(cuModuleGetGlobal_v2)                                                                        \
    X(cuModuleGetLoadingMode)                                                                      \
    X(cuModuleLoadData)                                                                            \
    X(cuModuleUnload)                                                                              \
    X(cuParamSetSize)                                                                              \
    X(cuParamSetv)                                                                                 \
    X(cuPointerGetAttributes)                                                                      \
    X(cuStreamCreate)                                                                              \
    X(cuStreamDestroy_v2)                                                                          \
    X(cuStreamGetCaptureInfo_v3)                                                                   \
    X(cuStreamGetCtx)                                                                              \
    X(cuStreamGetFlags)                                                                            \
    X(cuStreamIsCapturing)                                                                         \
    X(cuStreamQuery)                                                                               \
    X(cuStreamSynchronize)                                                                         \
    X(cuTensorMapEncodeTiled)                                                                      \
    X(cuThreadExchangeStreamCaptureMode)

#define AS_DRIVER_POINTER(name) __typeof__(name) *(name);

struct driver {
    DRIVER_FUNCTIONS(AS_DRIVER_POINTER)
    AS_DRIVER_POINTER(cuCtxRecordEvent) /* NULL before CUDA 12.5 */
};

extern struct driver driver;

bool driver_load(struct error *err);

/* True for success; otherwise `err` names the call and the driver's error. */
bool driver_check(CUresult result, const char *call, struct error *err);

/* In the current context, on a stream of their own, so that they wait for nothing of the program's.
 */
bool driver_allocate_zeroed(CUdeviceptr *memory, size_t size, struct error *err);
bool driver_read(void *to, CUdeviceptr from, size_t size);

/* Compiles and links the PTX as separately compiled code, whose function pointers are absolute. */
bool driver_load_linked(CUmodule *module, const char *ptx, struct error *err);

/* Whether CUDA_MODULE_LOADING has it load every kernel with its module. */
bool driver_loads_eagerly(void);

/* 0 if the driver does not tell. */
uint32_t driver_device_attribute(CUdevice device, CUdevice_attribute attribute);

/* 90 for a Hopper GPU. */
unsigned driver_sm(CUdevice device);

/* The parts of a CUDA version, such as 12040 for 12.4. */
static inline int driver_major(int version)
{
    return version / 1000;
}

static inline int driver_minor(int version)
{
    return version % 1000 / 10;
}

#define DRIVER_CALL(err, name, ...) driver_check(driver.name(__VA_ARGS__), #name, err)
