/* The scratch map: names for ranges of scratch, which may overlap. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

struct vliw_variable {
    uint32_t address;
    uint32_t length;
    char *name;
    char *spelling; /* as a slot's operand shows it */
    size_t spelling_size;
};

struct vliw_variables {
    struct vliw_variable *list; /* in the map's order */
    size_t count;

    /* Made by vliw_variables_index. */
    struct vliw_ranked_variable *by_address;
    uint32_t *rank_after; /* for each address, how many variables start at it or before */
    size_t address_count; /* up to the last start */
};

bool vliw_variables_add(struct vliw_variables *variables, int64_t address, const char *name,
                        int64_t length, struct error *err);

/* Call after the last add, and before the look-ups below. */
bool vliw_variables_index(struct vliw_variables *variables, struct error *err);

/* The variable that starts at the address, or NULL. */
const struct vliw_variable *vliw_variable_at(const struct vliw_variables *variables,
                                             int64_t address);

/* Sets the bit of each variable, by its place in `list`, that holds any of the words. */
void vliw_variables_mark(const struct vliw_variables *variables, size_t address, size_t count,
                         uint64_t *marks);

void vliw_variables_free(struct vliw_variables *variables);
