// Loops and barriers that can hang, and some that only look so.
#include <cstdint>

#define KERNEL extern "C" __global__ void

KERNEL spins(const volatile int *flag)
{
    while (*flag == 0) {
    }
}

KERNEL takes_a_lock(int *lock, const volatile int *give_up)
{
    while (*give_up == 0 && atomicCAS(lock, 0, 1) != 0) {
    }
}

KERNEL counts_its_tries(const volatile int *flag, int limit)
{
#pragma unroll 1
    for (int tries = 0; *flag == 0 && tries != limit; tries++) {
    }
}

KERNEL reads_the_timer(uint64_t end)
{
    for (uint64_t now = 0; now < end;)
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
}

KERNEL spins_after_work(const volatile int *flag, int *out, int count)
{
#pragma unroll 1
    for (int i = 0; i < count; i++)
        out[i] = i;
    while (*flag == 0) {
    }
}

KERNEL names_barriers()
{
    if (threadIdx.x < 32)
        asm volatile("bar.sync 1, 64;");
    else
        asm volatile("bar.sync 2, 64;");
}

KERNEL only_syncs(int *out)
{
    out[threadIdx.x] = 1;
    __syncthreads();
    out[threadIdx.x + 1] = 2;
    __syncthreads();
}

KERNEL sums_with_strong_loads(const volatile int *values, int *out, int count)
{
    int sum = 0;
    for (int i = 0; i < count; i++)
        sum += values[i];
    *out = sum;
}

KERNEL retries_an_update(unsigned *word)
{
    for (unsigned old = *word, seen; (seen = atomicCAS(word, old, old * 3)) != old;)
        old = seen;
}

KERNEL computes(unsigned *out, bool halves)
{
    unsigned x = *out;
#pragma unroll 1
    do
        x = halves ? x / 2 : x * 3 + 1;
    while (x != 1);
    *out = x;
}
