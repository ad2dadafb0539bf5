// Each program is a list of cases, and runs the one that its first argument names.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#define CHECK(call)                                                                                \
    do {                                                                                           \
        if (int status_ = (call)) {                                                                \
            fprintf(stderr, "%s:%d: %s gave %d\n", __FILE__, __LINE__, #call, status_);            \
            exit(3);                                                                               \
        }                                                                                          \
    } while (0)

// A wait that the tracer would turn into a hang gives up after this many cycles, some seconds.
constexpr long long DEADLINE = 20'000'000'000;

inline char **arguments;

inline uint32_t word_at(size_t index)
{
    return uint32_t(index) * 2654435761u >> 8;
}

// Device memory that holds word_at(0), word_at(1) and so on.
inline uint32_t *device_words(size_t count)
{
    std::vector<uint32_t> words(count);
    for (size_t i = 0; i < count; i++)
        words[i] = word_at(i);
    uint32_t *device;
    CHECK(cudaMalloc(&device, count * sizeof *device));
    CHECK(cudaMemcpy(device, words.data(), count * sizeof *device, cudaMemcpyHostToDevice));
    CHECK(cudaDeviceSynchronize());
    return device;
}

inline void report(const uint32_t *device, size_t count)
{
    std::vector<uint32_t> words(count);
    int status = cudaGetLastError();
    status = status ? status : cudaDeviceSynchronize();
    cudaMemcpy(words.data(), device, count * sizeof *device, cudaMemcpyDeviceToHost);
    uint32_t sum = 0;
    for (uint32_t word : words)
        sum = sum * 31 + word;
    printf("status=%d checksum=%08x\n", status, sum);
}

inline int multiprocessors()
{
    int count = 0;
    CHECK(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, 0));
    return count;
}

inline int run_case(char **argv, const std::map<std::string, void (*)()> &cases)
{
    arguments = argv + 2;
    cases.at(argv[1])();
    return 0;
}

#define CASE(name)                                                                                 \
    {                                                                                              \
#name, name##_case                                                                         \
    }
#define KERNEL extern "C" __global__ void
