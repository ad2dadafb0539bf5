// Waits that something outside the traced kernel ends after some seconds, and hangs that look like
// them. Only the kernels whose names begin with "await" are meant to be traced.
#include "../../../examples/hangs/planted.cuh"
#include "cases.cuh"

#include <cuda.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int WAIT_SECONDS = 7;

// The last lane has a flag of its own, and any flag ends the wait.
KERNEL await_flag(const volatile int *flag, const volatile int *last_flag, Deadline deadline)
{
    const volatile int *mine = threadIdx.x == 31 ? last_flag : flag;
    while (!__any_sync(~0u, *mine) && !*deadline) { // waits
    }
}

// The choice makes the address generic.
KERNEL await_shared(const volatile int *flag, bool is_shared, Deadline deadline)
{
    __shared__ int word;
    word = 0;
    const volatile int *chosen = is_shared ? &word : flag;
    while (*chosen == 0 && !*deadline) {
    }
}

KERNEL raise_flag(volatile int *flag, int seconds)
{
    if (seconds > 0)
        cudaTriggerProgrammaticLaunchCompletion();
    uint64_t start, now;
    asm volatile("mov.u64 %0, %globaltimer;" : "=l"(start));
    do
        asm volatile("mov.u64 %0, %globaltimer;" : "=l"(now));
    while (now - start < seconds * 1'000'000'000ull);
    *flag = 1;
}

KERNEL load_late(int *word)
{
    *word = 1;
}

static int *flags;
static Deadline deadline;

static void prepare()
{
    alarm(60);
    cudaFuncAttributes attributes;
    CHECK(cudaFuncGetAttributes(&attributes, await_flag));
    CHECK(cudaFuncGetAttributes(&attributes, raise_flag));
    flags = device_zeros(2);
    deadline = start_deadline(25);
    // Loading the traced copy later would wait for a kernel that is running.
    const int *raised = (const int *)device_words(2) + 1;
    await_flag<<<1, 32>>>(raised, raised, deadline);
    CHECK(cudaDeviceSynchronize());
}

static cudaStream_t new_stream(unsigned kind = cudaStreamNonBlocking)
{
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, kind));
    return stream;
}

static void await(const int *flag, cudaStream_t stream = 0)
{
    await_flag<<<1, 32, 0, stream>>>(flags, flag, deadline);
}

static void finish()
{
    await_kernels(deadline);
}

static void raise_by_copy(int *flag, cudaStream_t stream)
{
    static const int raised = 1;
    CHECK(cudaMemcpyAsync(flag, &raised, sizeof raised, cudaMemcpyHostToDevice, stream));
    CHECK(cudaStreamSynchronize(stream));
}

static void await_host(int *flag)
{
    int *on_device;
    *flag = 0;
    CHECK(cudaHostGetDevicePointer(&on_device, flag, 0));
    await(on_device);
    sleep(WAIT_SECONDS);
    *(volatile int *)flag = 1;
    finish();
}

static void await_allocated(unsigned kind)
{
    int *flag;
    prepare();
    CHECK(cudaHostAlloc(&flag, sizeof *flag, cudaHostAllocMapped | kind));
    await_host(flag);
}

static void pinned_case()
{
    await_allocated(0);
}

static void write_combined_case()
{
    await_allocated(cudaHostAllocWriteCombined);
}

static void registered_case()
{
    prepare();
    int *flag = (int *)aligned_alloc(4096, 4096);
    CHECK(cudaHostRegister(flag, 4096, cudaHostRegisterMapped));
    await_host(flag);
}

// The parent waits, and the child raises the flag.
static void between_processes(bool parent_owns)
{
    int ends[2];
    CHECK(pipe(ends));
    bool is_parent = fork() != 0;
    int *flag;
    cudaIpcMemHandle_t handle;
    if (is_parent)
        prepare();
    if (is_parent == parent_owns) {
        CHECK(cudaIpcGetMemHandle(&handle, flag = device_zeros(1)));
        CHECK(write(ends[1], &handle, sizeof handle) < 0);
    } else {
        close(ends[1]);
        CHECK(read(ends[0], &handle, sizeof handle) != sizeof handle);
        CHECK(cudaIpcOpenMemHandle((void **)&flag, handle, cudaIpcMemLazyEnablePeerAccess));
    }
    if (is_parent) {
        await(flag);
        finish();
        wait(nullptr);
    } else {
        sleep(WAIT_SECONDS + 2);
        raise_by_copy(flag, 0);
        sleep(2);
    }
}

static void exported_case()
{
    between_processes(true);
}

static void imported_case()
{
    between_processes(false);
}

static int *map_flag(CUmemGenericAllocationHandle *handle)
{
    constexpr size_t SIZE = 2 << 20;
    CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
        .location = {CU_MEM_LOCATION_TYPE_DEVICE},
    };
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUdeviceptr address;
    CHECK(cuMemCreate(handle, SIZE, &properties, 0));
    CHECK(cuMemAddressReserve(&address, SIZE, 0, 0, 0));
    CHECK(cuMemMap(address, SIZE, 0, *handle, 0));
    CHECK(cuMemSetAccess(address, SIZE, &access, 1));
    CHECK(cuMemsetD8(address, 0, SIZE));
    return (int *)address;
}

static void await_copy(int *flag)
{
    cudaStream_t stream = new_stream();
    await(flag);
    sleep(WAIT_SECONDS);
    raise_by_copy(flag, stream);
    finish();
}

static void idle_host_case()
{
    prepare();
    await_copy(flags);
}

static void exported_mapping_case()
{
    prepare();
    CUmemGenericAllocationHandle handle;
    int *flag = map_flag(&handle);
    int file;
    CHECK(cuMemExportToShareableHandle(&file, handle, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
    await_copy(flag);
}

static void beside(cudaStream_t producer, bool destroys)
{
    await(flags, new_stream());
    raise_flag<<<1, 1, 0, producer>>>(flags, WAIT_SECONDS);
    if (destroys)
        CHECK(cudaStreamDestroy(producer));
    finish();
}

static void other_stream_case()
{
    prepare();
    beside(new_stream(), false);
}

static void destroyed_stream_case()
{
    prepare();
    beside(new_stream(), true);
}

static void per_thread_stream_case()
{
    prepare();
    beside(cudaStreamPerThread, false);
}

static void follow(cudaStream_t later, cudaStream_t earlier)
{
    cudaEvent_t event;
    CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    CHECK(cudaEventRecord(event, earlier));
    CHECK(cudaStreamWaitEvent(later, event));
}

static void replay(cudaStream_t captured)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamEndCapture(captured, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphLaunch(executable, captured));
    finish();
}

static void other_branch_case()
{
    prepare();
    cudaStream_t trunk = new_stream(), branch = new_stream();
    CHECK(cudaStreamBeginCapture(trunk, cudaStreamCaptureModeRelaxed));
    follow(branch, trunk);
    raise_flag<<<1, 1, 0, branch>>>(flags, WAIT_SECONDS);
    await(flags, trunk);
    follow(trunk, branch);
    replay(trunk);
}

static void predecessor_case()
{
    prepare();
    cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {1, 32, 0, new_stream(), &early, 1};
    raise_flag<<<1, 1, 0, config.stream>>>(flags, WAIT_SECONDS);
    CHECK(cudaLaunchKernelEx(&config, await_flag, flags, flags, deadline));
    finish();
}

static void host_function_case()
{
    prepare();
    int *raised;
    CHECK(cudaMallocHost(&raised, sizeof *raised));
    *raised = 1;
    cudaStream_t stream = new_stream();
    await(flags);
    CHECK(cudaLaunchHostFunc(
        stream, [](void *) { sleep(WAIT_SECONDS); }, nullptr));
    CHECK(cudaMemcpyAsync(flags, raised, sizeof *raised, cudaMemcpyHostToDevice, stream));
    finish();
}

// Nothing can end the rest, since the host waits for them.

static void queue_behind(cudaStream_t stuck, cudaStream_t queue, bool by_event)
{
    raise_flag<<<1, 1, 0, stuck>>>(flags + 1, 0);
    await(flags, stuck);
    if (by_event)
        follow(queue, stuck);
    for (int i = 0; i < 50; i++)
        raise_flag<<<1, 1, 0, queue>>>(flags, 0);
    finish();
}

static void queued_case()
{
    prepare();
    queue_behind(0, 0, false);
}

static void queued_by_event_case()
{
    prepare();
    queue_behind(new_stream(), new_stream(), true);
}

static void queued_by_legacy_stream_case()
{
    prepare();
    queue_behind(0, new_stream(cudaStreamDefault), false);
}

static void queued_in_graph_case()
{
    prepare();
    cudaStream_t stream = new_stream();
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    await(flags, stream);
    raise_flag<<<1, 1, 0, stream>>>(flags, 0);
    replay(stream);
}

static void beside_other_work(int seconds)
{
    prepare();
    raise_flag<<<1, 1, 0, new_stream()>>>(flags + 1, seconds);
    await(flags);
    finish();
}

static void ended_beside_case()
{
    beside_other_work(0);
}

static void ends_in_vain_case()
{
    beside_other_work(WAIT_SECONDS);
}

static void private_mapping_case()
{
    prepare();
    CUmemGenericAllocationHandle handle;
    await(map_flag(&handle));
    finish();
}

static void generic_shared_case()
{
    prepare();
    await_shared<<<1, 32>>>(flags, true, deadline);
    finish();
}

// The driver is busy with a load that waits for the stuck kernel.
static void late_load_case()
{
    prepare();
    await(flags);
    load_late<<<1, 1>>>(flags + 1);
    finish();
}

int main(int, char **argv)
{
    return run_case(argv,
                    {CASE(pinned),          CASE(write_combined),   CASE(registered),
                     CASE(exported),        CASE(imported),         CASE(exported_mapping),
                     CASE(other_stream),    CASE(destroyed_stream), CASE(per_thread_stream),
                     CASE(other_branch),    CASE(predecessor),      CASE(host_function),
                     CASE(queued),          CASE(queued_by_event),  CASE(queued_by_legacy_stream),
                     CASE(queued_in_graph), CASE(ended_beside),     CASE(private_mapping),
                     CASE(generic_shared),  CASE(late_load),        CASE(ends_in_vain),
                     CASE(idle_host)});
}
