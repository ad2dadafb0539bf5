/* What an edit has collected. Private to this folder. */
#pragma once

#include "cubin/edit.h"
#include "cubin/model.h"

struct binding {
    bool is_bound;
    uint64_t address;
};

struct function_change {
    uint32_t *moved_to; /* NULL while the code is the original */
    uint32_t registers;
    uint32_t extra_stack;
    bool has_new_parameter;
    struct binding pointers;
};

/* A function's own sections change as soon as it is edited. Shared tables (.nv.info, symbols and
   relocations) change when the edit is written, so the edits may come in any order. */
struct cubin_edit {
    const struct cubin *cubin;
    struct buffer *contents; /* by section; without data while it is unchanged */
    struct function_change *changes;
    struct binding *bindings;
};

static inline struct function_change *change_of(const struct cubin_edit *edit,
                                                const struct function *function)
{
    return &edit->changes[function - edit->cubin->functions];
}

static inline struct binding *binding_of(const struct cubin_edit *edit,
                                         const struct variable *variable)
{
    return &edit->bindings[variable - edit->cubin->variables];
}

/* Appends the section's bytes as the edit has them so far. */
void edit_copy_section(const struct cubin_edit *edit, const struct section *section,
                       struct buffer *copy);

/* Whether a section of variables is written without room for its bound variables. */
bool edit_shrinks(const struct cubin_edit *edit, const struct section *section);

/* Lays such a section out in the empty `content`, and moves its variables in the symbol table. */
void edit_shrink(const struct cubin_edit *edit, const struct section *section,
                 struct buffer *symbols, struct buffer *content);

/* Takes over `content` and leaves it empty. */
void edit_set_section(struct cubin_edit *edit, const struct section *section,
                      struct buffer *content);
