/* What orders streams, and what shares memory. These calls only call back. */
#include "standin.h"

enum {
    ALLOCATION_BYTES = 4096,
};

/* For the program to set. */
CUstream standin_blocking_stream;
int standin_memory_device;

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
        else
            return CUDA_ERROR_NOT_SUPPORTED;
    }
    return CUDA_SUCCESS;
}

#define ONLY_HOOKED(...)                                                                           \
    HOOKED(__VA_ARGS__)                                                                            \
    {                                                                                              \
        return CUDA_SUCCESS;                                                                       \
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
