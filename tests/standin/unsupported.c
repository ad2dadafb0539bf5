/* Calls that the tracer needs to find, but can do without. They ignore their arguments. */
enum {
    CUDA_ERROR_NOT_SUPPORTED = 801,
};

#define UNSUPPORTED(name)                                                                          \
    int name(void);                                                                                \
    int name(void)                                                                                 \
    {                                                                                              \
        return CUDA_ERROR_NOT_SUPPORTED;                                                           \
    }

UNSUPPORTED(cuCtxFromGreenCtx)
UNSUPPORTED(cuDeviceGetCount)
UNSUPPORTED(cuDevicePrimaryCtxRelease_v2)
UNSUPPORTED(cuDevicePrimaryCtxRetain)
UNSUPPORTED(cuGraphMemcpyNodeGetParams)
UNSUPPORTED(cuLinkAddData_v2)
UNSUPPORTED(cuLinkComplete)
UNSUPPORTED(cuLinkCreate_v2)
UNSUPPORTED(cuLinkDestroy)
UNSUPPORTED(cuTensorMapEncodeTiled)
