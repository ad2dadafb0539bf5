// More than 200,000 instructions, with a jump table and a loop that span them.
#include "cases.cuh"

#define TIMES_8(code) code code code code code code code code
#define ROUNDS "mad.lo.u32 %0, %0, %0, %1; xor.b32 %1, %1, %0;\n"
#define STRETCH(x, y)                                                                              \
    TIMES_8(TIMES_8(asm volatile(TIMES_8(TIMES_8(ROUNDS ROUNDS ROUNDS)) : "+r"(x), "+r"(y));))
#define ARM(n)                                                                                     \
    case n:                                                                                        \
        STRETCH(x, y)                                                                              \
        data[threadIdx.x] = x + n;                                                                 \
        break;

KERNEL long_kernel(volatile uint32_t *data, int rounds)
{
    uint32_t x = data[threadIdx.x], y = threadIdx.x;
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
        switch ((threadIdx.x / 16 + round) % 9) {
            ARM(0) ARM(1) ARM(2) ARM(3) ARM(4) ARM(5) ARM(6) ARM(7) ARM(8)
        }
    }
}

static void far_branches_case()
{
    uint32_t *data = device_words(160);
    long_kernel<<<1, 160>>>(data, 2);
    report(data, 160);
}

int main(int, char **argv)
{
    return run_case(argv, {CASE(far_branches)});
}
