/* Writes a cubin again with new content for some of its sections. Private to this folder. */
#pragma once

#include "cubin/container.h"

/* The arrays are by section. */
struct revision {
    const struct container *elf;
    const struct buffer **contents; /* NULL for a section that keeps its bytes */
    struct buffer *tables;          /* the contents that are made afresh */
    uint64_t *offsets;              /* in the file, once it is written */
    bool closes_gaps;               /* leaves out the bytes that belong to no section */
};

/* The caller frees `revision` after a failure too. */
bool revision_init(struct revision *revision, const struct container *elf, struct error *err);
void revision_free(struct revision *revision);

/* The buffer that takes the place of the section's bytes. It starts empty. For a section that
   only takes memory, only its size counts. */
struct buffer *revision_table(const struct revision *revision, const struct section *section);

/* Appends the file to `image`. Indices, order and alignment stay. */
bool revision_write(const struct revision *revision, struct buffer *image, struct error *err);
