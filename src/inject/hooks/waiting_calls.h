/* The calls that may wait for the GPU, and so show the program a kernel's results or its fault. */
#pragma once

#include "driver/hook.h"

/* Their rows in a table of hooks. An asynchronous copy to pageable memory blocks like any other. */
/* clang-format off */
#define WAITING_CALLS(exit) \
    {CALL_ID(cuCtxSynchronize), NULL, exit}, \
    {CALL_ID(cuCtxSynchronize_v2), NULL, exit}, \
    BOTH_FORMS(cuStreamSynchronize, NULL, exit), \
    BOTH_FORMS(cuStreamQuery, NULL, exit), \
    {CALL_ID(cuEventSynchronize), NULL, exit}, \
    {CALL_ID(cuEventQuery), NULL, exit}, \
    {CALL_ID(cuEventElapsedTime), NULL, exit}, \
    {CALL_ID(cuEventElapsedTime_v2), NULL, exit}, \
    BOTH_PLAIN_FORMS(cuMemcpy, NULL, exit), \
    BOTH_PLAIN_FORMS(cuMemcpyDtoH_v2, NULL, exit), \
    BOTH_PLAIN_FORMS(cuMemcpyHtoD_v2, NULL, exit), \
    BOTH_PLAIN_FORMS(cuMemcpyAtoH_v2, NULL, exit), \
    BOTH_PLAIN_FORMS(cuMemcpyHtoA_v2, NULL, exit), \
    BOTH_PLAIN_FORMS(cuMemcpy2D_v2, NULL, exit), \
    BOTH_PLAIN_FORMS(cuMemcpy2DUnaligned_v2, NULL, exit), \
    BOTH_PLAIN_FORMS(cuMemcpy3D_v2, NULL, exit), \
    BOTH_FORMS(cuMemcpyAsync, NULL, exit), \
    BOTH_FORMS(cuMemcpyDtoHAsync_v2, NULL, exit), \
    BOTH_FORMS(cuMemcpyAtoHAsync_v2, NULL, exit), \
    BOTH_FORMS(cuMemcpy2DAsync_v2, NULL, exit), \
    BOTH_FORMS(cuMemcpy3DAsync_v2, NULL, exit), \
    {CALL_ID(cuMemFree_v2), NULL, exit}, \
    {CALL_ID(cuMemFreeHost), NULL, exit}
/* clang-format on */
