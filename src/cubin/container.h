/* The ELF file around a cubin: header, sections, segments and symbols, with every range checked. */
#pragma once

#include "base/buffer.h"

#include <elf.h>
#include <stdint.h>
#include <string.h>

enum {
    ABI_CUDA_12 = 7,
    ABI_CUDA_13 = 8,
};

struct section {
    Elf64_Shdr header;
    const char *name;
    const uint8_t *bytes;
    size_t file_size; /* 0 for a section that only takes memory */
    /* The section whose file bytes this one shares, or NULL. Only .nv.merc.* copies do that, and
       we neither interpret nor change those. */
    const struct section *alias;
};

struct symbol {
    Elf64_Sym entry;
    const char *name;
    const struct section *section; /* NULL if it is undefined or absolute */
};

/* A run of the file: a section, or one of the two header tables. */
struct extent {
    uint64_t offset;
    uint64_t size;
    size_t part; /* a section's index, or one of the numbers that follow the last */
};

struct container {
    const uint8_t *image;
    size_t size;
    Elf64_Ehdr header;
    struct section *sections;
    size_t section_count;
    Elf64_Phdr *segments;
    size_t segment_count;
    const struct section *symbol_table;
    struct symbol *symbols;
    size_t symbol_count;
    struct extent *extents; /* in file order, without aliases; they do not overlap */
    size_t extent_count;
};

/* The caller frees `elf` after a failure too. */
bool container_read(struct container *elf, const void *image, size_t size, struct error *err);
void container_free(struct container *elf);

/* Fails unless the image starts like a cubin. The error says what kind of file it is. */
bool container_identify(const uint8_t *image, size_t size, struct error *err);

static inline size_t section_index(const struct container *elf, const struct section *section)
{
    return (size_t)(section - elf->sections);
}

static inline size_t section_table_part(const struct container *elf)
{
    return elf->section_count;
}

static inline size_t segment_table_part(const struct container *elf)
{
    return elf->section_count + 1;
}

static inline bool has_prefix(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

static inline bool is_mercury_copy(const struct section *section)
{
    return has_prefix(section->name, ".nv.merc.");
}

static inline bool is_relocation_table(const struct section *section)
{
    return section->header.sh_type == SHT_REL || section->header.sh_type == SHT_RELA;
}

static inline size_t relocation_size(const struct section *table)
{
    return table->header.sh_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
}

/* Code, constants or initialised variables, as opposed to tables that describe them. */
bool is_loaded(const struct section *section);

/* Whether `count` bytes at `offset` lie within `size`. It cannot overflow. */
static inline bool range_fits(uint64_t offset, uint64_t count, uint64_t size)
{
    return offset <= size && count <= size - offset;
}
