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

static bool append_code(const char *path, struct buffer *code, struct error *err)
{
    struct buffer image = {0};
    struct cubin *cubin = NULL;
    if (file_read(path, SIZE_MAX, &image, err))
        cubin = cubin_parse(image.data, image.size, err);
    bool ok = cubin != NULL;
    for (size_t i = 0; ok && i < cubin_function_count(cubin); i++) {
        const struct cubin_function *function = cubin_function_at(cubin, i);
        buffer_append(code, function->code, function->code_size);
    }
    cubin_free(cubin);
    buffer_free(&image);
    return ok && (!code->failed || fail_memory(err));
}

/* Returns the seconds taken. */
static double decode_all(const struct sass_word *words, size_t count, size_t *unknown)
{
    const struct sass_arch *arch = sass_arch_find(90);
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
    bool ok = argc > 1;
    for (int i = 1; ok && i < argc; i++)
        ok = append_code(argv[i], &code, &err);
    if (!ok) {
        fprintf(stderr, "%s\n", err.message);
        buffer_free(&code);
        return EXIT_FAILURE;
    }

    size_t count = code.size / SASS_WORD_BYTES;
    size_t unknown = 0;
    printf("Millions of instructions a second:");
    for (int pass = 0; pass < PASSES; pass++)
        printf(" %.1f", (double)count / decode_all((const void *)code.data, count, &unknown) / 1e6);
    printf("\n%zu instructions, %zu unknown\n", count, unknown);
    buffer_free(&code);
    return unknown == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
