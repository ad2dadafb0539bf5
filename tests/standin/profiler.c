/* These calls do nothing but call back. */
#include "standin.h"

CUresult cuProfilerStart(void);
CUresult cuProfilerStop(void);

static CUresult succeed(void *parameters)
{
    return CUDA_SUCCESS;
}

CUresult cuProfilerStart(void)
{
    return call_hooked(CUPTI_DRIVER_TRACE_CBID_cuProfilerStart, __func__, NULL, succeed);
}

CUresult cuProfilerStop(void)
{
    return call_hooked(CUPTI_DRIVER_TRACE_CBID_cuProfilerStop, __func__, NULL, succeed);
}
