/* The sections that stay are numbered afresh. Symbols of dropped sections are blanked here, and
   compact.c removes them if it knows every table in which the cubin holds symbol numbers. */
#include "cubin/carve.h"

#include "cubin/compact.h"
#include "cubin/layout.h"
#include "cubin/model.h"

#include <stdlib.h>

enum {
    DROPPED = 0,
    /* From CUDA 13, the top byte of e_flags is the number of the note that names the target. */
    FLAGS_NOTE_SHIFT = 24,
};

struct carver {
    const struct cubin *cubin;
    const struct container *elf;
    const struct function *kernel;
    uint32_t *new_index; /* by section */
    struct revision revision;
};

static bool is_code(const struct section *section)
{
    return section->header.sh_flags & SHF_EXECINSTR;
}

/* Whether sh_info is the number of a section that this one belongs to. */
static bool has_parent(const struct container *elf, const struct section *section)
{
    return section != elf->symbol_table && !is_code(section) && section->header.sh_info > 0 &&
           section->header.sh_info < elf->section_count;
}

static bool is_debug_data(const struct section *section)
{
    return has_prefix(section->name, ".debug_") || has_prefix(section->name, ".nv_debug_");
}

static bool is_unwanted(const struct carver *carver, const struct section *section)
{
    const struct container *elf = carver->elf;
    if (is_relocation_table(section) && has_parent(elf, section))
        section = &elf->sections[section->header.sh_info];
    const struct function *owner = has_parent(elf, section)
                                       ? function_owning(carver->cubin, section)
                                       : carver->cubin->by_section[section_index(elf, section)];
    return is_debug_data(section) || (owner && owner->view.is_kernel && owner != carver->kernel);
}

static bool is_dropped(const struct carver *carver, const struct section *section)
{
    size_t index = section_index(carver->elf, section);
    return index > 0 && carver->new_index[index] == DROPPED;
}

static bool is_dropped_symbol(const struct carver *carver, size_t index)
{
    const struct container *elf = carver->elf;
    return index < elf->symbol_count && elf->symbols[index].section &&
           is_dropped(carver, elf->symbols[index].section);
}

static bool choose_sections(const struct carver *carver, struct error *err)
{
    uint32_t kept = 1;
    for (size_t i = 1; i < carver->elf->section_count; i++) {
        const struct section *section = &carver->elf->sections[i];
        if (is_mercury_copy(section))
            return fail(err, "section %s is of a kind that we do not interpret", section->name);
        if (is_unwanted(carver, section))
            revision_table(&carver->revision, section);
        else
            carver->new_index[i] = kept++;
    }
    return true;
}

static bool check_references(const struct carver *carver, struct error *err)
{
    for (size_t i = 0; i < carver->cubin->relocation_count; i++) {
        const struct relocation *relocation = &carver->cubin->relocations[i];
        Elf64_Rel entry;
        memcpy(&entry, relocation->entry, sizeof entry);
        size_t symbol = ELF64_R_SYM(entry.r_info);
        if (!is_dropped(carver, relocation->table) && is_dropped_symbol(carver, symbol))
            return fail(err, "section %s refers to %s", relocation->target->name,
                        carver->elf->symbols[symbol].name);
    }
    return true;
}

static void filter_symbols(const struct carver *carver)
{
    const struct container *elf = carver->elf;
    struct buffer *table = revision_table(&carver->revision, elf->symbol_table);
    for (size_t i = 0; i < elf->symbol_count; i++) {
        Elf64_Sym entry = elf->symbols[i].entry;
        if (elf->symbols[i].section)
            entry.st_shndx = (Elf64_Section)carver->new_index[entry.st_shndx];
        buffer_append(table, is_dropped_symbol(carver, i) ? &(Elf64_Sym){0} : &entry, sizeof entry);
    }
}

/* An attribute about a function holds the function's symbol and one figure. */
static void filter_attributes(const struct carver *carver, const struct section *section)
{
    struct buffer *records = revision_table(&carver->revision, section);
    struct attribute attribute = {0};
    while (attributes_next(section->bytes, section->file_size, &attribute)) {
        if (attribute.word_count != 2 || !is_dropped_symbol(carver, attribute_word(&attribute, 0)))
            buffer_append(records, attribute.record, attribute.size);
    }
}

/* A row of the call graph, or of the table of prototypes, starts with a function's symbol. */
static void filter_rows(const struct carver *carver, const struct section *section)
{
    struct buffer *rows = revision_table(&carver->revision, section);
    uint32_t row[2];
    for (size_t at = 0; at + sizeof row <= section->file_size; at += sizeof row) {
        memcpy(row, section->bytes + at, sizeof row);
        if (!is_dropped_symbol(carver, row[0]))
            buffer_append(rows, row, sizeof row);
    }
}

static void filter_tables(const struct carver *carver)
{
    for (size_t i = 1; i < carver->elf->section_count; i++) {
        const struct section *section = &carver->elf->sections[i];
        if (section == carver->elf->symbol_table)
            filter_symbols(carver);
        else if (section == carver->cubin->attributes)
            filter_attributes(carver, section);
        else if (strcmp(section->name, ".nv.callgraph") == 0 ||
                 strcmp(section->name, ".nv.prototype") == 0)
            filter_rows(carver, section);
    }
}

static void renumber_sections(const struct carver *carver, char *file)
{
    const struct container *elf = carver->elf;
    Elf64_Ehdr header;
    memcpy(&header, file, sizeof header);
    char *table = file + header.e_shoff;
    header.e_shstrndx = (Elf64_Half)carver->new_index[header.e_shstrndx];
    uint32_t note = header.e_flags >> FLAGS_NOTE_SHIFT;
    if (note < elf->section_count && elf->sections[note].header.sh_type == SHT_NOTE)
        header.e_flags -= (note - carver->new_index[note]) << FLAGS_NOTE_SHIFT;
    header.e_shnum = 1;
    for (size_t i = 1; i < elf->section_count; i++) {
        if (is_dropped(carver, &elf->sections[i]))
            continue;
        Elf64_Shdr entry;
        memcpy(&entry, table + i * sizeof entry, sizeof entry);
        if (entry.sh_link < elf->section_count)
            entry.sh_link = carver->new_index[entry.sh_link];
        if (has_parent(elf, &elf->sections[i]))
            entry.sh_info = carver->new_index[entry.sh_info];
        memcpy(table + header.e_shnum++ * sizeof entry, &entry, sizeof entry);
    }
    memcpy(file, &header, sizeof header);
}

static bool carve(const struct carver *carver, struct buffer *image, struct error *err)
{
    const struct container *elf = carver->elf;
    if (elf->header.e_shnum != elf->section_count || elf->header.e_shstrndx >= elf->section_count)
        return fail(err, "it numbers its sections in the extended way");
    if (!choose_sections(carver, err) || !check_references(carver, err))
        return false;
    filter_tables(carver);
    struct buffer loose = {0};
    struct error ignored;
    bool ok = revision_write(&carver->revision, &loose, err);
    if (ok) {
        renumber_sections(carver, loose.data);
        if (!cubin_compact(loose.data, loose.size, image, &ignored))
            buffer_append(image, loose.data, loose.size);
    }
    buffer_free(&loose);
    return ok && (!image->failed || fail_memory(err));
}

bool cubin_carve(const struct cubin *cubin, const struct cubin_function *kernel,
                 struct buffer *image, struct error *err)
{
    struct carver carver = {
        .cubin = cubin,
        .elf = &cubin->elf,
        .kernel = (const struct function *)kernel,
        .new_index = calloc(cubin->elf.section_count, sizeof *carver.new_index),
    };
    bool ok = revision_init(&carver.revision, carver.elf, err) &&
              (carver.new_index || fail_memory(err)) && carve(&carver, image, err);
    revision_free(&carver.revision);
    free(carver.new_index);
    return ok;
}
