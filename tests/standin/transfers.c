/* Copies and fills that only call back. Those that the tracer makes itself are in contexts.c, and
   those that wait are in waits.c. */
#include "standin.h"

#define UNPACK(...) __VA_ARGS__

#define BLOCKING(name, signature, ...)                                                             \
    ONLY_HOOKED(name, signature, __VA_ARGS__)                                                      \
    ONLY_HOOKED(name##_ptds, signature, __VA_ARGS__)
#define PER_THREAD(name, async, signature, ...)                                                    \
    ONLY_HOOKED(name##_ptds, signature, __VA_ARGS__)                                               \
    ONLY_HOOKED(async##_ptsz, (UNPACK signature, CUstream stream), __VA_ARGS__, stream)
#define ASYNC(async, signature, ...)                                                               \
    ONLY_HOOKED(async, (UNPACK signature, CUstream stream), __VA_ARGS__, stream)
#define ALL_FORMS(name, async, signature, ...)                                                     \
    ONLY_HOOKED(name, signature, __VA_ARGS__)                                                      \
    ASYNC(async, signature, __VA_ARGS__)                                                           \
    PER_THREAD(name, async, signature, __VA_ARGS__)

#define ON_DEVICE (CUdeviceptr to, CUdeviceptr from, size_t size)
#define FILL(type) (CUdeviceptr to, type value, size_t count)
#define FILL_ROWS(type) (CUdeviceptr to, size_t pitch, type value, size_t width, size_t height)
#define BATCH                                                                                      \
    CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count, CUmemcpyAttributes *attrs,    \
        size_t *indices, size_t attr_count

PER_THREAD(cuMemcpy, cuMemcpyAsync, ON_DEVICE, to, from, size)
ASYNC(cuMemcpyAsync, ON_DEVICE, to, from, size)
PER_THREAD(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, (void *to, CUdeviceptr from, size_t size), to,
           from, size)
PER_THREAD(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, ON_DEVICE, to, from, size)
ONLY_HOOKED(cuMemcpyDtoD_v2, ON_DEVICE, to, from, size)
PER_THREAD(cuMemsetD8_v2, cuMemsetD8Async, FILL(unsigned char), to, value, count)
ONLY_HOOKED(cuMemsetD8_v2, FILL(unsigned char), to, value, count)

ALL_FORMS(cuMemcpyPeer, cuMemcpyPeerAsync,
          (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext context, size_t size),
          to, to_context, from, context, size)
ALL_FORMS(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, (CUdeviceptr to, const void *from, size_t size),
          to, from, size)
ALL_FORMS(cuMemcpyHtoA_v2, cuMemcpyHtoAAsync_v2,
          (CUarray to, size_t offset, const void *from, size_t size), to, offset, from, size)
#define FROM_ARRAY (void *to, CUarray from, size_t offset, size_t size)
PER_THREAD(cuMemcpyAtoH_v2, cuMemcpyAtoHAsync_v2, FROM_ARRAY, to, from, offset, size)
ASYNC(cuMemcpyAtoHAsync_v2, FROM_ARRAY, to, from, offset, size)
BLOCKING(cuMemcpyDtoA_v2, (CUarray to, size_t offset, CUdeviceptr from, size_t size), to, offset,
         from, size)
BLOCKING(cuMemcpyAtoD_v2, (CUdeviceptr to, CUarray from, size_t offset, size_t size), to, from,
         offset, size)
ALL_FORMS(cuMemcpy2D_v2, cuMemcpy2DAsync_v2, (const CUDA_MEMCPY2D *copy), copy)
BLOCKING(cuMemcpy2DUnaligned_v2, (const CUDA_MEMCPY2D *copy), copy)
ALL_FORMS(cuMemcpy3D_v2, cuMemcpy3DAsync_v2, (const CUDA_MEMCPY3D *copy), copy)
ALL_FORMS(cuMemcpy3DPeer, cuMemcpy3DPeerAsync, (const CUDA_MEMCPY3D_PEER *copy), copy)

ALL_FORMS(cuMemsetD16_v2, cuMemsetD16Async, FILL(unsigned short), to, value, count)
ALL_FORMS(cuMemsetD32_v2, cuMemsetD32Async, FILL(unsigned), to, value, count)
ALL_FORMS(cuMemsetD2D8_v2, cuMemsetD2D8Async, FILL_ROWS(unsigned char), to, pitch, value, width,
          height)
ALL_FORMS(cuMemsetD2D16_v2, cuMemsetD2D16Async, FILL_ROWS(unsigned short), to, pitch, value, width,
          height)
ALL_FORMS(cuMemsetD2D32_v2, cuMemsetD2D32Async, FILL_ROWS(unsigned), to, pitch, value, width,
          height)

#undef cuMemcpyBatchAsync
ASYNC(cuMemcpyBatchAsync, (BATCH, size_t *failed), to, from, sizes, count, attrs, indices,
      attr_count, failed)
ASYNC(cuMemcpyBatchAsync_ptsz, (BATCH, size_t *failed), to, from, sizes, count, attrs, indices,
      attr_count, failed)
ASYNC(cuMemcpyBatchAsync_v2, (BATCH), to, from, sizes, count, attrs, indices, attr_count)
ASYNC(cuMemcpyBatchAsync_v2_ptsz, (BATCH), to, from, sizes, count, attrs, indices, attr_count)
