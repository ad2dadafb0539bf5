// Built with -rdc, so that each device function has a section of its own.
#include "cases.cuh"

__device__ uint32_t bias = 3;

extern "C" __device__ __noinline__ uint32_t leaf(uint32_t x)
{
    return x * bias + 0xabc11;
}

extern "C" __device__ __noinline__ uint32_t recursive(uint32_t n)
{
    return n < 2 ? leaf(n) : (recursive(n - 1) ^ 0xabc21) + recursive(n - 2);
}

extern "C" __device__ __noinline__ uint32_t in_table(uint32_t x)
{
    return leaf(x) ^ 0xabc31;
}

extern "C" __device__ __noinline__ uint32_t chosen_in_code(uint32_t x)
{
    return x ^ 0xabc41;
}

extern "C" __device__ __noinline__ uint32_t unrelated(uint32_t x)
{
    return x ^ 0xabc51;
}

struct shape {
    __device__ virtual uint32_t area(uint32_t side) const = 0;
};

struct square : shape {
    __device__ uint32_t area(uint32_t side) const override
    {
        return side * side ^ 0xabc61;
    }
};

using operation = uint32_t (*)(uint32_t);

__device__ operation operations[2] = {in_table, nullptr};
__device__ shape *some_shape;

KERNEL prepare(uint32_t *data)
{
    some_shape = new square;
    operations[1] = chosen_in_code;
    *data = unrelated(*data);
}

KERNEL direct_calls(uint32_t *data)
{
    data[threadIdx.x] += recursive(threadIdx.x % 5);
}

KERNEL pointer_calls(uint32_t *data)
{
    uint32_t x = operations[threadIdx.x % 2](data[threadIdx.x]);
    data[threadIdx.x] = some_shape->area(x) + (operations[1] == chosen_in_code);
}

static void calls_case()
{
    uint32_t *data = device_words(64);
    CHECK(cudaMemcpyToSymbol(bias, data + 9, sizeof *data));
    prepare<<<1, 1>>>(data);
    direct_calls<<<1, 64>>>(data);
    pointer_calls<<<1, 64>>>(data);
    report(data, 64);
}

int main(int, char **argv)
{
    return run_case(argv, {CASE(calls)});
}
