/* Finds a cubin's variables, by symbol and by address. */
#include "base/util.h"
#include "cubin/model.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    STT_CUDA_OBJECT = 13, /* until it is linked */
};

/* How nvcc, libdevice, Clang and Triton name string literals and read-only tables. */
static const char *const compiler_prefixes[] = {
    "$str",       "_$_str",        "__unnamed_",     "__cudart_",   "__const_$",
    "__const__Z", "printfFormat_", "assertMessage_", "assertFile_", "assertFunc_",
};

static bool is_compiler_data(const struct symbol *symbol)
{
    if (ELF64_ST_BIND(symbol->entry.st_info) != STB_LOCAL || symbol->section->file_size == 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(compiler_prefixes); i++)
        if (has_prefix(symbol->name, compiler_prefixes[i]))
            return true;
    return false;
}

static bool is_user_bank(const struct section *section)
{
    return strcmp(section->name, ".nv.constant3") == 0;
}

static bool is_variable(const struct symbol *symbol)
{
    unsigned type = ELF64_ST_TYPE(symbol->entry.st_info);
    return (type == STT_OBJECT || type == STT_CUDA_OBJECT) && symbol->section &&
           (has_prefix(symbol->section->name, ".nv.global") || is_user_bank(symbol->section));
}

/* Variables can share an offset when one is empty or an alias; the largest comes last. */
static int compare_symbols(const struct symbol *a, const struct symbol *b)
{
    if (a->section != b->section)
        return a->section < b->section ? -1 : 1;
    if (a->entry.st_value != b->entry.st_value)
        return a->entry.st_value < b->entry.st_value ? -1 : 1;
    if (a->entry.st_size != b->entry.st_size)
        return a->entry.st_size < b->entry.st_size ? -1 : 1;
    return (a > b) - (a < b);
}

static int compare_variables(const void *left, const void *right)
{
    const struct variable *a = left;
    const struct variable *b = right;
    return compare_symbols(a->symbol, b->symbol);
}

bool variables_read(struct cubin *cubin, struct error *err)
{
    const struct container *elf = &cubin->elf;
    size_t count = 0;
    for (size_t i = 0; i < elf->symbol_count; i++)
        count += is_variable(&elf->symbols[i]);
    cubin->variables = calloc(count + 1, sizeof *cubin->variables);
    if (!cubin->variables)
        return fail_memory(err);

    for (size_t i = 0; i < elf->symbol_count; i++) {
        const struct symbol *symbol = &elf->symbols[i];
        if (!is_variable(symbol))
            continue;
        const Elf64_Sym *entry = &symbol->entry;
        if (!range_fits(entry->st_value, entry->st_size, symbol->section->header.sh_size))
            return fail(err, "symbol %s: %" PRIu64 " bytes at %" PRIu64 " run past the end of %s",
                        symbol->name, entry->st_size, entry->st_value, symbol->section->name);
        cubin->variables[cubin->variable_count++] = (struct variable){
            .view.name = symbol->name,
            .view.size = entry->st_size,
            .view.is_constant = is_user_bank(symbol->section),
            .view.is_compiler_data = is_compiler_data(symbol),
            .symbol = symbol,
        };
    }
    qsort(cubin->variables, count, sizeof *cubin->variables, compare_variables);
    return true;
}

struct variable *variable_holding(const struct cubin *cubin, const struct section *section,
                                  uint64_t offset)
{
    size_t low = 0;
    size_t high = cubin->variable_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct symbol *symbol = cubin->variables[middle].symbol;
        if (symbol->section < section ||
            (symbol->section == section && symbol->entry.st_value <= offset))
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return NULL;
    struct variable *variable = &cubin->variables[low - 1];
    bool holds = variable->symbol->section == section &&
                 offset - variable->symbol->entry.st_value <= variable->view.size;
    return holds ? variable : NULL;
}

struct variable *variable_of_symbol(const struct cubin *cubin, const struct symbol *symbol,
                                    uint64_t addend)
{
    if (is_variable(symbol))
        return bsearch(&(struct variable){.symbol = symbol}, cubin->variables,
                       cubin->variable_count, sizeof *cubin->variables, compare_variables);
    if (symbol->section && ELF64_ST_TYPE(symbol->entry.st_info) == STT_SECTION)
        return variable_holding(cubin, symbol->section, symbol->entry.st_value + addend);
    return NULL;
}
