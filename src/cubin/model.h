/* What the parser learns about a cubin, as the editor needs it. Private to this folder. */
#pragma once

#include "base/array.h"
#include "cubin/attributes.h"
#include "cubin/container.h"

enum {
    SHT_CUDA_INFO = SHT_LOPROC,
    /* A code section's sh_info is its function's symbol and, before sm_90, the register count. */
    TEXT_REGISTERS_SHIFT = 24,
};

struct function {
    struct cubin_function view; /* first, so that a pointer to it leads back here */
    const struct symbol *symbol;
    const struct section *text;
    const struct section *attributes; /* .nv.info.<name>, or NULL */
    const struct section *bank;       /* .nv.constant0.<name>, or NULL */
    uint32_t bank_symbol;             /* 0 if there is none */
    /* These hold the arrays of `view`. */
    ARRAY(uint32_t) local_functions;
    ARRAY(struct cubin_jump_table) jump_tables;
    ARRAY(uint32_t) jump_targets;
    ARRAY(struct cubin_code_relocation) relocations;
};

struct variable {
    struct cubin_variable view; /* first, as above */
    const struct symbol *symbol;
    const struct relocation *unknown_relocation; /* one that we cannot resolve, or NULL */
};

/* Where a relocation puts which part of an address. */
struct address_field {
    uint8_t offset; /* bytes from the relocation's own */
    uint8_t size;
    uint8_t shift;
    bool is_generic; /* for a constant, the other types mean its offset in the bank */
};

/* A relocation of a section that is loaded. Those of debug data need no change. */
struct relocation {
    const struct section *table;
    const uint8_t *entry;
    const struct section *target;
    uint64_t offset;
    uint32_t type;
    const struct variable *variable;   /* whose address it stands for, or NULL */
    const struct function *function;   /* likewise */
    const struct address_field *field; /* set with either */
    uint64_t addend;                   /* from the start of `variable` */
};

struct cubin {
    struct container elf;
    const struct section *attributes; /* .nv.info, or NULL */
    struct function *functions;       /* in section order */
    size_t function_count;
    struct function **by_section; /* NULL for a section that is not code */
    struct function **by_name;
    struct variable *variables; /* by section, then by offset */
    size_t variable_count;
    struct relocation *relocations; /* in the order of their tables */
    size_t relocation_count;
};

/* The stages of parsing, in order. */
bool functions_read(struct cubin *cubin, struct error *err);
bool variables_read(struct cubin *cubin, struct error *err);
bool relocations_read(struct cubin *cubin, struct error *err);

/* The function whose own symbol has this index, or NULL. */
struct function *function_of_symbol(const struct cubin *cubin, size_t index);

/* The function whose registers, frame or stack a record of .nv.info counts, or NULL. */
struct function *function_of_resource(const struct cubin *cubin, const struct attribute *attribute);

/* The function that a section of attributes, constants or shared memory belongs to, or NULL. */
struct function *function_owning(const struct cubin *cubin, const struct section *section);

/* An address just past a variable's end belongs to it, unless another variable starts there. */
struct variable *variable_holding(const struct cubin *cubin, const struct section *section,
                                  uint64_t offset);

/* The variable that `symbol` names, or that holds the byte `addend` of a section's symbol. */
struct variable *variable_of_symbol(const struct cubin *cubin, const struct symbol *symbol,
                                    uint64_t addend);
