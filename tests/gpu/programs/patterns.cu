// Access patterns whose sectors and bank conflicts can be worked out by hand, and a transpose.
#include "cases.cuh"

// Lane l reads element (l / share * stride + offset) % wrap, if l < lanes.
struct Pattern {
    uint32_t stride, offset = 0, share = 1, lanes = 32, wrap = 1 << 20;
};

__device__ uint32_t element_of(Pattern pattern)
{
    return (threadIdx.x / pattern.share * pattern.stride + pattern.offset) % pattern.wrap;
}

template <typename T> __device__ void copy(const uint32_t *from, uint32_t *to, Pattern pattern)
{
    if (threadIdx.x < pattern.lanes)
        ((T *)to)[element_of(pattern)] = ((const T *)from)[element_of(pattern)];
}

extern __shared__ uint4 tile[];

template <typename T> __device__ void fetch(uint32_t *to, Pattern pattern)
{
    if (threadIdx.x < pattern.lanes)
        ((T *)to)[threadIdx.x] = ((const T *)tile)[element_of(pattern)];
}

#define GLOBAL(name, type, ...)                                                                    \
    KERNEL global_##name(const uint32_t *from, uint32_t *to)                                       \
    {                                                                                              \
        copy<type>(from, to, {__VA_ARGS__});                                                       \
    }
#define SHARED(name, type, ...)                                                                    \
    KERNEL shared_##name(const uint32_t *, uint32_t *to)                                           \
    {                                                                                              \
        fetch<type>(to, {__VA_ARGS__});                                                            \
    }

#define PATTERNS(X)                                                                                \
    X(bytes, uint8_t, 1)                                                                           \
    X(words, uint32_t, 1)                                                                          \
    X(shifted, uint32_t, 1, 1)                                                                     \
    X(stride2, uint32_t, 2)                                                                        \
    X(stride32, uint32_t, 32)                                                                      \
    X(stride33, uint32_t, 33)                                                                      \
    X(broadcast, uint32_t, 0)                                                                      \
    X(few_lanes, uint32_t, 32, 0, 1, 5)                                                            \
    X(scattered, uint32_t, 37, 0, 1, 32, 64)                                                       \
    X(pairs, uint2, 1)                                                                             \
    X(pairs_stride2, uint2, 2)                                                                     \
    X(pairs_shared, uint2, 1, 0, 2)                                                                \
    X(pairs_repeated, uint2, 1, 0, 1, 32, 16)                                                      \
    X(quads, uint4, 1)                                                                             \
    X(quads_shifted, uint4, 1, 1)                                                                  \
    X(quads_stride8, uint4, 8)                                                                     \
    X(quads_broadcast, uint4, 0)                                                                   \
    X(quads_shared, uint4, 2, 0, 2)                                                                \
    X(quads_repeated, uint4, 1, 0, 1, 32, 8)

PATTERNS(GLOBAL)
PATTERNS(SHARED)

// Four 8 x 8 matrices, whose rows are `pitch` bytes apart.
__device__ void load_matrices(uint32_t *to, uint32_t pitch)
{
    uint4 rows;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(rows.x), "=r"(rows.y), "=r"(rows.z), "=r"(rows.w)
                 : "r"(uint32_t(__cvta_generic_to_shared(tile)) + threadIdx.x * pitch));
    ((uint4 *)to)[threadIdx.x] = rows;
}

KERNEL shared_matrices(const uint32_t *, uint32_t *to)
{
    load_matrices(to, 128);
}

KERNEL shared_matrices_padded(const uint32_t *, uint32_t *to)
{
    load_matrices(to, 144);
}

KERNEL local_array(const uint32_t *from, uint32_t *to)
{
    volatile uint32_t own[16];
    own[from[threadIdx.x] % 16] = 1;
    to[threadIdx.x] = own[from[threadIdx.x] % 16];
}

static void patterns_case()
{
    uint32_t *from = device_words(4096), *to = device_words(4096);
#define LAUNCH(kernel) kernel<<<1, 32, 8192>>>(from, to);
#define LAUNCH_BOTH(name, ...) LAUNCH(global_##name) LAUNCH(shared_##name)
    PATTERNS(LAUNCH_BOTH)
    LAUNCH(shared_matrices)
    LAUNCH(shared_matrices_padded)
    LAUNCH(local_array)
    report(from, 4096);
}

enum {
    SIDE = 64
};

KERNEL transpose_direct(const uint32_t *in, uint32_t *out)
{
    uint32_t x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
    out[x * SIDE + y] = in[y * SIDE + x];
}

template <int PITCH> __device__ void transpose(const uint32_t *in, uint32_t *out)
{
    __shared__ uint32_t square[32][PITCH];
    uint32_t x = threadIdx.x, y = threadIdx.y, left = blockIdx.x * 32, top = blockIdx.y * 32;
    square[y][x] = in[(top + y) * SIDE + left + x];
    __syncthreads();
    out[(left + y) * SIDE + top + x] = square[x][y];
}

KERNEL transpose_tiled(const uint32_t *in, uint32_t *out)
{
    transpose<32>(in, out);
}

KERNEL transpose_padded(const uint32_t *in, uint32_t *out)
{
    transpose<33>(in, out);
}

static void transposes_case()
{
    uint32_t *in = device_words(SIDE * SIDE), *out = device_words(SIDE * SIDE);
    for (auto kernel : {transpose_direct, transpose_tiled, transpose_padded}) {
        kernel<<<dim3(SIDE / 32, SIDE / 32), dim3(32, 32)>>>(in, out);
        report(out, SIDE * SIDE);
    }
}

int main(int, char **argv)
{
    return run_case(argv, {CASE(patterns), CASE(transposes)});
}
