/* Collects changes to a cubin and writes the result. The original stays as it is. */
#pragma once

#include "base/buffer.h"
#include "cubin/cubin.h"

struct cubin_edit;

struct cubin_new_code {
    const void *code;
    uint32_t code_size;
    /* For each original instruction, its index in the new code. Relocations and the attributes
       that list instructions follow it; addresses of branch targets stay as they are. */
    const uint32_t *moved_to;
    /* A kernel's `registers` and `extra_stack` must also cover the replaced functions that it
       calls. */
    uint32_t registers;
    uint32_t extra_stack; /* bytes */
};

struct cubin_edit *cubin_edit_new(const struct cubin *cubin);
void cubin_edit_free(struct cubin_edit *edit);

/* Once for each function. Copies what it needs. A failure leaves the edit as it was. */
bool cubin_edit_replace_code(struct cubin_edit *edit, const struct cubin_function *function,
                             const struct cubin_new_code *replacement, struct error *err);

bool cubin_edit_has_new_code(const struct cubin_edit *edit, const struct cubin_function *function);

/* Where a further, 8-byte aligned parameter lies, counted from the kernel's first. */
uint32_t cubin_next_parameter_offset(const struct cubin_function *kernel);

/* Gives the kernel a last parameter of `size` bytes, once. A failure leaves the edit as it was. */
bool cubin_edit_add_parameter(struct cubin_edit *edit, const struct cubin_function *kernel,
                              uint32_t size, struct error *err);

/* Makes every reference to the variable's address, in code or data, a reference to `address`.
   Offsets into a constant bank stay as they are. A failure leaves the edit as it was. */
bool cubin_edit_bind_variable(struct cubin_edit *edit, const struct cubin_variable *variable,
                              uint64_t address, struct error *err);

/* Likewise for pointers to a device function. Direct calls still go to the edited cubin's own. */
void cubin_edit_bind_pointers(struct cubin_edit *edit, const struct cubin_function *function,
                              uint64_t address);

/* Appends the edited cubin to `image`. The changes above may come in any order. */
bool cubin_edit_write(const struct cubin_edit *edit, struct buffer *image, struct error *err);
