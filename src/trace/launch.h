/* What a trace says once, ahead of its records: the `kernel_metadata` line. */
#pragma once

#include "trace/record.h"

#include <stddef.h>

enum {
    INSTRUCTION_BYTES = 16,
};

struct trace_instruction {
    const char *sass; /* NULL outside the traced interval */
    uint8_t binary[INSTRUCTION_BYTES];
    uint8_t register_count;
    uint8_t uniform_count;
    uint8_t registers[RECORD_MAX_REGISTERS];
    uint8_t uniforms[RECORD_MAX_REGISTERS];
};

/* The same for every launch of a kernel. */
struct trace_kernel {
    const char *mangled_name;
    const char *unmangled_name;
    uint64_t checksum;
    uint64_t address;
    uint32_t registers;
    uint32_t shared_static;
    uint32_t sm_family;
    uint32_t modes;                               /* BIT(enum mode) */
    uint32_t categories;                          /* BIT(enum category); 0 for no filter */
    const char *cubin_path;                       /* NULL if it was not dumped */
    const struct trace_instruction *instructions; /* by opcode_id */
    size_t instruction_count;
};

enum cluster_source {
    CLUSTER_SOURCE_UNKNOWN,
    CLUSTER_SOURCE_LAUNCH,
    CLUSTER_SOURCE_FUNCTION,
};

struct trace_callstack {
    const char *const *frames;
    size_t count;
    const char *source;
};

/* Only the manifest stores this. */
struct launch_provenance {
    uint32_t origin;     /* its id, or 0 */
    uint32_t stream;     /* its number */
    uint64_t occurrence; /* from 1, among the kernel's launches from that origin */
};

struct trace_launch {
    const struct trace_kernel *kernel;
    uint64_t context;
    uint64_t launch_id;
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t cluster[3];
    enum cluster_source cluster_source;
    uint32_t shared_dynamic;
    struct trace_callstack callstack;
    struct launch_provenance source;
};

/* Of a grid or a block. A double, since the product may not fit 64 bits. */
static inline double volume_of(const uint32_t size[3])
{
    return (double)size[0] * size[1] * size[2];
}

static inline uint32_t launch_warps_per_cta(const struct trace_launch *launch)
{
    return (launch->block[0] * launch->block[1] * launch->block[2] + WARP_LANES - 1) / WARP_LANES;
}
