// Real stubs from nvcc, over a runtime that only tells the tracer of each launch.
#include <cstdio>

extern "C" {
void driver_start();
const char *driver_describe(unsigned origin);
}

// The kernel of driver.c.
template <typename T> __global__ void add(T *)
{
}

static inline void step()
{
    add<float><<<1, 1>>>(nullptr); // inlined
    asm volatile("");
}

int main()
{
    driver_start();
    add<float><<<1, 1>>>(nullptr); // direct
    std::puts(driver_describe(1));
    step();
    std::puts(driver_describe(2));
}
