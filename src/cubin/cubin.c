#include "cubin/model.h"

#include <stdlib.h>

static int compare_names(const void *left, const void *right)
{
    const struct function *const *a = left;
    const struct function *const *b = right;
    return strcmp((*a)->view.name, (*b)->view.name);
}

static bool index_names(struct cubin *cubin, struct error *err)
{
    cubin->by_name = calloc(cubin->function_count + 1, sizeof(struct function *));
    if (!cubin->by_name)
        return fail_memory(err);
    for (size_t i = 0; i < cubin->function_count; i++)
        cubin->by_name[i] = &cubin->functions[i];
    qsort(cubin->by_name, cubin->function_count, sizeof(struct function *), compare_names);
    return true;
}

struct cubin *cubin_parse(const void *image, size_t size, struct error *err)
{
    struct cubin *cubin = calloc(1, sizeof *cubin);
    if (!cubin) {
        (void)fail_memory(err);
        return NULL;
    }
    if (container_read(&cubin->elf, image, size, err) && functions_read(cubin, err) &&
        variables_read(cubin, err) && relocations_read(cubin, err) && index_names(cubin, err))
        return cubin;
    cubin_free(cubin);
    return NULL;
}

void cubin_free(struct cubin *cubin)
{
    if (!cubin)
        return;
    for (size_t i = 0; i < cubin->function_count; i++) {
        struct function *function = &cubin->functions[i];
        array_free(&function->local_functions);
        array_free(&function->jump_tables);
        array_free(&function->jump_targets);
        array_free(&function->relocations);
    }
    free(cubin->functions);
    free(cubin->by_section);
    free(cubin->by_name);
    free(cubin->variables);
    free(cubin->relocations);
    container_free(&cubin->elf);
    free(cubin);
}

unsigned cubin_sm(const struct cubin *cubin)
{
    const Elf64_Ehdr *header = &cubin->elf.header;
    unsigned shift = header->e_ident[EI_ABIVERSION] == ABI_CUDA_12 ? 0 : 8;
    return header->e_flags >> shift & 0xff;
}

bool cubin_has_mercury(const struct cubin *cubin)
{
    for (size_t i = 0; i < cubin->elf.section_count; i++) {
        if (is_mercury_copy(&cubin->elf.sections[i]))
            return true;
    }
    return false;
}

size_t cubin_function_count(const struct cubin *cubin)
{
    return cubin->function_count;
}

const struct cubin_function *cubin_function_at(const struct cubin *cubin, size_t index)
{
    return &cubin->functions[index].view;
}

const struct cubin_function *cubin_find_function(const struct cubin *cubin, const char *name)
{
    const struct function *wanted = &(struct function){.view.name = name};
    struct function **found = bsearch(&wanted, cubin->by_name, cubin->function_count,
                                      sizeof(struct function *), compare_names);
    return found ? &(*found)->view : NULL;
}

size_t cubin_variable_count(const struct cubin *cubin)
{
    return cubin->variable_count;
}

const struct cubin_variable *cubin_variable_at(const struct cubin *cubin, size_t index)
{
    return &cubin->variables[index].view;
}
