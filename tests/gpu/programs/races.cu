// Planted races, each with a fixed twin. A "racing" comment marks the two lines of each race.
// `races` runs every kernel, and `races NAME` one, such as block_barrier_racy.
#include "cases.cuh"

#include <cooperative_groups.h>
#include <cuda.h>

namespace cg = cooperative_groups;

struct Buffers {
    CUtensorMap map; // of `data`, in boxes of TILE_WORDS
    uint32_t *data, *out, *flags;
};

struct Kernel {
    std::string name;
    void (*function)(Buffers);
    unsigned blocks, threads, cluster;
};

static std::vector<Kernel> kernels;

constexpr int TILE_WORDS = 256, TILE_BYTES = TILE_WORDS * 4, WORDS = 4096;

#define DEVICE __device__ __forceinline__
#define LISTED(name, ...)                                                                          \
    static bool name##_row = (kernels.push_back({#name, name, __VA_ARGS__}), true)
#define ENTRY(name, body, ...)                                                                     \
    KERNEL name(const __grid_constant__ Buffers b)                                                 \
    {                                                                                              \
        body(b, threadIdx.x);                                                                      \
    }                                                                                              \
    LISTED(name, __VA_ARGS__)
// The arguments are the blocks, their threads, and the blocks of a cluster.
#define TWINS(name, ...)                                                                           \
    template <bool FIXED> DEVICE void name(const Buffers &b, unsigned t);                          \
    ENTRY(name##_racy, name<false>, __VA_ARGS__);                                                  \
    ENTRY(name##_fixed, name<true>, __VA_ARGS__);                                                  \
    template <bool FIXED> DEVICE void name(const Buffers &b, unsigned t)
#define SINGLE(name, ...)                                                                          \
    DEVICE void name##_body(const Buffers &b, unsigned t);                                         \
    ENTRY(name, name##_body, __VA_ARGS__);                                                         \
    DEVICE void name##_body(const Buffers &b, unsigned t)
#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")

__shared__ alignas(1024) uint32_t tile[4 * TILE_WORDS];
__shared__ alignas(8) uint64_t full, empty;

DEVICE uint32_t at(const void *shared)
{
    return __cvta_generic_to_shared(shared);
}

DEVICE void set_up_barriers(unsigned full_count, unsigned empty_count = 1)
{
    if (threadIdx.x == 0) {
        PTX("mbarrier.init.shared.b64 [%0], %1;", "r"(at(&full)), "r"(full_count));
        PTX("mbarrier.init.shared.b64 [%0], %1;", "r"(at(&empty)), "r"(empty_count));
        PTX("fence.proxy.async;");
    }
    __syncthreads();
}

DEVICE void arrive(uint64_t &barrier)
{
    PTX("mbarrier.arrive.shared.b64 _, [%0];", "r"(at(&barrier)));
}

DEVICE void expect(uint64_t &barrier, unsigned bytes)
{
    PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(at(&barrier)), "r"(bytes));
}

DEVICE void wait(uint64_t &barrier, unsigned parity)
{
    long long deadline = clock64() + DEADLINE / 10;
    for (uint32_t done = 0; !done && clock64() < deadline;)
        asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2;"
                     "selp.u32 %0, 1, 0, p;}"
                     : "=r"(done)
                     : "r"(at(&barrier)), "r"(parity)
                     : "memory");
}

DEVICE void await_value(volatile uint32_t *flag, uint32_t value)
{
    long long deadline = clock64() + DEADLINE / 10;
    while (*flag != value && clock64() < deadline)
        __nanosleep(500);
}

DEVICE uint32_t in_block(const void *shared, unsigned rank)
{
    uint32_t address;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(at(shared)), "r"(rank));
    return address;
}

DEVICE void copy_async(uint32_t *shared, const uint32_t *global)
{
    PTX("cp.async.ca.shared.global [%0], [%1], 4;", "r"(at(shared)), "l"(global));
}

DEVICE void load_tile(const Buffers &b, int row)
{
    PTX("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
        "[%0], [%1, {0, %2}], [%3];",
        "r"(at(tile)), "l"(&b.map), "r"(row), "r"(at(&full)));
}

DEVICE void store_tile(const Buffers &b)
{
    PTX("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {0, 0}], [%1];"
        "cp.async.bulk.commit_group;",
        "l"(&b.map), "r"(at(tile)));
}

// Starts a 64x8x16 multiply. A is the first 2048 bytes of `tile`, and B the next 256.
DEVICE void multiply(float (&sums)[4])
{
    uint64_t a = at(tile) / 16 | 8ull << 16 | 16ull << 32;
    asm volatile("wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 "
                 "{%0, %1, %2, %3}, %4, %5, 1, 1, 1, 0, 0; wgmma.commit_group.sync.aligned;"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                 : "l"(a), "l"(a + 128)
                 : "memory");
}

DEVICE void await_multiply(float (&sums)[4])
{
    asm volatile("wgmma.wait_group.sync.aligned 0;"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])::"memory");
}

TWINS(block_barrier, 2, 64, 1)
{
    tile[t] = t; // racing
    if (FIXED)
        __syncthreads();
    b.out[blockIdx.x * 64 + t] = tile[63 - t]; // racing
}

TWINS(reuse_in_loop, 1, 64, 1)
{
    for (unsigned round = 0; round < 3; round++) {
        tile[t] = b.data[round * 64 + t]; // racing
        __syncthreads();
        b.out[round * 64 + t] = tile[63 - t]; // racing
        if (FIXED)
            __syncthreads();
    }
}

TWINS(two_writers, 1, 64, 1)
{
    if (t < 32)
        tile[t] = t; // racing
    if (FIXED)
        __syncthreads();
    if (t >= 32)
        ((uint8_t *)tile)[t] = 200; // racing
    __syncthreads();
    b.out[t] = tile[t % 32];
}

__device__ __noinline__ void linger(unsigned nanoseconds)
{
    for (unsigned i = 0; i < nanoseconds; i += 100)
        __nanosleep(100);
}

TWINS(warp_barrier, 1, 32, 1)
{
    if (t < 16) {
        linger(100 + b.flags[0]);
        tile[t] = t; // racing
        if (FIXED)
            __syncwarp();
    } else {
        if (FIXED)
            __syncwarp();
        b.out[t] = tile[t - 16]; // racing
        linger(200 + b.flags[1]);
    }
}

TWINS(named_barrier, 1, 128, 1)
{
    tile[t] = t; // racing
    PTX("bar.sync %0, 64;", "r"(1 + t / 64));
    b.out[t] = tile[FIXED ? t ^ 32 : t ^ 64]; // racing
}

TWINS(early_arrival, 1, 64, 1)
{
    if (t < 32) {
        if (!FIXED)
            PTX("bar.arrive 3, 64;");
        tile[t] = t; // racing
        if (FIXED)
            PTX("bar.arrive 3, 64;");
    } else {
        PTX("bar.sync 3, 64;");
        b.out[t] = tile[t - 32]; // racing
    }
}

TWINS(global_in_block, 1, 64, 1)
{
    if (t < 32)
        b.data[t] = t; // racing
    if (FIXED)
        __syncthreads();
    if (t >= 32)
        b.out[t] = b.data[t - 32]; // racing
}

TWINS(overlapping_blocks, 2, 32, 1)
{
    b.out[blockIdx.x * (FIXED ? 32 : 31) + t] = t; // racing
}

TWINS(counter, 2, 32, 1)
{
    if (FIXED)
        atomicAdd(&b.out[t], blockIdx.x + 1);
    else
        b.out[t] += blockIdx.x + 1; // racing
}

TWINS(atomic_scope, 2, 32, 1)
{
    if (FIXED)
        atomicAdd(&b.out[t], t);
    else
        atomicAdd_block(&b.out[t], t); // racing
}

TWINS(shared_atomic, 1, 64, 1)
{
    tile[t] = 0;
    __syncthreads();
    atomicAdd(&tile[t % 4], t); // racing
    if (FIXED)
        __syncthreads();
    b.out[t] = tile[t % 4]; // racing
}

TWINS(missing_fence, 2, 1, 1)
{
    if (blockIdx.x == 0) {
        b.data[0] = 7; // racing
        if (FIXED)
            __threadfence();
        atomicExch(b.flags, 1);
    } else {
        await_value(b.flags, 1);
        __threadfence();
        b.out[0] = b.data[0]; // racing
    }
}

TWINS(fence_scope, 2, 64, 1)
{
    if (blockIdx.x == 0) {
        b.data[t] = t; // racing
        __syncthreads();
        if (t == 0 && FIXED)
            PTX("st.release.gpu.u32 [%0], 1;", "l"(b.flags));
        if (t == 0 && !FIXED)
            PTX("st.release.cta.u32 [%0], 1;", "l"(b.flags));
    } else {
        if (t == 0) {
            await_value(b.flags, 1);
            __threadfence();
        }
        __syncthreads();
        b.out[t] = b.data[t]; // racing
    }
}

TWINS(last_block, 4, 64, 1)
{
    b.data[blockIdx.x * 64 + t] = t; // racing
    if (FIXED)
        __threadfence();
    __syncthreads();
    if (__syncthreads_or(t == 0 && atomicAdd(b.flags, 1) == 3)) {
        __threadfence();
        b.out[t] = b.data[t * 4]; // racing
    }
}

TWINS(grid_barrier, 3, 64, 0)
{
    b.data[blockIdx.x * 64 + t] = t; // racing
    if (FIXED)
        cg::this_grid().sync();
    b.out[blockIdx.x * 64 + t] = b.data[(blockIdx.x + 1) % 3 * 64 + t]; // racing
}

TWINS(cluster_barrier, 4, 64, 2)
{
    cg::cluster_group cluster = cg::this_cluster();
    cluster.sync();
    tile[t] = t; // racing
    if (FIXED)
        cluster.sync();
    b.out[blockIdx.x * 64 + t] = *cluster.map_shared_rank(tile + t, ~blockIdx.x & 1); // racing
    cluster.sync();
}

TWINS(remote_arrival, 2, 32, 2)
{
    set_up_barriers(32);
    cg::this_cluster().sync();
    if (blockIdx.x == 0) {
        PTX("st.shared::cluster.u32 [%0], %1;", "r"(in_block(tile + t, 1)), "r"(t)); // racing
        PTX("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];",
            "r"(in_block(&full, 1)));
    } else {
        if (FIXED)
            wait(full, 0);
        b.out[t] = tile[t]; // racing
    }
    cg::this_cluster().sync();
}

DEVICE void store_async(uint32_t address, uint32_t value, uint32_t barrier)
{
    PTX("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.u32 [%0], %1, [%2];",
        "r"(address), "r"(value), "r"(barrier));
}

TWINS(remote_store, 2, 32, 2)
{
    set_up_barriers(1);
    cg::this_cluster().sync();
    if (blockIdx.x == 0) {
        store_async(in_block(tile + t, 1), t, in_block(&full, 1)); // racing
    } else {
        if (t == 0)
            expect(full, 128);
        if (FIXED)
            wait(full, 0);
        b.out[t] = tile[t]; // racing
        wait(full, 0);
    }
    cg::this_cluster().sync();
}

TWINS(arrival_count, 1, 96, 1)
{
    set_up_barriers(FIXED ? 64 : 32);
    if (t < 64) {
        tile[t] = t; // racing
        if (FIXED || t < 32)
            arrive(full);
    } else {
        wait(full, 0);
        b.out[t] = tile[t - 32]; // racing
    }
}

TWINS(stale_phase, 1, 64, 1)
{
    set_up_barriers(32, 32);
    if (t < 32) {
        tile[t] = t; // racing
        arrive(full);
        wait(empty, 0);
    } else {
        wait(full, FIXED ? 0 : 1);
        b.out[t] = tile[t - 32]; // racing
        arrive(empty);
    }
}

TWINS(barrier_token, 1, 64, 1)
{
    set_up_barriers(64);
    uint64_t token;
    if (FIXED)
        tile[t] = t;
    asm volatile("mbarrier.arrive.shared.b64 %0, [%1];" : "=l"(token) : "r"(at(&full)) : "memory");
    if (!FIXED)
        tile[t] = t; // racing
    PTX("{.reg .pred p; again: mbarrier.test_wait.shared.b64 p, [%0], %1; @!p bra again;}",
        "r"(at(&full)), "l"(token));
    b.out[t] = tile[63 - t]; // racing
}

TWINS(copy_group, 1, 64, 1)
{
    copy_async(tile + t, b.data + t);
    PTX("cp.async.commit_group;");
    copy_async(tile + 64 + t, b.data + 64 + t); // racing
    PTX("cp.async.commit_group; cp.async.wait_group %0;", "n"(FIXED ? 0 : 1));
    __syncthreads();
    b.out[t] = tile[63 - t];
    b.out[64 + t] = tile[127 - t]; // racing
    PTX("cp.async.wait_all;");
}

TWINS(copy_without_barrier, 1, 64, 1)
{
    copy_async(tile + t, b.data + t); // racing
    PTX("cp.async.wait_all;");
    if (FIXED)
        __syncthreads();
    b.out[t] = tile[63 - t]; // racing
}

TWINS(copy_arrival, 1, 64, 1)
{
    set_up_barriers(32);
    if (t < 32) {
        copy_async(tile + t, b.data + t); // racing
        if (FIXED)
            PTX("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];", "r"(at(&full)));
        else
            arrive(full);
        PTX("cp.async.wait_all;");
    } else {
        wait(full, 0);
        b.out[t] = tile[t - 32]; // racing
    }
}

TWINS(tma_load, 1, 64, 1)
{
    set_up_barriers(1);
    if (t == 0) {
        expect(full, TILE_BYTES);
        load_tile(b, 0); // racing
    }
    __syncthreads();
    if (FIXED)
        wait(full, 0);
    b.out[t] = tile[t]; // racing
    wait(full, 0);
}

TWINS(tma_refill, 1, 64, 1)
{
    set_up_barriers(1, 32);
    for (unsigned round = 0; round < 3; round++) {
        if (t == 0) {
            wait(empty, ~round & 1);
            expect(full, TILE_BYTES);
            load_tile(b, 8 * round); // racing
        } else if (t >= 32) {
            wait(full, round & 1);
            if (!FIXED)
                arrive(empty);
            b.out[round * 64 + t] = tile[t]; // racing
            if (FIXED)
                arrive(empty);
            if (!FIXED && round == 0)
                break;
        }
        if (!FIXED && round == 1)
            break;
    }
    __syncthreads();
    wait(full, !FIXED);
}

DEVICE void load_bytes(uint32_t *shared, const uint32_t *global, uint64_t &barrier)
{
    PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 128, [%2];",
        "r"(at(shared)), "l"(global), "r"(at(&barrier)));
}

TWINS(transaction_count, 1, 32, 1)
{
    set_up_barriers(1);
    if (t == 0) {
        expect(full, FIXED ? 256 : 128);
        load_bytes(tile, b.data, full);
        expect(empty, FIXED ? 0 : 128);
        load_bytes(tile + 32, b.data + 32, FIXED ? full : empty); // racing
    }
    wait(full, 0);
    b.out[t] = tile[2 * t]; // racing
    wait(empty, 0);
}

TWINS(proxy_fence, 1, 64, 1)
{
    tile[t] = t; // racing
    if (FIXED)
        PTX("fence.proxy.async;");
    __syncthreads();
    if (t == 0) {
        store_tile(b); // racing
        PTX("cp.async.bulk.wait_group 0;");
    }
}

TWINS(tma_store_reuse, 1, 64, 1)
{
    tile[t] = t;
    PTX("fence.proxy.async.shared::cta;");
    __syncthreads();
    if (t == 0)
        store_tile(b); // racing
    if (t == 0 && FIXED)
        PTX("cp.async.bulk.wait_group.read 0;");
    __syncthreads();
    tile[t] = 0; // racing
    PTX("cp.async.bulk.wait_group 0;");
}

DEVICE void store_bytes(uint32_t *global, const uint32_t *shared)
{
    PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256; cp.async.bulk.commit_group;",
        "l"(global), "r"(at(shared)));
}

TWINS(bulk_stores, 2, 1, 1)
{
    store_bytes(b.out + blockIdx.x * (FIXED ? 64 : 32), tile); // racing
    PTX("cp.async.bulk.wait_group 0;");
}

TWINS(wgmma_operand, 1, 128, 1)
{
    float sums[4] = {};
    tile[t] = t; // racing
    if (FIXED)
        PTX("fence.proxy.async;");
    __syncthreads();
    multiply(sums); // racing
    await_multiply(sums);
    b.out[t] = sums[0] + sums[1] + sums[2] + sums[3];
}

TWINS(wgmma_refill, 1, 128, 1)
{
    float sums[4] = {};
    multiply(sums); // racing
    if (FIXED)
        await_multiply(sums);
    __syncthreads();
    tile[512 + t] = t; // racing
    await_multiply(sums);
    b.out[t] = sums[0] + sums[1] + sums[2] + sums[3];
}

// The rest have no race to report.

SINGLE(same_value, 2, 64, 1)
{
    b.out[t % 32] = 1;
}

SINGLE(spin_lock, 3, 1, 1)
{
    while (atomicCAS(b.flags, 0, 1) != 0)
        __nanosleep(2000);
    __threadfence();
    b.out[0] += blockIdx.x + 1;
    __threadfence();
    atomicExch(b.flags, 0);
}

SINGLE(shared_flag, 1, 64, 1)
{
    tile[64] = 0;
    __syncthreads();
    if (t == 0) {
        tile[0] = b.data[0];
        __threadfence_block();
        *(volatile uint32_t *)&tile[64] = 1;
    } else if (t == 32) {
        await_value(&tile[64], 1);
        __threadfence_block();
        b.out[0] = tile[0];
    }
}

SINGLE(float_atomics, 1, 64, 1)
{
    tile[t] = 0;
    __syncthreads();
    atomicAdd((float *)tile + t % 2, 1.0f);
    __syncthreads();
    b.out[t] = tile[t];
}

// Each thread's own array, reached through a pointer that might be to any memory.
SINGLE(generic_pointers, 2, 64, 1)
{
    uint32_t own[8] = {};
    uint32_t *places[] = {own, tile + 8 * t, b.out + 8 * (blockIdx.x * 64 + t)};
    for (unsigned i = 0; i < 3; i++)
        places[(i + b.flags[0]) % 3][b.flags[1]] += t;
    b.data[blockIdx.x * 64 + t] = own[b.flags[2]];
}

SINGLE(early_exit, 1, 96, 1)
{
    if (t >= 40)
        return;
    tile[t] = t;
    __syncthreads();
    b.out[t] = tile[39 - t];
}

// A cluster of 0 blocks stands for a cooperative launch.
static void launch(const Kernel &kernel, const Buffers &buffers)
{
    cudaLaunchAttribute attribute = {cudaLaunchAttributeClusterDimension};
    attribute.val.clusterDim = {kernel.cluster, 1, 1};
    if (kernel.cluster == 0) {
        attribute.id = cudaLaunchAttributeCooperative;
        attribute.val.cooperative = 1;
    }
    cudaLaunchConfig_t config = {kernel.blocks, kernel.threads, 0, 0, &attribute};
    config.numAttrs = kernel.cluster != 1;
    CHECK(cudaMemset(buffers.flags, 0, WORDS * 4));
    CHECK(cudaLaunchKernelEx(&config, kernel.function, buffers));
    printf("%s status=%d\n", kernel.name.c_str(), cudaDeviceSynchronize());
}

int main(int, char **argv)
{
    Buffers buffers = {{}, device_words(WORDS), device_words(WORDS), device_words(WORDS)};
    cuuint64_t sizes[] = {32, WORDS / 32}, strides[] = {32 * 4};
    cuuint32_t box[] = {32, TILE_WORDS / 32}, steps[] = {1, 1};
    CHECK(cuTensorMapEncodeTiled(&buffers.map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, buffers.data,
                                 sizes, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                                 CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                                 CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    for (const Kernel &kernel : kernels) {
        if (!argv[1] || kernel.name == argv[1])
            launch(kernel, buffers);
    }
}
