/* What orders streams, and what allocates and shares memory. These calls only call back, so an
   address or handle that one returns is whatever the program has put there. */
#include "standin.h"

enum {
    ALLOCATION_BYTES = 4096,
};

/* For the program to set. */
CUstream standin_blocking_stream;
int standin_memory_device;
int standin_maps_nothing;

CUresult cuStreamGetFlags(CUstream hStream, unsigned *flags)
{
    *flags = hStream && hStream != standin_blocking_stream ? CU_STREAM_NON_BLOCKING : 0;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx)
{
    *pctx = current_context();
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned numAttributes, CUpointer_attribute *attributes,
                                void **data, CUdeviceptr ptr)
{
    for (unsigned i = 0; i < numAttributes; i++) {
        if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            *(unsigned *)data[i] = CU_MEMORYTYPE_DEVICE;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
            *(int *)data[i] = standin_memory_device;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
            *(CUdeviceptr *)data[i] = ptr - ptr % ALLOCATION_BYTES;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
            *(size_t *)data[i] = ALLOCATION_BYTES;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_MAPPED)
            *(int *)data[i] = !standin_maps_nothing;
        else
            return CUDA_ERROR_NOT_SUPPORTED;
    }
    return CUDA_SUCCESS;
}

ONLY_HOOKED(cuEventRecord, (CUevent hEvent, CUstream hStream), hEvent, hStream)
ONLY_HOOKED(cuStreamWaitEvent, (CUstream hStream, CUevent hEvent, unsigned Flags), hStream, hEvent,
            Flags)
ONLY_HOOKED(cuLaunchHostFunc, (CUstream hStream, CUhostFn fn, void *userData), hStream, fn,
            userData)
ONLY_HOOKED(cuIpcGetMemHandle, (CUipcMemHandle * pHandle, CUdeviceptr dptr), pHandle, dptr)
ONLY_HOOKED(cuMemMap,
            (CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
             unsigned long long flags),
            ptr, size, offset, handle, flags)
ONLY_HOOKED(cuMemUnmap, (CUdeviceptr ptr, size_t size), ptr, size)
ONLY_HOOKED(cuMemExportToShareableHandle,
            (void *shareableHandle, CUmemGenericAllocationHandle handle,
             CUmemAllocationHandleType handleType, unsigned long long flags),
            shareableHandle, handle, handleType, flags)
ONLY_HOOKED(cuMemCreate,
            (CUmemGenericAllocationHandle * handle, size_t size,
             const CUmemAllocationProp *properties, unsigned long long flags),
            handle, size, properties, flags)
ONLY_HOOKED(cuMulticastCreate,
            (CUmemGenericAllocationHandle * handle, const CUmulticastObjectProp *properties),
            handle, properties)
ONLY_HOOKED(cuMemPoolImportPointer,
            (CUdeviceptr * address, CUmemoryPool pool, CUmemPoolPtrExportData *data), address, pool,
            data)

ONLY_HOOKED(cuMemAllocManaged, (CUdeviceptr * address, size_t size, unsigned flags), address, size,
            flags)
ONLY_HOOKED(cuMemHostAlloc, (void **address, size_t size, unsigned flags), address, size, flags)
ONLY_HOOKED(cuMemAllocPitch_v2,
            (CUdeviceptr * address, size_t *pitch, size_t width, size_t height, unsigned element),
            address, pitch, width, height, element)
ONLY_HOOKED(cuMemHostRegister_v2, (void *address, size_t size, unsigned flags), address, size,
            flags)
ONLY_HOOKED(cuMemHostUnregister, (void *address), address)

#define ONLY_HOOKED_IN_BOTH_FORMS(name, ...)                                                       \
    ONLY_HOOKED(name, __VA_ARGS__) ONLY_HOOKED(name##_ptsz, __VA_ARGS__)

ONLY_HOOKED_IN_BOTH_FORMS(cuMemAllocAsync, (CUdeviceptr * address, size_t size, CUstream stream),
                          address, size, stream)
ONLY_HOOKED_IN_BOTH_FORMS(cuMemAllocFromPoolAsync,
                          (CUdeviceptr * address, size_t size, CUmemoryPool pool, CUstream stream),
                          address, size, pool, stream)
ONLY_HOOKED_IN_BOTH_FORMS(cuMemFreeAsync, (CUdeviceptr address, CUstream stream), address, stream)
ONLY_HOOKED(cuStreamQuery_ptsz, (CUstream stream), stream)
ONLY_HOOKED_IN_BOTH_FORMS(cuStreamWriteValue32_v2,
                          (CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags),
                          stream, address, value, flags)
ONLY_HOOKED_IN_BOTH_FORMS(cuStreamWriteValue64_v2,
                          (CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags),
                          stream, address, value, flags)
