#include "cubin/container.h"

#include "base/util.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    /* Until they are linked, these sections have types of their own in place of SHT_NOBITS. */
    SHT_CUDA_GLOBAL = SHT_LOPROC + 0x7,
    SHT_CUDA_LOCAL = SHT_LOPROC + 0x9,
    SHT_CUDA_SHARED = SHT_LOPROC + 0xa,
    SHT_CUDA_RESERVED_SHARED = SHT_LOPROC + 0x15,

    /* Until they are linked, these sections have types of their own in place of SHT_PROGBITS. */
    SHT_CUDA_GLOBAL_INIT = SHT_LOPROC + 0x8,
    SHT_CUDA_FIRST_BANK = SHT_LOPROC + 0x64,
    SHT_CUDA_LAST_BANK = SHT_CUDA_FIRST_BANK + 17,

    SEGMENT_LIMIT = 64,
};

static bool takes_file_space(const Elf64_Shdr *header)
{
    switch (header->sh_type) {
    case SHT_NULL:
    case SHT_NOBITS:
    case SHT_CUDA_GLOBAL:
    case SHT_CUDA_LOCAL:
    case SHT_CUDA_SHARED:
    case SHT_CUDA_RESERVED_SHARED:
        return false;
    default:
        return true;
    }
}

bool is_loaded(const struct section *section)
{
    uint32_t type = section->header.sh_type;
    bool has_content = type == SHT_PROGBITS || type == SHT_CUDA_GLOBAL_INIT ||
                       (type >= SHT_CUDA_FIRST_BANK && type <= SHT_CUDA_LAST_BANK);
    return has_content && (section->header.sh_flags & SHF_ALLOC) && !is_mercury_copy(section);
}

static bool check_range(const struct container *elf, uint64_t offset, uint64_t count,
                        struct error *err)
{
    if (range_fits(offset, count, elf->size))
        return true;
    return fail(err,
                "%" PRIu64 " bytes at byte %" PRIu64 " run past the end of the file, which "
                "has %zu bytes; it is truncated or corrupt",
                count, offset, elf->size);
}

static bool check_entry_size(uint64_t found, size_t expected, struct error *err)
{
    return found == expected ||
           fail(err, "entries have %" PRIu64 " bytes, not %zu", found, expected);
}

/* Copies entry `index` of a table whose range has been checked. */
static void read_entry(void *entry, size_t size, const uint8_t *table, size_t index)
{
    memcpy(entry, table + index * size, size);
}

static bool read_section_headers(struct container *elf, struct error *err)
{
    const Elf64_Ehdr *header = &elf->header;
    if (header->e_shnum == 0 || header->e_shnum >= SHN_LORESERVE)
        return fail(err, "ELF header: a cubin must have 1 to %d sections", SHN_LORESERVE - 1);
    if (!check_entry_size(header->e_shentsize, sizeof(Elf64_Shdr), err) ||
        !check_range(elf, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr), err))
        return fail_at(err, "section header table");

    elf->sections = calloc(header->e_shnum, sizeof *elf->sections);
    if (!elf->sections)
        return fail_memory(err);
    elf->section_count = header->e_shnum;
    for (size_t i = 0; i < elf->section_count; i++) {
        struct section *section = &elf->sections[i];
        read_entry(&section->header, sizeof section->header, elf->image + header->e_shoff, i);
        section->file_size = takes_file_space(&section->header) ? section->header.sh_size : 0;
        if (!check_range(elf, section->header.sh_offset, section->file_size, err))
            return fail_at(err, "section %zu", i);
        section->bytes = elf->image + section->header.sh_offset;
    }
    return true;
}

static const struct section *string_table(const struct container *elf, size_t index,
                                          struct error *err)
{
    const struct section *table = index < elf->section_count ? &elf->sections[index] : NULL;
    if (table && table->header.sh_type == SHT_STRTAB && table->file_size > 0 &&
        table->bytes[table->file_size - 1] == '\0')
        return table;
    error_set(err, "section %zu is not a whole string table", index);
    return NULL;
}

static bool read_name(const struct section *table, uint32_t offset, const char **name,
                      struct error *err)
{
    if (offset >= table->file_size)
        return fail(err, "its name is at byte %u of a table of %zu", offset, table->file_size);
    *name = (const char *)table->bytes + offset;
    return true;
}

static bool read_section_names(struct container *elf, struct error *err)
{
    const struct section *names = string_table(elf, elf->header.e_shstrndx, err);
    if (!names)
        return fail_at(err, "section names");
    for (size_t i = 0; i < elf->section_count; i++) {
        struct section *section = &elf->sections[i];
        if (!read_name(names, section->header.sh_name, &section->name, err))
            return fail_at(err, "section %zu", i);
    }
    return true;
}

static bool read_segments(struct container *elf, struct error *err)
{
    const Elf64_Ehdr *header = &elf->header;
    if (header->e_phnum == 0)
        return true;
    if (header->e_phnum > SEGMENT_LIMIT)
        return fail(err, "ELF header: a cubin may have %d program headers at most, not %u",
                    SEGMENT_LIMIT, header->e_phnum);
    if (!check_entry_size(header->e_phentsize, sizeof(Elf64_Phdr), err) ||
        !check_range(elf, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr), err))
        return fail_at(err, "program header table");

    elf->segments = calloc(header->e_phnum, sizeof *elf->segments);
    if (!elf->segments)
        return fail_memory(err);
    elf->segment_count = header->e_phnum;
    for (size_t i = 0; i < elf->segment_count; i++) {
        Elf64_Phdr *segment = &elf->segments[i];
        read_entry(segment, sizeof *segment, elf->image + header->e_phoff, i);
        if (!check_range(elf, segment->p_offset, segment->p_filesz, err))
            return fail_at(err, "program header %zu", i);
    }
    return true;
}

static bool read_symbol(struct container *elf, const struct section *names, size_t index,
                        struct error *err)
{
    struct symbol *symbol = &elf->symbols[index];
    read_entry(&symbol->entry, sizeof symbol->entry, elf->symbol_table->bytes, index);
    size_t home = symbol->entry.st_shndx;
    if (home != SHN_UNDEF && home < SHN_LORESERVE) {
        if (home >= elf->section_count)
            return fail(err, "its section, %zu, does not exist", home);
        symbol->section = &elf->sections[home];
    }
    return read_name(names, symbol->entry.st_name, &symbol->name, err);
}

static bool read_symbols(struct container *elf, struct error *err)
{
    const struct section *table = NULL;
    for (size_t i = 0; i < elf->section_count && !table; i++)
        if (elf->sections[i].header.sh_type == SHT_SYMTAB && !is_mercury_copy(&elf->sections[i]))
            table = &elf->sections[i];
    if (!table || table->file_size < sizeof(Elf64_Sym))
        return fail(err, "section header table: there is no symbol table");
    const struct section *names = string_table(elf, table->header.sh_link, err);
    if (!names || !check_entry_size(table->header.sh_entsize, sizeof(Elf64_Sym), err))
        return fail_at(err, "section %s", table->name);

    elf->symbol_table = table;
    elf->symbol_count = table->file_size / sizeof(Elf64_Sym);
    elf->symbols = calloc(elf->symbol_count, sizeof *elf->symbols);
    if (!elf->symbols)
        return fail_memory(err);
    for (size_t i = 0; i < elf->symbol_count; i++)
        if (!read_symbol(elf, names, i, err))
            return fail_at(err, "symbol %zu", i);
    return true;
}

/* At one offset, empty extents sort ahead of the extent that has bytes. */
static int compare_extents(const void *left, const void *right)
{
    const struct extent *a = left;
    const struct extent *b = right;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    return compare_u64(a->part, b->part);
}

static const char *part_name(const struct container *elf, size_t part)
{
    if (part < elf->section_count)
        return elf->sections[part].name;
    return part == section_table_part(elf) ? "section header table" : "program header table";
}

static bool join_aliases(struct container *elf, const struct extent *first,
                         const struct extent *second)
{
    if (first->offset != second->offset || first->size != second->size ||
        second->part >= elf->section_count || !is_mercury_copy(&elf->sections[second->part]))
        return false;
    elf->sections[second->part].alias = &elf->sections[first->part];
    return true;
}

/* Refuses any overlap but an alias, which keeps the work on a file linear in its size. */
static bool remove_aliases(struct container *elf, struct error *err)
{
    const struct extent *previous = NULL; /* the last one that has bytes */
    uint64_t end = sizeof elf->header;
    size_t kept = 0;
    for (size_t i = 0; i < elf->extent_count; i++) {
        struct extent extent = elf->extents[i];
        if (extent.size > 0 && extent.offset < end) {
            if (previous && join_aliases(elf, previous, &extent))
                continue;
            return fail(err, "%s overlaps %s at byte %" PRIu64, part_name(elf, extent.part),
                        previous ? part_name(elf, previous->part) : "the ELF header",
                        extent.offset);
        }
        elf->extents[kept++] = extent;
        if (extent.size > 0) {
            previous = &elf->extents[kept - 1];
            end = extent.offset + extent.size;
        }
    }
    elf->extent_count = kept;
    return true;
}

static bool order_extents(struct container *elf, struct error *err)
{
    struct extent *next = elf->extents = calloc(elf->section_count + 2, sizeof *elf->extents);
    if (!next)
        return fail_memory(err);
    for (size_t i = 0; i < elf->section_count; i++)
        *next++ = (struct extent){elf->sections[i].header.sh_offset, elf->sections[i].file_size, i};
    *next++ = (struct extent){elf->header.e_shoff, elf->section_count * sizeof(Elf64_Shdr),
                              section_table_part(elf)};
    if (elf->segment_count > 0)
        *next++ = (struct extent){elf->header.e_phoff, elf->segment_count * sizeof(Elf64_Phdr),
                                  segment_table_part(elf)};
    elf->extent_count = (size_t)(next - elf->extents);
    qsort(elf->extents, elf->extent_count, sizeof *elf->extents, compare_extents);
    return remove_aliases(elf, err);
}

bool container_read(struct container *elf, const void *image, size_t size, struct error *err)
{
    *elf = (struct container){.image = image, .size = size};
    if (!container_identify(image, size, err))
        return false;
    memcpy(&elf->header, image, sizeof elf->header);
    return read_section_headers(elf, err) && read_section_names(elf, err) &&
           read_segments(elf, err) && order_extents(elf, err) && read_symbols(elf, err);
}

void container_free(struct container *elf)
{
    free(elf->sections);
    free(elf->segments);
    free(elf->symbols);
    free(elf->extents);
}
