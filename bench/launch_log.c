/* What logging costs each launch. Settings come from the environment, as in a traced program:
 *
 *     CUTRACER_OUTPUT_DIR=/dev/shm/launch_log bench_launch_log */
#include "inject/process/launch_log.h"
#include "inject/process/startup.h"

#include <stdio.h>
#include <time.h>

enum {
    LAUNCHES = 100000,
};

int main(void)
{
    struct error err;
    if (!session_start(&err)) {
        fprintf(stderr, "FATAL: %s\n", err.message);
        return 1;
    }
    struct trace_kernel kernel = {
        .unmangled_name = "void at::native::vectorized_elementwise_kernel<4, "
                          "at::native::CUDAFunctor_add<float>, std::array<char*, 3ul> >(int, "
                          "at::native::CUDAFunctor_add<float>, std::array<char*, 3ul>)",
        .checksum = 0xf912d774e56b1134,
        .registers = 32,
    };
    struct trace_launch launch = {.kernel = &kernel, .grid = {4096, 1, 1}, .block = {128, 1, 1}};

    clock_t start = clock();
    for (; launch.launch_id < LAUNCHES; launch.launch_id++)
        launch_log_write(&launch, 0, false);
    double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    printf("%.2f microseconds of CPU time for each launch\n", seconds / LAUNCHES * 1e6);
    return 0;
}
