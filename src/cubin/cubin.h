/* A checked, read-only view of a cubin of either ELF ABI. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* Larger images are refused. The largest in NVIDIA's libraries have about 20 MB. */
#define CUBIN_SIZE_LIMIT ((size_t)1 << 30)

#define CUBIN_UNBOUNDED_STACK UINT32_MAX

struct cubin;

struct cubin_offsets {
    const uint32_t *offsets;
    size_t count;
};

/* Where one BRX or BRXU can go. */
struct cubin_jump_table {
    uint32_t branch;
    struct cubin_offsets targets;
};

/* A relocation of an instruction in a function's section. */
struct cubin_code_relocation {
    uint32_t offset;
    const char *symbol;
    const struct cubin_function *function; /* the function that the symbol names, or NULL */
    bool is_call;
    bool is_pointer;    /* it takes the address of a device function */
    bool is_descriptor; /* it takes the handle by which the device launches a kernel */
};

/* What a kernel's source fixes of its launches, as `__block_size__` does. Zeros if nothing. */
struct cubin_geometry {
    uint32_t block[3];
    uint32_t cluster[3];
    bool grid_counts_clusters;
};

/* One code section: a kernel with its local callees, or a separately compiled device function.
   Every offset is a multiple of 16 inside the code. */
struct cubin_function {
    const char *name;
    const uint8_t *code;
    uint32_t code_size;
    bool is_kernel;
    bool is_address_taken;    /* a device function that code or data points to */
    bool has_bound_resources; /* texture or surface references, which the driver binds by module */
    uint32_t registers;
    uint32_t stack_size;      /* CUBIN_UNBOUNDED_STACK if the toolchain says it has no bound */
    uint32_t parameter_count; /* these three are for kernels */
    uint32_t parameter_base;  /* offset in constant bank 0 */
    uint32_t parameter_size;
    struct cubin_geometry geometry;
    struct cubin_offsets local_functions; /* where its local callees start, ascending */
    const struct cubin_jump_table *jump_tables;
    size_t jump_table_count;
    const struct cubin_code_relocation *relocations; /* by offset */
    size_t relocation_count;
};

/* A __device__, __managed__ or __constant__ variable, or data that the compiler made. */
struct cubin_variable {
    const char *name;
    uint64_t size;
    bool is_constant;      /* it lives in bank 3 */
    bool is_compiler_data; /* a string literal or the like: no program can change it */
    bool is_address_taken; /* by code or data; an offset into a constant bank does not count */
};

/* `image` must outlive the result. Errors name the section, symbol or byte at fault. */
struct cubin *cubin_parse(const void *image, size_t size, struct error *err);
void cubin_free(struct cubin *cubin);

/* 90 for sm_90 and sm_90a. */
unsigned cubin_sm(const struct cubin *cubin);

/* From sm_100, a cubin has its kernels in a second form too, from which the driver can make code
   for another GPU. An edit leaves that form as it was. */
bool cubin_has_mercury(const struct cubin *cubin);

size_t cubin_function_count(const struct cubin *cubin);
const struct cubin_function *cubin_function_at(const struct cubin *cubin, size_t index);
const struct cubin_function *cubin_find_function(const struct cubin *cubin, const char *name);

size_t cubin_variable_count(const struct cubin *cubin);
const struct cubin_variable *cubin_variable_at(const struct cubin *cubin, size_t index);
