/* Prints a line of JSON for each store by which a cubin's kernels may write computed numbers. */
#include "base/file.h"
#include "code/float_flow.h"

#include <stdint.h>
#include <stdio.h>

static void print_store(const struct function *function, const struct stored_floats *store)
{
    printf("{\"kernel\":\"%s\",\"index\":%u,\"op\":\"%s\",\"facts\":%u,\"mma\":\"%s\",\"places\":[",
           function->source->name, store->index, sass_op_name(function->insns[store->index].op),
           store->facts, store->mma ? sass_op_name(function->insns[store->mma - 1].op) : "");
    for (unsigned i = 0; i < store->count; i++)
        printf("%s%u", i ? "," : "", store->places[i]);
    puts("]}");
}

static bool print_stores(const struct cubin *cubin, const struct cubin_function *source,
                         struct error *err)
{
    struct function function;
    struct stored_floats_list stores = {0};
    bool ok = function_decode(&function, sass_arch_find(cubin_sm(cubin)), source, err) &&
              function_analyse(&function, source->registers, source->registers, err) &&
              float_flow_find_stores(&function, &stores, err);
    for (size_t i = 0; i < stores.count; i++)
        print_store(&function, &stores.items[i]);
    array_free(&stores);
    function_free(&function);
    return ok;
}

int main(int argc, char **argv)
{
    struct buffer image = {0};
    struct error err = {"usage: stored_floats CUBIN"};
    struct cubin *cubin = argc == 2 && file_read(argv[1], SIZE_MAX, &image, &err)
                              ? cubin_parse(image.data, image.size, &err)
                              : NULL;
    bool ok = cubin != NULL;
    for (size_t i = 0; ok && i < cubin_function_count(cubin); i++)
        ok = print_stores(cubin, cubin_function_at(cubin, i), &err);
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    cubin_free(cubin);
    buffer_free(&image);
    return !ok;
}
