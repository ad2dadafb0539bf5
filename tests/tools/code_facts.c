/* Prints a line of JSON for each of a cubin's stores of computed numbers, global accesses or waits.
 */
#include "base/file.h"
#include "code/float_flow.h"
#include "code/pointer_flow.h"
#include "code/waits.h"

#include <stdint.h>
#include <stdio.h>

static void open_line(const struct function *function, uint32_t index)
{
    printf("{\"kernel\":\"%s\",\"index\":%u,\"op\":\"%s\"", function->source->name, index,
           sass_op_name(function->insns[index].op));
}

static bool print_stores(const struct function *function, struct error *err)
{
    struct stored_floats_list stores = {0};
    bool ok = float_flow_find_stores(function, &stores, err);
    for (size_t i = 0; i < stores.count; i++) {
        const struct stored_floats *store = &stores.items[i];
        open_line(function, store->index);
        printf(",\"facts\":%u,\"mma\":\"%s\",\"places\":[", store->facts,
               store->mma ? sass_op_name(function->insns[store->mma - 1].op) : "");
        for (unsigned at = 0; at < store->count; at++)
            printf("%s%u", at ? "," : "", store->places[at]);
        puts("]}");
    }
    array_free(&stores);
    return ok;
}

static bool print_accesses(const struct function *function, struct error *err)
{
    struct pointer_terms *terms = pointer_flow_solve(function);
    for (uint32_t i = 0; terms && i < function->count; i++) {
        struct sass_memory memory;
        if (!pointer_flow_access(&function->insns[i], &memory))
            continue;
        open_line(function, i);
        printf(",\"reach\":%u,\"terms\":[", pointer_flow_reach(&function->insns[i], &memory).size);
        for (unsigned at = 0; at < terms[i].count; at++)
            printf("%s%u", at ? "," : "", terms[i].offsets[at]);
        puts("]}");
    }
    bool ok = terms || fail_memory(err);
    free(terms);
    return ok;
}

static bool print_waits(const struct function *function, struct error *err)
{
    struct waits waits;
    bool ok = waits_find(&waits, function, err);
    for (size_t i = 0; ok && waits.can_hang && i < waits.list.count; i++) {
        const struct wait *wait = &waits.list.items[i];
        open_line(function, wait->subject);
        printf(",\"polls\":%u,\"may_give_up\":%d,\"has_working_loop\":%d}\n", wait->poll_count,
               wait->may_give_up, waits.has_working_loop);
    }
    waits_free(&waits);
    return ok;
}

static bool print_facts(const struct cubin *cubin, const struct cubin_function *source,
                        const char *what, struct error *err)
{
    struct function function;
    bool ok = function_decode(&function, sass_arch_find(cubin_sm(cubin)), source, err) &&
              function_analyse(&function, source->registers, source->registers, err) &&
              (strcmp(what, "stores") == 0  ? print_stores
               : strcmp(what, "waits") == 0 ? print_waits
                                            : print_accesses)(&function, err);
    function_free(&function);
    return ok;
}

int main(int argc, char **argv)
{
    struct buffer image = {0};
    struct error err = {"usage: code_facts stores|accesses|waits CUBIN"};
    struct cubin *cubin = argc == 3 && file_read(argv[2], SIZE_MAX, &image, &err)
                              ? cubin_parse(image.data, image.size, &err)
                              : NULL;
    bool ok = cubin != NULL;
    for (size_t i = 0; ok && i < cubin_function_count(cubin); i++)
        ok = print_facts(cubin, cubin_function_at(cubin, i), argv[1], &err);
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    cubin_free(cubin);
    buffer_free(&image);
    return !ok;
}
