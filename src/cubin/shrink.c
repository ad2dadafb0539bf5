/* Variables that an edit has bound to other addresses need no room of their own. Their symbols
   stay, at a token size, since the driver's tables may name them. */
#include "base/util.h"
#include "cubin/changes.h"

enum {
    TOKEN_BYTES = 8,
    PAGE_BYTES = 4096,
};

static bool is_bound(const struct cubin_edit *edit, const struct variable *variable)
{
    return binding_of(edit, variable)->is_bound;
}

/* Shrinking moves the other variables. So each must be reached only through its own symbol, and no
   relocation may write into it. */
static bool may_move_variables(const struct cubin_edit *edit, const struct section *section)
{
    const struct cubin *cubin = edit->cubin;
    for (size_t i = 0; i < cubin->relocation_count; i++) {
        const struct relocation *relocation = &cubin->relocations[i];
        Elf64_Rel entry;
        memcpy(&entry, relocation->entry, sizeof entry);
        const struct symbol *symbol = &cubin->elf.symbols[ELF64_R_SYM(entry.r_info)];
        if (symbol->section == section && ELF64_ST_TYPE(symbol->entry.st_info) == STT_SECTION &&
            !(relocation->variable && is_bound(edit, relocation->variable)))
            return false;
        const struct variable *holder = relocation->target == section
                                            ? variable_holding(cubin, section, relocation->offset)
                                            : NULL;
        if (relocation->target == section && !(holder && is_bound(edit, holder)))
            return false;
    }
    return true;
}

bool edit_shrinks(const struct cubin_edit *edit, const struct section *section)
{
    const struct cubin *cubin = edit->cubin;
    uint64_t saving = 0;
    if (!has_prefix(section->name, ".nv.global") || cubin_has_mercury(cubin))
        return false;
    for (size_t i = 0; i < cubin->variable_count; i++) {
        const struct variable *variable = &cubin->variables[i];
        if (variable->symbol->section == section && is_bound(edit, variable))
            saving += variable->view.size - min_u64(variable->view.size, TOKEN_BYTES);
    }
    return saving >= PAGE_BYTES && may_move_variables(edit, section);
}

void edit_shrink(const struct cubin_edit *edit, const struct section *section,
                 struct buffer *symbols, struct buffer *content)
{
    const struct cubin *cubin = edit->cubin;
    for (size_t i = 0; i < cubin->variable_count && !symbols->failed; i++) {
        const struct variable *variable = &cubin->variables[i];
        if (variable->symbol->section != section)
            continue;
        Elf64_Sym entry = variable->symbol->entry;
        bool stays = !is_bound(edit, variable);
        uint64_t bits = entry.st_value | max_u64(section->header.sh_addralign, 1) | PAGE_BYTES;
        uint64_t start = round_up(content->size, stays ? bits & -bits : TOKEN_BYTES);
        entry.st_size = stays ? entry.st_size : min_u64(entry.st_size, TOKEN_BYTES);

        size_t growth = start + entry.st_size - content->size;
        char *room = buffer_reserve(content, growth);
        if (!room)
            return;
        memset(room, 0, growth);
        if (stays && section->file_size > 0)
            memcpy(content->data + start, section->bytes + entry.st_value, entry.st_size);
        content->size += growth;
        entry.st_value = start;
        memcpy(symbols->data + (variable->symbol - cubin->elf.symbols) * sizeof entry, &entry,
               sizeof entry);
    }
}
