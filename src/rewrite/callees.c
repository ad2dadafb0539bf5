#include "rewrite/callees.h"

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
    return true;
}

static bool follow_relocations(struct call_tree *tree, size_t index, struct error *err)
{
    const struct cubin_function *source = tree->functions[index].source;
    for (size_t i = 0; i < source->relocation_count; i++) {
        const struct cubin_code_relocation *relocation = &source->relocations[i];
        const struct cubin_function *target = relocation->function;
        if (!target || target == source)
            continue;
        if (target->is_kernel)
            return fail(err, "it launches kernels from the device");
        /* The pointer would lead into the twin, and other kernels could come to call it. */
        if (!relocation->is_call)
            return fail(err, "it takes the address of the separately compiled %s", target->name);
        if (!add_function(tree, tree->functions[index].arch, target, err))
            return false;
    }
    return true;
}

/* A pointer leads into the original module, whose code has no probes. Were a warp to exit there,
   it would never hand back its chunk. */
static bool check_pointer_targets(struct call_tree *tree, const struct cubin *cubin,
                                  struct error *err)
{
    for (size_t i = 0; i < cubin_function_count(cubin); i++) {
        const struct cubin_function *target = cubin_function_at(cubin, i);
        if (target->is_kernel)
            continue;
        struct function function;
        bool ok = function_decode(&function, tree->functions[0].arch, target, err);
        for (uint32_t at = 0; ok && at < function.count; at++) {
            if (function.insns[at].flow == FLOW_EXIT)
                ok = fail(err, "it can end a thread");
        }
        regset_add(&tree->named, &function.named);
        function_free(&function);
        if (!ok)
            return fail_at(err, "it may call %s through a pointer", target->name);
        tree->calls_through_pointers = true;
    }
    return true;
}

bool call_tree_decode(struct call_tree *tree, const struct cubin *cubin,
                      const struct cubin_function *kernel, struct error *err)
{
    *tree = (struct call_tree){0};
    const struct sass_arch *arch = sass_arch_find(cubin_sm(cubin));
    if (!arch)
        return fail(err, "sm_%u is not supported", cubin_sm(cubin));
    if (!add_function(tree, arch, kernel, err))
        return false;
    bool uses_pointers = false;
    for (size_t i = 0; i < tree->count; i++) {
        regset_add(&tree->named, &tree->functions[i].named);
        uses_pointers |= tree->functions[i].calls_through_pointers;
        if (!follow_relocations(tree, i, err))
            return false;
    }
    return !uses_pointers || check_pointer_targets(tree, cubin, err);
}

void call_tree_free(struct call_tree *tree)
{
    for (size_t i = 0; i < tree->count; i++)
        function_free(&tree->functions[i]);
    free(tree->functions);
    *tree = (struct call_tree){0};
}
