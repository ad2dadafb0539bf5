// Arithmetic with a constant. Only the first three can never make a NaN or an infinity.
#define KERNEL(name, result)                                                                       \
    extern "C" __global__ void name(float *out, const float *in)                                   \
    {                                                                                              \
        float x = in[threadIdx.x];                                                                 \
        *out = result;                                                                             \
    }

KERNEL(half, x / 2)
KERNEL(next, x + 1)
KERNEL(negative, -x)
KERNEL(grows, 1.5F * x)
KERNEL(rounds_up, __fadd_ru(x, 1))
KERNEL(adds_much, x + 1e38F)
KERNEL(may_flush, 1e-40F * x)
KERNEL(times_zero, 0 * x)
