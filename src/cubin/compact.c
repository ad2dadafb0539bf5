#include "cubin/compact.h"

#include "cubin/layout.h"
#include "cubin/model.h"

#include <stdlib.h>

enum {
    CALL_EDGES = -1, /* the call graph's first part; the others have offsets of names */
    TEXT_SYMBOL_MASK = (1 << TEXT_REGISTERS_SHIFT) - 1,
};

struct compactor {
    struct container elf;
    struct revision revision;
    uint32_t *numbers; /* by symbol, and one past the last: how many before it stay */
    uint32_t *names;   /* by section */
};

static uint32_t renumbered(const struct compactor *compactor, uint64_t symbol)
{
    return symbol <= compactor->elf.symbol_count ? compactor->numbers[symbol] : (uint32_t)symbol;
}

static uint32_t add_name(const struct compactor *compactor, size_t table_index, const char *name)
{
    struct buffer *table =
        revision_table(&compactor->revision, &compactor->elf.sections[table_index]);
    if (table->size == 0)
        buffer_putc(table, '\0');
    uint32_t offset = *name ? (uint32_t)table->size : 0;
    buffer_append(table, name, *name ? strlen(name) + 1 : 0);
    return offset;
}

static void compact_symbols(const struct compactor *compactor)
{
    const struct container *elf = &compactor->elf;
    struct buffer *table = revision_table(&compactor->revision, elf->symbol_table);
    for (size_t i = 0; i < elf->symbol_count; i++) {
        Elf64_Sym entry = elf->symbols[i].entry;
        bool stays = i == 0 || memcmp(&entry, &(Elf64_Sym){0}, sizeof entry) != 0;
        compactor->numbers[i + 1] = compactor->numbers[i] + stays;
        if (!stays)
            continue;
        entry.st_name =
            add_name(compactor, elf->symbol_table->header.sh_link, elf->symbols[i].name);
        buffer_append(table, &entry, sizeof entry);
    }
}

static bool renumber_attributes(const struct compactor *compactor, struct buffer *records,
                                struct error *err)
{
    struct attribute attribute = {0};
    if (!attributes_check(records->data, records->size, err))
        return false;
    while (attributes_next(records->data, records->size, &attribute)) {
        size_t count = 0;
        if (!attribute_count_symbols(&attribute, &count))
            return fail(err, "attribute 0x%02x may name a symbol", attribute.id);
        for (size_t i = 0; i < count; i++)
            attribute_set_word(records, &attribute, i,
                               renumbered(compactor, attribute_word(&attribute, i)));
    }
    return true;
}

static void renumber_relocations(const struct compactor *compactor, struct buffer *table,
                                 size_t entry_size)
{
    for (size_t at = 0; at + entry_size <= table->size; at += entry_size) {
        Elf64_Rel entry;
        memcpy(&entry, table->data + at, sizeof entry);
        entry.r_info = ELF64_R_INFO(renumbered(compactor, ELF64_R_SYM(entry.r_info)),
                                    ELF64_R_TYPE(entry.r_info));
        memcpy(table->data + at, &entry, sizeof entry);
    }
}

/* In the call graph, a row with no caller starts a new part, which its negative number names. */
static bool renumber_calls(const struct compactor *compactor, struct buffer *rows,
                           struct error *err)
{
    int32_t part = 0;
    uint32_t row[2];
    for (size_t at = 0; at + sizeof row <= rows->size; at += sizeof row) {
        memcpy(row, rows->data + at, sizeof row);
        if (row[0] == 0) {
            part = (int32_t)row[1];
            continue;
        }
        if (part != CALL_EDGES)
            return fail(err, "it has more than direct calls");
        uint32_t edge[] = {renumbered(compactor, row[0]), renumbered(compactor, row[1])};
        memcpy(rows->data + at, edge, sizeof edge);
    }
    return true;
}

/* Judged by the section's type, since not every producer sets sh_link to the symbol table. */
static bool names_no_symbols(const struct section *section)
{
    const Elf64_Shdr *header = &section->header;
    return section->file_size == 0 || header->sh_flags & SHF_ALLOC ||
           header->sh_type == SHT_STRTAB || header->sh_type == SHT_NOTE ||
           strcmp(section->name, ".nv.compat") == 0 || strcmp(section->name, ".nv.rel.action") == 0;
}

static bool renumber_section(const struct compactor *compactor, const struct section *section,
                             struct error *err)
{
    if (section == compactor->elf.symbol_table || names_no_symbols(section))
        return true;
    struct buffer *copy = revision_table(&compactor->revision, section);
    buffer_append(copy, section->bytes, section->file_size);
    if (is_relocation_table(section)) {
        renumber_relocations(compactor, copy, relocation_size(section));
        return true;
    }
    if (section->header.sh_type == SHT_CUDA_INFO)
        return renumber_attributes(compactor, copy, err);
    if (strcmp(section->name, ".nv.callgraph") == 0)
        return renumber_calls(compactor, copy, err);
    return fail(err, "it may name symbols");
}

static void renumber_headers(const struct compactor *compactor, char *file)
{
    const struct container *elf = &compactor->elf;
    Elf64_Ehdr header;
    memcpy(&header, file, sizeof header);
    for (size_t i = 0; i < elf->section_count; i++) {
        Elf64_Shdr entry;
        char *place = file + header.e_shoff + i * sizeof entry;
        memcpy(&entry, place, sizeof entry);
        entry.sh_name = compactor->names[i];
        if (&elf->sections[i] == elf->symbol_table)
            entry.sh_info = renumbered(compactor, entry.sh_info);
        else if (entry.sh_flags & SHF_EXECINSTR)
            entry.sh_info = (entry.sh_info & ~(uint32_t)TEXT_SYMBOL_MASK) |
                            renumbered(compactor, entry.sh_info & TEXT_SYMBOL_MASK);
        memcpy(place, &entry, sizeof entry);
    }
}

static bool compact(struct compactor *compactor, struct buffer *image, struct error *err)
{
    const struct container *elf = &compactor->elf;
    compact_symbols(compactor);
    for (size_t i = 0; i < elf->section_count; i++) {
        compactor->names[i] = add_name(compactor, elf->header.e_shstrndx, elf->sections[i].name);
        if (!renumber_section(compactor, &elf->sections[i], err))
            return fail_at(err, "section %s", elf->sections[i].name);
    }
    size_t start = image->size;
    compactor->revision.closes_gaps = true;
    if (!revision_write(&compactor->revision, image, err))
        return false;
    renumber_headers(compactor, image->data + start);
    return true;
}

bool cubin_compact(const void *bytes, size_t size, struct buffer *image, struct error *err)
{
    struct compactor compactor = {0};
    const struct container *elf = &compactor.elf;
    bool ok = container_read(&compactor.elf, bytes, size, err) &&
              revision_init(&compactor.revision, elf, err);
    if (ok) {
        compactor.numbers = calloc(elf->symbol_count + 1, sizeof *compactor.numbers);
        compactor.names = calloc(elf->section_count, sizeof *compactor.names);
        ok = compactor.numbers && compactor.names ? compact(&compactor, image, err)
                                                  : fail_memory(err);
    }
    revision_free(&compactor.revision);
    container_free(&compactor.elf);
    free(compactor.numbers);
    free(compactor.names);
    return ok;
}
