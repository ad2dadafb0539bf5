// Programs that end with no exit handlers, just after they have waited for a kernel.
#include "cases.cuh"

#include <csignal>
#include <functional>
#include <unistd.h>

KERNEL healthy(uint32_t *data)
{
    data[threadIdx.x]++;
}

KERNEL racy(uint32_t *data)
{
    *data = blockIdx.x + 1;
}

KERNEL await_flag(volatile uint32_t *flag, uint32_t *saw_flag)
{
    for (long long start = clock64(); !*flag && clock64() - start < DEADLINE;)
        __nanosleep(100000);
    *saw_flag = *flag;
}

KERNEL spin(uint32_t *data, uint32_t passes)
{
    uint32_t value = *data;
#pragma unroll 1
    for (uint32_t i = 0; i < passes; i++)
        value = value * 5 + i;
    *data = value;
}

static void poll(const std::function<cudaError_t()> &query)
{
    while (query() == cudaErrorNotReady)
        continue;
}

static void wait_by(const std::string &way, uint32_t *data)
{
    uint32_t word = 0;
    cudaEvent_t event;
    CHECK(cudaEventCreate(&event));
    CHECK(cudaEventRecord(event));
    const std::map<std::string, std::function<void()>> ways = {
        {"device", [&] { CHECK(cudaDeviceSynchronize()); }},
        {"stream", [&] { CHECK(cudaStreamSynchronize(0)); }},
        {"event", [&] { CHECK(cudaEventSynchronize(event)); }},
        {"stream_query", [&] { poll([] { return cudaStreamQuery(0); }); }},
        {"event_query", [&] { poll([&] { return cudaEventQuery(event); }); }},
        {"copy", [&] { CHECK(cudaMemcpy(&word, data, 4, cudaMemcpyDeviceToHost)); }},
        {"default_copy", [&] { CHECK(cudaMemcpy(&word, data, 4, cudaMemcpyDefault)); }},
        {"copy_2d", [&] { CHECK(cudaMemcpy2D(&word, 4, data, 4, 4, 1, cudaMemcpyDeviceToHost)); }},
        {"pageable_copy", [&] { CHECK(cudaMemcpyAsync(&word, data, 4, cudaMemcpyDeviceToHost)); }},
        {"free", [&] { CHECK(cudaFree(data)); }},
        {"reset", [&] { CHECK(cudaDeviceReset()); }},
    };
    ways.at(way)();
}

static void end_by(const std::string &way)
{
    fflush(stdout);
    if (way == "abort")
        abort();
    if (way != "_exit")
        raise(way == "term" ? SIGTERM : SIGKILL);
    _exit(0);
}

static uint32_t *after_healthy_launches(int count)
{
    uint32_t *data = device_words(32);
    for (int i = 0; i < count; i++) {
        healthy<<<1, 32>>>(data);
        CHECK(cudaDeviceSynchronize());
    }
    return data;
}

// Takes how many waits come first, the way to wait, and the way to end.
static void race_case()
{
    uint32_t *data = after_healthy_launches(atoi(arguments[0]));
    racy<<<4, 1>>>(data);
    wait_by(arguments[1], data);
    end_by(arguments[2]);
}

static void fault_case()
{
    after_healthy_launches(atoi(arguments[0]));
    racy<<<4, 1>>>(nullptr);
    printf("status=%d\n", cudaDeviceSynchronize());
    end_by("abort");
}

// The waits must return while another stream's kernel waits for the host.
static void beside_a_waiter_case()
{
    uint32_t *data = after_healthy_launches(1), *flags;
    cudaStream_t waiting, working;
    CHECK(cudaMallocHost(&flags, 2 * sizeof *flags));
    CHECK(cudaStreamCreateWithFlags(&waiting, cudaStreamNonBlocking));
    CHECK(cudaStreamCreateWithFlags(&working, cudaStreamNonBlocking));
    flags[0] = flags[1] = 0;
    await_flag<<<1, 1, 0, waiting>>>(flags, flags + 1);
    for (int i = 0; i < 300; i++) {
        healthy<<<1, 32, 0, working>>>(data);
        CHECK(cudaStreamSynchronize(working));
    }
    *(volatile uint32_t *)flags = 1;
    CHECK(cudaStreamSynchronize(waiting));
    printf("saw_flag=%u\n", flags[1]);
    end_by("kill");
}

static void long_loop_case()
{
    uint32_t *data = device_words(1);
    spin<<<1, 1>>>(data, atoi(arguments[0]));
    report(data, 1);
}

int main(int, char **argv)
{
    return run_case(argv, {CASE(race), CASE(fault), CASE(beside_a_waiter), CASE(long_loop)});
}
