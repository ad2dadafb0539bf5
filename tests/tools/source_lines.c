/* source_lines CUBIN [KERNEL]: each instruction's function, offset and places, innermost first.
   With a kernel, it lists that kernel and its callees by opcode_id. */
#include "base/file.h"
#include "code/kernel_code.h"

#include <stdio.h>

static void print_places(struct code_location location, const struct source_place *place)
{
    printf("%s\t%u", location.function->name, location.offset);
    for (; place; place = place->inlined_at)
        printf("\t%s\t%u\t%s", place->file, place->line, place->function);
    putchar('\n');
}

static bool list_cubin(const struct cubin *cubin, struct error *err)
{
    struct cubin_lines *lines = cubin_lines_read(cubin, err);
    if (!lines)
        return false;
    for (size_t i = 0; i < cubin_function_count(cubin); i++) {
        struct code_location at = {cubin_function_at(cubin, i), 0};
        for (; at.offset < at.function->code_size; at.offset += INSTRUCTION_BYTES)
            print_places(at, cubin_lines_find(lines, at.function, at.offset));
    }
    cubin_lines_free(lines);
    return true;
}

static bool list_kernel(const struct cubin *cubin, const char *name, struct error *err)
{
    struct kernel_code *code = kernel_code_new(cubin, name, err);
    if (!code)
        return false;
    for (uint32_t id = 0; kernel_code_locate(code, id).function; id++)
        print_places(kernel_code_locate(code, id), kernel_code_place(code, id));
    kernel_code_free(code);
    return true;
}

int main(int argc, char **argv)
{
    struct error err = {"usage: source_lines CUBIN [KERNEL]"};
    struct buffer image = {0};
    struct cubin *cubin = NULL;
    if (argc > 1 && file_read(argv[1], CUBIN_SIZE_LIMIT, &image, &err))
        cubin = cubin_parse(image.data, image.size, &err);
    bool ok = cubin && (argc > 2 ? list_kernel(cubin, argv[2], &err) : list_cubin(cubin, &err));
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    cubin_free(cubin);
    buffer_free(&image);
    return !ok;
}
