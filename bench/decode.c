/* usage: bench_decode CUBIN...
   Measures how many instructions a second of CPU time decodes. */
#include "sass/decode.h"

#include "base/file.h"
#include "cubin/cubin.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    PASSES = 5,
};

/* All the code must be for one architecture: that of the first cubin. */
static bool check_architecture(const struct cubin *cubin, unsigned *sm, struct error *err)
{
    if (*sm == 0)
        *sm = cubin_sm(cubin);
    if (cubin_sm(cubin) != *sm)
        return fail(err, "it is for sm_%u, but the first is for sm_%u", cubin_sm(cubin), *sm);
    return sass_arch_find(*sm) || fail(err, "sm_%u is not supported", *sm);
}

static bool append_code(const char *path, struct buffer *code, unsigned *sm, struct error *err)
{
    struct buffer image = {0};
    struct cubin *cubin = NULL;
    if (file_read(path, SIZE_MAX, &image, err))
        cubin = cubin_parse(image.data, image.size, err);
    bool ok = cubin && (check_architecture(cubin, sm, err) || fail_at(err, "%s", path));
    for (size_t i = 0; ok && i < cubin_function_count(cubin); i++) {
        const struct cubin_function *function = cubin_function_at(cubin, i);
        buffer_append(code, function->code, function->code_size);
    }
    cubin_free(cubin);
    buffer_free(&image);
    return ok && (!code->failed || fail_memory(err));
}

/* Returns the seconds taken. */
static double decode_all(unsigned sm, const struct sass_word *words, size_t count, size_t *unknown)
{
    const struct sass_arch *arch = sass_arch_find(sm);
    clock_t start = clock();
    *unknown = 0;
    for (size_t i = 0; i < count; i++) {
        struct sass_insn insn;
        *unknown += !sass_decode(arch, words[i], &insn);
    }
    return (double)(clock() - start) / CLOCKS_PER_SEC;
}

int main(int argc, char **argv)
{
    struct buffer code = {0};
    struct error err = {"usage: bench_decode CUBIN..."};
    unsigned sm = 0;
    bool ok = argc > 1;
    for (int i = 1; ok && i < argc; i++)
        ok = append_code(argv[i], &code, &sm, &err);
    if (!ok) {
        fprintf(stderr, "%s\n", err.message);
        buffer_free(&code);
        return EXIT_FAILURE;
    }

    size_t count = code.size / SASS_WORD_BYTES;
    size_t unknown = 0;
    printf("Millions of instructions a second:");
    for (int pass = 0; pass < PASSES; pass++)
        printf(" %.1f",
               (double)count / decode_all(sm, (const void *)code.data, count, &unknown) / 1e6);
    printf("\n%zu instructions, %zu unknown\n", count, unknown);
    buffer_free(&code);
    return unknown == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
