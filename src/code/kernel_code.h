/* A traced kernel's cubin, seen by opcode_id: each instruction's function and source line. */
#pragma once

#include "cubin/lines.h"
#include "trace/launch.h"

struct kernel_code;

struct code_location {
    const struct cubin_function *function; /* the kernel, or a separately compiled callee */
    uint32_t offset;
};

/* Opens the cubin that the trace names: at `cubin_path`, or under that name beside the trace. Fails
   if none was dumped, it is not found, or it holds other code than was traced. */
struct kernel_code *kernel_code_open(const struct trace_kernel *kernel, const char *trace_path,
                                     struct error *err);

/* The same from a cubin in memory, which must outlive the result. */
struct kernel_code *kernel_code_new(const struct cubin *cubin, const char *kernel_name,
                                    struct error *err);

void kernel_code_free(struct kernel_code *code);

const struct cubin *kernel_code_cubin(const struct kernel_code *code);

/* `function` is NULL for an id past the last instruction. */
struct code_location kernel_code_locate(const struct kernel_code *code, uint32_t opcode_id);

/* NULL if there is no line information for the instruction, or if `code` is NULL. */
const struct source_place *kernel_code_place(const struct kernel_code *code, uint32_t opcode_id);

/* NULL if the trace's table has no text for it. */
static inline const char *kernel_sass(const struct trace_kernel *kernel, uint32_t opcode_id)
{
    return opcode_id < kernel->instruction_count ? kernel->instructions[opcode_id].sass : NULL;
}
