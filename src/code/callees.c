#include "code/callees.h"

#include <stdlib.h>
#include <string.h>

static bool add_function(struct call_tree *tree, const struct sass_arch *arch,
                         const struct cubin_function *source, struct error *err)
{
    for (size_t i = 0; i < tree->count; i++) {
        if (tree->functions[i].source == source)
            return true;
    }
    struct function *functions = realloc(tree->functions, (tree->count + 1) * sizeof *functions);
    if (!functions)
        return fail_memory(err);
    tree->functions = functions;

    struct function *added = &functions[tree->count++];
    if (!function_decode(added, arch, source, err))
        return source->is_kernel ? false : fail_at(err, "its callee %s", source->name);
    if (tree->count > 1)
        added->first_opcode_id = added[-1].first_opcode_id + added[-1].count;
    regset_add(&tree->named, &added->named);
    return true;
}

/* The device runtime's entries, which are also given kernels that the code does not name. */
static bool launches_kernels(const char *symbol)
{
    return strncmp(symbol, "__cudaCDP2LaunchDevice", strlen("__cudaCDP2LaunchDevice")) == 0 ||
           strncmp(symbol, "cudaLaunchDevice", strlen("cudaLaunchDevice")) == 0;
}

static bool follow_relocations(struct call_tree *tree, size_t index, struct error *err)
{
    const struct cubin_function *source = tree->functions[index].source;
    for (size_t i = 0; i < source->relocation_count; i++) {
        const struct cubin_code_relocation *relocation = &source->relocations[i];
        const struct cubin_function *target = relocation->function;
        tree->takes_addresses |= relocation->is_pointer;
        if (relocation->is_descriptor || launches_kernels(relocation->symbol))
            return fail(err, "it launches kernels from the device");
        if (!target || target == source || relocation->is_pointer)
            continue;
        if (!relocation->is_call || target->is_kernel)
            return fail(err, "it refers to %s in a way that is not known", target->name);
        if (!add_function(tree, tree->functions[index].arch, target, err))
            return false;
    }
    return true;
}

static bool add_pointer_targets(struct call_tree *tree, const struct cubin *cubin,
                                struct error *err)
{
    for (size_t i = 0; i < cubin_function_count(cubin); i++) {
        const struct cubin_function *target = cubin_function_at(cubin, i);
        if (!target->is_address_taken)
            continue;
        if (!add_function(tree, tree->functions[0].arch, target, err))
            return false;
        tree->pointer_targets++;
    }
    return true;
}

bool call_tree_decode(struct call_tree *tree, const struct cubin *cubin,
                      const struct cubin_function *kernel, struct error *err)
{
    *tree = (struct call_tree){0};
    if (!sass_dialect_find(cubin_sm(cubin)))
        return fail(err, "sm_%u is not supported", cubin_sm(cubin));
    bool ok = add_function(tree, sass_arch_find(cubin_sm(cubin)), kernel, err);
    for (size_t i = 0; ok && i < tree->count; i++) {
        ok = follow_relocations(tree, i, err);
        if (ok && tree->functions[i].calls_through_pointers && tree->pointer_targets == 0)
            ok = add_pointer_targets(tree, cubin, err);
    }
    return ok;
}

void call_tree_free(struct call_tree *tree)
{
    for (size_t i = 0; i < tree->count; i++)
        function_free(&tree->functions[i]);
    free(tree->functions);
    *tree = (struct call_tree){0};
}
