#include "inject/launch/faults.h"

#include "base/util.h"

#define FAULT(result)                                                                              \
    {                                                                                              \
        CUDA_ERROR_##result, REASON_FAULT(result)                                                  \
    }

/* The errors after which a context runs nothing more. */
static const struct {
    CUresult result;
    const char *reason;
} faults[] = {
    FAULT(ILLEGAL_ADDRESS),      FAULT(MISALIGNED_ADDRESS), FAULT(INVALID_ADDRESS_SPACE),
    FAULT(ILLEGAL_INSTRUCTION),  FAULT(INVALID_PC),         FAULT(HARDWARE_STACK_ERROR),
    FAULT(LAUNCH_FAILED),        FAULT(LAUNCH_TIMEOUT),     FAULT(ASSERT),
    FAULT(TENSOR_MEMORY_LEAK),   FAULT(CONTAINED),          FAULT(ECC_UNCORRECTABLE),
    FAULT(NVLINK_UNCORRECTABLE), FAULT(EXTERNAL_DEVICE),    FAULT(MPS_CLIENT_TERMINATED),
};

struct stop stop_from_result(CUresult result)
{
    for (size_t i = 0; result != CUDA_SUCCESS && i < COUNT_OF(faults); i++) {
        if (result == faults[i].result)
            return stop_from_reason(faults[i].reason);
    }
    return (struct stop){0};
}
